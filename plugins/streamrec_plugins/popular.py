"""`popular`: the most played tracks, with plays fading in event time."""

import math
from functools import partial

import numpy as np

from streamrec import Config, Query, Recommender, Scores, hookimpl
from streamrec.toolkit import Array, kernel

WIDTH = 40


class Popular(Recommender):
    """The most played tracks of late.

    The core keeps the counts, since it needs them for filler too: each play adds
    2 ** (-age / half-life), and each skip takes half of that away.
    """

    name = "popular"
    inline = True
    signals = {"hours": 0.0, "day": 0.0, "week": 0.3, "season": 0.0, "ever": 0.0, "plays": 0.0}

    def recommend(self, query: Query) -> Scores:
        self.read_options(query, Config)
        scores = query.popular(query.width(WIDTH))
        scores.reason = lambda _: "popular now"
        scores.signals = partial(self._signals, query.time)
        return scores

    def _signals(self, time: float, tracks: Array) -> Array:
        popularity = self.state.popularity
        # Of a time long past, this week's counts say nothing, and the all-time ones stand in.
        relevance = np.exp(popularity.rates * min(time - popularity.latest, 0))
        return _shares(popularity.decayed(tracks), popularity.totals(), relevance)


@kernel
def _shares(counts: Array, totals: Array, relevance: Array) -> Array:
    """Return the log of each track's share of the plays at each horizon, then of its plays."""
    horizons, tracks = counts.shape
    signals = np.empty((horizons + 1, tracks), np.float32)
    for i in range(tracks):
        ever = max(counts[horizons - 1, i], 0.0) / max(totals[horizons - 1] + 10, 10.0)
        for h in range(horizons):
            share = max(counts[h, i], 0.0) / max(totals[h] + 10, 10.0)
            share = relevance[h] * share + (1 - relevance[h]) * ever
            signals[h, i] = math.log1p(np.float32(1e4 * share)) / 2
        signals[horizons, i] = math.log1p(np.float32(max(counts[horizons - 1, i], 0.0))) / 3
    return signals


@hookimpl
def streamrec_recommenders() -> list[type[Recommender]]:
    return [Popular]
