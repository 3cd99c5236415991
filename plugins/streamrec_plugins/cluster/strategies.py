"""The two strategies.

`overall` matches one vector of a listener's whole taste. `multi` has a vector for each cluster
that they play, and gives each such category its share of the list. So `overall` is `multi` with
a single category that spans every cluster, and both run the same code.
"""

from typing import NamedTuple

import numpy as np

from streamrec.toolkit import Array, kernel, keys_of, new_tally, place, top
from streamrec_plugins.cluster.labels import WIDTH
from streamrec_plugins.cluster.shelves import ARRIVALS, column_of

CONCENTRATED = 0.8  # the share of one cluster that makes a listener a single-category one
MOST_CATEGORIES = 6
MINOR = 0.05  # a cluster with less of the listening is no category
LATELY = 4  # steps
FAME = 0.25  # the weight of log(1 + plays) beside the cosine
WHOLE, RECENT, FIRST_CATEGORY = range(3)  # rows of `Taste.vectors`


class Taste(NamedTuple):
    vectors: Array  # of unit length, over the shelves' columns
    cluster_shares: Array
    row_of_shelf: Array  # the vector that judges each shelf's tracks, or -1
    row_shares: Array  # each vector's share of the list
    appeal: Array  # of each shelf, to the vector that judges it


@kernel
def taste_of(
    rows: Array,
    homes: Array,
    columns: Array,
    width: int,
    likeness: Array,
    clusters: Array,
    tracks: Array,
    weights: Array,
    recent: Array,
    overall_from: float,
) -> tuple[Array, Array, Array, Array, Array]:
    """Return a `Taste`: `overall` if one cluster has the share `overall_from`, else `multi`."""
    shelves = len(clusters)
    played, cluster_shares, total = np.zeros(shelves, np.float32), np.zeros(shelves), 0.0
    for i, track in enumerate(tracks):
        if homes[track] and weights[i] > 0:
            played[homes[track] - 1] += weights[i]
            cluster_shares[clusters[homes[track] - 1]] += weights[i]
            total += weights[i]
    for cluster in range(shelves if total else 0):
        cluster_shares[cluster] /= total
    leading = top(cluster_shares, MOST_CATEGORIES)
    row_of_cluster, row_shares = np.full(shelves, -1), np.zeros(FIRST_CATEGORY + len(leading))
    used = FIRST_CATEGORY
    if cluster_shares[leading[0]] >= overall_from:
        row_of_cluster[:], row_shares[WHOLE] = WHOLE, 1.0
    else:
        for cluster in leading:
            if cluster_shares[cluster] > MINOR * cluster_shares[leading[0]]:
                row_of_cluster[cluster], row_shares[used] = used, cluster_shares[cluster]
                used += 1
    row_of_shelf = np.empty(shelves, np.int32)
    for shelf in range(shelves):
        row_of_shelf[shelf] = row_of_cluster[clusters[shelf]]

    vectors = np.zeros((used, width), np.float32)
    for i, track in enumerate(tracks):
        _add(vectors, WHOLE, rows, track, columns, weights[i])
        row = row_of_shelf[homes[track] - 1] if homes[track] else -1
        if row >= FIRST_CATEGORY:
            _add(vectors, row, rows, track, columns, weights[i])
    for ago in range(min(len(recent), LATELY)):
        _add(vectors, RECENT, rows, recent[ago], columns, 1 / (1 + ago))
    for row in range(used):
        vector, squares = vectors[row], np.float32(1e-30)
        for column in range(width):
            squares += vector[column] * vector[column]
        shrink = np.float32(1) / np.sqrt(squares)
        for column in range(width):
            vector[column] *= shrink

    appeal = np.zeros(shelves, np.float32)
    for own in range(shelves):
        weight, row, like = played[own], row_of_shelf[own], likeness[own]
        for shelf in range(shelves if weight > 0 and row >= 0 else 0):
            appeal[shelf] += weight * like[shelf] * np.float32(row_of_shelf[shelf] == row)
    return vectors, cluster_shares, row_of_shelf, row_shares, appeal


@kernel
def _add(vectors: Array, row: int, rows: Array, track: int, columns: Array, weight: float) -> None:
    for cell in rows[track]:
        column = column_of(columns, cell["label"])
        vectors[row, column] += weight * cell["share"] * (column > 0)


@kernel
def _cosine(vectors: Array, row: int, rows: Array, track: int, columns: Array) -> float:
    cosine = 0.0
    for j in range(WIDTH):
        cell = rows[track, j]
        cosine += cell["share"] * vectors[row, column_of(columns, cell["label"])]
    return cosine


@kernel
def browse(
    row_of_shelf: Array,
    row_shares: Array,
    appeal: Array,
    homes: Array,
    starts: Array,
    stock: Array,
    arrivals: Array,
    budget: int,
) -> Array:
    """Return about `budget` tracks from the front of each category's most appealing shelves."""
    depth = max(budget // 6, 1)
    tally = new_tally(budget + len(row_shares) * (2 * depth + ARRIVALS + 1))
    wanted, total = np.zeros(len(row_shares), np.int64), 0.0
    for share in row_shares:
        total += share
    for row in range(len(row_shares) if total else 0):
        wanted[row] = budget * row_shares[row] / total + 1
    choices = np.empty(len(appeal))
    for row in range(len(row_shares)):
        for shelf in range(len(appeal) if row_shares[row] else 0):
            judged = row_of_shelf[shelf] == row and appeal[shelf] > 0
            choices[shelf] = appeal[shelf] if judged else -np.inf
        if not row_shares[row]:
            continue
        best = top(choices, min(4 + budget // 24, len(appeal)))
        for turn, shelf in enumerate(best):
            if wanted[row] <= 0:
                break
            before, reach = len(keys_of(tally)), max(wanted[row] // (len(best) - turn), depth)
            for track in arrivals[shelf, : 2 + depth // 4]:
                if track >= 0 and homes[track] == shelf + 1:
                    place(tally, track)
            for track in stock[starts[shelf] : min(starts[shelf] + reach, starts[shelf + 1])]:
                if homes[track] == shelf + 1:
                    place(tally, track)
            wanted[row] -= len(keys_of(tally)) - before
    return keys_of(tally)


@kernel
def rank(
    vectors: Array,
    row_of_shelf: Array,
    row_shares: Array,
    rows: Array,
    homes: Array,
    columns: Array,
    uploaded: Array,
    tracks: Array,
    plays: Array,
    count: int,
) -> tuple[Array, Array]:
    """Return the best tracks and their scores. Those that are barred have minus infinity plays."""
    values, judges = np.full(len(tracks), -np.inf), np.zeros(len(tracks), np.int32)
    most_plays, promoted = 0.0, np.zeros(len(row_shares), np.bool_)
    for played in plays:
        most_plays = max(most_plays, played)
    for i, track in enumerate(tracks):
        row = row_of_shelf[homes[track] - 1] if homes[track] and plays[i] > -np.inf else -1
        cosine = _cosine(vectors, row, rows, track, columns) if row >= 0 else 0.0
        if cosine > 0:
            played = max(plays[i], 0.0)
            # An upload has to be offered to get its first play: one a category stands as a hit.
            if plays[i] == 0 and uploaded[track] and not promoted[row]:
                played, promoted[row] = most_plays, True
            values[i], judges[i] = cosine * (1 + FAME * np.log(np.float32(1 + played))), row
    if not row_shares[WHOLE]:
        _apportion(values, judges, row_shares, count)
    best = top(values, count)
    return tracks[best], values[best]


@kernel
def _apportion(values: Array, judges: Array, row_shares: Array, count: int) -> None:
    """Score each category's tracks, best first, by Sainte-Laguë's quotients of its share."""
    own = np.empty(len(values))
    for row in range(FIRST_CATEGORY, len(row_shares)):
        for i in range(len(values) if row_shares[row] else 0):
            own[i] = values[i] if judges[i] == row else -np.inf
            values[i] = -np.inf if judges[i] == row else values[i]
        if row_shares[row]:
            for seat, i in enumerate(top(own, count)):
                values[i] = row_shares[row] / (2 * seat + 1)


@kernel
def measure(
    vectors: Array,
    cluster_shares: Array,
    clusters: Array,
    rows: Array,
    homes: Array,
    columns: Array,
    tracks: Array,
) -> Array:
    """Return the signals for `blend`."""
    signals = np.zeros((3, len(tracks)), np.float32)
    for i, track in enumerate(tracks):
        if homes[track]:
            whole = recent = np.float32(0)
            for j in range(WIDTH):
                column = column_of(columns, rows[track, j]["label"])
                whole += rows[track, j]["share"] * vectors[WHOLE, column]
                recent += rows[track, j]["share"] * vectors[RECENT, column]
            signals[0, i], signals[1, i] = whole, recent
            signals[2, i] = cluster_shares[clusters[homes[track] - 1]]
    return signals


@kernel
def main_label(vectors: Array, row: int, rows: Array, track: int, columns: Array) -> int:
    """Return the track's label that adds most to its cosine with a vector."""
    label, most = -1, 0.0
    for cell in rows[track]:
        part = cell["share"] * vectors[row, column_of(columns, cell["label"])]
        if part > most:
            label, most = cell["label"], part
    return label


@kernel
def main_example(rows: Array, label: int, tracks: Array, weights: Array, other_than: int) -> int:
    """Return which of the listener's tracks gave most to a label, other than one, or -1."""
    example, most = -1, 0.0
    for i, track in enumerate(tracks):
        for j in range(WIDTH if track != other_than else 0):
            part = weights[i] * rows[track, j]["share"]
            if rows[track, j]["label"] == label and part > most:
                example, most = track, part
    return example
