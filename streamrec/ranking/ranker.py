"""The network that turns a track's signals into its score, and the gradient that trains it."""

from typing import Any, NamedTuple

import numpy as np
from river import optim

from streamrec.arrays import Array
from streamrec.arrays.saving import Saved

HIDDEN = 48
FIRST_RATE, FINAL_RATE = 0.006, 0.001
WEIGHT_DECAY = 2e-3
AVERAGING = 0.001  # answers use a running average of the weights, which is steadier


class Layers(NamedTuple):
    """Views of one flat vector: score = direct . x + out . relu(hidden x + bias)."""

    hidden: Array
    direct: Array
    bias: Array
    out: Array

    @classmethod
    def of(cls, flat: Array) -> Layers:
        weights = flat[: -2 * HIDDEN].reshape(HIDDEN + 1, -1)
        return cls(weights[:-1], weights[-1], flat[-2 * HIDDEN : -HIDDEN], flat[-HIDDEN:])

    def centred(self, centre: Array) -> Layers:
        """Return the layers that give, for x, what these give for x - centre."""
        return self._replace(bias=self.bias - self.hidden @ centre)

    def forward(self, signals: Array) -> tuple[Array, Array]:
        """Return the scores and the activations, for a column of signals per track."""
        activations = self.hidden @ signals
        activations += self.bias[:, None]
        np.maximum(activations, 0, out=activations)
        return self.direct @ signals + self.out @ activations, activations


class Ranker(Saved):
    """Starts as the plain weighted sum that the priors give, and learns with river's Adam."""

    def __init__(self, priors: dict[str, float]) -> None:
        self.names = list(priors)
        random = np.random.default_rng(0)
        self.weights = np.zeros((HIDDEN + 1) * len(priors) + 2 * HIDDEN, np.float32)
        layers = Layers.of(self.weights)
        layers.hidden[:] = random.normal(0, 1 / np.sqrt(len(priors)), layers.hidden.shape)
        layers.direct[:] = list(priors.values())
        self.priors = np.zeros_like(self.weights)
        Layers.of(self.priors).direct[:] = layers.direct
        self.average = self.weights.copy()
        self.centre = np.zeros(len(priors), np.float32)  # the signals' running mean
        self.optimizer = optim.Adam(FIRST_RATE, beta_2=0.995)
        self._update_serving()

    def learn(self, signals: Array, offsets: Array) -> None:
        """Take one step on groups of tracks, in each of which the first was the one played.

        `signals` has a row per track. `offsets` (group, slot) are added to the scores.
        """
        steps = self.optimizer.n_iterations
        self.centre += (signals[::7].mean(axis=0) - self.centre) / min(steps + 1, 2000)
        gradient = self.gradient(signals, offsets) + WEIGHT_DECAY * (self.weights - self.priors)
        rate = max(FIRST_RATE / (1 + steps / 300) ** 0.5, FINAL_RATE)
        self.optimizer.lr = optim.schedulers.Constant(rate)
        self.optimizer.step(self.weights, gradient)
        self.average += max(AVERAGING, 20 / (steps + 200)) * (self.weights - self.average)
        self._update_serving()

    def gradient(self, signals: Array, offsets: Array) -> Array:
        """Return the gradient of the groups' mean softmax loss."""
        layers, gradient = Layers.of(self.weights), np.empty_like(self.weights)
        scores, activations = layers.centred(self.centre).forward(signals.T)
        scores = scores.reshape(offsets.shape) + offsets
        error = np.exp((scores - scores.max(axis=1, keepdims=True)).clip(min=-30))
        error /= error.sum(axis=1, keepdims=True)
        error[:, 0] -= 1
        error = error.ravel() / len(offsets)
        parts = Layers.of(gradient)
        parts.out[:] = activations @ error
        parts.direct[:] = error @ signals
        backward = (activations > 0) * error
        parts.bias[:] = layers.out * backward.sum(axis=1)
        parts.hidden[:] = layers.out[:, None] * (backward @ signals)
        parts.hidden[:] -= np.outer(parts.bias, self.centre)
        return gradient

    def _update_serving(self) -> None:
        # Decay drives unused weights towards zero, where arithmetic on denormals is slow.
        for values in (self.weights, self.average, self.optimizer.m, self.optimizer.v):
            if values is not None:
                values[abs(values) < 1e-15] = 0
        self.serving = Layers.of(self.average).centred(self.centre)

    def save(self) -> dict[str, Any]:
        adam = self.optimizer
        weights = {"weights": self.weights, "average": self.average, "centre": self.centre}
        return {"names": self.names, "m": adam.m, "v": adam.v, "steps": adam.n_iterations} | weights

    def load(self, state: dict[str, Any]) -> None:
        """Take the saved weights. If the plugins have changed, those of the remaining signals."""
        if state["names"] == self.names:
            self.weights, self.average = state["weights"], state["average"]
            self.centre, adam = state["centre"], self.optimizer
            adam.m, adam.v, adam.n_iterations = state["m"], state["v"], state["steps"]
        else:
            old, new = Layers.of(state["average"]), Layers.of(self.weights)
            new.hidden[:], new.bias[:], new.out[:] = 0, old.bias, old.out
            for column, name in enumerate(state["names"]):
                if name in self.names:
                    at = self.names.index(name)
                    new.hidden[:, at], new.direct[at] = old.hidden[:, column], old.direct[column]
                    self.centre[at] = state["centre"][column]
            self.average[:] = self.weights
        self._update_serving()
