"""`popular`: the most played tracks, with plays fading in event time."""

from functools import partial

import numpy as np

from streamrec import Config, Query, Recommender, Scores, hookimpl
from streamrec.toolkit import Array, kernel, rough_log, signal_rows

LIST_LENGTH = 40
# The log of a track's share of the plays at each of the core's `HORIZONS`, and of its plays ever.
SIGNALS = {"hours": 0.0, "day": 0.0, "week": 0.3, "season": 0.0, "ever": 0.0, "plays": 0.0}
ROW = signal_rows(SIGNALS)


class Popular(Recommender):
    """The most played tracks of late.

    The core keeps the counts, since it fills short lists from them too: each play adds
    2 ** (-age / half-life), and each skip takes half of that away.
    """

    name = "popular"
    inline = True
    signals = SIGNALS

    def recommend(self, query: Query) -> Scores:
        self.read_options(query, Config)
        scores = query.popular(query.width(LIST_LENGTH))
        scores.reason = query.popular_reason
        scores.signals = partial(self._signals, query.time)
        return scores

    def _signals(self, time: float, tracks: Array) -> Array:
        popularity = self.state.popularity
        # For a request about the distant past, the all-time counts replace the recent ones.
        relevance = np.exp(popularity.rates * min(time - popularity.latest, 0))
        return _shares(popularity.decayed(tracks), popularity.totals(), relevance)


@kernel
def _shares(counts: Array, totals: Array, relevance: Array) -> Array:
    tracks, ever = counts.shape[1], counts[ROW.ever]
    signals = np.empty((len(ROW), tracks), np.float32)
    for h in range(len(counts)):
        own = 1e4 * relevance[h] / max(totals[h] + 10, 10.0)
        rest = 1e4 * (1 - relevance[h]) / max(totals[ROW.ever] + 10, 10.0)
        for i in range(tracks):
            signals[h, i] = rough_log(1 + max(own * counts[h, i] + rest * ever[i], 0.0)) / 2
    for i in range(tracks):
        signals[ROW.plays, i] = rough_log(1 + max(ever[i], 0.0)) / 3
    return signals


@hookimpl
def streamrec_recommenders() -> list[type[Recommender]]:
    return [Popular]
