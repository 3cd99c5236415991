"""Many growing lists in one array, for kernels to read and write."""

from collections.abc import Sequence
from threading import get_ident, main_thread
from typing import Any

import numpy as np

from streamrec.arrays import Array
from streamrec.arrays.growth import grown
from streamrec.arrays.kernels import copy_bytes, kernel, prefetch, prefetch_rows
from streamrec.arrays.saving import Saved

START, LENGTH, CAPACITY, _WANTED = range(4)
_KEY, _END = range(2)
_READ, _KEPT, _PACKED = range(3)
_MAIN = main_thread().ident  # a worker's engine runs there, though another thread restores it

# The pace is how many items are compacted for each one allocated; gaps add about 1.3 / pace to
# the size. It rises by one per PACE_BYTES, so small arrays favour speed and large ones memory.
MIN_PACE, MAX_PACE, PACE_BYTES = 3, 8, 200 << 20


class Ragged(Saved):
    """List `k` is `data[spans[k, START]:][:spans[k, LENGTH]]`, in a block of `CAPACITY` items.

    A list that outgrows its block moves to the end, and leaves zeros behind. Each move also
    advances an incremental compaction, so no call has to repack the whole.
    """

    saved = ("spans", "data")

    def __init__(self, dtype: Any) -> None:
        self.spans = np.zeros((0, 4), np.int64)
        self.data: Array = np.zeros(0, dtype)
        self._index_blocks()

    def _index_blocks(self) -> None:
        keys = np.flatnonzero(self.spans[:, CAPACITY])
        ends = self.spans[keys, START] + self.spans[keys, CAPACITY]
        # The key and end of every block, in the order of `data`, abandoned ones included.
        self._blocks = np.stack([keys, ends], axis=1)[np.argsort(ends)]
        # The blocks that the compaction has read and kept, and where the kept ones end.
        self._compaction = np.zeros(3, np.int64)
        self._writer = get_ident()

    def __len__(self) -> int:
        return len(self.spans)

    def __getitem__(self, key: int) -> Array:
        """Return a view of one list, good until the next write. An unknown key's is empty.

        A plugin's thread gets a copy, since the engine's thread may write at any moment.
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
            end, count = len(self.data), len(self._blocks)
            self.data = grown(self.data, end + needed)
            self._blocks = grown(self._blocks, count + moving)
            raw = self._as_bytes(self.data)
            _move(self.spans, raw, keys, end, self._blocks[count:])
            pace = min(MIN_PACE + raw.nbytes // PACE_BYTES, MAX_PACE)
            _compact(self.spans, raw, self._blocks, self._compaction, pace * needed)
            if self._compaction[_READ] == len(self._blocks):
                self.data = self.data[: self._compaction[_PACKED]]
                self._blocks = self._blocks[: self._compaction[_KEPT]]
                self._compaction[:] = 0

    def append(self, keys: Array, values: Array | Sequence[Any]) -> None:
        """Add `values[i]` to list `keys[i]`."""
        self.reserve(keys)
        self.data[_extend(self.spans, keys)] = values

    def assign(self, keys: Array, lengths: Sequence[int], values: Array | Sequence[Any]) -> None:
        """Replace the lists of distinct `keys` by consecutive stretches of `values`."""
        _clear(self.spans, self._as_bytes(self.data), keys)
        self.reserve(keys, np.array(lengths, np.int64), spare=0.0)
        self.data[_extend(self.spans, np.repeat(keys, lengths))] = values

    def gather(self, keys: Array) -> tuple[Array, Array]:
        """Return the lists of `keys` joined up, and for each item its key's position in `keys`."""
        raw, owners = _gather(self.spans, self._as_bytes(self.data), keys)
        return raw.view(self.data.dtype), owners

    def load(self, state: dict[str, Any]) -> None:
        super().load(state)
        self._index_blocks()

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self._index_blocks()

    @staticmethod
    def _as_bytes(data: Array) -> Array:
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
    """Set `_WANTED` to each moving list's new capacity. Return their sum and number."""
    prefetch_rows(spans, keys)
    for i in range(len(keys)):
        spans[keys[i], _WANTED] -= extra[i]
    needed = moving = 0
    for key in keys:
        if spans[key, _WANTED] < 0:
            length = spans[key, LENGTH] - spans[key, _WANTED]
            capacity = length + int(spare * (length + 8)) if length > spans[key, CAPACITY] else 0
            spans[key, _WANTED] = capacity
            needed += capacity
            moving += capacity > 0
    return needed, moving


@kernel
def _relocate(span: Array, raw: Array, to: int) -> None:
    """Move a list, and zero its old block, so that no gap keeps an erased listener's data."""
    start, length = span[START], span[LENGTH]
    copy_bytes(raw[start : start + length], raw[to : to + length])
    left = raw[start if to > start else max(start, to + length) : start + length].ravel()
    for i in range(len(left)):
        left[i] = 0
    span[START] = to


@kernel
def _move(spans: Array, raw: Array, keys: Array, end: int, blocks: Array) -> None:
    moved = 0
    for key in keys:
        capacity = spans[key, _WANTED]
        if capacity:
            _relocate(spans[key], raw, end)
            spans[key, CAPACITY], spans[key, _WANTED] = capacity, 0
            end += capacity
            blocks[moved, _KEY], blocks[moved, _END] = key, end
            moved += 1


@kernel
def _compact(spans: Array, raw: Array, blocks: Array, compaction: Array, budget: int) -> None:
    """Advance the compaction until it has covered `budget` items of live blocks."""
    while budget > 0 and compaction[_READ] < len(blocks):
        prefetch(spans, blocks[min(compaction[_READ] + 8, len(blocks) - 1), _KEY])
        key, end = blocks[compaction[_READ], _KEY], blocks[compaction[_READ], _END]
        span = spans[key]
        compaction[_READ] += 1
        if span[START] + span[CAPACITY] == end:
            if span[START] > compaction[_PACKED]:
                _relocate(span, raw, compaction[_PACKED])
            compaction[_PACKED] += span[CAPACITY]
            blocks[compaction[_KEPT], _KEY] = key
            blocks[compaction[_KEPT], _END] = compaction[_PACKED]
            compaction[_KEPT] += 1
            budget -= span[CAPACITY]


@kernel
def _clear(spans: Array, raw: Array, keys: Array) -> None:
    for key in keys:
        raw[spans[key, START] : spans[key, START] + spans[key, LENGTH]] = 0
        spans[key, LENGTH] = 0


@kernel
def _extend(spans: Array, keys: Array) -> Array:
    places = np.empty(len(keys), np.int64)
    for i, key in enumerate(keys):
        places[i] = spans[key, START] + spans[key, LENGTH]
        spans[key, LENGTH] += 1
    return places


@kernel
def _gather(spans: Array, raw: Array, keys: Array) -> tuple[Array, Array]:
    total = 0
    for key in keys:
        total += spans[key, LENGTH]
    joined, owners = np.zeros((total, raw.shape[1]), np.uint8), np.empty(total, np.int64)
    end = 0
    for i, key in enumerate(keys):
        start, length = spans[key, START], spans[key, LENGTH]
        copy_bytes(raw[start : start + length], joined[end : end + length])
        owners[end : end + length] = i
        end += length
    return joined.ravel(), owners
