"""Agglomerative clustering, cut where the validity index V = R_be - R_in peaks."""

from typing import NamedTuple

import numpy as np

from streamrec.toolkit import Array, kernel

EIGENVECTORS = 12  # of a spectral embedding
REGULARISER = 0.3  # of the mean degree, added to each so that no small group takes an eigenvector


class Dendrogram(NamedTuple):
    """Ward's merges, and equations 6 and 7 for every cut: `within[k]` is R_in of k clusters."""

    merges: Array  # pairs of nodes; merge `m` makes node `n + m`
    sizes: Array  # of the nodes that they make
    within: Array
    between: Array

    @classmethod
    def of(cls, points: Array) -> Dendrogram:
        from scipy.cluster.hierarchy import linkage
        from scipy.spatial.distance import squareform

        if len(points) < 2:
            return cls(np.zeros((0, 2), np.int64), np.zeros(0), np.zeros(2), np.zeros(2))
        products = (points @ points.T).astype(np.float64)
        lengths = np.diag(products)
        squares = (lengths[:, None] + lengths - 2 * products).clip(min=0)
        distances = np.sqrt(squareform(squares, checks=False))
        similarity = np.exp(-squares / (np.median(distances) ** 2 or 1))
        tree = linkage(distances, "ward")
        merges = tree[:, :2].astype(np.int64)
        return cls(merges, tree[:, 3], *scatter(similarity, merges))

    def printed_count(self) -> int:
        """Return the number of clusters by equation 8 as printed, which is one a point."""
        return 1 + int(np.argmax((self.between - self.within)[1:]))

    def best_count(self) -> int:
        """Return the number from 2 to 2 √n where V peaks, each term scaled to run from 0 to 1."""
        size = len(self.merges) + 1
        if size < 3:
            return size
        counts = slice(2, int(2 * size**0.5) + 1)
        between = _min_max(self.between[counts])
        peak = np.argmax(between - _min_max(self.within[counts]))
        if peak == len(between) - 1:
            # V still rises, as it does with few points a cluster. Cut at the elbow in R_be.
            peak = np.argmax(between - np.linspace(0, 1, len(between)))
        return 2 + int(peak)

    def balanced_count(self, share: float) -> int:
        """Return the fewest clusters of which none holds over this share of the points."""
        size = len(self.merges) + 1
        return size - int(np.count_nonzero(np.maximum.accumulate(self.sizes) <= share * size))

    def cut(self, count: int) -> Array:
        """Return each point's cluster, from 0 to `count - 1`."""
        size = len(self.merges) + 1
        roots = np.arange(2 * size - 1)
        for merge in reversed(range(size - count)):
            roots[self.merges[merge]] = roots[size + merge]
        return np.unique(roots[:size], return_inverse=True)[1]


def spectral_embedding(cosines: Array) -> Array:
    """Place points by the graph of their cosines, so that those with like neighbours lie close.

    Where most cosines are 0, nearly all distances are equal. Ward's linkage then finds a few tight
    groups and lumps the rest together.
    """
    from scipy.linalg import eigh

    size, adjacency = len(cosines), cosines**2
    np.fill_diagonal(adjacency, 0)
    degrees = adjacency.sum(axis=1)
    scale = (degrees + REGULARISER * degrees.mean() + 1e-9) ** -0.5
    largest = max(size - EIGENVECTORS, 0), size - 1
    values, vectors = eigh(adjacency * scale * scale[:, None], subset_by_index=largest)
    points = vectors * values.clip(min=0)
    units: Array = points / (np.linalg.norm(points, axis=1, keepdims=True) + 1e-6)
    return units


def _min_max(values: Array) -> Array:
    scaled: Array = (values - values.min()) / (np.ptp(values) or 1)
    return scaled


@kernel
def scatter(similarity: Array, merges: Array) -> tuple[Array, Array]:
    """Return R_in and R_be over the rows of the similarity matrix, by number of clusters."""
    n = len(similarity)
    means, sizes, squares = np.zeros((2 * n - 1, n)), np.ones(2 * n - 1), np.zeros(2 * n - 1)
    for i in range(n):
        for j in range(n):
            means[i, j] = similarity[i, j]
    within, lost = np.zeros(n + 1), np.zeros(n + 1)
    for merge in range(n - 1):
        a, b, new, count = merges[merge, 0], merges[merge, 1], n + merge, n - 1 - merge
        sizes[new], gap = sizes[a] + sizes[b], 0.0
        for j in range(n):
            means[new, j] = (sizes[a] * means[a, j] + sizes[b] * means[b, j]) / sizes[new]
            gap += (means[a, j] - means[b, j]) ** 2
        # A merge moves this much of the sum of squares from between the clusters to within one.
        moved = gap * sizes[a] * sizes[b] / sizes[new]
        squares[new] = squares[a] + squares[b] + moved
        parts = squares[a] / sizes[a] + squares[b] / sizes[b]
        within[count] = within[count + 1] + squares[new] / sizes[new] - parts
        lost[count] = lost[count + 1] + moved
    return within, (lost[1] - lost) / n
