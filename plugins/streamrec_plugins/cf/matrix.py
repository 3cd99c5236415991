"""A few rows of the listener-by-track matrix, read from the histories when they are needed.

An entry is an *opinion*: a rating or, without one, what the plays and skips suggest.
"""

from typing import NamedTuple

import numpy as np

from streamrec.toolkit import (
    CLEARED,
    FULL_LIKING,
    LENGTH,
    START,
    Array,
    State,
    is_play,
    kernel,
    new_tally,
    place,
    place_after,
)

# Every rating scale is mapped to these stars, so that one set of constants serves all.
LOWEST, NEUTRAL, HIGHEST = 1.0, 3.0, 5.0
DISLIKED = 2.5  # under it lie a skip and the lowest third of a scale
MEMORY_HALF_LIVES = 6  # taste half-lives after which an opinion counts half


class RatingMatrix(NamedTuple):
    """One entry for each opinion, by row, and within a row the latest first."""

    listeners: Array  # of each row
    rows: Array
    tracks: Array
    stars: Array
    rated: Array
    times: Array
    weights: Array  # `retention`, as of the row's last event

    def where(self, kept: Array | slice) -> RatingMatrix:
        return RatingMatrix(self.listeners, *(column[kept] for column in self[1:]))

    def means(self, values: Array, shrinkage: float = 1e-9) -> Array:
        """Return each row's weighted mean, as if it also had `shrinkage` zeros."""
        return weighted_means(self.rows, values, self.weights, len(self.listeners), shrinkage)


class MatrixReader(NamedTuple):
    """Makes matrices. `memory` is the age in seconds at which an opinion counts half."""

    state: State
    memory: float
    rated_only: bool = False

    def listeners(self, listeners: Array, span: int, seconds: Array | None = None) -> RatingMatrix:
        """Read `span` events of each listener: their latest, or those around `seconds`."""
        histories = self.state.listeners.histories
        seconds = np.full(len(listeners), np.inf) if seconds is None else seconds.astype(float)
        listeners = listeners.astype(np.int32)
        bounds = _bounds(histories.spans, histories.data, listeners, seconds, span)
        return self._read(listeners, histories.data, bounds)

    def history(self, listener: int, history: Array) -> RatingMatrix:
        return self._read(np.array([listener], np.int32), history, np.array([[0, len(history)]]))

    def _read(self, listeners: Array, rows: Array, bounds: Array) -> RatingMatrix:
        scale = float(self.state.scale.low), float(self.state.scale.high)
        return RatingMatrix(listeners, *_read(rows, bounds, *scale, self.memory, self.rated_only))


@kernel
def retention[T: (float, Array)](age: T, memory: float) -> T:
    """The forgetting function. Its long tail keeps old ratings in use while there are no others."""
    return 1 / (1 + age / memory)


@kernel
def stars_of(rating: float, low: float, high: float) -> float:
    return LOWEST + (HIGHEST - LOWEST) * (rating - low) / (high - low)


@kernel
def weighted_means(groups: Array, values: Array, weights: Array, size: int, zeros: float) -> Array:
    sums, totals = np.zeros(size), np.full(size, zeros)
    for i, group in enumerate(groups):
        sums[group] += weights[i] * values[i]
        totals[group] += weights[i]
    for group in range(size):
        sums[group] /= totals[group]
    return sums


@kernel
def _bounds(spans: Array, rows: Array, listeners: Array, seconds: Array, span: int) -> Array:
    bounds = np.empty((len(listeners), 2), np.int64)
    for i, listener in enumerate(listeners):
        start, end = spans[listener, START], spans[listener, LENGTH]
        if end > span:
            centre = place_after(rows[start : start + end], seconds[i])
            end = min(max(centre + span // 2, span), end)
        bounds[i, 0], bounds[i, 1] = start + max(end - span, 0), start + end
    return bounds


@kernel
def _read(
    history: Array, bounds: Array, low: float, high: float, memory: float, rated_only: bool
) -> tuple[Array, Array, Array, Array, Array, Array]:
    most = 0
    for i in range(len(bounds)):
        most += bounds[i, 1] - bounds[i, 0]
    rows, tracks = np.empty(most, np.int32), np.empty(most, np.int32)
    stars, rated = np.empty(most), np.empty(most, np.bool_)
    times, weights, size = np.empty(most), np.empty(most), 0
    for i in range(len(bounds)):
        start, end, first = bounds[i, 0], bounds[i, 1], size
        tally = new_tally(0 if rated_only else end - start)  # ratings alone never repeat a track
        for j in range(end - 1, start - 1, -1):
            row = history[j]
            played = is_play(row["kind"])
            if row["kind"] == CLEARED or (played and rated_only):
                continue
            at = size if rated_only else first + place(tally, row["track"])
            weight = retention(history[end - 1]["time"] - row["time"], memory)
            if at == size:
                rows[at], tracks[at], times[at], weights[at] = i, row["track"], row["time"], weight
                stars[at], rated[at] = 0, False
                size += 1
            if not played:
                stars[at], rated[at] = stars_of(row["amount"], low, high), True
            elif not rated[at]:
                stars[at] += row["liking"] / FULL_LIKING
        for at in range(first, size):
            if not rated[at]:  # a play is 4 stars, and many approach 5
                stars[at] = NEUTRAL + (HIGHEST - NEUTRAL) * stars[at] / (abs(stars[at]) + 1)
    return rows[:size], tracks[:size], stars[:size], rated[:size], times[:size], weights[:size]
