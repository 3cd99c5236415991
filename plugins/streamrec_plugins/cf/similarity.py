"""The similarity of two listeners or two tracks, from the opinions that they have in common."""

import math

import numpy as np

from streamrec.toolkit import Array, kernel, top
from streamrec_plugins.cf.options import SimilarityMeasure

SHRINKAGE = 25.0  # opinions in common at which the `baseline` measure is half trusted
ATTRIBUTE_SHARE = 0.1


def similarities(
    measure: SimilarityMeasure, pairs: Array, x: Array, y: Array, weights: Array, sizes: Array
) -> Array:
    """Return a similarity for each pair. Opinions `x[i]` and `y[i]` belong to pair `pairs[i]`.

    `sizes` counts the opinions of both sides together. The adjusted and baseline measures are
    cosines of opinions that the caller has centred.
    """
    cosines, common = _cosines(pairs, x, y, weights, len(sizes), measure == "pearson")
    if measure == "jaccard":
        cosines = common / np.maximum(sizes - common, np.maximum(common, 1))
    elif measure == "baseline":
        cosines *= common / (common + SHRINKAGE)
    return cosines


def with_attributes(by_opinions: Array, by_attributes: Array) -> Array:
    return (1 - ATTRIBUTE_SHARE) * by_opinions + ATTRIBUTE_SHARE * by_attributes


@kernel
def neighbours_mean(
    similarity: Array, values: Array, weights: Array, count: int, shrinkage: float
) -> float:
    """Return the mean value of the `count` nearest, each weighted by its similarity."""
    total, weight = 0.0, shrinkage
    for at in top(similarity, count):
        if similarity[at] > 0:
            total += similarity[at] * weights[at] * values[at]
            weight += similarity[at] * weights[at]
    return total / weight if weight else 0.0


@kernel
def _cosines(
    pairs: Array, x: Array, y: Array, weights: Array, size: int, centred: bool
) -> tuple[Array, Array]:
    sums, common = np.zeros((size, 6)), np.zeros(size)
    for i, pair in enumerate(pairs):
        row, weight = sums[pair], weights[i]
        common[pair] += 1
        row[0] += weight
        row[1] += weight * x[i]
        row[2] += weight * y[i]
        row[3] += weight * x[i] * x[i]
        row[4] += weight * y[i] * y[i]
        row[5] += weight * x[i] * y[i]
    cosines = np.zeros(size)
    for pair in range(size):
        total, sum_x, sum_y, xx, yy, xy = sums[pair]
        if centred and total:
            xx, yy = xx - sum_x * sum_x / total, yy - sum_y * sum_y / total
            xy -= sum_x * sum_y / total
        if min(xx, yy) > 1e-9:
            cosines[pair] = xy / math.sqrt(xx * yy)
    return cosines, common
