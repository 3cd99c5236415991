"""Many growing lists in one array, for kernels to read and write."""

from collections.abc import Sequence
from threading import get_ident, main_thread
from typing import Any

import numpy as np

from streamrec.arrays import Array
from streamrec.arrays.growth import grown
from streamrec.arrays.kernels import copy_bytes, kernel, prefetch, prefetch_rows
from streamrec.arrays.saving import Saved

START, LENGTH, ROOM, _WANTED = range(4)
_KEY, _END = range(2)
_READ, _KEPT, _PACKED = range(3)
_MAIN = main_thread().ident  # a worker's engine runs there, though another thread restores it

# Places swept for each one that is taken. The gaps come to about 1.3 / pace of the lists, so the
# pace rises by one for every PACE_BYTES: a small array saves time, and a large one memory.
SLOWEST, FASTEST, PACE_BYTES = 3, 8, 200 << 20


class Ragged(Saved):
    """List `k` is `data[spans[k, START]:][:spans[k, LENGTH]]`, with `ROOM` places in all.

    A list that outgrows its room moves to the end, and leaves zeros behind. Each move also
    carries on a sweep that slides the lists together, so no call has to repack the whole.
    """

    saved = ("spans", "data")

    def __init__(self, dtype: Any) -> None:
        self.spans = np.zeros((0, 4), np.int64)
        self.data: Array = np.zeros(0, dtype)
        self._survey()

    def _survey(self) -> None:
        keys = np.flatnonzero(self.spans[:, ROOM])
        ends = self.spans[keys, START] + self.spans[keys, ROOM]
        # Every room that was given out, in the order of `data`, left ones included.
        self._rooms = np.stack([keys, ends], axis=1)[np.argsort(ends)]
        # The rooms that the sweep has read and kept, and where the kept ones end.
        self._sweep = np.zeros(3, np.int64)
        self._writer = get_ident()

    def __len__(self) -> int:
        return len(self.spans)

    def __getitem__(self, key: int) -> Array:
        """Return a view of one list, good until the next write. An unknown key's is empty.

        A plugin's thread can't know when the engine's will next write, so it gets a copy.
        """
        if not 0 <= key < len(self.spans):
            return self.data[:0]
        if get_ident() not in (_MAIN, self._writer):
            return self.gather(np.array([key], np.int32))[0]
        start = self.spans.item(key, START)
        return self.data[start : start + self.spans.item(key, LENGTH)]

    def __setitem__(self, key: int, values: Array | Sequence[Any]) -> None:
        self.assign(np.array([key], np.int32), [len(values)], values)

    @property
    def lengths(self) -> Array:
        return self.spans[:, LENGTH]

    def grow(self, count: int) -> None:
        """Have at least `count` lists."""
        self.spans = grown(self.spans, count)

    def reserve(self, keys: Array, extra: Array | None = None, spare: float = 0.25) -> None:
        """Make room for `extra[i]` more items, or one, in list `keys[i]`. Keys may repeat."""
        self._writer = get_ident()
        extra = np.ones(len(keys), np.int64) if extra is None else extra
        needed, moving = _plan(self.spans, keys, extra, spare)
        if needed:
            end, given = len(self.data), len(self._rooms)
            self.data = grown(self.data, end + needed)
            self._rooms = grown(self._rooms, given + moving)
            cells = self._cells(self.data)
            _move(self.spans, cells, keys, end, self._rooms[given:])
            pace = min(SLOWEST + cells.nbytes // PACE_BYTES, FASTEST)
            _slide(self.spans, cells, self._rooms, self._sweep, pace * needed)
            if self._sweep[_READ] == len(self._rooms):
                self.data = self.data[: self._sweep[_PACKED]]
                self._rooms = self._rooms[: self._sweep[_KEPT]]
                self._sweep[:] = 0

    def append(self, keys: Array, values: Array | Sequence[Any]) -> None:
        """Add `values[i]` to list `keys[i]`."""
        self.reserve(keys)
        self.data[_claim(self.spans, keys)] = values

    def assign(self, keys: Array, lengths: Sequence[int], values: Array | Sequence[Any]) -> None:
        """Replace the lists of distinct `keys` by consecutive stretches of `values`."""
        _clear(self.spans, self._cells(self.data), keys)
        self.reserve(keys, np.array(lengths, np.int64), spare=0.0)
        self.data[_claim(self.spans, np.repeat(keys, lengths))] = values

    def gather(self, keys: Array) -> tuple[Array, Array]:
        """Return the lists of `keys` joined up, and for each item its key's place in `keys`."""
        cells, owners = _gather(self.spans, self._cells(self.data), keys)
        return cells.view(self.data.dtype), owners

    def load(self, state: dict[str, Any]) -> None:
        super().load(state)
        self._survey()

    @staticmethod
    def _cells(data: Array) -> Array:
        # As rows of bytes, one compiled kernel moves lists of every type.
        return data.view(np.uint8).reshape(len(data), data.itemsize)


@kernel
def prefetch_lists(spans: Array, data: Array, keys: Array) -> None:
    """Start loading the first items of these lists."""
    prefetch_rows(spans, keys)
    for key in keys:
        prefetch(data, spans[key, START])


@kernel
def _plan(spans: Array, keys: Array, extra: Array, spare: float) -> tuple[int, int]:
    """Set `_WANTED` to the new room of each list that must move. Return their sum and number."""
    prefetch_rows(spans, keys)
    for i in range(len(keys)):
        spans[keys[i], _WANTED] -= extra[i]
    needed = moving = 0
    for key in keys:
        if spans[key, _WANTED] < 0:
            length = spans[key, LENGTH] - spans[key, _WANTED]
            room = length + int(spare * (length + 8)) if length > spans[key, ROOM] else 0
            spans[key, _WANTED] = room
            needed += room
            moving += room > 0
    return needed, moving


@kernel
def _relocate(span: Array, cells: Array, to: int) -> None:
    """Move a list, and wipe its old place: or erased listeners would linger in the gaps."""
    start, length = span[START], span[LENGTH]
    copy_bytes(cells[start : start + length], cells[to : to + length])
    left = cells[start if to > start else max(start, to + length) : start + length].ravel()
    for i in range(len(left)):
        left[i] = 0
    span[START] = to


@kernel
def _move(spans: Array, cells: Array, keys: Array, end: int, rooms: Array) -> None:
    moved = 0
    for key in keys:
        room = spans[key, _WANTED]
        if room:
            _relocate(spans[key], cells, end)
            spans[key, ROOM], spans[key, _WANTED] = room, 0
            end += room
            rooms[moved, _KEY], rooms[moved, _END] = key, end
            moved += 1


@kernel
def _slide(spans: Array, cells: Array, rooms: Array, sweep: Array, places: int) -> None:
    """Carry the sweep on over this many places of rooms that are in use."""
    while places > 0 and sweep[_READ] < len(rooms):
        prefetch(spans, rooms[min(sweep[_READ] + 8, len(rooms) - 1), _KEY])
        key, end = rooms[sweep[_READ], _KEY], rooms[sweep[_READ], _END]
        span = spans[key]
        sweep[_READ] += 1
        if span[START] + span[ROOM] == end:
            if span[START] > sweep[_PACKED]:
                _relocate(span, cells, sweep[_PACKED])
            sweep[_PACKED] += span[ROOM]
            rooms[sweep[_KEPT], _KEY], rooms[sweep[_KEPT], _END] = key, sweep[_PACKED]
            sweep[_KEPT] += 1
            places -= span[ROOM]


@kernel
def _clear(spans: Array, cells: Array, keys: Array) -> None:
    for key in keys:
        cells[spans[key, START] : spans[key, START] + spans[key, LENGTH]] = 0
        spans[key, LENGTH] = 0


@kernel
def _claim(spans: Array, keys: Array) -> Array:
    places = np.empty(len(keys), np.int64)
    for i, key in enumerate(keys):
        places[i] = spans[key, START] + spans[key, LENGTH]
        spans[key, LENGTH] += 1
    return places


@kernel
def _gather(spans: Array, cells: Array, keys: Array) -> tuple[Array, Array]:
    total = 0
    for key in keys:
        total += spans[key, LENGTH]
    joined, owners = np.zeros((total, cells.shape[1]), np.uint8), np.empty(total, np.int64)
    end = 0
    for i, key in enumerate(keys):
        start, length = spans[key, START], spans[key, LENGTH]
        copy_bytes(cells[start : start + length], joined[end : end + length])
        owners[end : end + length] = i
        end += length
    return joined.ravel(), owners
