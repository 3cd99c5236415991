"""A sketch is a short embedding of a track's sound, for lists that must take microseconds."""

import numpy as np

from streamrec.toolkit import Array, Saved, grown, kernel

SIZE = 48
SCALE = 127  # a unit vector's length, once quantised to int8
REFRESH_SHARE = 0.05  # the share of the tracks that may change before all are standardised again
MIN_STD = 0.02


class Sketches(Saved):
    """Two tracks are as alike as the cosine of their sketches, standardised over the catalogue."""

    saved_as = {"mean": "centre", "std": "spread"}
    saved = ("tracks", "rows", "raw", "units", "changes", *saved_as)

    def __init__(self) -> None:
        self.tracks = np.zeros(0, np.int32)  # by row
        self.rows = np.zeros(0, np.int32)  # by track, counted from 1; 0 means that it has none
        self.raw, self.units = np.zeros((0, SIZE), np.float32), np.zeros((0, SIZE), np.int8)
        self.mean, self.std = np.zeros(SIZE, np.float32), np.ones(SIZE, np.float32)
        self.changes = 0

    def __len__(self) -> int:
        return len(self.tracks)

    def add(self, track: int, sketch: Array) -> None:
        count = len(self) + 1
        self.tracks, self.rows = grown(self.tracks, count), grown(self.rows, track + 1)
        self.raw, self.units = grown(self.raw, count), grown(self.units, count)
        self.tracks[-1], self.rows[track], self.raw[-1] = track, count, sketch
        self.changes += 1
        if self.changes > REFRESH_SHARE * count:
            self.mean, self.std = self.raw.mean(axis=0), self.raw.std(axis=0) + MIN_STD
            self.units[:], self.changes = self.to_unit(self.raw), 0
        self.units[-1] = self.to_unit(sketch)

    def remove(self, track: int) -> None:
        if track < len(self.rows) and (row := self.rows[track]):
            self.rows[self.tracks[-1]], self.rows[track] = row, 0
            for column in (self.tracks, self.raw, self.units):
                column[row - 1] = column[-1]
            self.tracks, self.raw, self.units = self.tracks[:-1], self.raw[:-1], self.units[:-1]

    def to_unit(self, sketches: Array) -> Array:
        standard = (sketches - self.mean) / self.std
        lengths = np.linalg.norm(standard, axis=-1, keepdims=True) + 1e-6
        return np.asarray(np.rint(SCALE * standard / lengths), np.int8)

    def direction(self, tracks: Array, weights: Array) -> Array | None:
        """Return the unit vector of the tracks' weighted sum, if a liked one has a sketch."""
        direction = _direction(self.units, self.rows, tracks, weights)
        return direction if len(direction) else None

    def cosines(self, direction: Array, tracks: Array | None = None) -> Array:
        """Return a cosine for each of `tracks`, by default `self.tracks`; 0 if it has no sketch."""
        if tracks is None:
            return _all_cosines(self.units, direction)
        return _cosines(self.units, self.rows, tracks, direction)

    def with_sketch(self, tracks: Array) -> Array:
        """Return those of the tracks that have a sketch."""
        tracks = tracks[tracks < len(self.rows)]
        sketched: Array = tracks[self.rows[tracks] > 0]
        return sketched

    def of_track(self, track: int) -> Array:
        """Return a track's unit vector, or zeros if it has lost its sketch."""
        row = self.rows[track]
        return self.units[row - 1] if row else np.zeros(SIZE, np.int8)


def warm_up() -> None:
    sketches = Sketches()
    for track in range(2):
        sketches.add(track, np.full(SIZE, track, np.float32))
    sketches.direction(sketches.tracks, np.ones(2, np.float32))
    sketches.cosines(sketches.of_track(0))
    sketches.cosines(sketches.of_track(0), sketches.tracks)


@kernel
def _direction(units: Array, rows: Array, tracks: Array, weights: Array) -> Array:
    total, liked = np.zeros(SIZE, np.float32), False
    for i, track in enumerate(tracks):
        if track < len(rows) and rows[track]:
            liked |= weights[i] > 0
            unit, weight = units[rows[track] - 1], weights[i]
            for j in range(SIZE):
                total[j] += weight * unit[j]
    length = 0.0
    for j in range(SIZE):
        length += np.float64(total[j]) ** 2
    direction = np.empty(SIZE if liked and length else 0, np.int8)
    for j in range(len(direction)):
        direction[j] = round(SCALE * total[j] / length**0.5)
    return direction


@kernel
def _cosine(units: Array, row: int, direction: Array) -> float:
    total = np.int16(0)  # the product of two vectors of length 127 fits, and so it vectorises
    for j in range(SIZE):
        total = np.int16(total + np.int16(units[row, j]) * np.int16(direction[j]))
    return total * np.float32(1 / SCALE**2)  # type: ignore[return-value]


@kernel
def _all_cosines(units: Array, direction: Array) -> Array:
    cosines = np.empty(len(units), np.float32)
    for row in range(len(units)):
        cosines[row] = _cosine(units, row, direction)
    return cosines


@kernel
def _cosines(units: Array, rows: Array, tracks: Array, direction: Array) -> Array:
    cosines = np.zeros(len(tracks), np.float32)
    for i, track in enumerate(tracks):
        if track < len(rows) and rows[track]:
            cosines[i] = _cosine(units, rows[track] - 1, direction)
    return cosines
