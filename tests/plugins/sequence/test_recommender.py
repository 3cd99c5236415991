import itertools
from collections import Counter

import numpy as np
import pytest

from streamrec.toolkit import new_tally
from streamrec_plugins.sequence.embedding_model import (
    INPUT,
    LIKING_GATES,
    OUTPUT,
    SCORE_WEIGHT,
    TIME_GATES,
    add_probabilities,
)
from streamrec_plugins.sequence.neighbours import find_cell
from support.bench import DAY, START, Bench


@pytest.fixture
def bench():
    return Bench("sequence")


def first(bench, user=None, **fields):
    item = bench.ask(user, recommender="sequence", **fields)["items"][0]
    assert item["source"] == "sequence"
    return item["track"], item["reason"]


def weights(bench, track, neighbour):
    rows = bench.engine.host.runners["sequence"].recommender.tracks.rows
    pair = map(bench.engine.state.catalogue.ids.find, (track, neighbour))
    at = find_cell(rows.spans, rows.data, *pair)
    return rows.data[at].tolist()[1:] if at >= 0 else None


def test_rows_hold_what_a_plain_count_gives(bench):
    tracks = [str(n) for n in np.random.default_rng(0).integers(4, size=300)]
    bench.play("ana", *tracks)
    straight, ahead = Counter(itertools.pairwise(tracks)), Counter()
    for distance in range(1, 9):
        for pair in zip(tracks, tracks[distance:], strict=False):
            ahead[pair] += 1 / distance
    for one, other in ahead:
        wanted = straight[one, other], ahead[one, other], ahead[other, one]
        assert weights(bench, one, other) == pytest.approx(wanted, rel=1e-4)


def test_a_row_is_bounded_and_keeps_its_strongest_neighbour(bench):
    for n in range(1500):
        bench.play(n, "hub", "usual" if n % 5 == 0 else f"rare{n}")
    assert len(bench.engine.host.runners["sequence"].recommender.tracks.rows[0]) == 512
    assert first(bench, seeds=["hub"]) == ("usual", "often follows hub")


def test_a_log_that_arrives_newest_first_teaches_the_same_order(bench):
    for step, track in reversed(list(enumerate("abc"))):
        bench.play("ben", track, time=START + 200 * step)
    assert first(bench, seeds=["a"])[0] == "b"
    assert first(bench, seeds=["b"])[0] == "c"


def test_skips_are_not_steps_and_first_ratings_are(bench):
    bench.play("ben", "a")
    bench.play("ben", "skipped", played_ms=1000)
    bench.rate("ben", "disliked", 1)
    bench.rate("ben", "a", 5)
    assert weights(bench, "a", "skipped") is None
    assert weights(bench, "a", "disliked") == (1, 1, 0)


def test_a_listeners_own_habit_outweighs_the_crowds(bench):
    for user in range(5):
        bench.play(user, "a", "crowd")
    bench.play("ana", *["a", "mine", "x", "y"] * 4, "a")
    assert first(bench, "ana", heard="allow") == ("mine", "you have played it after a")
    assert first(bench, seeds=["a"])[0] == "crowd"


def test_an_unplayed_track_is_reached_through_its_artist(bench):
    for track, artist in {"a": "Rex", "b": "Rex", "other": "Joy"}.items():
        bench.describe(track, artist=artist)
    bench.play("ana", "a")
    assert first(bench, "ana") == ("b", "more from Rex")


def test_embeddings_learn_the_order_of_ratings(bench):
    for user in range(60):
        for step in range(12):
            bench.rate(user, (user + step) % 30, 4)
    embeddings = bench.engine.host.runners["sequence"].recommender.embeddings
    tracks = bench.engine.state.catalogue.ids.find_known(map(str, range(30)))
    history = bench.engine.state.listeners.histories[0][:8]
    scores, hidden = np.zeros(30), embeddings.hidden_vector(history, history[-1]["time"])
    gates, inputs = embeddings.gates, embeddings.table[INPUT][embeddings.slots[history["track"]]]
    spans = np.ceil(np.log(1 + history[-1]["time"] - history["time"]) / np.log(4)).astype(int)
    gated = inputs * gates[7::-1] * (gates[TIME_GATES + spans] + gates[LIKING_GATES + 3])
    assert hidden == pytest.approx(gated.sum(axis=0), abs=1e-4)
    assert abs(hidden).max() < 100, "the vectors must not diverge on so easy a log"
    add_probabilities((embeddings.slots, embeddings.table), hidden, new_tally(0), tracks, scores)
    models = embeddings.table[embeddings.slots[tracks]]
    odds = np.exp(models[OUTPUT] @ hidden + models["bias"])
    assert scores / SCORE_WEIGHT == pytest.approx(odds / odds.sum(), abs=1e-5)
    assert np.argmax(scores[8:]) == 0


@pytest.mark.parametrize("cause", ["pause", "rating"])
def test_what_is_rated_next_depends_on_the_pause_and_on_the_last_rating(bench, cause):
    def begin(user, way):
        bench.rate(user, "first", 4, time=START)
        bench.rate(user, "second", 1 if cause == "rating" and way == "b" else 5, time=START + 10)
        return START + (2 * DAY if cause == "pause" and way == "b" else 20)

    for user in range(200):
        way = "ab"[user % 2]
        bench.rate(user, way, 4, time=begin(user, way))
    for way in "ab":
        assert first(bench, way, time=begin(way, way))[0] == way
