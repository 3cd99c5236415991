import random

import numpy as np
import pytest

from streamrec import Recommender
from streamrec.ranking.ranker import Layers, Ranker
from support.bench import Bench

TRACKS = 300


class Oracle(Recommender):
    """Knows the rule by which the listeners below choose."""

    name = "oracle"

    def recommend(self, query):
        return [f"t{(7 * len(query.history) + int(query.user) * 31) % TRACKS}"]


class Noise(Recommender):
    name = "noise"

    def recommend(self, query):
        return [f"t{n}" for n in random.Random(query.time).sample(range(TRACKS), 10)]


@pytest.fixture(scope="module")
def trained():
    bench = Bench("popular", Oracle, Noise)
    bench.send(*({"type": "track", "track": f"t{n}"} for n in range(TRACKS)))
    for user in range(60):
        bench.play(str(user), *(f"t{(7 * step + user * 31) % TRACKS}" for step in range(100)))
    return bench


def test_blend_learns_whom_to_trust(trained):
    for user in range(10):
        first = trained.ask(str(user))["items"][0]
        assert (first["track"], first["source"]) == (f"t{(700 + user * 31) % TRACKS}", "oracle")
        assert first["score"] > 0.5
    weights, hits = trained.engine.trainer.weights(), trained.engine.trainer.hits
    assert weights["oracle"] > 3 * weights["noise"]
    assert hits["oracle"] == 1 > 0.2 > hits["noise"]


def test_boost_lifts_or_mutes_a_recommender(trained):
    def sources(**boost):
        return [item["source"] for item in trained.ask("1", options={"boost": boost})["items"]]

    assert "oracle" not in sources(oracle=0)
    assert sources(noise=1e6)[0] == "noise"


def test_weights_outlast_a_change_of_plugins(trained):
    other = Bench(Oracle, "sequence", "popular")
    other.engine.load(trained.engine.save())
    first = other.ask("3")["items"][0]
    assert first["track"] == f"t{(700 + 93) % TRACKS}"
    assert other.engine.trainer.events == 0, "a new plugin needs dense samples again"


def test_a_new_pair_shows_at_once_before_anything_is_learned():
    bench = Bench()
    bench.play("early", "hit", "hit", "hit", "hit")
    for user in "xyz":
        bench.play(user, "a", "b")
    bench.play("ana", "a")
    first = bench.ask("ana")["items"][0]
    assert (first["track"], first["reason"]) == ("b", "often follows a")


def test_the_gradient_is_the_slope_of_the_loss():
    rng = np.random.default_rng(0)
    ranker = Ranker(dict.fromkeys("abcde", 0.3))
    ranker.weights, ranker.centre = rng.normal(0, 0.3, len(ranker.weights)), rng.normal(size=5)
    signals, offsets = rng.normal(size=(12, 5)), rng.normal(size=(3, 4))

    def loss(weights):
        hidden, direct, bias, out = Layers.of(weights)
        scores = signals @ direct + ((signals - ranker.centre) @ hidden.T + bias).clip(0) @ out
        scores = scores.reshape(3, 4) + offsets
        return np.mean(np.log(np.exp(scores).sum(axis=1)) - scores[:, 0])

    steps = 1e-6 * np.eye(len(ranker.weights))
    slopes = [(loss(ranker.weights + step) - loss(ranker.weights - step)) / 2e-6 for step in steps]
    assert ranker.gradient(signals, offsets) == pytest.approx(slopes, abs=1e-6)


def test_a_huge_signal_does_not_wreck_the_ranker():
    class Shouting(Recommender):
        name, signals = "shouting", {"volume": 0.0}

        def recommend(self, query):
            scores = query.popular(10)
            scores.signals = lambda tracks: 1e30 * (tracks[None] % 2)
            return scores

    bench = Bench("sequence", Shouting)
    for user in range(30):
        bench.play(user, *"abcdefghij")
    assert abs(bench.engine.trainer.signals).max() <= 16
    assert bench.tracks(seeds=["c"])[0] == "d"
