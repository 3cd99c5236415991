"""Each track's multi-label vector: its few strongest labels, scaled to unit length.

A label is a tag or, so that no tags are needed, a timbre (a cluster of tracks that sound alike)
or a circle (a community of tracks that share listeners). All three are numbered in one range.
"""

from typing import NamedTuple

import numpy as np

from streamrec.toolkit import LENGTH, START, Array, kernel

MAX_TIMBRES, MAX_CIRCLES = 64, 512
FIRST_CIRCLE, FIRST_TAG = MAX_TIMBRES, MAX_TIMBRES + MAX_CIRCLES

# A vector is sparse: a row of entries, strongest first. An unused entry has a share of 0.
ENTRY = np.dtype([("label", "i4"), ("share", "f4")])
WIDTH = 5
MIN_SHARE = 0.2  # relative to a vector's strongest label; weaker ones are dropped
CHUNK = 4096  # vectors for one call of a kernel, which holds the GIL


class WeightedGroups(NamedTuple):
    """Group `g` is `members[starts[g] : starts[g + 1]]`, with as many `weights`."""

    starts: Array
    members: Array
    weights: Array

    @classmethod
    def of(cls, groups: Array, members: Array, weights: Array, count: int) -> WeightedGroups:
        """Sort members, given in any order, into `count` groups."""
        order = np.argsort(groups, kind="stable")
        starts = np.concatenate([[0], np.cumsum(np.bincount(groups, minlength=count))])
        return cls(starts, members[order].astype(np.int32), weights[order].astype(np.float32))


def empty(count: int, width: int = WIDTH) -> Array:
    return np.zeros((count, width), ENTRY)


def as_bytes(vectors: Array) -> Array:
    """Return a view with one opaque item a vector, which numpy copies far faster than fields."""
    return vectors.view(f"V{WIDTH * ENTRY.itemsize}")[:, 0]


def vector_of(shares: dict[int, float]) -> Array:
    """Return the vector of these shares by label."""
    vector: Array = np.zeros(WIDTH, ENTRY)
    strongest = sorted(shares.items(), key=lambda entry: -entry[1])[:WIDTH]
    vector[: len(strongest)] = strongest
    normalise(vector.reshape(1, WIDTH))
    return vector


def shares_of(vector: Array) -> dict[int, float]:
    return {label: share for label, share in vector.tolist() if share}


def sum_groups(vectors: Array, groups: WeightedGroups, scale: Array, width: int = WIDTH) -> Array:
    """Return the strongest labels in each group's weighted sum of vectors, times their `scale`."""
    out = empty(len(groups.starts) - 1, width)
    for at in range(0, len(out), CHUNK):
        starts = groups.starts[at : at + CHUNK + 1]
        _sum_groups(vectors, starts, groups.members, groups.weights, scale, out[at : at + CHUNK])
    return out


@kernel
def _sum_groups(
    vectors: Array, starts: Array, members: Array, weights: Array, scale: Array, out: Array
) -> None:
    sums, seen = np.zeros(len(scale), np.float32), np.empty(len(scale), np.int32)
    last = out.shape[1] - 1
    for group in range(len(out)):
        count = 0
        for i in range(starts[group], starts[group + 1]):
            for j in range(vectors.shape[1] if weights[i] else 0):
                entry = vectors[members[i], j]
                amount = np.float32(weights[i] * entry["share"])
                if amount > 0:
                    if sums[entry["label"]] == 0:
                        seen[count] = entry["label"]
                        count += 1
                    sums[entry["label"]] += amount
        for i in range(count):  # an insertion sort that keeps the strongest
            share, at = sums[seen[i]] * scale[seen[i]], last
            sums[seen[i]] = 0
            if share > out[group, last]["share"]:
                while at and out[group, at - 1]["share"] < share:
                    out[group, at] = out[group, at - 1]
                    at -= 1
                out[group, at]["label"], out[group, at]["share"] = seen[i], share


@kernel
def normalise(vectors: Array) -> None:
    """Drop each vector's weak labels, and scale the rest to unit length."""
    for i in range(len(vectors)):
        floor, squares = MIN_SHARE * vectors[i, 0]["share"], 0.0
        for j in range(WIDTH):
            if vectors[i, j]["share"] < floor:
                vectors[i, j]["label"], vectors[i, j]["share"] = 0, 0.0
            squares += np.float64(vectors[i, j]["share"]) ** 2
        for j in range(WIDTH if squares else 0):
            vectors[i, j]["share"] /= np.sqrt(squares)


@kernel
def copy_tags(vectors: Array, tagged: Array, tracks: Array, spans: Array, tags: Array) -> None:
    """Give tracks their first tags in equal shares, and clear those that have lost theirs."""
    for track in tracks:
        count = min(spans[track, LENGTH], WIDTH)
        if count or tagged[track]:
            for j in range(WIDTH):
                entry = vectors[track, j]
                entry["label"] = FIRST_TAG + tags[spans[track, START] + j] if j < count else 0
                entry["share"] = 1 / np.sqrt(count) if j < count else 0.0
        tagged[track] = count > 0
