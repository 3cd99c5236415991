"""`cluster` on tags and plays."""

import json
import re
import sys
import time
from collections import Counter
from itertools import product
from pathlib import Path

import numpy as np
import pytest
from sklearn.metrics import adjusted_mutual_info_score

from streamrec import Query
from streamrec.engine.rules import Rules
from streamrec.messages.requests import Request
from streamrec_plugins.cluster.recommender import Cluster
from support.bench import Bench

GENRES = ("jazz", "rock", "folk")


def tags_of(genre, style):
    return [genre, f"old {genre}", f"live {genre}", f"{genre} {style}"]


def catalogue(bench=None, each=40):
    """Each genre has four styles, whose cosine is 0.75."""
    bench = bench or Bench("cluster")
    bench.send(
        *(
            {"type": "track", "track": f"{g}{n}", "tags": tags_of(g, n % 4)}
            for g, n in product(GENRES, range(each))
        )
    )
    return bench


def model(bench):
    return bench.engine.host.runners["cluster"].recommender


def index(bench, track):
    return bench.engine.state.catalogue.ids.find(track)


def genres(bench, track):
    return model(bench).genres(index(bench, track))


def cluster(bench, track):
    return model(bench).cluster_of(index(bench, track))


def mix(bench, user, count=12, **options):
    tracks = bench.tracks(user, recommender="cluster", count=count, options=options)
    return Counter(track[:4] for track in tracks)


def nodes(node):
    return [node, *(below for child in node["children"] for below in nodes(child))]


def test_tags_alone_give_a_cluster_a_genre_and_answer_seeds():
    bench = catalogue()
    assert len({(g, cluster(bench, f"{g}{n}")) for g, n in product(GENRES, range(40))}) == 3
    assert len({cluster(bench, f"{genre}0") for genre in GENRES}) == 3
    items = bench.ask(seeds=["jazz0"], recommender="cluster", count=20)["items"]
    assert {item["track"] for item in items[:9]} == {f"jazz{n}" for n in range(4, 40, 4)}
    assert [item["score"] for item in items] == pytest.approx([1] * 9 + [0.75] * 11)
    assert items[-1]["reason"] == "jazz, like jazz0"


def test_genres_with_nothing_in_common_are_never_merged():
    bench = Bench("cluster")
    bench.send(*({"type": "track", "track": n, "tags": [f"g{n % 20}"]} for n in range(60)))
    assert len({cluster(bench, str(n)) for n in range(60)}) == 20


def test_every_tag_can_be_found_though_there_are_more_than_prototypes():
    bench = Bench("cluster")
    bench.send(*({"type": "track", "track": n, "tags": [f"g{n % 400}"]} for n in range(800)))
    for n in range(400):
        assert bench.tracks(seeds=[n], recommender="cluster", count=1) == [str(n + 400)]


def test_overall_follows_the_main_taste_and_multi_divides_the_list():
    bench = catalogue()
    bench.play("ana", *(f"jazz{n}" for n in range(8)), *(f"rock{n}" for n in range(4)))
    assert mix(bench, "ana", strategy="overall") == {"jazz": 12}
    assert mix(bench, "ana", strategy="multi") == {"jazz": 8, "rock": 4}


def test_the_default_picks_by_how_concentrated_the_taste_is():
    bench = catalogue()
    bench.play("single", *(f"jazz{n}" for n in range(9)), "rock0")
    bench.play("multi", "jazz0", "jazz1", "rock0", "folk0")
    assert mix(bench, "single") == {"jazz": 12} != mix(bench, "single", strategy="multi")
    assert mix(bench, "multi") == {"jazz": 6, "rock": 3, "folk": 3}


def test_the_printed_index_makes_a_category_of_every_style():
    bench = catalogue()
    bench.play("ana", "jazz0", "jazz4", "jazz1")

    def styles(validity):
        options = {"strategy": "multi", "validity": validity}
        tracks = bench.tracks("ana", recommender="cluster", count=6, options=options)
        return Counter(int(track[4:]) % 4 for track in tracks)

    assert (styles("repaired"), styles("printed")) == ({0: 6}, {0: 4, 1: 2})


def test_a_bad_option_is_named():
    reply = catalogue().ask("ana", recommender="cluster", options={"strategy": "both"})
    assert reply["error"]["code"] == "invalid" and "strategy" in reply["error"]["message"]


def test_skips_count_against_a_style_and_alone_give_no_taste():
    bench = catalogue()
    bench.play("ana", "jazz0", "jazz4")
    bench.play("ana", "jazz1", skipped=True)
    assert {int(t[4:]) % 4 for t in bench.tracks("ana", recommender="cluster", count=28)} == {
        0,
        2,
        3,
    }
    bench.play("bo", "jazz1", skipped=True)
    assert {item["source"] for item in bench.ask("bo", recommender="cluster")["items"]} == {
        "popular"
    }


def test_it_looks_past_the_heard_tracks_and_within_filters_and_candidates():
    bench = catalogue(each=1000)
    bench.play("ana", *(f"jazz{n}" for n in range(980)))

    def own(**fields):
        items = bench.ask("ana", recommender="cluster", count=20, **fields)["items"]
        return {item["track"] for item in items if item["source"] == "cluster"}

    assert own() == {f"jazz{n}" for n in range(980, 1000)}
    assert own(filter={"tags": ["jazz 1"]}) == {f"jazz{n}" for n in range(981, 1000, 4)}
    assert own(candidates=["rock1", "jazz999", "unknown"]) == {"jazz999"}


def test_a_new_track_joins_a_cluster_at_once_by_its_tags_artist_or_first_play():
    bench = catalogue()
    bench.describe("rock0", artist="Marrow Lane")
    refits = model(bench).schedule.refits
    bench.describe("tagged", tags=["folk"])
    bench.describe("same artist", artist="Marrow Lane")
    bench.play("ana", "jazz0", "played")
    assert model(bench).schedule.refits == refits
    for new, old in ("tagged", "folk0"), ("same artist", "rock0"), ("played", "jazz0"):
        assert cluster(bench, new) == cluster(bench, old)
    assert genres(bench, "same artist") == pytest.approx(dict.fromkeys(tags_of("rock", 0), 0.25))
    items = bench.ask(seeds=["rock4"], recommender="cluster")["items"]
    assert {i["track"]: i["reason"] for i in items}["same artist"] == "probably rock, like rock4"


def test_new_tags_move_a_track_and_without_any_it_has_no_cluster():
    bench = catalogue()
    bench.describe("jazz4", tags=tags_of("rock", 0))
    assert "jazz4" not in bench.tracks(seeds=["jazz0"], recommender="cluster", count=30)
    assert "jazz4" in bench.tracks(seeds=["rock0"], recommender="cluster")
    bench.describe("jazz4", unset=["tags"])
    assert (genres(bench, "jazz4"), cluster(bench, "jazz4")) == ({}, None)


def communities(bench, seed):
    random = np.random.default_rng(seed)
    for user in range(60):
        bench.play(f"u{user}", *(f"{GENRES[user % 3]}{n}" for n in random.choice(30, 12)))
        bench.play(f"u{user}", f"{random.choice(GENRES)}{random.integers(30)}")


@pytest.mark.parametrize("seed", range(3))
def test_plays_alone_find_the_communities(seed):
    communities(bench := Bench("cluster"), seed)
    for genre in GENRES:
        bench.play(genre, f"{genre}0", f"{genre}1", f"{genre}2")
        assert mix(bench, genre) == {genre: 12}
    reason = bench.ask("jazz", recommender="cluster")["items"][0]["reason"]
    assert reason.startswith("in the same circles as jazz")


@pytest.mark.parametrize(
    ("tracks", "hit_share"), [(3000, 0.1), (300, 0.5)], ids=["sparse", "dense"]
)
def test_plays_alone_give_clusters_of_even_size_that_follow_the_communities(tracks, hit_share):
    random, bench, groups = np.random.default_rng(0), Bench("cluster"), 10
    bench.engine.trainer.next_sample = sys.maxsize  # `blend` would take most of the time
    size = tracks // groups
    for user in range(1500):
        near = (random.integers(size) + random.integers(40, size=20)) % size
        own = random.integers(groups) * size + near
        hits = (tracks * random.random(20) ** 4).astype(int) * 7 % tracks
        bench.play(user, *np.where(random.random(20) < hit_share, hits, own).tolist())
    played = [n for n in range(tracks) if index(bench, str(n)) >= 0]
    found = [cluster(bench, str(n)) or 0 for n in played]
    assert max(Counter(found).values()) < 0.33 * len(played)
    assert adjusted_mutual_info_score(found, np.array(played) // size) > 0.5


def test_tags_that_come_after_the_plays_spread_to_the_rest():
    communities(bench := Bench("cluster"), 0)
    for n, genre in product(range(10), GENRES):
        bench.describe(f"{genre}{n}", tags=[genre])
    for genre, n in product(GENRES, range(10, 30)):
        assert next(iter(genres(bench, f"{genre}{n}"))) == genre


def test_erasure_takes_back_labels_that_only_that_listener_gave():
    bench = catalogue()
    bench.play("ana", "jazz0", "private")
    assert genres(bench, "private")
    bench.send({"type": "user", "user": "ana", "erase": True})
    assert (genres(bench, "private"), cluster(bench, "private")) == ({}, None)


def test_the_signals_are_cosines_and_the_cluster_s_share():
    bench = catalogue()
    bench.play("ana", "rock0", "jazz0", "jazz0", "jazz0", time=None)
    state, request = bench.engine.state, Request("r")
    rules = Rules(request, state, 0, None, exclude_heard=True)
    scores = model(bench).recommend(Query(request, state, 0, 0.0, {}, rules, None))
    signals = scores.signals(state.catalogue.ids.find_known(["jazz4", "jazz1", "rock4", "folk0"]))
    whole, lately = np.array([3, 2.25, 1, 0]), np.array([11 / 6, 11 / 8, 1 / 4, 0])
    expected = whole / np.hypot(3, 1), lately / np.hypot(11 / 6, 1 / 4), [0.75, 0.75, 0.25, 0]
    assert signals == pytest.approx(np.array(expected), abs=1e-5)


def test_the_documented_example():
    page = (Path(__file__).parents[3] / "docs/cluster.md").read_text()
    messages, shown = re.findall(r"```json\n(.*?)```", page, re.DOTALL)
    *events, request = map(json.loads, messages.splitlines())
    bench = Bench("cluster")
    for event in events:
        bench.send(event)
    items = bench.ask(**{k: v for k, v in request.items() if k != "type"})["items"]
    assert [{k: item[k] for k in ("track", "reason")} for item in items] == json.loads(shown)


def test_a_restart_changes_no_later_answer():
    benches = Bench("cluster"), Bench("cluster")
    for bench in benches:
        communities(bench, 0)
    benches[0].restart()
    for bench in benches:
        communities(bench, 1)
    assert benches[0].ask("u1", recommender="cluster") == benches[1].ask(
        "u1", recommender="cluster"
    )


def test_changes_during_a_refit_are_kept():
    pending = []

    class Slow(Cluster):
        def refit(self, compute, install):
            pending.append((compute(), install))
            return True

    bench = catalogue(Bench(Slow))
    bench.describe("jazz0", tags=["rock"])
    bench.describe("late", tags=["folk"])
    [(result, install)] = pending
    install(result)
    assert cluster(bench, "jazz0") == cluster(bench, "rock1") != cluster(bench, "jazz1")
    assert cluster(bench, "late") == cluster(bench, "folk1")


def test_a_live_engine_refits_in_the_background():
    bench, deadline = catalogue(Bench("cluster", live=True)), time.monotonic() + 120
    while cluster(bench, "jazz0") is None and time.monotonic() < deadline:
        time.sleep(0.01)
        bench.engine.host.advance()
    bench.play("ana", "folk0")
    assert mix(bench, "ana") == {"folk": 12}


def test_the_overview_is_the_tree_in_plain_values():
    empty = {"label": "all music", "size": 0, "examples": [], "children": []}
    assert model(Bench("cluster")).overview() == empty
    bench = catalogue()
    bench.describe("jazz7", title="Low Tide")
    bench.play("ana", *["jazz7"] * 20)
    tree = json.loads(json.dumps(model(bench).overview()))
    assert (tree["size"], tree["examples"][0]) == (120, "Low Tide")
    assert {(c["label"].split(",")[0], c["size"]) for c in tree["children"]} == {
        (g, 40) for g in GENRES
    }
    assert [[leaf["size"] for leaf in c["children"]] for c in tree["children"]] == [[10] * 4] * 3


@pytest.mark.parametrize("seed", range(4))
def test_any_stream_gives_valid_answers_and_a_small_tree(seed):
    random, bench = np.random.default_rng(seed), Bench("cluster")
    tracks, tags = 8 * 5**seed, 3 * 6**seed
    for _ in range(40):
        for track in random.integers(tracks, size=1 + tracks // 50).tolist():
            named = [f"g{n}" for n in random.integers(tags, size=random.integers(8))]
            bench.describe(
                track, tags=named, artist=f"a{track % 7}", available=random.random() < 0.9
            )
        user = f"u{random.integers(5)}"
        bench.play(user, *random.integers(tracks, size=5).tolist(), skipped=random.random() < 0.3)
        bench.rate(user, int(random.integers(tracks)), int(random.integers(1, 6)))
        for strategy in ("overall", "multi"):
            fields = {"count": int(random.integers(1, 500)), "options": {"strategy": strategy}}
            listed = bench.tracks(user, recommender="cluster", heard="allow", **fields)
            assert len(set(listed)) == len(listed)
        tree = nodes(model(bench).overview())
        assert len(tree) <= 100 and tree[0]["size"] == np.count_nonzero(
            model(bench).prototypes.assigned
        )
    assert bench.engine.host.runners["cluster"].errors == 0


def test_a_taste_that_cancels_out_still_gives_cosines():
    bench = Bench("cluster")
    for n in range(60):
        bench.describe(f"t{n}", tags=[f"g{n % 3}", f"m{n % 3}"])
    bench.play("ben", *(f"t{n}" for n in range(60)))
    for user in range(40):
        bench.play(user, "t0", time=1e9)
        bench.play(user, "t3", "t6", played_ms=500, time=1e9 + user / 100)
        scores = [item["score"] for item in bench.ask(user, recommender="cluster")["items"]]
        assert max(map(abs, scores)) < 10
    assert abs(bench.engine.trainer.signals).max() < 16
