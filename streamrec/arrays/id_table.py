"""A hash table from names to indices that looks up a whole batch at once.

A dict of a million names waits on four cache misses for each. Here a name is its 96-bit hash,
so a lookup is one miss, and a batch's misses overlap.
"""

from collections.abc import Sequence

import numpy as np
from xxhash import xxh3_128_digest

from streamrec.arrays import Array
from streamrec.arrays.growth import with_room
from streamrec.arrays.kernels import kernel, prefetch

# A 128-bit digest has this layout. In the table, `number` holds the index plus one instead.
SLOT = np.dtype([("high", "u8"), ("low", "u4"), ("number", "i4")])


def digests(names: Sequence[str]) -> Array:
    return np.frombuffer(bytearray().join(map(xxh3_128_digest, map(str.encode, names))), SLOT)


class IdTable:
    def __init__(self) -> None:
        self._slots, self._used = np.zeros(1024, SLOT), 0

    def get(self, keys: Array) -> Array:
        """Return the index stored under each digest, or -1."""
        return _get(self._slots, keys)

    def put(self, keys: Array, indices: Array) -> None:
        """Store indices under digests. -1 stands for none."""
        while 2 * (self._used + len(keys)) > len(self._slots):
            old = self._slots[self._slots["number"] > 0]
            self._slots = with_room((2 * len(self._slots),), SLOT)
            self._used = _put(self._slots, old, old["number"] - 1)
        self._used += _put(self._slots, keys, indices)


@kernel
def _slot(slots: Array, key: Array) -> int:
    at = key["low"] & (len(slots) - 1)
    while slots[at]["high"] and (slots[at]["high"], slots[at]["low"]) != (key["high"], key["low"]):
        at = (at + 1) & (len(slots) - 1)
    return int(at)


@kernel
def _get(slots: Array, keys: Array) -> Array:
    indices = np.empty(len(keys), np.int32)
    for i in range(len(keys)):
        prefetch(slots, keys[min(i + 12, len(keys) - 1)]["low"] & (len(slots) - 1))
        indices[i] = slots[_slot(slots, keys[i])]["number"] - 1
    return indices


@kernel
def _put(slots: Array, keys: Array, indices: Array) -> int:
    added = 0
    for i in range(len(keys)):
        slot = slots[_slot(slots, keys[i])]
        added += not slot["high"]
        slot["high"], slot["low"], slot["number"] = keys[i]["high"], keys[i]["low"], indices[i] + 1
    return added
