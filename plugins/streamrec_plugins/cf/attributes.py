"""The similarity of listeners or tracks by attributes, weighted by logistic regression."""

import math
from collections.abc import Mapping
from contextlib import suppress
from typing import Any
from zlib import crc32

import numpy as np
from river import linear_model, optim

from streamrec.toolkit import LENGTH, START, Array, Catalogue, Saved, folded, grown, kernel

MAX_KEYS = 8
# Text is stored as a hash of at least this size, so it is only ever close to the same text.
MIN_HASH = 2.0**64
LABELS = ("artists", "albums", "tags")


class AttributeTable(Saved):
    """A column of numbers for each of the first keys seen. Zero stands for no value."""

    saved = ("keys", "values", "spreads", "weights")

    def __init__(self) -> None:
        self.keys: list[str] = []  # blank for a column that is free again
        self.values = np.zeros((0, 0), np.float32)
        self.spreads = np.ones(MAX_KEYS)  # the gap at which two numbers have a similarity of 1/e
        self.weights = np.zeros(0)  # of the features, summing to 1 or 0; none before a refit

    def grow(self, count: int) -> None:
        self.values = grown(self.values, count)

    def assign(self, owner: int, attributes: Mapping[str, Any]) -> None:
        numbers = {key: number for key, value in attributes.items() if (number := _encode(value))}
        for key in numbers:
            if key in self.keys:
                continue
            if "" in self.keys:
                self.keys[self.keys.index("")] = key
            elif len(self.keys) < MAX_KEYS:
                self.keys.append(key)
                self.values = np.pad(self.values, ((0, 0), (0, 1)))
        if self.keys:
            self.values[owner] = [numbers.get(key, 0.0) for key in self.keys]

    def drop_unused(self) -> None:
        """Free the keys that nobody has a value for."""
        for column in np.flatnonzero(~self.values.any(axis=0)).tolist():
            self.keys[column], self.spreads[column] = "", 1
            self.weights[column : column + 1] = 0

    def measure_spreads(self, owners: Array) -> None:
        for column, values in enumerate(self.values[owners].T):
            numbers = values[(values != 0) & (abs(values) < MIN_HASH)].astype(float)
            self.spreads[column] = (numbers.std() / 2 if len(numbers) else 0) or 1

    def features(self, first: Array, second: Array) -> Array:
        """Return a row for each pair, with their agreement on each attribute from 0 to 1."""
        return _agreement(self.values, self.spreads, first, second)

    def similarity(self, one: int, others: Array) -> Array:
        if one < 0 or not len(self.weights):
            return np.zeros(len(others))
        features = self.features(np.full(len(others), one, np.int32), others)
        return features[:, : len(self.weights)] @ self.weights


class TrackAttributes(AttributeTable):
    """Tracks also agree by the Jaccard overlap of their artists, albums and tags."""

    def __init__(self, catalogue: Catalogue) -> None:
        super().__init__()
        self.catalogue = catalogue

    def describe(self, track: int) -> None:
        description = self.catalogue[track]
        year = {"released": str(description.released)[:4]} if description.released else {}
        self.assign(track, year | (description.attributes or {}))

    def features(self, first: Array, second: Array) -> Array:
        labels = (getattr(self.catalogue, name).of_track for name in LABELS)
        overlaps = [_overlap(lists.spans, lists.data, first, second) for lists in labels]
        return np.column_stack([*overlaps, super().features(first, second)])


def feature_weights(positives: Array, negatives: Array) -> Array:
    """Return each feature's share of the weights that tell positive pairs from negative."""
    if not positives.any():
        return np.zeros(0)
    model = linear_model.LogisticRegression(optim.AdaGrad(0.3), intercept_lr=0.0)
    centre = (positives.mean(axis=0) + negatives.mean(axis=0)) / 2
    for yes, no in zip((positives - centre).tolist(), (negatives - centre).tolist(), strict=True):
        model.learn_one(dict(enumerate(yes)), True)
        model.learn_one(dict(enumerate(no)), False)
    weights = np.array([model.weights[feature] for feature in range(len(centre))]).clip(min=0)
    shares: Array = weights / (weights.sum() or 1)
    return shares


def _encode(value: Any) -> float:
    """Return a number, even one given as text, or else a hash that ignores a list's order."""
    parts = value if isinstance(value, list | tuple) else () if value is None else (value,)
    if not (text := "\n".join(sorted({folded(str(part)) for part in parts}))):
        return 0.0
    with suppress(ValueError):
        if abs(number := float(text)) < MIN_HASH:
            return number or 1e-30
    return MIN_HASH * (1 + crc32(text.encode()))


@kernel
def _agreement(values: Array, spreads: Array, first: Array, second: Array) -> Array:
    features = np.zeros((len(first), values.shape[1]))
    for i in range(len(first)):
        for column in range(values.shape[1]):
            a, b = values[first[i], column], values[second[i], column]
            if a and b:
                features[i, column] = math.exp(-abs(a - b) / spreads[column])
    return features


@kernel
def _overlap(spans: Array, labels: Array, first: Array, second: Array) -> Array:
    overlaps = np.zeros(len(first))
    for i in range(len(first)):
        a, b, common = spans[first[i]], spans[second[i]], 0
        for label in labels[a[START] : a[START] + a[LENGTH]]:
            for other in labels[b[START] : b[START] + b[LENGTH]]:
                common += label == other
        if common:
            overlaps[i] = common / (a[LENGTH] + b[LENGTH] - common)
    return overlaps
