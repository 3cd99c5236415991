"""Whitened PCA, from bases that ship with the plugin, so that every worker projects alike.

`python plugins/fit_gmm_bases.py` makes bases.npz. Mixtures fitted under one version of it mean
nothing under another, so findings carry `VERSION`, which must rise when it or a feature changes.
"""

from functools import cache
from pathlib import Path

import numpy as np

from streamrec.toolkit import Array

VERSION = 1
FILE = Path(__file__).with_name("bases.npz")
RATE = 11_025  # at which all three methods sample a sound


def project_wavelets(features: Array) -> Array:
    return _project(features, "wavelet")


def project_tones(features: Array) -> Array:
    """Noise weakens all sustained pitches alike, so only a frame's direction is kept."""
    return unit_rows(_project(unit_rows(features), "tonal"))


def unit_rows(rows: Array) -> Array:
    """Return the rows scaled to a mean square of one. A row of zeros stays as it is."""
    scaled: Array = rows / np.sqrt((rows**2).mean(axis=-1, keepdims=True) + 1e-3)
    return scaled


def _project(features: Array, name: str) -> Array:
    basis = _bases()[name]  # the mean, then the components
    projected: Array = (features - basis[0]) @ basis[1:].T
    return projected


@cache
def _bases() -> dict[str, Array]:
    with np.load(FILE) as file:
        return dict(file)
