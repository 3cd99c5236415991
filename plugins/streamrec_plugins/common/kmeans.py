"""k-means by Lloyd's algorithm, for dense or sparse points.

scikit-learn's takes a second to import and has no spherical form. scipy's takes no sparse points.
"""

from collections.abc import Callable

import numpy as np

from streamrec.toolkit import Array


def k_means(
    points: Array,
    centres: Array,
    rounds: int = 10,
    *,
    spherical: bool = False,
    assign: Callable[[Array], Array] | None = None,
) -> Array:
    """Return the centres after some rounds from these. One that has no points is dropped.

    Spherical centres have unit length. `assign(centres)`, if given, returns each point's centre
    in place of `nearest_centres`.
    """
    from scipy.sparse import csc_array, issparse

    ones, columns = np.ones(points.shape[0], points.dtype), np.arange(points.shape[0] + 1)
    for _ in range(rounds):
        nearest = assign(centres) if assign else nearest_centres(points, centres)
        sums = csc_array((ones, nearest, columns)) @ points
        sums = sums.toarray() if issparse(sums) else sums
        divisors = np.linalg.norm(sums, axis=1) if spherical else np.bincount(nearest)
        centres = sums[divisors > 0] / divisors[divisors > 0, None].astype(sums.dtype)
    return centres


def k_means_plus_plus(points: Array, count: int) -> Array:
    """Return up to `count` distinct points, far apart, to start from. The choice is seeded."""
    random = np.random.RandomState(0)
    chosen, distances = [random.randint(len(points))], np.full(len(points), np.inf)
    for _ in range(count - 1):
        distances = np.minimum(distances, ((points - points[chosen[-1]]) ** 2).sum(axis=1))
        if distances.any():
            chosen.append(random.choice(len(points), p=distances / distances.sum()))
    return points[chosen]


def nearest_centres(points: Array, centres: Array) -> Array:
    """Return the index of each point's nearest centre, by Euclidean distance."""
    nearest: Array = (points @ centres.T - (centres**2).sum(axis=1) / 2).argmax(axis=1)
    return nearest
