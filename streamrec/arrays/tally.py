"""Small tools for kernels that score a few tracks out of millions.

A tally is a small hash table that numbers its keys 0, 1, 2..., so that their sums fit in a short
array that stays in the cache:

    tally = new_tally(1000)
    sums = np.zeros(1000)
    sums[place(tally, track)] += weight
    tracks = keys_of(tally)
"""

import numpy as np

from streamrec.arrays import Array
from streamrec.arrays.kernels import kernel, rough_log

_HASH_FACTOR = 2654435761  # Knuth's multiplier

# One int32 array holds it all: the count, the mask, the hash slots, then the keys.
_COUNT, _MASK, _SLOTS = 0, 1, 2


@kernel
def new_tally(most: int) -> Array:
    """Return an empty tally for at most `most` keys."""
    slots = 16
    while slots < 4 * most:
        slots *= 2
    tally = np.zeros(_SLOTS + slots + most, np.int32)
    tally[_MASK] = slots - 1
    return tally


@kernel
def _slot(tally: Array, key: int) -> np.uint64:
    # Unsigned indices spare numba its check for negative ones, in the hottest loop there is.
    mask = tally[_MASK]
    slot = (key * _HASH_FACTOR >> 12) & mask
    while True:
        number = tally[np.uint64(_SLOTS + slot)]
        if not number or tally[np.uint64(_SLOTS + mask + number)] == key:
            return np.uint64(_SLOTS + slot)
        slot = (slot + 1) & mask


@kernel
def place(tally: Array, key: int) -> int:
    """Return the key's number, adding the key if it is new."""
    slot = _slot(tally, key)
    if not tally[slot]:
        tally[_COUNT] += 1
        tally[slot] = tally[_COUNT]
        tally[_SLOTS + tally[_MASK] + tally[_COUNT]] = key
    return int(tally[slot] - 1)


@kernel
def look_up(tally: Array, key: int) -> int:
    """Return the key's number, or -1."""
    return int(tally[_slot(tally, key)] - 1)


@kernel
def keys_of(tally: Array) -> Array:
    """Return the keys, in the order of their numbers."""
    first = _SLOTS + tally[_MASK] + 1
    return tally[first : first + tally[_COUNT]]


@kernel
def top(values: Array, count: int) -> Array:
    """Return the positions of the `count` highest values, best first, the earlier of equals first.

    NaN and minus infinity are never chosen.
    """
    places, kept = _quickselect(values, np.int64(count))  # the cast: one compilation for all
    order = np.empty(min(len(kept), count), np.int64)
    ties = np.zeros(len(kept), np.int64)  # how many of each rank have come so far
    for i, value in enumerate(kept):  # counting vectorises, where a sort would mispredict
        rank = 0
        for j in range(len(kept)):
            rank += kept[j] > value
        tie = rank + ties[rank]
        ties[rank] += 1
        if tie < count:
            order[tie] = places[i]
    return order


@kernel
def _quickselect(values: Array, count: np.int64) -> tuple[Array, Array]:
    """Return the positions and values of the best `count` and a few more, in input order."""
    places, kept, size = np.empty(len(values) + 1, np.int64), np.empty(len(values) + 1), 0
    for i in range(len(values)):
        value = values[i]
        places[np.uint64(size)], kept[np.uint64(size)] = i, value
        size += value > -np.inf
    ceiling, at = np.inf, 0  # a pivot at or above the ceiling would keep too few
    while size > count + count // 4 + 8:
        at = (at * 31 + 7919) % size
        for _ in range(size):
            if kept[at] < ceiling:
                break
            at = at + 1 if at + 1 < size else 0
        pivot, above, equal = kept[at], 0, 0
        for j in range(size):
            above += kept[j] > pivot
            equal += kept[j] == pivot
        if above + equal < count:
            ceiling = pivot
            continue
        old, size, ties = size, 0, count - above
        for j in range(old):
            value = kept[j]
            places[np.uint64(size)], kept[np.uint64(size)] = places[j], value
            ties -= value == pivot
            size += (value > pivot) | ((value == pivot) & (ties >= 0))
    return places[:size], kept[:size]


@kernel
def write_logs(tally: Array, sums: Array, scales: Array, tracks: Array, signals: Array) -> None:
    """For each of the tracks that is in the tally, write log(1 + scale * sum) down its column."""
    for i, track in enumerate(tracks):
        at = look_up(tally, track)
        if at >= 0:
            for column in range(len(scales)):
                signals[column, i] = rough_log(1 + scales[column] * max(sums[at, column], 0))
