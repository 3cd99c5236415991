"""The baseline predictor: the mean rating, and a bias for each track and listener."""

import math

import numpy as np

from streamrec.toolkit import CLEARED, Array, Saved, State, grown, is_play, kernel
from streamrec_plugins.cf.matrix import NEUTRAL, RatingMatrix, stars_of

SUM, COUNT = range(2)
SHRINKAGE = 5.0  # ratings at which a bias is half trusted
MAX_COUNT = 2000.0  # ratings in a sum; beyond that, the older ones decay


class Biases(Saved):
    """Each bias is the shrunken mean of the residuals at the time of each rating."""

    saved = ("overall", "tracks", "listeners")

    def __init__(self, state: State) -> None:
        self.scale = float(state.scale.low), float(state.scale.high)
        self.overall = np.zeros(2)
        self.tracks, self.listeners = np.zeros((0, 2), np.float32), np.zeros((0, 2), np.float32)

    def grow(self, tracks: int, listeners: int) -> None:
        self.tracks, self.listeners = grown(self.tracks, tracks), grown(self.listeners, listeners)

    @property
    def mean(self) -> float:
        return NEUTRAL + float(self.overall[SUM] / (self.overall[COUNT] + 1))

    def learn(self, listeners: Array, rows: Array, previous: Array) -> None:
        sums = self.overall, self.tracks, self.listeners
        _learn(sums, listeners, rows, previous, *self.scale)

    def of_tracks(self, tracks: Array) -> Array:
        """Return the stars that a typical listener would give. -1 is an unknown track."""
        return _of_tracks(self.tracks, tracks, self.mean)

    def residuals(self, matrix: RatingMatrix) -> tuple[Array, Array]:
        """Return each row's bias, recomputed from the matrix, and each entry's residual."""
        rest = matrix.stars - self.of_tracks(matrix.tracks)
        biases = matrix.means(rest, SHRINKAGE)
        return biases, rest - biases[matrix.rows]


@kernel
def _bias(sums: Array) -> float:
    return float(sums[SUM] / (sums[COUNT] + SHRINKAGE))


@kernel
def _of_tracks(sums: Array, tracks: Array, mean: float) -> Array:
    stars = np.empty(len(tracks))
    for i, track in enumerate(tracks):
        stars[i] = mean + _bias(sums[track]) if track >= 0 else mean
    return stars


@kernel
def _add(sums: Array, old: float, new: float, expected: float, max_count: float) -> None:
    """Replace `old` stars by `new` ones. Either may be NaN, for none."""
    for stars, sign in (old, -1), (new, 1):
        if not math.isnan(stars):
            sums[SUM] += sign * (stars - expected)
            sums[COUNT] += sign
    if sums[COUNT] <= 0:
        sums[SUM] = sums[COUNT] = 0
    elif sums[COUNT] > max_count:
        sums[SUM] *= max_count / sums[COUNT]
        sums[COUNT] = max_count


@kernel
def _learn(
    sums: tuple[Array, ...], listeners: Array, rows: Array, previous: Array, low: float, high: float
) -> None:
    overall, of_tracks, of_listeners = sums
    for i, row in enumerate(rows):
        if not is_play(row["kind"]):
            old = stars_of(previous[i], low, high)
            new = np.nan if row["kind"] == CLEARED else stars_of(row["amount"], low, high)
            _add(overall, old, new, NEUTRAL, np.inf)
            mean = NEUTRAL + overall[SUM] / (overall[COUNT] + 1)
            track, listener = of_tracks[row["track"]], of_listeners[listeners[i]]
            track_bias, listener_bias = _bias(track), _bias(listener)
            _add(track, old, new, mean + listener_bias, MAX_COUNT)
            _add(listener, old, new, mean + track_bias, MAX_COUNT)
