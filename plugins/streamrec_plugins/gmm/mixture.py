"""Diagonal Gaussian mixtures: fitting one to a track, and scoring a clip under many.

    log p(x) = log sum_k w_k prod_d N(x_d | mean_kd, variance_kd)

A mixture is stored as a row of bytes for each component: its means, its log variances, and its
log weight.
"""

from collections.abc import Callable, Iterable
from itertools import batched

import numpy as np

from streamrec.toolkit import Array
from streamrec_plugins.common.kmeans import k_means, nearest_centres

K_MEANS_ROUNDS, EM_ROUNDS = 4, 5
MAX_FRAMES = 6000  # of a longer track, a sample is enough
FRAMES_PER_COMPONENT = 6
QUANTUM = 1 / 16  # parameters are stored as multiples of this, in one byte
BLOCK = 16  # mixtures scored at a time, so that they stay in the cache

_LOG_TAU = np.float32(np.log(2 * np.pi))


def fit(
    features: Array, project: Callable[[Array], Array], components: int, smoothing: float
) -> Array:
    """Fit the projected features by k-means, then EM. `smoothing` is added to each variance."""
    rng = np.random.default_rng(0)
    frames = project(features[rng.permutation(len(features))[:MAX_FRAMES]])
    count = int(np.clip(len(frames) // FRAMES_PER_COMPONENT, 1, components))
    means, moments = k_means(frames, frames[:count], K_MEANS_ROUNDS), _moments(frames)
    responsibilities = np.eye(len(means), dtype=np.float32)[nearest_centres(frames, means)].T
    for step in range(1, EM_ROUNDS + 1):
        sums = responsibilities @ moments
        weights = sums[:, -1] + 1e-6
        means, squares = np.hsplit(sums[:, :-1] / weights[:, None], 2)
        variances = np.maximum(squares - means**2, 0) + smoothing
        if step < EM_ROUNDS:
            densities = _coefficients(means, np.log(variances), np.log(weights)) @ moments.T
            responsibilities = _shifted_exp(densities, axis=0)
            responsibilities /= responsibilities.sum(axis=0)
    # Every mixture has the same shape: a short track's components repeat, and share their weight.
    rows = np.arange(components) % len(means)
    weights = weights / weights.sum() / np.bincount(rows)
    values = np.column_stack([means, np.log(variances), np.log(weights)])[rows]
    return np.asarray(np.rint(values / QUANTUM).clip(-127, 127), np.int8)


def log_likelihoods(mixtures: Iterable[Array], frames: Array) -> Array:
    """Return the frames' mean log-likelihood under each mixture."""
    moments, results = _moments(frames).T, [np.zeros(0, np.float32)]
    for block in batched(mixtures, BLOCK, strict=False):
        values = np.array(block) * np.float32(QUANTUM)
        rows, size = values.reshape(-1, values.shape[2]), frames.shape[1]
        densities = _coefficients(rows[:, :size], rows[:, size:-1], rows[:, -1]) @ moments
        densities = densities.reshape(len(values), -1, len(frames))
        totals = _shifted_exp(densities, axis=1).sum(axis=1)
        results.append((densities.max(axis=1) + np.log(totals)).mean(axis=1))
    return np.concatenate(results)


def _moments(frames: Array) -> Array:
    return np.column_stack([frames, frames**2, np.ones(len(frames), np.float32)])


def _coefficients(means: Array, log_variances: Array, log_weights: Array) -> Array:
    """Return the rows whose product with [x, x², 1] is each component's weighted log density."""
    precisions = np.exp(-log_variances)
    slopes = means * precisions
    constants = log_weights - (slopes * means + log_variances + _LOG_TAU).sum(axis=1) / 2
    return np.column_stack([slopes, -precisions / 2, constants])


def _shifted_exp(values: Array, axis: int) -> Array:
    # Far smaller results would be subnormal numbers, which are slow.
    result: Array = np.exp(np.maximum(values - values.max(axis=axis, keepdims=True), -40))
    return result
