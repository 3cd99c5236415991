"""Predicted ratings: by one of the paper's methods, or by all with weights that river learns."""

from typing import Any

import numpy as np
from river import linear_model, optim

from streamrec.toolkit import FULL_LIKING, SPAN, Array, Saved, is_play, kernel, look_up
from streamrec_plugins.cf.audiences import RATERS
from streamrec_plugins.cf.matrix import index_of, places_in
from streamrec_plugins.cf.neighbourhoods import Asker
from streamrec_plugins.cf.similarity import neighbours_mean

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
    "user-based": 0.3,
    "item-based": 0.4,
    "attributes": 0.2,
}
SHRINKAGE = 0.5  # the summed likeness at which neighbours are half trusted
LEARNING_RATE = 0.03
AVERAGING = 0.002  # answers use a running average of the weights, which is steadier


class Combination(Saved):
    """A linear regression on the terms, with a loss that is absolute for all but small errors."""

    def __init__(self) -> None:
        self.weights, self.samples = np.array(list(TERMS.values())), 0
        self._start(dict(TERMS))

    def _start(self, weights: dict[str, float]) -> None:
        self._from = weights  # river starts from zero, so it learns the change from these
        self._change = linear_model.LinearRegression(loss=optim.losses.Huber(0.3), intercept_lr=0.0)

    def _latest(self) -> Array:
        change = self._change.weights
        return np.array([weight + change.get(name, 0.0) for name, weight in self._from.items()])

    def learn(self, terms: Array, above_mean: float) -> None:
        rate = LEARNING_RATE / (1 + min(self.samples, 10_000) / 1000) ** 0.5
        self._change.optimizer.lr = optim.schedulers.Constant(rate)
        named = dict(zip(TERMS, terms.tolist(), strict=True))
        self._change.learn_one(named, above_mean - float(terms @ list(self._from.values())))
        self.samples += 1
        self.weights += max(2 / (self.samples + 1), AVERAGING) * (self._latest() - self.weights)

    def save(self) -> dict[str, Any]:
        return {"weights": self.weights, "latest": self._latest(), "samples": self.samples}

    def load(self, state: dict[str, Any]) -> None:
        self.weights, self.samples = state["weights"], state["samples"]
        self._start(dict(zip(TERMS, state["latest"].tolist(), strict=True)))


def terms(asker: Asker, history: Array, time: float, tracks: Array) -> Array:
    """Return a row of `TERMS` for each track."""
    model, own, rows = asker.model, asker.own, np.zeros((len(tracks), len(TERMS)))
    lately = [_around(own.matrix.times, own.residuals, time, reach) for reach in (20.0, 3600.0)]
    rows[:, :4] = 1, own.biases[0], *lately
    rows[:, 4] = model.baseline.of_tracks(tracks) - model.baseline.mean
    rows[:, 6] = model.filling.scores(asker.vector, tracks)
    rows[:, 7] = _listening(history[-SPAN:], index_of(tracks), tracks)
    for row, track in zip(rows, tracks.tolist(), strict=True):
        row[5] = 1 / np.sqrt(1 + len(model.audiences.of(track, RATERS)))
        if track >= 0 and len(asker.tracks):
            row[8:] = _neighbourhood_terms(asker, track)
    return rows


def _neighbourhood_terms(asker: Asker, track: int) -> tuple[float, float, float]:
    own, count, (raters, about) = asker.own, asker.options.neighbours, asker.audience(track)
    listeners = asker.likeness_of_listeners(raters)[raters.matrix.rows[about]]
    tracks = asker.likeness_of_tracks(track, raters, about, asker.index)
    alike = asker.model.tracks.likeness(track if asker.options.attributes else -1, asker.tracks)
    theirs = raters.residuals[about], asker.freshness(raters.matrix.times[about])
    return (
        neighbours_mean(listeners, *theirs, count, SHRINKAGE),
        neighbours_mean(tracks, own.residuals, own.matrix.weights, count, SHRINKAGE),
        neighbours_mean(alike, own.residuals, own.matrix.weights, count, SHRINKAGE),
    )


def by_factors(asker: Asker, tracks: Array) -> Array:
    """Return the listener's row of the filled matrix."""
    model = asker.model
    expected: Array = model.baseline.of_tracks(tracks) + asker.own.biases[0]
    return expected + model.filling.scores(asker.vector, tracks)


def by_listeners(asker: Asker, tracks: Array) -> Array:
    """Return the asker's mean, plus how far the neighbours rate each track above their own."""
    if not len(asker.tracks):
        return asker.model.baseline.of_tracks(tracks)
    model, (neighbours, likeness) = asker.model, asker.nearest_listeners()
    matrix, distinct = neighbours.matrix, np.unique(tracks)
    stars, weights = np.zeros((2, len(likeness), len(distinct)))
    if asker.options.filled:
        for row, vector in enumerate(model.filling.listeners(matrix, neighbours.residuals)):
            stars[row] = model.filling.scores(vector, distinct) + neighbours.biases[row]
        stars += model.baseline.of_tracks(distinct)
        weights[:] = 1
    places = places_in(index_of(distinct), matrix.tracks)
    given = places >= 0
    cells = matrix.rows[given], places[given]
    stars[cells], weights[cells] = matrix.stars[given], asker.freshness(matrix.times[given])
    above = likeness @ (weights * (stars - neighbours.means[:, None]))
    above /= np.maximum(likeness @ weights, 1e-12)
    predicted: Array = asker.own.means[0] + above[np.searchsorted(distinct, tracks)]
    return predicted


def by_tracks(asker: Asker, tracks: Array) -> Array:
    """Return each track's baseline, plus how far the asker rated its neighbours above theirs."""
    own, count = asker.own, asker.options.neighbours
    stars: Array = asker.model.baseline.of_tracks(tracks) + own.biases[0]
    for i in np.flatnonzero(tracks >= 0).tolist():
        track = int(tracks[i])
        likeness = asker.likeness_of_tracks(track, *asker.audience(track), asker.index)
        stars[i] += neighbours_mean(likeness, own.residuals, own.matrix.weights, count, 0.0)
    return stars


@kernel
def _around(times: Array, residuals: Array, time: float, reach: float) -> float:
    """Return the shrunken mean of the residuals near a time: the listener's mood."""
    total, weights = 0.0, 1.5
    for i in range(len(times)):
        weight = 1 / (1 + abs(time - times[i]) / reach) ** 2
        total += weight * residuals[i]
        weights += weight
    return total / weights


@kernel
def _listening(history: Array, index: Array, tracks: Array) -> Array:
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
