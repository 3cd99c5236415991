"""`popular`: the most played tracks, with plays fading in event time."""

from functools import partial

import numpy as np

from streamrec import Config, Query, Recommender, Scores, hookimpl
from streamrec.toolkit import Array, kernel, rough_log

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
        scores.reason = query.popular_reason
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
    ever = counts[horizons - 1]
    for h in range(horizons):
        own = 1e4 * relevance[h] / max(totals[h] + 10, 10.0)
        rest = 1e4 * (1 - relevance[h]) / max(totals[horizons - 1] + 10, 10.0)
        for i in range(tracks):
            signals[h, i] = rough_log(1 + max(own * counts[h, i] + rest * ever[i], 0.0)) / 2
    for i in range(tracks):
        signals[horizons, i] = rough_log(1 + max(ever[i], 0.0)) / 3
    return signals


@hookimpl
def streamrec_recommenders() -> list[type[Recommender]]:
    return [Popular]
