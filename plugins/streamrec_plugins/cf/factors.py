"""Low-rank models of the matrix. They hold only tracks: a listener is folded in when they ask."""

import warnings
from typing import ClassVar

import numpy as np

from streamrec.toolkit import Array, Saved, kernel, look_up
from streamrec_plugins.cf.matrix import DISLIKED, Matrix, index_of, places_in

MOST_TRACKS = 10_000
FEWEST_OPINIONS = 2
FEWEST_MEMBERS = 3  # of a group, or its centre would be one listener's taste and outlast them
POWER_STEPS = 3
SWEEPS = 6
RIDGE = 12.0
PIECE = 8192  # entries per kernel call, since a kernel keeps the engine's thread waiting


class Factors(Saved):
    """A vector for each of the commonest tracks in a sample."""

    saved: ClassVar[tuple[str, ...]] = ("tracks", "index", "vectors")

    def __init__(self, tracks: Array | None = None, rank: int = 1) -> None:
        distinct, counts = np.unique([] if tracks is None else tracks, return_counts=True)
        commonest = np.argsort(-counts, kind="stable")[:MOST_TRACKS]
        self.tracks = distinct[commonest[counts[commonest] >= FEWEST_OPINIONS]].astype(np.int32)
        self.index = index_of(self.tracks)
        self.vectors = np.zeros((len(self.tracks), rank), np.float32)

    def scores(self, listener: Array, tracks: Array) -> Array:
        """Return the product of a listener's vector with each track's; 0 for a track without."""
        return _products(self.index, self.vectors, listener, tracks)


class Taste(Factors):
    """The truncated SVD of who likes what, and the k-means groups of listeners in its space."""

    saved = (*Factors.saved, "centres")
    centres: Array = np.zeros((1, 1), np.float32)

    def fit(self, sample: Matrix, groups: int) -> Taste:
        from scipy.sparse import csr_array

        columns = places_in(self.index, sample.tracks)
        known, rank = columns >= 0, self.vectors.shape[1]
        rows, values = sample.rows[known], _appeal(sample)[known]
        # Rows of equal length, or the heaviest listeners would have the factors to themselves.
        values /= np.sqrt(np.bincount(rows, values**2) + 1)[rows]
        shape = len(sample.listeners), len(self.tracks)
        matrix = csr_array((values.astype(np.float32), (rows, columns[known])), shape)
        basis = np.random.default_rng(0).normal(size=(shape[1], rank + 6)).astype(np.float32)
        for _ in range(POWER_STEPS):  # the randomised SVD of Halko, Martinsson and Tropp
            basis = np.linalg.qr(matrix.T @ (matrix @ basis))[0]
        reduced = matrix @ basis
        turn = np.linalg.eigh(reduced.T @ reduced)[1][:, ::-1][:, :rank]
        self.vectors[:, : turn.shape[1]] = basis @ turn
        directions = self.directions(sample)
        centres, nearest = k_means(directions, groups)
        members = np.bincount(nearest[directions.any(axis=1)], minlength=len(centres))
        shared = members >= FEWEST_MEMBERS
        self.centres = centres[shared] if shared.any() else np.zeros_like(centres[:1])
        return self

    def directions(self, matrix: Matrix) -> Array:
        """Return a unit vector for each row."""
        size = len(matrix.listeners)
        return fold(self.index, self.vectors, matrix.rows, matrix.tracks, _appeal(matrix), size)

    def groups(self, matrix: Matrix) -> Array:
        return nearest_centres(self.directions(matrix), self.centres)


class Filling(Factors):
    """The regularised SVD of what the biases leave of the ratings, by alternating least squares.

    The product of a listener's vector and a track's fills a gap in the matrix.
    """

    def fit(self, sample: Matrix, residuals: Array) -> Filling:
        columns = places_in(self.index, sample.tracks)
        known = columns >= 0
        rows = np.unique(sample.rows[known], return_inverse=True)[1].astype(np.int32)
        by_listener = rows, columns[known], residuals[known], sample.weights[known]
        order = np.argsort(columns[known], kind="stable")
        rows, columns, residuals, weights = (entries[order] for entries in by_listener)
        self.vectors[:] = np.random.default_rng(0).normal(0, 0.3, self.vectors.shape)
        for _ in range(SWEEPS):
            listeners = _ridge(*by_listener, self.vectors, int(rows.max(initial=-1)) + 1)
            self.vectors = _ridge(columns, rows, residuals, weights, listeners, len(self.tracks))
        return self

    def listeners(self, matrix: Matrix, residuals: Array) -> Array:
        """Return the vector that best explains each row."""
        columns, size = places_in(self.index, matrix.tracks), len(matrix.listeners)
        return _ridge(matrix.rows, columns, residuals, matrix.weights, self.vectors, size)


def k_means(points: Array, count: int) -> tuple[Array, Array]:
    """Return at most `count` centres of the points that aren't zero, and each point's nearest."""
    from scipy.cluster.vq import kmeans2

    distinct = np.unique(points[points.any(axis=1)][:: len(points) // 2000 + 1].round(3), axis=0)
    centres = distinct if len(distinct) else np.zeros((1, points.shape[1]), points.dtype)
    if len(distinct) > count:
        with warnings.catch_warnings(action="ignore"):  # of an empty group, which does no harm
            centres = kmeans2(distinct, count, minit="++", seed=0)[0]
    return centres, nearest_centres(points, centres)


def nearest_centres(points: Array, centres: Array) -> Array:
    nearest: Array = np.argmin((centres**2).sum(axis=1) - 2 * points @ centres.T, axis=1)
    return nearest


def _appeal(matrix: Matrix) -> Array:
    appeal: Array = (matrix.stars - DISLIKED) * matrix.weights
    return appeal


def _ridge(
    rows: Array, columns: Array, values: Array, weights: Array, others: Array, size: int
) -> Array:
    """Return the ridge regression of each row's values on the `others` of its columns."""
    rank = others.shape[1]
    grams, moments = np.zeros((size, rank, rank), np.float32), np.zeros((size, rank), np.float32)
    for start in range(0, len(rows), PIECE):
        piece = (entries[start : start + PIECE] for entries in (rows, columns, values, weights))
        _accumulate(grams, moments, others, *piece)
    grams += RIDGE * np.eye(rank, dtype=np.float32)
    return np.linalg.solve(grams, moments[..., None])[..., 0]


@kernel
def _accumulate(
    grams: Array,
    moments: Array,
    others: Array,
    rows: Array,
    columns: Array,
    values: Array,
    weights: Array,
) -> None:
    for i, row in enumerate(rows):
        if columns[i] >= 0:
            other, gram = others[columns[i]], grams[row]
            for a in range(len(other)):
                weighted = np.float32(weights[i] * other[a])
                moments[row, a] += weighted * values[i]
                for b in range(len(other)):
                    gram[a, b] += weighted * other[b]


@kernel
def fold(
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
