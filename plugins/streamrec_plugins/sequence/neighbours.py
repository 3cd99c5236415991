"""Co-occurrence counts: for each track or artist, a bounded row of those played around it."""

import numpy as np

from streamrec.toolkit import (
    LENGTH,
    START,
    Array,
    Ragged,
    Saved,
    grown,
    kernel,
    prefetch,
    prefetch_rows,
)

# A row is a hash table whose buckets are four cells, so an update touches one cache line.
CELL = np.dtype(
    [
        ("key", "i4"),  # the neighbour plus one; 0 is an empty cell
        ("next", "f4"),  # how often it came straight after
        ("ahead", "f4"),  # how often it came soon after, each time weighted by 1 / distance
        ("behind", "f4"),  # and soon before
    ]
)
BUCKET_SIZE = 4
MIN_WIDTH = 16
DOUBLINGS = (3, 24, 64, 128, 512)  # the step counts at which a row doubles, up to 512 cells
WINDOW = 8  # steps on either side
ACROSS_SESSIONS = 0.3  # the weight of a pair with a long silence in between
HALVE_AT = 4096.0  # a row's weights halve at this step count, so that it can follow changes
SMOOTHING = 2.0  # added to a row's step count, where that turns its weights into probabilities

type TableArrays = tuple[Array, Array, Array]  # the rows' spans, their cells and their step counts


class NeighbourTable(Saved):
    """A row widens as its track is played; a full bucket drops its weakest cell."""

    saved = ("rows", "counts")
    saved_as = {"counts": "steps"}

    def __init__(self) -> None:
        self.rows = Ragged(CELL)
        self.counts = np.zeros(0, np.float32)

    @property
    def arrays(self) -> TableArrays:
        return self.rows.spans, self.rows.data, self.counts

    def grow(self, size: int) -> None:
        self.rows.grow(size)
        self.counts = grown(self.counts, size)

    def learn(self, keys: Array, before: Array, in_session: Array, after: Array) -> None:
        """Link each key to the steps `before` it and, if it came late, `after` it."""
        rows = self.rows
        widened, extra = _count_steps(*self.arrays, keys)
        if len(widened):
            rows.reserve(widened, extra, spare=0.0)
            _widen(rows.spans, rows.data, widened, extra)
        _link_all(rows.spans, rows.data, keys, before, in_session, after)


@kernel
def _bucket(spans: Array, row: int, neighbour: int) -> int:
    hashed = (neighbour + 1) * 2654435761 >> 14
    return int(spans[row, START] + (hashed & (spans[row, LENGTH] - BUCKET_SIZE)))


@kernel
def find_cell(spans: Array, cells: Array, row: int, neighbour: int) -> int:
    """Return the index in `cells` of the pair's weights, or -1."""
    if spans[row, LENGTH]:
        first = _bucket(spans, row, neighbour)
        for at in range(first, first + BUCKET_SIZE):
            if cells[at]["key"] == neighbour + 1:
                return at
    return -1


@kernel
def _link(
    spans: Array, cells: Array, row: int, neighbour: int, next_: float, ahead: float, behind: float
) -> None:
    if not spans[row, LENGTH]:
        return
    first = _bucket(spans, row, neighbour)
    weakest, least = first, np.inf
    for at in range(first, first + BUCKET_SIZE):
        cell = cells[at]
        if cell["key"] == neighbour + 1:
            cell["next"] += next_
            cell["ahead"] += ahead
            cell["behind"] += behind
            return
        strength = cell["ahead"] + 0.7 * cell["behind"]
        if strength < least:
            weakest, least = at, strength
    cell = cells[weakest]
    if least <= ahead + 0.7 * behind:
        _set_cell(cell, neighbour + 1, next_, ahead, behind)
    else:  # the weakest decays a little, so that a neighbour that recurs replaces it in the end
        _scale_cell(cell, 1 - 0.5 * (ahead + 0.7 * behind) / least)


@kernel
def _set_cell(cell: Array, key: int, next_: float, ahead: float, behind: float) -> None:
    cell["key"], cell["next"], cell["ahead"], cell["behind"] = key, next_, ahead, behind


@kernel
def _scale_cell(cell: Array, factor: float) -> None:
    cell["next"] *= factor
    cell["ahead"] *= factor
    cell["behind"] *= factor


@kernel
def _link_pair(spans: Array, cells: Array, first: int, then: int, gap: int, weight: float) -> None:
    _link(spans, cells, first, then, weight if gap == 1 else 0.0, weight / gap, 0.0)
    _link(spans, cells, then, first, 0.0, 0.0, weight / gap)


@kernel
def _link_all(
    spans: Array, cells: Array, keys: Array, before: Array, in_session: Array, after: Array
) -> None:
    window, last = min(WINDOW, before.shape[1]), len(keys) - 1
    for i, key in enumerate(keys):
        # A cell's address depends on its row's span, so spans are prefetched further ahead.
        later, soon = min(i + 4, last), min(i + 2, last)
        for k in range(window):
            prefetch(spans, before[later, k])
            if before[soon, k] >= 0:
                prefetch(cells, _bucket(spans, before[soon, k], keys[soon]))
                prefetch(cells, _bucket(spans, keys[soon], before[soon, k]))
        for k in range(window):
            if before[i, k] >= 0:
                weight = 1.0 if k < in_session[i] else ACROSS_SESSIONS
                _link_pair(spans, cells, before[i, k], key, k + 1, weight)
        for k in range(after.shape[1]):
            if after[i, k] >= 0:
                _link_pair(spans, cells, key, after[i, k], k + 1, 1.0)


@kernel
def _count_steps(spans: Array, cells: Array, counts: Array, keys: Array) -> tuple[Array, Array]:
    """Count the steps, and return the rows that are due to widen, and by how much."""
    widened, extra, size = np.empty(len(keys), np.int32), np.empty(len(keys), np.int64), 0
    prefetch_rows(spans, keys)
    prefetch_rows(counts, keys)
    for key in keys:
        counts[key] += 1
        if counts[key] >= HALVE_AT:
            counts[key] /= 2
            for cell in cells[spans[key, START] : spans[key, START] + spans[key, LENGTH]]:
                _scale_cell(cell, 0.5)
        more = _width(counts[key]) - _width(counts[key] - 1)
        if more:
            widened[size], extra[size] = key, more
            size += 1
    return widened[:size], extra[:size]


@kernel
def _width(count: float) -> int:
    width = MIN_WIDTH if count >= 1 else 0
    for due in DOUBLINGS:
        width *= 1 + (count >= due)
    return width


@kernel
def _widen(spans: Array, cells: Array, keys: Array, extra: Array) -> None:
    for i, key in enumerate(keys):
        start = spans[key, START]
        old = cells[start : start + spans[key, LENGTH]].copy()
        spans[key, LENGTH] += extra[i]
        for cell in cells[start : start + spans[key, LENGTH]]:
            _set_cell(cell, 0, 0.0, 0.0, 0.0)
        for cell in old:
            if cell["key"]:
                weights = cell["next"], cell["ahead"], cell["behind"]
                _link(spans, cells, key, cell["key"] - 1, *weights)
