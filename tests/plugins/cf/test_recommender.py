"""`cf` through the engine, on cases whose answers are known."""

import json
import pickle
import random
import re
import time
import tomllib
from pathlib import Path

import numpy as np
import pytest
from pytest import approx

from streamrec import Rating
from streamrec.toolkit import SPAN
from streamrec_plugins.cf.neighbourhood import Neighbourhood
from streamrec_plugins.cf.options import CfConfig, CfOptions
from support.bench import DAY, START, Bench

METHODS = ["combined", "user", "item", "svd", "rules"]
MEASURES = ["baseline", "pearson", "cosine", "adjusted_cosine", "jaccard"]
PLAIN = {"attributes": False, "forgetting": False}
GENRES = ["jazz", "metal"]


def listed(bench, user, count=3, **options):
    items = bench.ask(user, recommender="cf", count=count, options=options)["items"]
    return [item for item in items if item["source"] == "cf"]


def tracks(bench, user, count=3, **options):
    return [item["track"] for item in listed(bench, user, count, **options)]


def predicted(bench, user, track, **options):
    reply = bench.ask(user, recommender="cf", candidates=[track], ratings=True, options=options)
    assert reply["status"] == "ok", reply
    return reply["items"][0]["rating"]


def rated(**ratings):
    bench = Bench("cf", rating_min=1)
    for user, given in ratings.items():
        for track, rating in given.items():
            bench.rate(user, track, rating)
    return bench


def two_tastes(feedback="both", **settings):
    """Listeners in Oslo like jazz, and those in Lima metal. So do ana and max."""
    bench, rng = Bench("cf", config={"cf": {"rank": 2, "groups": 2}}, **settings), random.Random(0)
    for genre in GENRES:
        for n in range(12):
            bench.describe(f"{genre}{n}", title=f"{genre.title()} {n}", tags=[genre])
    for n in range(80):
        user, (liked, other) = f"u{n}", GENRES[:: (-1) ** n]
        attributes = {"city": ["Oslo", "Lima"][n % 2], "shoe": rng.choice("abc")}
        bench.send({"type": "user", "user": user, "attributes": attributes})
        for k in rng.sample(range(12), 8):
            if feedback != "ratings":
                bench.play(user, f"{liked}{k}")
            if feedback != "plays":
                bench.rate(user, f"{liked}{k}", rng.choice([4, 5, 5]))
                bench.rate(user, f"{other}{k}", rng.choice([1, 1, 2]))
    for user, (liked, other) in ("ana", GENRES), ("max", GENRES[::-1]):
        for k in range(5):
            if feedback == "plays":
                bench.play(user, f"{liked}{k}")
            else:
                bench.rate(user, f"{liked}{k}", 5 - k % 2)
                bench.rate(user, f"{other}{k}", 1 + k % 2)
    return bench


@pytest.fixture(scope="module")
def benches():
    return {feedback: two_tastes(feedback) for feedback in ("plays", "ratings", "both")}


@pytest.mark.parametrize("feedback", ["plays", "ratings", "both"])
@pytest.mark.parametrize("method", METHODS)
def test_each_taste_group_gets_its_own_music(benches, feedback, method):
    for user, genre in zip(("ana", "max"), GENRES, strict=True):
        found = tracks(benches[feedback], user, method=method)
        assert len(found) == 3 and all(track.startswith(genre) for track in found)


@pytest.mark.parametrize(
    "options",
    [{"method": method} for method in METHODS]
    + [{"method": "user", "similarity": measure} for measure in ("pearson", "adjusted_cosine")]
    + [{"method": "user", "filled": True}, {"method": "user", "within_group": True}],
    ids=str,
)
def test_each_taste_group_is_predicted_to_rate_its_own_music_higher(benches, options):
    for user, (liked, other) in ("ana", GENRES), ("max", GENRES[::-1]):
        high, low = (
            predicted(benches["ratings"], user, f"{g}9", **options) for g in (liked, other)
        )
        assert high > 3.4 and low < 2.6


@pytest.mark.parametrize(
    ("measure", "bo", "cy"),
    [
        ("pearson", 1, 0.5),
        ("cosine", 31 / (35 * 29) ** 0.5, 38 / (35 * 50) ** 0.5),
        ("adjusted_cosine", 4 / (8 * 2.75) ** 0.5, 2 / (8 * 2.75) ** 0.5),
        ("jaccard", 3 / 4, 3 / 4),
    ],
)
def test_a_user_based_prediction_worked_by_hand(measure, bo, cy):
    """Both neighbours' means are 3.5, and ana's is 3."""
    bench = rated(
        ana={"a": 5, "b": 3, "c": 1},
        bo={"a": 4, "b": 3, "c": 2, "t": 5},
        cy={"a": 4, "b": 5, "c": 3, "t": 2},
    )
    options = {"method": "user", "similarity": measure, **PLAIN}
    expected = 3 + (1.5 * bo - 1.5 * cy) / (bo + cy)
    assert predicted(bench, "ana", "t", **options) == approx(expected, abs=1e-3)
    assert predicted(bench, "ana", "t", neighbours=1, **options) == 4.5


@pytest.mark.parametrize(
    ("measure", "twin", "other"),
    [
        ("pearson", 1, -1),
        ("cosine", 1, 19 / 35),
        ("adjusted_cosine", 1, -1),
        ("jaccard", 3 / 4, 3 / 5),
    ],
)
def test_item_based_similarity_worked_by_hand(measure, twin, other):
    given = {f"u{r}": {"t": r, "twin": r, "other": 6 - r} for r in (1, 3, 5)}
    bench = rated(**given, ana={"twin": 5, "other": 1}, bo={"other": 3})
    model = bench.engine.host.runners["cf"].recommender.model
    history = bench.engine.state.listeners.histories[3]
    active = Neighbourhood(
        model, CfOptions(similarity=measure, **PLAIN), 3, history, rated_only=True
    )
    similarity = active.track_similarities(0, *active.audience(0), active.index)
    assert similarity == approx([other, twin])
    if other < 0:  # so only her rating of the twin counts, which the others rate as they do t
        options = {"method": "item", "similarity": measure, **PLAIN}
        assert predicted(bench, "ana", "t", **options) == approx(5, abs=0.3)


def test_a_neighbours_old_opinion_counts_less_than_a_recent_one():
    bench = Bench("cf", rating_min=1)
    bench.rate("bo", "t", 5, time=START - 3000 * DAY)
    for user in "ana", "bo", "cy":
        bench.rate(user, "a", 4)
        bench.rate(user, "b", 2)
    bench.rate("cy", "t", 1)
    options = {"method": "user", "similarity": "pearson"}
    assert predicted(bench, "ana", "t", forgetting=False, **options) == approx(3)
    assert predicted(bench, "ana", "t", **options) < 2


def test_a_neighbour_who_left_long_ago_counts_less():
    bench = Bench("cf", rating_min=1)
    for track, rating in {"a": 4, "b": 2, "t": 5, "old": 5}.items():
        bench.rate("bo", track, rating, time=START - 9000 * DAY)
    for track, rating in {"a": 4, "b": 2, "t": 1, "new": 5}.items():
        bench.rate("cy", track, rating)
    bench.rate("ana", "a", 4)
    bench.rate("ana", "b", 2)
    options = {"method": "user", "similarity": "pearson"}
    assert predicted(bench, "ana", "t", forgetting=False, **options) == approx(2.5)
    assert predicted(bench, "ana", "t", **options) == approx(3 + (1 / 51 - 2) / (52 / 51), abs=0.01)
    for method in "user", "rules":
        scores = {item["track"]: item["score"] for item in listed(bench, "ana", method=method)}
        assert scores["new"] > 10 * scores["old"]


@pytest.mark.parametrize("method", METHODS)
def test_a_track_that_was_only_skipped_or_is_now_disliked_leads_to_none_like_it(method):
    bench = two_tastes("plays")
    bench.play("eve", "jazz0", skipped=True)
    bench.rate("fay", "jazz0", 2)
    bench.play("gus", "jazz0", "jazz0", "jazz0")
    bench.rate("gus", "jazz0", liked=False)
    for user in "eve", "fay", "gus":
        assert not [track for track in tracks(bench, user, method=method) if "jazz" in track]


def test_ratings_count_however_many_plays_have_followed():
    bench = two_tastes("ratings")
    before = predicted(bench, "ana", "jazz9", forgetting=False)
    bench.engine.host.runners["cf"].recommender.next_refit = 10**9
    bench.play("ana", *["other"] * (SPAN + 1))
    assert predicted(bench, "ana", "jazz9", forgetting=False) == approx(before, abs=0.3)
    assert predicted(bench, "ana", "metal9") < 2.6
    bench.send(*(Rating("ana", f"x{n}", 3) for n in range(SPAN + 1)))
    reply = bench.ask("ana", candidates=["jazz0"], heard="allow", ratings=True)
    assert reply["items"][0]["rating"] == 5


@pytest.mark.parametrize("method", ["combined", "svd", "item"])
def test_this_months_taste_outweighs_last_years(method):
    bench = two_tastes("plays")
    for k in range(5):
        bench.play("eve", f"jazz{k}", time=bench.clock - 365 * DAY + k)
    bench.play("eve", "metal0", "metal1", "metal2")
    assert all(track.startswith("metal") for track in tracks(bench, "eve", method=method))


def test_skips_turn_the_list_to_another_genre():
    bench = two_tastes("plays")
    bench.play("eve", "metal0", "jazz0")
    assert tracks(bench, "eve")[0].startswith("jazz")
    bench.play("eve", "jazz1", "jazz2", "jazz3", skipped=True)
    assert tracks(bench, "eve")[0].startswith("metal")


def test_a_new_play_counts_at_once_and_the_reason_names_the_shared_track():
    bench = two_tastes("plays")
    bench.describe("rare", title="Low Tide")
    bench.play("bo", "rare", "fresh")
    bench.play("eve", "rare")
    (item,) = listed(bench, "eve")
    assert (item["track"], item["reason"]) == ("fresh", "liked by fans of Low Tide")
    assert bench.tracks(recommender="cf", seeds=["rare"], count=1) == ["fresh"]


def test_a_listener_known_only_by_attributes_gets_what_similar_listeners_play():
    bench = two_tastes("plays")
    city, shoe = bench.engine.host.runners["cf"].recommender.model.listeners.weights
    assert city > 0.8 > 0.2 > shoe
    for user, city, genre in ("eve", "Oslo", "jazz"), ("gus", "Lima", "metal"):
        bench.send({"type": "user", "user": user, "attributes": {"city": city}})
        assert [track[:3] for track in tracks(bench, user)] == [genre[:3]] * 3


def test_attributes_decide_between_neighbours_who_rate_alike():
    bench = two_tastes("ratings", rating_min=1)
    for user, city in ("eve", "Oslo"), ("near", "Oslo"), ("far", "Lima"):
        bench.send({"type": "user", "user": user, "attributes": {"city": city}})
        bench.rate(user, "a", 4)
        bench.rate(user, "b", 2)
    bench.rate("near", "t", 5)
    bench.rate("far", "t", 1)
    options = {"method": "user", "similarity": "pearson"}
    assert predicted(bench, "eve", "t", attributes=False, **options) == approx(3, abs=0.01)
    assert predicted(bench, "eve", "t", neighbours=1, **options) == approx(3 + 4 / 3, abs=0.01)


def test_neighbours_are_sought_within_the_group():
    bench = two_tastes("plays")
    bench.play("max", "jazz0", "outsider")
    assert "outsider" in tracks(bench, "ana", 30, method="user", neighbours=200)
    assert "outsider" not in tracks(
        bench, "ana", 30, method="user", neighbours=200, within_group=True
    )


def test_algorithm_1_takes_five_listeners_and_puts_rule_matches_first():
    bench = Bench("cf", config={"cf": {"groups": 1}})
    for n in range(6):  # each has one track more than the last, and so is less like ana
        bench.play(f"u{n}", "a", "b", *(f"u{n}-{k}" for k in range(n + 1)), *["ruled"] * (n > 1))
    for n in range(30):
        bench.play("other", f"x{n}")  # until the rules are mined again
    bench.play("ana", "a", "b")
    first, *rest = listed(bench, "ana", 50, method="rules")
    assert first["track"] == "ruled"
    assert re.fullmatch("liked by 67% of similar listeners who like [ab]", first["reason"])
    assert {item["track"][:2] for item in rest} == {"u0", "u1", "u2", "u3", "u4"}


def test_algorithm_1_falls_back_on_the_nearest_cluster_of_keywords():
    bench = two_tastes("plays")
    bench.describe("obscure", tags=["metal"])
    bench.play("eve", "obscure")
    items = listed(bench, "eve", 20)
    assert {item["track"] for item in items} == {f"metal{n}" for n in range(12)}
    assert items[0]["reason"] == "described like the music you enjoy"


def test_a_keyword_cluster_gives_only_tracks_that_share_a_keyword():
    bench = Bench("cf", config={"cf": {"groups": 1}})
    for genre in GENRES:
        for n in range(3):
            bench.describe(f"{genre}{n}", tags=[genre])
    bench.play("eve", *["jazz0"] * 20)
    assert tracks(bench, "eve", 10) == ["jazz1", "jazz2"]


def test_ratings_come_on_the_scale_that_is_set_and_through_blend():
    bench = Bench("popular", "cf", rating_min=0, rating_max=100)
    for n in range(20):
        bench.rate(f"u{n}", "good", 90)
        bench.rate(f"u{n}", "bad", 10)
    bench.rate("ana", "own", 63)
    reply = bench.ask("ana", candidates=["good", "bad", "own", "new"], ratings=True, heard="allow")
    ratings = {item["track"]: item["rating"] for item in reply["items"]}
    assert ratings["good"] > 70 > ratings["new"] > 30 > ratings["bad"]
    assert ratings["own"] == 63


def test_plays_and_skips_move_a_predicted_rating():
    bench = rated(ana={"a": 3})
    bench.play("ana", "played", "played")
    bench.play("ana", "skipped", "skipped", skipped=True)
    assert predicted(bench, "ana", "played") > 3 > predicted(bench, "ana", "skipped")


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("measure", MEASURES)
def test_every_method_answers_a_cold_start_and_changes_no_state(benches, method, measure):
    options = {"method": method, "similarity": measure, "filled": True, "within_group": True}
    for bench in Bench("cf"), benches["both"]:
        before = pickle.dumps(bench.engine.host.save())
        for user in None, "stranger", "ana":
            assert 0.5 <= predicted(bench, user, "unknown", **options) <= 5
        assert pickle.dumps(bench.engine.host.save()) == before


@pytest.mark.parametrize(
    ("options", "named"),
    [({"method": "magic"}, "method"), ({"neighbours": 0}, "neighbours"), ({"k": 3}, "`k`")],
)
def test_a_bad_option_is_named(options, named):
    error = Bench("cf").ask("ana", recommender="cf", options=options)["error"]
    assert error["code"] == "invalid" and named in error["message"]


@pytest.mark.parametrize("limit", [200_000, 3])
def test_an_erased_listener_leaves_no_audience_entry_rating_or_attribute(limit):
    bench = Bench("cf", history_limit=limit)
    bench.send({"type": "user", "user": "bo", "attributes": {"age": 31}})
    bench.play("bo", "a", "b", "c", "d", "e")
    bench.rate("bo", "f", 5)
    bench.send({"type": "user", "user": "bo", "erase": True, "time": bench.clock})
    model = bench.engine.host.runners["cf"].recommender.model
    held = (
        model.audiences.members.data["time"],
        model.listeners.values,
        *model.baseline.save().values(),
    )
    assert not any(array.any() for array in held)


def test_an_erasure_frees_the_attribute_keys_that_nobody_else_has():
    bench = two_tastes("plays")
    bench.send({"type": "user", "user": "bo", "attributes": {f"secret{n}": n for n in range(8)}})
    bench.send({"type": "user", "user": "bo", "erase": True})
    assert b"secret" not in bench.snapshot()
    bench.send({"type": "user", "user": "eve", "attributes": {"age": 30, "city": "Oslo"}})
    assert bench.engine.host.runners["cf"].recommender.model.listeners.keys[2] == "age"
    assert all(track.startswith("jazz") for track in tracks(bench, "eve"))


def test_no_group_centre_reveals_one_listeners_taste():
    bench = Bench("cf")
    for n, user in enumerate("abcd"):
        bench.play(user, *(f"t{n + k}" for k in range(4)))
    model = bench.engine.host.runners["cf"].recommender.model
    directions = model.svd.directions(model.reader().listeners(np.arange(4), 10))
    assert directions.any(axis=1).all()
    assert np.linalg.norm(directions[:, None] - model.svd.centres, axis=2).min() > 0.1


def test_a_restart_changes_no_answer_now_or_after_more_events():
    steady, restarted = two_tastes(), two_tastes()
    restarted.restart()
    answers = []
    for bench in steady, restarted:
        for n in range(60):
            bench.rate(f"v{n % 7}", f"jazz{n % 12}", 1 + n % 5)
        asked = {"recommender": "cf", "ratings": True}
        answers.append([bench.ask("ana", options={"method": m}, **asked) for m in METHODS])
    assert answers[0] == answers[1]


def test_it_is_rebuilt_from_the_histories():
    bench = two_tastes()
    bench.engine.host.load({})
    assert all(track.startswith("jazz") for track in tracks(bench, "ana"))
    assert predicted(bench, "ana", "jazz9") > 3.4 > 2.6 > predicted(bench, "ana", "metal9")


def test_a_live_engine_refits_in_the_background():
    bench, deadline = two_tastes("plays", live=True), time.monotonic() + 60
    while not tracks(bench, "ana", method="svd") and time.monotonic() < deadline:
        bench.play("u0", "jazz0")
    assert tracks(bench, "ana", method="svd")[0].startswith("jazz")


def test_the_examples_in_the_docs_work(benches):
    page = (Path(__file__).parents[3] / "docs/cf.md").read_text()
    requests = [json.loads(text) for text in re.findall(r"```json\n(.*?)```", page, re.S)]
    assert [benches["both"].ask(**request)["status"] for request in requests] == ["ok", "ok"]
    settings = tomllib.loads(re.search(r"```toml\n(.*?)```", page, re.S)[1])
    assert Bench("cf", **settings).engine.host.runners["cf"].config == CfConfig()
