"""Predicted ratings: by one of the paper's methods, or by all with weights that river learns."""

from typing import Any

import numpy as np
from river import linear_model, optim

from streamrec.toolkit import FULL_LIKING, SPAN, Array, Saved, is_play, kernel, look_up, signal_rows
from streamrec_plugins.cf.audiences import RATERS
from streamrec_plugins.cf.neighbourhood import Neighbourhood
from streamrec_plugins.cf.similarity import neighbours_mean
from streamrec_plugins.common.indexing import index_of, indices_in

# The terms of a prediction, in stars above the mean, each with its weight before any learning.
TERMS = {
    "constant": 0.0,
    "listener": 1.0,
    "last minute": 0.3,
    "last hours": 0.2,
    "track": 1.0,
    "obscurity": 0.0,
    "factors": 0.4,
    "plays": 0.5,
    "user based": 0.3,
    "item based": 0.4,
    "attributes": 0.2,
}
COLUMN = signal_rows(TERMS)
SHRINKAGE = 0.5  # the summed similarity at which neighbours are half trusted
LEARNING_RATE = 0.03
AVERAGING = 0.002  # answers use a running average of the weights, which is steadier


class RatingRegression(Saved):
    """A linear regression on the terms, with a loss that is absolute for all but small errors."""

    def __init__(self) -> None:
        self.weights, self.samples = np.array(list(TERMS.values())), 0
        self._start(dict(TERMS))

    def _start(self, weights: dict[str, float]) -> None:
        self._initial = weights  # river starts from zero, so it learns the change from these
        self._change = linear_model.LinearRegression(loss=optim.losses.Huber(0.3), intercept_lr=0.0)

    def _latest(self) -> Array:
        change = self._change.weights
        return np.array([weight + change.get(name, 0.0) for name, weight in self._initial.items()])

    def learn(self, terms: Array, above_mean: float) -> None:
        rate = LEARNING_RATE / (1 + min(self.samples, 10_000) / 1000) ** 0.5
        self._change.optimizer.lr = optim.schedulers.Constant(rate)
        named = dict(zip(TERMS, terms.tolist(), strict=True))
        self._change.learn_one(named, above_mean - float(terms @ list(self._initial.values())))
        self.samples += 1
        self.weights += max(2 / (self.samples + 1), AVERAGING) * (self._latest() - self.weights)

    def save(self) -> dict[str, Any]:
        return {"weights": self.weights, "latest": self._latest(), "samples": self.samples}

    def load(self, state: dict[str, Any]) -> None:
        self.weights, self.samples = state["weights"], state["samples"]
        self._start(dict(zip(TERMS, state["latest"].tolist(), strict=True)))


def terms(active: Neighbourhood, history: Array, time: float, tracks: Array) -> Array:
    """Return a row of `TERMS` for each track."""
    model, own, rows = active.model, active.own, np.zeros((len(tracks), len(TERMS)))
    rows[:, COLUMN.constant] = 1
    rows[:, COLUMN.listener] = own.biases[0]
    rows[:, COLUMN.last_minute] = _recent_bias(own.matrix.times, own.residuals, time, 20.0)
    rows[:, COLUMN.last_hours] = _recent_bias(own.matrix.times, own.residuals, time, 3600.0)
    rows[:, COLUMN.track] = model.baseline.of_tracks(tracks) - model.baseline.mean
    rows[:, COLUMN.factors] = model.als.scores(active.vector, tracks)
    rows[:, COLUMN.plays] = _play_balance(history[-SPAN:], index_of(tracks), tracks)
    for row, track in zip(rows, tracks.tolist(), strict=True):
        row[COLUMN.obscurity] = 1 / np.sqrt(1 + len(model.audiences.of(track, RATERS)))
        if track >= 0 and len(active.tracks):
            _write_neighbourhood_terms(active, track, row)
    return rows


def _write_neighbourhood_terms(active: Neighbourhood, track: int, row: Array) -> None:
    count, (raters, entries) = active.options.neighbours, active.audience(track)
    listeners = active.listener_similarities(raters)[raters.matrix.rows[entries]]
    tracks = active.track_similarities(track, raters, entries, active.index)
    described = track if active.options.attributes else -1
    by_attributes = active.model.tracks.similarity(described, active.tracks)
    theirs = raters.residuals[entries], active.time_weights(raters.matrix.times[entries])
    ours = active.own.residuals, active.own.matrix.weights
    row[COLUMN.user_based] = neighbours_mean(listeners, *theirs, count, SHRINKAGE)
    row[COLUMN.item_based] = neighbours_mean(tracks, *ours, count, SHRINKAGE)
    row[COLUMN.attributes] = neighbours_mean(by_attributes, *ours, count, SHRINKAGE)


def by_factors(active: Neighbourhood, tracks: Array) -> Array:
    """Return the listener's row of the filled matrix."""
    expected: Array = active.model.baseline.of_tracks(tracks) + active.own.biases[0]
    return expected + active.model.als.scores(active.vector, tracks)


def user_knn(active: Neighbourhood, tracks: Array) -> Array:
    """Return the listener's mean, plus how far the neighbours rate each track above their own."""
    if not len(active.tracks):
        return active.model.baseline.of_tracks(tracks)
    model, (neighbours, similarity) = active.model, active.nearest_listeners()
    matrix, distinct = neighbours.matrix, np.unique(tracks)
    stars, weights = np.zeros((2, len(similarity), len(distinct)))
    if active.options.filled:
        for row, vector in enumerate(model.als.listeners(matrix, neighbours.residuals)):
            stars[row] = model.als.scores(vector, distinct) + neighbours.biases[row]
        stars += model.baseline.of_tracks(distinct)
        weights[:] = 1
    indices = indices_in(index_of(distinct), matrix.tracks)
    given = indices >= 0
    cells = matrix.rows[given], indices[given]
    stars[cells], weights[cells] = matrix.stars[given], active.time_weights(matrix.times[given])
    above = similarity @ (weights * (stars - neighbours.means[:, None]))
    above /= np.maximum(similarity @ weights, 1e-12)
    predicted: Array = active.own.means[0] + above[np.searchsorted(distinct, tracks)]
    return predicted


def item_knn(active: Neighbourhood, tracks: Array) -> Array:
    """Return each track's baseline, plus the listener's mean residual on its neighbours."""
    own, count = active.own, active.options.neighbours
    stars: Array = active.model.baseline.of_tracks(tracks) + own.biases[0]
    for i in np.flatnonzero(tracks >= 0).tolist():
        track = int(tracks[i])
        similarity = active.track_similarities(track, *active.audience(track), active.index)
        stars[i] += neighbours_mean(similarity, own.residuals, own.matrix.weights, count, 0.0)
    return stars


@kernel
def _recent_bias(times: Array, residuals: Array, time: float, scale: float) -> float:
    """Return the shrunken mean of the residuals near a time."""
    total, weights = 0.0, 1.5
    for i in range(len(times)):
        weight = 1 / (1 + abs(time - times[i]) / scale) ** 2
        total += weight * residuals[i]
        weights += weight
    return total / weights


@kernel
def _play_balance(history: Array, index: Array, tracks: Array) -> Array:
    """Return the balance of each track's plays and skips, from -1 to 1."""
    balance, measures = np.zeros(len(tracks)), np.empty(len(tracks))
    for row in history:
        at = look_up(index, row["track"]) if is_play(row["kind"]) else -1
        if at >= 0:
            balance[at] += row["liking"] / FULL_LIKING
    for i, track in enumerate(tracks):
        net = balance[look_up(index, track)]
        measures[i] = net / (abs(net) + 1)
    return measures
