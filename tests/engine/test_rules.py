"""The rules hold for every recommender, even one that ignores them."""

import numpy as np
import pytest

from streamrec import Recommender, Scores
from support.bench import DAY, START, Bench

MP3, OPUS = {"format": "mp3", "kbps": 320}, {"format": "opus", "kbps": 96}
TRACKS = {
    "r1": {"artist": "Rex", "tags": ["Rock"], "duration_ms": 100_000, "explicit": True},
    "r2": {"artist": "Rex", "tags": ["rock", "live"], "duration_ms": 200_000, "explicit": False},
    "r3": {"artist": "Rex", "tags": ["rock"], "countries": ["FR"]},
    "r4": {"artist": "Rex", "tags": ["rock"], "formats": [MP3]},
    "duet": {"artist": ["Joy", "Rex"], "tags": ["jazz"], "formats": [OPUS, MP3]},
    "j1": {"artist": "Joy", "tags": ["jazz"], "duration_ms": 300_000, "explicit": False},
    "bare": {},
    "gone": {"artist": "Joy", "available": False},
}
ALL = set(TRACKS) - {"gone"}


class Lawless(Recommender):
    name = "lawless"

    def recommend(self, query):
        tracks = np.arange(len(query.catalogue)).repeat(2)
        return Scores(tracks, -tracks)


def stocked():
    bench = Bench("popular", "sequence", "cb", "mrapp", Lawless)
    for track, fields in TRACKS.items():
        bench.describe(track, **fields)
    for user in "xyz":
        bench.play(user, *TRACKS)
    bench.play("ana", "r1", "j1")
    bench.rate("ana", "bare", liked=False)
    return bench


@pytest.fixture(scope="module")
def bench():
    return stocked()


@pytest.fixture(params=["blend", "popular", "sequence", "cb", "mrapp", "lawless"])
def ask(request, bench):
    def ask(user=None, **fields):
        tracks = bench.tracks(user, recommender=request.param, **({"max_per_artist": 0} | fields))
        assert len(tracks) == len(set(tracks))
        return tracks

    return ask


@pytest.mark.parametrize(
    ("fields", "wanted"),
    [
        ({}, ALL),
        ({"exclude": ["r1", "unknown"]}, ALL - {"r1"}),
        ({"seeds": ["r2"]}, ALL - {"r2"}),
        ({"seed_artists": ["joy"]}, ALL),
        ({"candidates": ["r2", "new", "gone", "r2", "j1"], "exclude": ["j1"]}, {"r2", "new"}),
        ({"candidates": []}, set()),
        ({"candidates": ["new", "j1"], "filter": {"tags": ["jazz"]}}, {"j1"}),
        ({"filter": {"tags": ["LIVE", "jazz"]}}, {"r2", "duet", "j1"}),
        ({"filter": {"tags": ["polka"]}}, set()),
        ({"filter": {"not_tags": ["rock"]}}, {"duet", "j1", "bare"}),
        ({"filter": {"artists": ["Joy"]}}, {"duet", "j1"}),
        ({"filter": {"not_artists": ["Rex"]}}, {"j1", "bare"}),
        ({"filter": {"country": "fr"}}, ALL),
        ({"filter": {"country": "US"}}, ALL - {"r3"}),
        ({"filter": {"min_duration_ms": 200_000}}, {"r2", "j1"}),
        ({"filter": {"max_duration_ms": 200_000}}, {"r1", "r2"}),
        ({"filter": {"explicit": False}}, {"r2", "j1"}),
        ({"filter": {"explicit": True}}, ALL),
        ({"device": {"formats": ["opus"]}}, ALL - {"r4"}),
        ({"device": {"max_kbps": 64}}, ALL - {"r4", "duet"}),
    ],
)
def test_a_list_holds_just_what_passes(ask, fields, wanted):
    assert set(ask(**fields)) == wanted
    assert set(ask("x", heard="allow", **fields)) == wanted


def test_heard_tracks_are_barred_ranked_or_used_to_fill(ask):
    unheard = ALL - {"r1", "j1", "bare"}
    assert set(ask("ana", heard="exclude")) == unheard
    assert set(ask("ana", heard="allow")) == ALL - {"bare"}
    filled = ask("ana")
    assert (set(filled[:4]), set(filled[4:])) == (unheard, {"r1", "j1"})


def test_a_disliked_track_returns_only_as_a_candidate(ask):
    assert ask("ana", candidates=["bare", "r2"]) == ["r2", "bare"]


def test_the_cap_counts_every_artist_of_a_track(ask):
    tracks = ask("x", heard="allow", max_per_artist=1)
    for artist in ("Rex", "Joy"):
        assert sum(artist in TRACKS[track].get("artist", "") for track in tracks) <= 1
    assert "bare" in tracks
    assert len(ask(max_per_artist=1, filter={"artists": ["Rex"]})) == 5
    assert len(ask(max_per_artist=1, candidates=["r1", "r2"])) == 2


def test_each_item_has_the_best_format_that_the_device_takes():
    bench = stocked()

    def chosen(**fields):
        return bench.ask("ana", candidates=["duet"], **fields)["items"][0].get("format")

    assert chosen() is None
    assert chosen(device={"formats": ["opus", "MP3"]}) == "mp3"
    bench.send({"type": "context", "user": "ana", "device": {"max_kbps": 128}})
    assert chosen() == "opus"


def test_no_play_revives_a_withdrawn_track_but_an_update_does():
    bench = stocked()
    bench.play("new", "gone")
    assert "gone" not in bench.tracks(max_per_artist=0)
    bench.describe("gone", available=True)
    assert "gone" in bench.tracks(max_per_artist=0)


def test_strangers_and_skippers_get_a_full_list_of_visible_filler():
    bench = stocked()
    bench.play("skipper", "r1", played_ms=500)
    for user in (None, "stranger", "skipper"):
        reply = bench.ask(user, recommender="sequence", count=4)
        assert [item["source"] for item in reply["items"]] == ["popular"] * 4
        assert "popular" in reply["notes"][-1]
    assert "r1" not in [item["track"] for item in reply["items"]]


def test_one_who_heard_everything_gets_long_unplayed_favourites_first():
    bench = Bench()
    for number in range(3):
        bench.play("ana", "old favourite", time=START + number)
        bench.play("ana", "new favourite", time=START + 90 * DAY + number)
    bench.play("ana", "old once", time=START + 9)
    reply = bench.ask("ana")
    assert [i["track"] for i in reply["items"]] == ["old favourite", "old once", "new favourite"]
    assert "only 3 tracks" in reply["notes"][-1]


def test_a_list_is_full_however_deep_the_cap_makes_it_dig():
    bench = Bench("popular")
    hits = [f"hit{n}" for n in range(1500)]
    bench.send(*({"type": "track", "track": track, "artist": "Star"} for track in hits))
    bench.send(*({"type": "track", "track": f"t{n}", "artist": f"a{n}"} for n in range(500)))
    bench.play("fan", *hits)
    scores = [item["score"] for item in bench.ask(count=500)["items"]]
    assert len(scores) == 500
    assert scores == sorted(scores, reverse=True)


@pytest.mark.parametrize(
    ("fields", "code", "cause"),
    [
        ({"recommender": "oracle"}, "unknown_recommender", "choose from blend, popular"),
        ({"options": {"boost": {"oracle": 2}}}, "invalid", "oracle"),
        ({"options": {"boost": {"cb": -1}}}, "invalid", "boost"),
        ({"options": {"bost": {}}}, "invalid", "bost"),
        ({"recommender": "cb", "options": {"mood": "x"}}, "invalid", "mood"),
        ({"recommender": "popular", "options": {"mood": 1}}, "invalid", "mood"),
    ],
)
def test_a_bad_request_gets_an_error_that_names_the_cause(bench, fields, code, cause):
    reply = bench.ask("ana", **fields)
    assert (reply["status"], reply["error"]["code"]) == ("error", code)
    assert cause in reply["error"]["message"]
