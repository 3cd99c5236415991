"""Each part's signals reach other recommenders under their own names."""

import math

import pytest

from streamrec import Recommender
from streamrec_plugins.sequence.recommender import Sequence
from support.bench import Bench


def signals_of(track, fill):
    """Return `sequence`'s signals of a track for ana, after `fill` has sent the events."""
    found = {}

    class SignalReader(Recommender):
        name = "reader"

        def recommend(self, query):
            rows = query.signals("sequence", query.catalogue.ids.find_known([track]))
            found.update({name: row.item() for name, row in rows.items()})

    bench = Bench("sequence", SignalReader)
    fill(bench)
    bench.tracks("ana", recommender="reader")
    return found


def test_the_order_of_the_signals_is_that_of_stored_snapshots():
    assert ", ".join(Sequence.signals) == (
        "next, next count, ahead, behind, after second, ahead of few, behind few, near many, "
        "support, two hops, own next, own run, own ahead, own near, last artist, artist lately, "
        "artist taste, artist known, artist follows, own artist follows, artist size, artist run, "
        "same album, artist explored, artist left, embedding, embedding fit, embedding likeness, "
        "rating gap, last's plays, mainstream, came next, came before, in order, coherence"
    )


def test_signals_of_plays_worked_by_hand():
    def fill(bench):
        for track in "abcd":
            bench.describe(track, artist="Rex", album="One")
        bench.play("ben", "a", "b")
        bench.play("ana", "a")

    expected = {
        "next": math.log(1 + 50 / (2 + 2)),
        "next count": math.log(2),
        "own near": 0,
        "last artist": 1,
        "same album": 1,
        "artist explored": 1 / 4,
        "artist left": math.log(1 + 3) / 3,
        "embedding": 0,
        "rating gap": 0,
        "last's plays": math.log(1 + 2) / 3,
        "coherence": 0,
    }
    found = signals_of("b", fill)
    assert {name: found[name] for name in expected} == pytest.approx(expected, abs=0.01)


def test_the_embeddings_give_signals_while_the_listener_is_rating():
    def fill(bench):
        for user, tracks in {"ben": "abc", "ana": "ab"}.items():
            for track in tracks:
                bench.rate(user, track, 5)

    found = signals_of("c", fill)
    assert found["embedding"] > 0
    assert found["rating gap"] == pytest.approx(2 * (1 - 1 / (1 + 3)))
