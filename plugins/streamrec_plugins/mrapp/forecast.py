"""Predicted popularity: a linear regression from a track's last periods to its next."""

import numpy as np
from river import linear_model, optim

from streamrec.toolkit import Array, Saved, grown, kernel, popularity_of, prefetch, prefetch_rows

LAGS = 5
SLOTS = 8  # at least the lags, the period that they predict, and the one under way
RING = np.dtype([("latest", "i4"), ("counts", "f4", (SLOTS,))])  # a track's plays, by period

PRIOR = np.array([0.7, 0.2, 0.05, 0.0, 0.0])  # the regression learns what to add to these
TRACKS_PER_PERIOD, MAX_EXAMPLES = 48, 480  # of the training examples
EPOCHS = 2
RECENT_PLAYS = 128  # plays whose tracks are forecast beside the chart's


class PopularityForecast(Saved):
    saved = ("tracks", "clock", "recent", "played", "examples", "weights")
    saved_as = {"recent": "lately"}

    def __init__(self, period: float) -> None:
        self.period = period
        self.tracks = np.zeros(0, RING)
        self.clock = 0.0  # the latest event time, in periods
        self.recent, self.played = np.full(RECENT_PLAYS, -1, np.int32), 0
        self.examples = np.zeros((0, LAGS + 1))  # a period's count, then those before it
        self.weights = PRIOR.copy()

    def grow(self, count: int) -> None:
        self.tracks = grown(self.tracks, count)

    def count(self, rows: Array, sign: float = 1.0) -> bool:
        """Count history rows, or take them back. Return whether a period has ended."""
        period = int(self.clock)
        self.clock, self.played = _count(
            self.tracks, self.recent, self.played, self.clock, rows, self.period, sign
        )
        return int(self.clock) > period > 0

    def forget(self, rows: Array) -> None:
        self.count(rows, -1.0)
        self.recent[np.isin(self.recent, rows["track"])] = -1  # their order is personal data

    def add_examples(self, charted: Array) -> None:
        """Keep the period that has just ended as examples, from a sample of the charted tracks."""
        tracks = charted[:: len(charted) // TRACKS_PER_PERIOD + 1]
        rows = _periods(self.tracks, tracks, int(self.clock) - 1)
        scale = rows[:, 1:].max(axis=1, keepdims=True)  # so that a hit doesn't outweigh the rest
        rows = (rows / (scale + 1))[scale[:, 0] > 0].clip(max=3)
        self.examples = np.concatenate([self.examples, rows])[-MAX_EXAMPLES:]

    def predict(self, tracks: Array) -> Array:
        """Return two rows: the plays expected in the next period, and the mean of the lags."""
        return _predict(self.tracks, tracks, self.clock, self.weights)


def fit(examples: Array) -> Array:
    """Return the weight of each lag."""
    model = linear_model.LinearRegression(optim.SGD(0.01), intercept_lr=0.0)
    for actual, *lags in examples.tolist() * EPOCHS:
        model.learn_one(dict(enumerate(lags)), actual - PRIOR @ lags)
    learned = model.weights
    return np.array([prior + learned.get(lag, 0.0) for lag, prior in enumerate(PRIOR)])


@kernel
def _count(
    tracks: Array, recent: Array, played: int, clock: float, rows: Array, length: float, sign: float
) -> tuple[float, int]:
    for i, row in enumerate(rows):
        prefetch(tracks, rows[min(i + 8, len(rows) - 1)]["track"])
        amount = sign * popularity_of(row["kind"], row["liking"])
        track, period = tracks[row["track"]], int(row["time"] / length)
        if not amount or period <= track["latest"] - SLOTS:
            continue
        for passed in range(max(track["latest"], period - SLOTS) + 1, period + 1):
            track["counts"][passed % SLOTS] = 0
        track["latest"] = max(track["latest"], period)
        track["counts"][period % SLOTS] += amount
        clock = max(clock, row["time"] / length)
        if amount > 0 and sign > 0:
            recent[played % len(recent)] = row["track"]
            played += 1
    return clock, played


@kernel
def _plays(track: Array, period: int) -> float:
    held = track["latest"] - SLOTS < period <= track["latest"]
    return float(max(track["counts"][period % SLOTS], 0.0)) if held else 0.0


@kernel
def _periods(counts: Array, tracks: Array, last: int) -> Array:
    rows = np.empty((len(tracks), LAGS + 1))
    for i, track in enumerate(tracks):
        for ago in range(LAGS + 1):
            rows[i, ago] = _plays(counts[track], last - ago)
    return rows


@kernel
def _predict(counts: Array, tracks: Array, clock: float, weights: Array) -> Array:
    """The periods are shifted to end now, so that a new play counts at once."""
    prefetch_rows(counts, tracks)
    result = np.zeros((2, len(tracks)))
    period = int(clock)
    elapsed = clock - period
    for i in range(len(tracks)):
        track = counts[tracks[i]]
        if track["latest"] < period - LAGS:
            continue
        newer = _plays(track, period)
        for lag in range(LAGS):
            older = _plays(track, period - 1 - lag)
            plays = newer + (1 - elapsed) * older
            result[0, i] += weights[lag] * plays
            result[1, i] += plays / LAGS
            newer = elapsed * older
        result[0, i] = max(result[0, i], 0.0)
    return result
