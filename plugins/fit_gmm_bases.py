"""Fit the PCA bases that ship with `gmm`, on seeded synthetic music.

    python plugins/fit_gmm_bases.py

A change to the bases must raise `VERSION` in gmm/basis.py.
"""

import numpy as np

from streamrec import Sound
from streamrec.demo.synthesis import compose
from streamrec_plugins.gmm.basis import FILE, TONAL_SIZE, WAVELET_SIZE, fit_basis, unit_rows
from streamrec_plugins.gmm.spectra import RATE, levelled
from streamrec_plugins.gmm.tones import band_powers, training_features
from streamrec_plugins.gmm.wavelets import wavelet_features

PIECES, SECONDS = 240, 15


def main() -> None:
    pieces = [levelled(Sound(compose(seed, SECONDS)).at(RATE)) for seed in range(PIECES)]
    tones = np.concatenate([training_features(band_powers(piece)) for piece in pieces])
    wavelets = np.concatenate([wavelet_features(piece) for piece in pieces])
    np.savez(
        FILE,
        tonal=fit_basis(unit_rows(tones), TONAL_SIZE),
        wavelet=fit_basis(wavelets, WAVELET_SIZE),
    )


if __name__ == "__main__":
    main()
