"""Many growing lists in one array, for kernels to read and write."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from streamrec.state.arrays import Array, capacity, grown, with_room
from streamrec.state.kernels import kernel, prefetch, prefetch_rows
from streamrec.state.saving import Saved

START, LENGTH, ROOM, _WANTED = range(4)


class Ragged(Saved):
    """List `k` is `data[spans[k, START]:][:spans[k, LENGTH]]`, with `ROOM` places in all.

    A list that outgrows its room moves to the end, and leaves zeros behind. The gaps close
    when `data` would have to be copied anyway.
    """

    saved = ("spans", "data")

    def __init__(self, dtype: Any) -> None:
        self.spans = np.zeros((0, 4), np.int64)
        self.data: Array = np.zeros(0, dtype)

    def __len__(self) -> int:
        return len(self.spans)

    def __getitem__(self, key: int) -> Array:
        """Return a view of one list, good until the next write. An unknown key's is empty."""
        if not 0 <= key < len(self.spans):
            return self.data[:0]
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

    def reserve(self, keys: Array, extra: Array | None = None, spare: float = 0.5) -> None:
        """Make room for `extra[i]` more items, or one, in list `keys[i]`. Keys may repeat."""
        extra = np.ones(len(keys), np.int64) if extra is None else extra
        if needed := _plan(self.spans, keys, extra, spare):
            if len(self.data) + needed > capacity(self.data):
                self._compact(needed)
            end = len(self.data)
            self.data = grown(self.data, end + needed)
            _move(self.spans, self._cells(self.data), keys, end)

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
        places, owners = _places(self.spans, keys)
        return self.data[places], owners

    def _compact(self, needed: int) -> None:
        used = int(self.spans[:, ROOM].sum())
        packed = with_room((used + needed,), self.data.dtype)[:used]
        _pack(self.spans, self._cells(self.data), self._cells(packed))
        self.data = packed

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
def _plan(spans: Array, keys: Array, extra: Array, spare: float) -> int:
    """Set `_WANTED` to the new room of each list that must move, and return their sum."""
    prefetch_rows(spans, keys)
    for i in range(len(keys)):
        spans[keys[i], _WANTED] -= extra[i]
    needed = 0
    for key in keys:
        if spans[key, _WANTED] < 0:
            length = spans[key, LENGTH] - spans[key, _WANTED]
            room = length + int(spare * (length + 4)) if length > spans[key, ROOM] else 0
            spans[key, _WANTED] = room
            needed += room
    return needed


@kernel
def _copy(source: Array, start: int, length: int, target: Array, to: int) -> None:
    old, new = source[start : start + length].ravel(), target[to : to + length].ravel()
    for i in range(len(old)):
        new[i] = old[i]


@kernel
def _move(spans: Array, cells: Array, keys: Array, end: int) -> None:
    for key in keys:
        room = spans[key, _WANTED]
        if room:
            start, length = spans[key, START], spans[key, LENGTH]
            _copy(cells, start, length, cells, end)
            cells[start : start + length] = 0  # or erased listeners would linger in the gaps
            spans[key, START], spans[key, ROOM], spans[key, _WANTED] = end, room, 0
            end += room


@kernel
def _pack(spans: Array, cells: Array, packed: Array) -> None:
    end = 0
    for key in range(len(spans)):
        _copy(cells, spans[key, START], spans[key, LENGTH], packed, end)
        spans[key, START] = end
        end += spans[key, ROOM]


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
def _places(spans: Array, keys: Array) -> tuple[Array, Array]:
    total = 0
    for key in keys:
        total += spans[key, LENGTH]
    places, owners = np.empty(total, np.int64), np.empty(total, np.int64)
    end = 0
    for i, key in enumerate(keys):
        for j in range(spans[key, LENGTH]):
            places[end], owners[end] = spans[key, START] + j, i
            end += 1
    return places, owners
