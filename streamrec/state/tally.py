"""Small tools for kernels that score a few tracks out of millions.

A tally numbers the keys it meets 0, 1, 2..., so that their sums fit in a short array that
stays in the cache:

    tally = new_tally(1000)
    sums = np.zeros(1000)
    sums[place(tally, track)] += weight
    tracks = keys_of(tally)
"""

import numpy as np

from streamrec.state.arrays import Array, kernel

_SPREAD = 2654435761  # Knuth's multiplier

# One int32 array holds it all: the count, the mask, the hash slots, then the keys.
_COUNT, _MASK, _SLOTS = 0, 1, 2


@kernel
def new_tally(most: int) -> Array:
    """Return an empty tally for at most `most` keys."""
    slots = 16
    while slots < 2 * most:
        slots *= 2
    tally = np.zeros(_SLOTS + slots + most, np.int32)
    tally[_MASK] = slots - 1
    return tally


@kernel
def _slot(tally: Array, key: int) -> int:
    mask = tally[_MASK]
    slot = (key * _SPREAD >> 12) & mask
    while tally[_SLOTS + slot] and tally[_SLOTS + mask + tally[_SLOTS + slot]] != key:
        slot = (slot + 1) & mask
    return int(_SLOTS + slot)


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
    """Return the places of the `count` highest values, best first, the earlier of equals first.

    NaN and minus infinity are never chosen.
    """
    places = np.empty(count + 1, np.int64)
    best = np.empty(count + 1, np.float64)
    floor, size = _floor(values, count), 0
    for i in range(len(values) if count else 0):
        value = values[i]
        if value > floor:
            j = size
            while j and best[j - 1] < value:
                best[j], places[j] = best[j - 1], places[j - 1]
                j -= 1
            best[j], places[j] = value, i
            size = min(size + 1, count)
            if size == count:
                floor = best[count - 1]
    return places[:size]


@kernel
def _floor(values: Array, count: int) -> float:
    """Return a value that at least `count` values exceed, found cheaply, or minus infinity."""
    groups = 2 * count
    if not 0 < groups < len(values) // 2:
        return -np.inf
    highs = np.full(groups, -np.inf)
    for start in range(0, len(values) - groups + 1, groups):
        for j in range(groups):
            highs[j] = values[start + j] if values[start + j] > highs[j] else highs[j]
    floor = -np.inf
    for guess in highs[:16]:
        above = 0
        for j in range(groups):
            above += highs[j] > guess
        if above >= count and guess > floor:
            floor = guess
    return floor
