"""Play counts that decay in event time."""

import math

import numpy as np

from streamrec.arrays import Array
from streamrec.arrays.growth import grown
from streamrec.arrays.kernels import kernel, prefetch, prefetch_rows
from streamrec.arrays.saving import Saved
from streamrec.state.history import popularity_of

# Each track has a count for each of these multiples of the half-life.
HORIZONS = (1 / 56, 1 / 7, 1.0, 12.0, math.inf)
MAIN = HORIZONS.index(1.0)
CHART_SIZE = 512

# The columns after the counts. Eight doubles fill one cache line.
_TIME, _LEVEL, _CHARTED = range(len(HORIZONS), len(HORIZONS) + 3)
_EPSILON = 1e-9  # what rounding leaves of a count that was taken back


class Popularity(Saved):
    """Each count is kept as of its track's latest play, so order and epoch don't matter.

    A track's level, log(count) + time / lifetime, orders tracks the same way at every moment.
    The chart holds all tracks whose level is above `floor`.
    """

    saved = ("counts", "total", "chart", "floor", "rates")

    def __init__(self, half_life: float) -> None:
        self.rates = math.log(2) / (half_life * np.array(HORIZONS))
        self.counts = np.zeros((0, len(HORIZONS) + 3))
        self.total = np.zeros(len(HORIZONS) + 3)
        self.chart: Array = np.zeros(0, np.int32)
        self.floor = -math.inf

    @property
    def latest(self) -> float:
        """The time of the latest play."""
        return float(self.total[_TIME])

    def grow(self, tracks: int) -> None:
        self.counts = grown(self.counts, tracks)

    def count(self, rows: Array, sign: float = 1.0) -> None:
        """Add history rows to the counts or, with a sign of -1, take them back."""
        newly_charted = _count(self.counts, self.total, self.rates, self.floor, rows, sign)
        if len(newly_charted):
            self.chart = np.concatenate([self.chart, newly_charted])
        if len(self.chart) > 1.25 * CHART_SIZE:
            levels = self.levels(self.chart)
            self.floor = max(self.floor, float(np.partition(levels, -CHART_SIZE)[-CHART_SIZE]))
            self.counts[self.chart[levels <= self.floor], _CHARTED] = 0
            self.chart = self.chart[levels > self.floor]

    def leaders(self) -> tuple[Array, Array]:
        """Return the most played tracks, in no order, and their levels."""
        return self.chart, _levels(self.counts, self.chart, self.floor)

    def levels(self, tracks: Array) -> Array:
        """Return numbers that order the tracks by decayed count: minus infinity if it is not
        positive, and otherwise its logarithm plus a constant."""
        return _levels(self.counts, tracks, -math.inf)

    def scores(self, tracks: Array) -> Array:
        """Return counts as of the latest play. Below 1 they decay slowly, never to zero."""
        return _scores(self.counts, self.rates, self.total, tracks)

    def decayed(self, tracks: Array, time: float | None = None) -> Array:
        """Return a row of counts per horizon, as of `time` or else of the latest play."""
        return _decayed(self.counts, self.rates, tracks, self.latest if time is None else time)

    def totals(self) -> Array:
        """Return the count of all plays for each horizon, as of the latest one."""
        return self.total[: len(HORIZONS)]


@kernel
def _decay(lifetimes: float) -> float:
    """Return exp(-lifetimes). Most gaps are short enough for three terms to be exact."""
    return math.exp(-lifetimes) if lifetimes > 1e-5 else 1 - lifetimes * (1 - lifetimes / 2)


@kernel
def _add(row: Array, rates: Array, time: float, amount: float) -> None:
    age = time - row[_TIME]
    for h in range(len(rates)):
        decay = _decay(abs(age) * rates[h])
        row[h] = row[h] * decay + amount if age > 0 else row[h] + amount * decay
    row[_TIME] = max(row[_TIME], time)


@kernel
def _count(
    counts: Array, total: Array, rates: Array, floor: float, rows: Array, sign: float
) -> Array:
    newly_charted, size = np.empty(len(rows), np.int32), 0
    for i, row in enumerate(rows):
        prefetch(counts, rows[min(i + 8, len(rows) - 1)]["track"])
        amount = sign * popularity_of(row["kind"], row["liking"])
        if amount:
            count = counts[row["track"]]
            _add(count, rates, row["time"], amount)
            _add(total, rates, row["time"], amount)
            if count[MAIN] > _EPSILON:
                count[_LEVEL] = math.log(count[MAIN]) + count[_TIME] * rates[MAIN]
                if count[_LEVEL] > floor and not count[_CHARTED]:
                    count[_CHARTED] = 1
                    newly_charted[size] = row["track"]
                    size += 1
    return newly_charted[:size]


@kernel
def _levels(counts: Array, tracks: Array, floor: float) -> Array:
    levels = np.empty(len(tracks))
    for i, track in enumerate(tracks):
        level = counts[track, _LEVEL]
        levels[i] = level if counts[track, MAIN] > _EPSILON and level > floor else -np.inf
    return levels


@kernel
def _scores(counts: Array, rates: Array, total: Array, tracks: Array) -> Array:
    scores = np.empty(len(tracks))
    for i, track in enumerate(tracks):
        if counts[track, MAIN] > _EPSILON:
            log = counts[track, _LEVEL] - total[_TIME] * rates[MAIN]
            scores[i] = math.exp(log) if log > 0 else 1 / (1 - log)
        else:
            scores[i] = counts[track, MAIN] if counts[track, MAIN] < -_EPSILON else 0.0
    return scores


@kernel
def _decayed(counts: Array, rates: Array, tracks: Array, time: float) -> Array:
    prefetch_rows(counts, tracks)
    decayed = np.empty((len(rates), len(tracks)))
    for i, track in enumerate(tracks):
        age = max(time - counts[track, _TIME], 0.0)
        for h in range(len(rates)):
            decayed[h, i] = counts[track, h] * _decay(age * rates[h])
    return decayed
