"""Fit the PCA bases that ship with `gmm`, on seeded synthetic music.

    python plugins/fit_gmm_bases.py

A change to the bases must raise `VERSION` in gmm/basis.py.
"""

import numpy as np
from sklearn.decomposition import PCA

from streamrec import Sound
from streamrec.demo.synthesis import compose
from streamrec_plugins.common.spectra import normalise_volume
from streamrec_plugins.gmm.basis import FILE, RATE, unit_rows
from streamrec_plugins.gmm.tones import band_powers, training_features
from streamrec_plugins.gmm.wavelets import wavelet_features

PIECES, SECONDS = 240, 15
TONAL_SIZE, WAVELET_SIZE = 128, 48


def fit_basis(rows: np.ndarray, size: int) -> np.ndarray:
    """Return the rows' mean, then their first `size` principal components, scaled to whiten."""
    pca = PCA(size, svd_solver="covariance_eigh").fit(rows.astype(np.float64))
    axes = pca.components_ / np.sqrt(pca.explained_variance_.clip(1e-12))[:, None]
    return np.vstack([pca.mean_, axes]).astype(np.float32)


def main() -> None:
    pieces = [normalise_volume(Sound(compose(seed, SECONDS)).at(RATE)) for seed in range(PIECES)]
    tones = np.concatenate([training_features(band_powers(piece)) for piece in pieces])
    wavelets = np.concatenate([wavelet_features(piece) for piece in pieces])
    np.savez(
        FILE,
        tonal=fit_basis(unit_rows(tones), TONAL_SIZE),
        wavelet=fit_basis(wavelets, WAVELET_SIZE),
    )


if __name__ == "__main__":
    main()
