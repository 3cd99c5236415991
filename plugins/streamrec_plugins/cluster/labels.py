"""Each track's multi-label vector: its few strongest labels, scaled to unit length.

A label is a tag or, so that no tags are needed, a timbre (tracks that sound alike) or a circle
(tracks that share listeners). All three are numbered in one range.
"""

from typing import NamedTuple

import numpy as np

from streamrec.toolkit import LENGTH, START, Array, kernel

TIMBRES, CIRCLES = 64, 512
FIRST_CIRCLE, FIRST_TAG = TIMBRES, TIMBRES + CIRCLES

CELL = np.dtype([("label", "i4"), ("share", "f4")])  # strongest first; an empty one has no share
WIDTH = 5
FAINT = 0.2  # of a row's strongest label; fainter ones are dropped
PIECE = 4096  # rows for one call of a kernel, which holds the GIL


class Links(NamedTuple):
    """Group `g` is `members[starts[g] : starts[g + 1]]`, with as many `weights`."""

    starts: Array
    members: Array
    weights: Array

    @classmethod
    def of(cls, groups: Array, members: Array, weights: Array, count: int) -> Links:
        """Sort links, given in any order, into `count` groups."""
        order = np.argsort(groups, kind="stable")
        starts = np.concatenate([[0], np.cumsum(np.bincount(groups, minlength=count))])
        return cls(starts, members[order].astype(np.int32), weights[order].astype(np.float32))


def empty(count: int, width: int = WIDTH) -> Array:
    return np.zeros((count, width), CELL)


def whole(rows: Array) -> Array:
    """Return a view with one opaque item a row, which numpy copies far faster than fields."""
    return rows.view(f"V{WIDTH * CELL.itemsize}")[:, 0]


def row_of(shares: dict[int, float]) -> Array:
    """Return the vector of these labels."""
    rows = empty(1)
    strongest = sorted(shares.items(), key=lambda cell: -cell[1])[:WIDTH]
    rows[0, : len(strongest)] = strongest
    normalise(rows)
    row: Array = rows[0]
    return row


def shares_of(row: Array) -> dict[int, float]:
    return {label: share for label, share in row.tolist() if share}


def pool(rows: Array, links: Links, scale: Array, width: int = WIDTH) -> Array:
    """Return the strongest labels in each group's weighted sum of rows, times their `scale`."""
    pooled = empty(len(links.starts) - 1, width)
    for at in range(0, len(pooled), PIECE):
        starts, piece = links.starts[at : at + PIECE + 1], pooled[at : at + PIECE]
        _pool(rows, starts, links.members, links.weights, scale, piece)
    return pooled


@kernel
def _pool(
    rows: Array, starts: Array, members: Array, weights: Array, scale: Array, pooled: Array
) -> None:
    sums, met = np.zeros(len(scale), np.float32), np.empty(len(scale), np.int32)
    last = pooled.shape[1] - 1
    for group in range(len(pooled)):
        count = 0
        for link in range(starts[group], starts[group + 1]):
            for j in range(rows.shape[1]):
                cell = rows[members[link], j]
                amount = np.float32(weights[link] * cell["share"])
                if amount > 0:
                    if sums[cell["label"]] == 0:
                        met[count] = cell["label"]
                        count += 1
                    sums[cell["label"]] += amount
        for i in range(count):
            share, at = sums[met[i]] * scale[met[i]], last
            sums[met[i]] = 0
            if share > pooled[group, last]["share"]:
                while at and pooled[group, at - 1]["share"] < share:
                    pooled[group, at] = pooled[group, at - 1]
                    at -= 1
                pooled[group, at]["label"], pooled[group, at]["share"] = met[i], share


@kernel
def normalise(rows: Array) -> None:
    """Drop each row's faint labels, and scale the rest to unit length."""
    for i in range(len(rows)):
        floor, squares = FAINT * rows[i, 0]["share"], 0.0
        for j in range(WIDTH):
            if rows[i, j]["share"] < floor:
                rows[i, j]["label"], rows[i, j]["share"] = 0, 0.0
            squares += np.float64(rows[i, j]["share"]) ** 2
        for j in range(WIDTH if squares else 0):
            rows[i, j]["share"] /= np.sqrt(squares)


@kernel
def copy_tags(rows: Array, tagged: Array, tracks: Array, spans: Array, tags: Array) -> None:
    """Give tracks their first tags in equal shares, and clear those that have lost theirs."""
    for track in tracks:
        count = min(spans[track, LENGTH], WIDTH)
        if count or tagged[track]:
            for j in range(WIDTH):
                cell = rows[track, j]
                cell["label"] = FIRST_TAG + tags[spans[track, START] + j] if j < count else 0
                cell["share"] = 1 / np.sqrt(count) if j < count else 0.0
        tagged[track] = count > 0
