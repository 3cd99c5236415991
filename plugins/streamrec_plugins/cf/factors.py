"""Low-rank models of the matrix. They hold only tracks: a listener is folded in on request."""

from typing import ClassVar

import numpy as np

from streamrec.toolkit import Array, Saved, kernel, look_up
from streamrec_plugins.cf.matrix import DISLIKED, RatingMatrix
from streamrec_plugins.common.indexing import index_of, indices_in, most_common
from streamrec_plugins.common.kmeans import k_means, k_means_plus_plus, nearest_centres

MAX_TRACKS = 10_000
MIN_OPINIONS = 2  # of a track
MIN_GROUP_SIZE = 3  # or a centre could be one listener's taste, and outlast their erasure
POWER_ITERATIONS = 3
ALS_ITERATIONS = 6
RIDGE = 12.0
CHUNK = 8192  # entries per kernel call, since a kernel holds the GIL


class TrackFactors(Saved):
    """A vector for each of the commonest tracks in a sample."""

    saved: ClassVar[tuple[str, ...]] = ("tracks", "index", "vectors")

    def __init__(self, tracks: Array | None = None, rank: int = 1) -> None:
        commonest, counts = most_common(np.zeros(0) if tracks is None else tracks, MAX_TRACKS)
        self.tracks = commonest[counts >= MIN_OPINIONS].astype(np.int32)
        self.index = index_of(self.tracks)
        self.vectors = np.zeros((len(self.tracks), rank), np.float32)

    def scores(self, listener: Array, tracks: Array) -> Array:
        """Return the product of a listener's vector with each track's; 0 for a track without."""
        return _products(self.index, self.vectors, listener, tracks)


class PreferenceSVD(TrackFactors):
    """The truncated SVD of who likes what, and the k-means groups of listeners in its space."""

    saved = (*TrackFactors.saved, "centres")
    centres: Array = np.zeros((1, 1), np.float32)

    def fit(self, sample: RatingMatrix, groups: int) -> PreferenceSVD:
        from scipy.sparse import csr_array

        columns = indices_in(self.index, sample.tracks)
        known, rank = columns >= 0, self.vectors.shape[1]
        rows, values = sample.rows[known], _preferences(sample)[known]
        # Normalise the rows, or the heaviest listeners would dominate the factors.
        values /= np.sqrt(np.bincount(rows, values**2) + 1)[rows]
        shape = len(sample.listeners), len(self.tracks)
        matrix = csr_array((values.astype(np.float32), (rows, columns[known])), shape)
        basis = np.random.default_rng(0).normal(size=(shape[1], rank + 6)).astype(np.float32)
        for _ in range(POWER_ITERATIONS):  # the randomised SVD of Halko, Martinsson and Tropp
            basis = np.linalg.qr(matrix.T @ (matrix @ basis))[0]
        reduced = matrix @ basis
        rotation = np.linalg.eigh(reduced.T @ reduced)[1][:, ::-1][:, :rank]
        self.vectors[:, : rotation.shape[1]] = basis @ rotation
        directions = self.directions(sample)
        centres, nearest = cluster_points(directions, groups)
        members = np.bincount(nearest[directions.any(axis=1)], minlength=len(centres))
        shared = members >= MIN_GROUP_SIZE
        self.centres = centres[shared] if shared.any() else np.zeros_like(centres[:1])
        return self

    def directions(self, matrix: RatingMatrix) -> Array:
        """Return a unit vector for each row."""
        entries = matrix.rows, matrix.tracks, _preferences(matrix)
        return fold_in(self.index, self.vectors, *entries, len(matrix.listeners))

    def groups(self, matrix: RatingMatrix) -> Array:
        return nearest_centres(self.directions(matrix), self.centres)


class RatingALS(TrackFactors):
    """The regularised SVD of the ratings' residuals, by alternating least squares.

    The product of a listener's vector and a track's fills a gap in the matrix.
    """

    def fit(self, sample: RatingMatrix, residuals: Array) -> RatingALS:
        columns = indices_in(self.index, sample.tracks)
        known = columns >= 0
        rows = np.unique(sample.rows[known], return_inverse=True)[1].astype(np.int32)
        columns, values, weights = columns[known], residuals[known], sample.weights[known]
        by_listener, order = (rows, columns, values, weights), np.argsort(columns, kind="stable")
        by_track = columns[order], rows[order], values[order], weights[order]
        self.vectors[:] = np.random.default_rng(0).normal(0, 0.3, self.vectors.shape)
        for _ in range(ALS_ITERATIONS):
            listeners = _ridge(by_listener, self.vectors, int(rows.max(initial=-1)) + 1)
            self.vectors = _ridge(by_track, listeners, len(self.tracks))
        return self

    def listeners(self, matrix: RatingMatrix, residuals: Array) -> Array:
        """Return the vector that best explains each row."""
        columns, size = indices_in(self.index, matrix.tracks), len(matrix.listeners)
        return _ridge((matrix.rows, columns, residuals, matrix.weights), self.vectors, size)


def cluster_points(points: Array, count: int) -> tuple[Array, Array]:
    """Return at most `count` centres of the points that aren't zero, and each point's nearest."""
    distinct = np.unique(points[points.any(axis=1)][:: len(points) // 2000 + 1].round(3), axis=0)
    centres = distinct if len(distinct) else np.zeros((1, points.shape[1]), points.dtype)
    if len(distinct) > count:
        centres = k_means(distinct, k_means_plus_plus(distinct, count))
    return centres, nearest_centres(points, centres)


def _preferences(matrix: RatingMatrix) -> Array:
    return (matrix.stars - DISLIKED) * matrix.weights


def _ridge(entries: tuple[Array, ...], others: Array, size: int) -> Array:
    """Regress each row's values on the `others` of its columns, with a ridge penalty."""
    rank = others.shape[1]
    grams, moments = np.zeros((size, rank, rank), np.float32), np.zeros((size, rank), np.float32)
    for start in range(0, len(entries[0]), CHUNK):
        _accumulate(grams, moments, others, tuple(e[start : start + CHUNK] for e in entries))
    grams += RIDGE * np.eye(rank, dtype=np.float32)
    return np.linalg.solve(grams, moments[..., None])[..., 0]


@kernel
def _accumulate(grams: Array, moments: Array, others: Array, entries: tuple[Array, ...]) -> None:
    rows, columns, values, weights = entries
    for i, row in enumerate(rows):
        if columns[i] >= 0:
            other, gram = others[columns[i]], grams[row]
            for a in range(len(other)):
                weighted = np.float32(weights[i] * other[a])
                moments[row, a] += weighted * values[i]
                for b in range(len(other)):
                    gram[a, b] += weighted * other[b]


@kernel
def fold_in(
    index: Array, vectors: Array, rows: Array, tracks: Array, values: Array, size: int
) -> Array:
    """Return, for each row, the direction of the weighted sum of its tracks' vectors."""
    sums = np.zeros((size, vectors.shape[1]), np.float32)
    for i, row in enumerate(rows):
        at = look_up(index, tracks[i])
        if at >= 0:
            for a in range(vectors.shape[1]):
                sums[row, a] += np.float32(values[i]) * vectors[at, a]
    for row in range(size):
        square = 1e-20
        for a in range(vectors.shape[1]):
            square += sums[row, a] ** 2
        for a in range(vectors.shape[1]):
            sums[row, a] /= np.sqrt(square)
    return sums


@kernel
def _products(index: Array, vectors: Array, listener: Array, tracks: Array) -> Array:
    products = np.zeros(len(tracks))
    for i, track in enumerate(tracks):
        at = look_up(index, track) if track >= 0 else -1
        if at >= 0:
            total = np.float32(0)
            for a in range(len(listener)):
                total += listener[a] * vectors[at, a]
            products[i] = total
    return products
