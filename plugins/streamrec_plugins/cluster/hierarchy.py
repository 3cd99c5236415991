"""Agglomerative clustering, cut where the validity index V = R_be - R_in peaks."""

from typing import NamedTuple

import numpy as np

from streamrec.toolkit import Array, kernel

DIRECTIONS = 12  # of a spectral embedding
DAMPING = 0.3  # of the mean degree, added to each so that no small, loose group takes a direction


class Dendrogram(NamedTuple):
    """Ward's merges, and equations 6 and 7 for every cut: `within[k]` is R_in of k clusters."""

    merges: Array  # pairs of nodes; merge `m` makes node `n + m`
    within: Array
    between: Array

    @classmethod
    def of(cls, points: Array) -> Dendrogram:
        from scipy.cluster.hierarchy import linkage
        from scipy.spatial.distance import squareform

        if len(points) < 2:
            return cls(np.zeros((0, 2), np.int64), np.zeros(2), np.zeros(2))
        products = (points @ points.T).astype(np.float64)
        lengths = np.diag(products)
        squares = (lengths[:, None] + lengths - 2 * products).clip(min=0)
        distances = np.sqrt(squareform(squares, checks=False))
        similarity = np.exp(-squares / (np.median(distances) ** 2 or 1))
        merges = linkage(distances, "ward")[:, :2].astype(np.int64)
        return cls(merges, *scatter(similarity, merges))

    def printed_count(self) -> int:
        """Return the number of clusters by equation 8 as printed. It leaves every point alone."""
        return 1 + int(np.argmax((self.between - self.within)[1:]))

    def best_count(self) -> int:
        """Return the number from 2 to 2 √n where V peaks, each term scaled to run from 0 to 1."""
        size = len(self.merges) + 1
        if size < 3:
            return size
        counts = slice(2, int(2 * size**0.5) + 1)
        between = _scaled(self.between[counts])
        peak = np.argmax(between - _scaled(self.within[counts]))
        if peak == len(between) - 1:
            # V still rises, as it does with few points a cluster. Cut at the bend in R_be.
            peak = np.argmax(between - np.linspace(0, 1, len(between)))
        return 2 + int(peak)

    def even_count(self, share: float) -> int:
        """Return the fewest clusters of which none has joined over this share of the points."""
        size = len(self.merges) + 1
        members = [1] * size
        for a, b in self.merges.tolist():
            if members[a] + members[b] > share * size:
                break
            members.append(members[a] + members[b])
        return 2 * size - len(members)

    def cut(self, count: int) -> Array:
        """Return each point's cluster, from 0 to `count - 1`."""
        size = len(self.merges) + 1
        roots = np.arange(2 * size - 1)
        for merge in reversed(range(size - count)):
            roots[self.merges[merge]] = roots[size + merge]
        return np.unique(roots[:size], return_inverse=True)[1]


def spectral(cosines: Array) -> Array:
    """Place points by the graph of their cosines, so that those with like neighbours lie close.

    Where most cosines are 0, nearly all distances are equal. Ward's linkage then finds a few tight
    groups and lumps the rest together.
    """
    from scipy.linalg import eigh

    size, links = len(cosines), cosines**2
    np.fill_diagonal(links, 0)
    degrees = links.sum(axis=1)
    scale = (degrees + DAMPING * degrees.mean() + 1e-9) ** -0.5
    main = max(size - DIRECTIONS, 0), size - 1
    values, vectors = eigh(links * scale * scale[:, None], subset_by_index=main)
    points = vectors * values.clip(min=0)
    units: Array = points / (np.linalg.norm(points, axis=1, keepdims=True) + 1e-6)
    return units


def _scaled(values: Array) -> Array:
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
    between = np.zeros(n + 1)
    for count in range(1, n + 1):
        between[count] = (lost[1] - lost[count]) / n
    return within, between
