"""For each track, a bounded row of the tracks played around it."""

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
        ("ahead", "f4"),  # how often it came soon after, at 1 / distance
        ("behind", "f4"),  # and soon before
    ]
)
BUCKET = 4
NARROWEST = 16
DOUBLINGS = (3, 24, 64, 128, 512)  # the steps at which a row doubles, up to 512 cells
REACH = 8  # steps
ACROSS_SESSIONS = 0.3  # the weight of a pair with a long silence in between
FADE_AT = 4096.0  # a row's counts halve when it has seen this many steps, so that it can change


class Neighbours(Saved):
    """A row widens as its track is played; a full bucket drops its weakest cell."""

    saved = ("rows", "steps")

    def __init__(self) -> None:
        self.rows = Ragged(CELL)
        self.steps = np.zeros(0, np.float32)

    def grow(self, count: int) -> None:
        self.rows.grow(count)
        self.steps = grown(self.steps, count)

    def learn(self, keys: Array, before: Array, in_session: Array, after: Array) -> None:
        """Link each key to the steps `before` it and, if it came late, `after` it."""
        rows = self.rows
        widened, extra = _count(rows.spans, rows.data, self.steps, keys)
        if len(widened):
            rows.reserve(widened, extra, spare=0.0)
            _widen(rows.spans, rows.data, widened, extra)
        _link_all(rows.spans, rows.data, keys, before, in_session, after)


@kernel
def _bucket(spans: Array, owner: int, neighbour: int) -> int:
    spread = (neighbour + 1) * 2654435761 >> 14
    return int(spans[owner, START] + (spread & (spans[owner, LENGTH] - BUCKET)))


@kernel
def find_cell(spans: Array, cells: Array, owner: int, neighbour: int) -> int:
    """Return the place in `cells` of the pair's weights, or -1."""
    if spans[owner, LENGTH]:
        first = _bucket(spans, owner, neighbour)
        for at in range(first, first + BUCKET):
            if cells[at]["key"] == neighbour + 1:
                return at
    return -1


@kernel
def _link(
    spans: Array,
    cells: Array,
    owner: int,
    neighbour: int,
    next_: float,
    ahead: float,
    behind: float,
) -> None:
    if not spans[owner, LENGTH]:
        return
    first = _bucket(spans, owner, neighbour)
    weakest, least = first, np.inf
    for at in range(first, first + BUCKET):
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
        cell["key"], cell["next"], cell["ahead"], cell["behind"] = (
            neighbour + 1,
            next_,
            ahead,
            behind,
        )
    else:  # worn down a little, so that a newcomer that keeps coming gets in
        kept = 1 - 0.5 * (ahead + 0.7 * behind) / least
        cell["next"] *= kept
        cell["ahead"] *= kept
        cell["behind"] *= kept


@kernel
def _link_pair(spans: Array, cells: Array, first: int, then: int, gap: int, weight: float) -> None:
    _link(spans, cells, first, then, weight if gap == 1 else 0.0, weight / gap, 0.0)
    _link(spans, cells, then, first, 0.0, 0.0, weight / gap)


@kernel
def _link_all(
    spans: Array, cells: Array, keys: Array, before: Array, in_session: Array, after: Array
) -> None:
    reach, last = min(REACH, before.shape[1]), len(keys) - 1
    for i, key in enumerate(keys):
        # Where a row is must arrive before its cells can be asked for, so each goes in its turn.
        later, soon = min(i + 4, last), min(i + 2, last)
        for k in range(reach):
            prefetch(spans, before[later, k])
            if before[soon, k] >= 0:
                prefetch(cells, _bucket(spans, before[soon, k], keys[soon]))
                prefetch(cells, _bucket(spans, keys[soon], before[soon, k]))
        for k in range(reach):
            if before[i, k] >= 0:
                weight = 1.0 if k < in_session[i] else ACROSS_SESSIONS
                _link_pair(spans, cells, before[i, k], key, k + 1, weight)
        for k in range(after.shape[1]):
            if after[i, k] >= 0:
                _link_pair(spans, cells, key, after[i, k], k + 1, 1.0)


@kernel
def _count(spans: Array, cells: Array, steps: Array, keys: Array) -> tuple[Array, Array]:
    """Count the steps, and return the rows that are due to widen, and by how much."""
    widened, extra, size = np.empty(len(keys), np.int32), np.empty(len(keys), np.int64), 0
    prefetch_rows(spans, keys)
    prefetch_rows(steps, keys)
    for key in keys:
        steps[key] += 1
        if steps[key] >= FADE_AT:
            steps[key] /= 2
            for cell in cells[spans[key, START] : spans[key, START] + spans[key, LENGTH]]:
                cell["next"] /= 2
                cell["ahead"] /= 2
                cell["behind"] /= 2
        more = _width(steps[key]) - _width(steps[key] - 1)
        if more:
            widened[size], extra[size] = key, more
            size += 1
    return widened[:size], extra[:size]


@kernel
def _width(steps: float) -> int:
    width = NARROWEST if steps >= 1 else 0
    for due in DOUBLINGS:
        width *= 1 + (steps >= due)
    return width


@kernel
def _widen(spans: Array, cells: Array, keys: Array, extra: Array) -> None:
    for i, key in enumerate(keys):
        start = spans[key, START]
        old = cells[start : start + spans[key, LENGTH]].copy()
        spans[key, LENGTH] += extra[i]
        for cell in cells[start : start + spans[key, LENGTH]]:
            cell["key"], cell["next"], cell["ahead"], cell["behind"] = 0, 0, 0, 0
        for cell in old:
            if cell["key"]:
                _link(
                    spans, cells, key, cell["key"] - 1, cell["next"], cell["ahead"], cell["behind"]
                )
