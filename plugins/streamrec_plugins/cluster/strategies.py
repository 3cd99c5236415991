"""The two strategies for making a list.

`overall` matches one vector of a listener's whole taste. `multi` has a vector for each cluster
that they play, and gives each such category its share of the list. So `overall` is `multi` with
a single category that spans every cluster, and both run the same code.
"""

from typing import NamedTuple

import numpy as np

from streamrec.toolkit import Array, kernel, keys_of, new_tally, place, signal_rows, top
from streamrec_plugins.cluster.labels import WIDTH
from streamrec_plugins.cluster.prototypes import NEWEST, column_of

SIGNALS = {"taste": 0.2, "lately": 0.2, "cluster share": 0.0}
SIGNAL_ROWS = signal_rows(SIGNALS)
SINGLE_CATEGORY_SHARE = 0.8  # of the listening in one cluster, from which `auto` is `overall`
MAX_CATEGORIES = 6
MIN_CATEGORY_SHARE = 0.05  # relative to the listener's main cluster
RECENT_STEPS = 4
POPULARITY_WEIGHT = 0.25  # of log(1 + plays), beside the cosine
OVERALL, RECENT, FIRST_CATEGORY = range(3)  # rows of `ListenerTaste.vectors`


class IndexedTracks(NamedTuple):
    """What the kernels read of the recommender and of its `PrototypeIndex`."""

    vectors: Array
    has_audio: Array
    assigned: Array
    columns: Array
    width: int  # the number of columns
    cosines: Array
    clusters: Array  # by the validity index that the request chose


class ListenerTaste(NamedTuple):
    vectors: Array  # dense and of unit length, over the index's columns
    cluster_shares: Array  # of the listening
    category_of: Array  # by prototype: the row of `vectors` that scores its tracks, or -1
    list_shares: Array  # by row of `vectors`
    affinity: Array  # by prototype: how like it is to what was played in its category


@kernel
def taste_of(
    index: IndexedTracks, tracks: Array, weights: Array, recent: Array, overall_from: float
) -> ListenerTaste:
    """Return the taste for `overall` if one cluster has the share `overall_from`, else `multi`."""
    count, assigned, clusters = len(index.clusters), index.assigned, index.clusters
    played, cluster_shares, total = np.zeros(count, np.float32), np.zeros(count), 0.0
    for i, track in enumerate(tracks):
        if assigned[track] and weights[i] > 0:
            played[assigned[track] - 1] += weights[i]
            cluster_shares[clusters[assigned[track] - 1]] += weights[i]
            total += weights[i]
    for cluster in range(count if total else 0):
        cluster_shares[cluster] /= total
    leading = top(cluster_shares, MAX_CATEGORIES)
    row_of_cluster, list_shares = np.full(count, -1), np.zeros(FIRST_CATEGORY + len(leading))
    used = FIRST_CATEGORY
    if cluster_shares[leading[0]] >= overall_from:
        row_of_cluster[:], list_shares[OVERALL] = OVERALL, 1.0
    else:
        for cluster in leading:
            if cluster_shares[cluster] > MIN_CATEGORY_SHARE * cluster_shares[leading[0]]:
                row_of_cluster[cluster], list_shares[used] = used, cluster_shares[cluster]
                used += 1
    category_of = row_of_cluster[clusters]

    vectors = np.zeros((used, index.width), np.float32)
    for i, track in enumerate(tracks):
        _add(vectors, OVERALL, index, track, weights[i])
        row = category_of[assigned[track] - 1] if assigned[track] else -1
        if row >= FIRST_CATEGORY:
            _add(vectors, row, index, track, weights[i])
    for ago in range(min(len(recent), RECENT_STEPS)):
        _add(vectors, RECENT, index, recent[ago], 1 / (1 + ago))
    for row in range(used):
        vector, squares = vectors[row], np.float32(1e-30)
        for column in range(len(vector)):
            squares += vector[column] * vector[column]
        scale = np.float32(1) / np.sqrt(squares)
        for column in range(len(vector)):
            vector[column] *= scale

    affinity = np.zeros(count, np.float32)
    for prototype in range(count):
        weight, row, cosines = played[prototype], category_of[prototype], index.cosines[prototype]
        for other in range(count if weight > 0 and row >= 0 else 0):
            affinity[other] += weight * cosines[other] * np.float32(category_of[other] == row)
    return ListenerTaste(vectors, cluster_shares, category_of, list_shares, affinity)


@kernel
def _add(vectors: Array, row: int, index: IndexedTracks, track: int, weight: float) -> None:
    for entry in index.vectors[track]:
        column = column_of(index.columns, entry["label"])
        vectors[row, column] += weight * entry["share"] * (column > 0)


@kernel
def _cosine(vectors: Array, row: int, index: IndexedTracks, track: int) -> float:
    cosine = 0.0
    for j in range(WIDTH):
        entry = index.vectors[track, j]
        cosine += entry["share"] * vectors[row, column_of(index.columns, entry["label"])]
    return cosine


@kernel
def candidates(
    taste: ListenerTaste, assigned: Array, starts: Array, members: Array, newest: Array, budget: int
) -> Array:
    """Return about `budget` tracks: the newest and most played of each category's prototypes."""
    shares, affinity, depth = taste.list_shares, taste.affinity, max(budget // 6, 1)
    tally = new_tally(budget + len(shares) * (2 * depth + NEWEST + 1))
    in_category, total = np.empty(len(affinity)), sum(shares)
    for row, share in enumerate(shares):
        if not share:
            continue
        for prototype in range(len(affinity)):
            eligible = taste.category_of[prototype] == row and affinity[prototype] > 0
            in_category[prototype] = affinity[prototype] if eligible else -np.inf
        best = top(in_category, min(4 + budget // 24, len(affinity)))
        quota = len(keys_of(tally)) + int(budget * share / total + 1)
        for visited, prototype in enumerate(best):
            wanted = quota - len(keys_of(tally))
            if wanted <= 0:
                break
            end = starts[prototype] + max(wanted // (len(best) - visited), depth)
            for track in newest[prototype, : 2 + depth // 4]:
                if track >= 0 and assigned[track] == prototype + 1:
                    place(tally, track)
            for track in members[starts[prototype] : min(end, starts[prototype + 1])]:
                if assigned[track] == prototype + 1:
                    place(tally, track)
    return keys_of(tally)


@kernel
def rank(
    taste: ListenerTaste, index: IndexedTracks, tracks: Array, plays: Array, count: int
) -> tuple[Array, Array]:
    """Return the best tracks and their scores. Those that are barred have -inf `plays`."""
    values, categories = np.full(len(tracks), -np.inf), np.zeros(len(tracks), np.int32)
    most_plays, promoted = 0.0, np.zeros(len(taste.list_shares), np.bool_)
    for played in plays:
        most_plays = max(most_plays, played)
    for i, track in enumerate(tracks):
        prototype = index.assigned[track] - 1
        row = taste.category_of[prototype] if prototype >= 0 and plays[i] > -np.inf else -1
        cosine = _cosine(taste.vectors, row, index, track) if row >= 0 else 0.0
        if cosine > 0:
            played, categories[i] = max(plays[i], 0.0), row
            # An upload must be offered to get a play, so one a category scores as the most played.
            if plays[i] == 0 and index.has_audio[track] and not promoted[row]:
                played, promoted[row] = most_plays, True
            values[i] = cosine * (1 + POPULARITY_WEIGHT * np.log(np.float32(1 + played)))
    if not taste.list_shares[OVERALL]:
        _apportion(values, categories, taste.list_shares, count)
    best = top(values, count)
    return tracks[best], values[best]


@kernel
def _apportion(values: Array, categories: Array, list_shares: Array, count: int) -> None:
    """Score each category's tracks, best first, by Sainte-Laguë's quotients of its share."""
    own = np.empty(len(values))
    for row in range(FIRST_CATEGORY, len(list_shares)):
        if list_shares[row]:
            for i in range(len(values)):
                own[i] = values[i] if categories[i] == row else -np.inf
                values[i] = -np.inf if categories[i] == row else values[i]
            for seat, i in enumerate(top(own, count)):
                values[i] = list_shares[row] / (2 * seat + 1)


@kernel
def signals(taste: ListenerTaste, index: IndexedTracks, tracks: Array) -> Array:
    """Return the tracks' `SIGNALS`."""
    out = np.zeros((len(SIGNAL_ROWS), len(tracks)), np.float32)
    for i, track in enumerate(tracks):
        if index.assigned[track]:
            overall = recent = np.float32(0)  # both cosines in one pass
            for j in range(WIDTH):
                column = column_of(index.columns, index.vectors[track, j]["label"])
                overall += index.vectors[track, j]["share"] * taste.vectors[OVERALL, column]
                recent += index.vectors[track, j]["share"] * taste.vectors[RECENT, column]
            out[SIGNAL_ROWS.taste, i], out[SIGNAL_ROWS.lately, i] = overall, recent
            cluster = index.clusters[index.assigned[track] - 1]
            out[SIGNAL_ROWS.cluster_share, i] = taste.cluster_shares[cluster]
    return out


@kernel
def main_label(taste: Array, vectors: Array, columns: Array, track: int) -> int:
    """Return the label that adds most to a track's cosine with its category's vector."""
    label, most = -1, 0.0
    for entry in vectors[track]:
        part = entry["share"] * taste[column_of(columns, entry["label"])]
        if part > most:
            label, most = entry["label"], part
    return label


@kernel
def main_example(vectors: Array, label: int, tracks: Array, weights: Array, other_than: int) -> int:
    """Return which of the listener's tracks gave most to a label, other than one, or -1."""
    example, most = -1, 0.0
    for i, track in enumerate(tracks):
        for j in range(WIDTH if track != other_than else 0):
            part = weights[i] * vectors[track, j]["share"]
            if vectors[track, j]["label"] == label and part > most:
                example, most = track, part
    return example
