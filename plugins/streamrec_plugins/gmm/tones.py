"""Tonal features: which pitches are sustained. Speech and noise sustain few, so barely count."""

from functools import cache

import numpy as np

from streamrec.toolkit import Array
from streamrec_plugins.common.spectra import hann, normalise_volume, power_blocks
from streamrec_plugins.gmm.basis import RATE

SIZE, HOP = 4096, 1024
LOWEST_HERTZ, PER_OCTAVE, BANDS = 55, 36, 216
BINS = 1344  # up to the highest band
SUSTAIN_FRAMES, CONTRAST_BANDS = 3, 19
FLOOR = 1e-2
INTERFERENCE_SECONDS = 20


def band_powers(samples: Array) -> Array:
    """Return each frame's power in bands a third of a semitone wide."""
    blocks = power_blocks(samples, hann(SIZE), HOP, BINS)
    return np.concatenate([power @ _filter_bank() for power in blocks])


def tonal_features(powers: Array) -> Array:
    """Return how far each band's sustained power stands above its neighbours'."""
    from scipy.ndimage import minimum_filter1d, uniform_filter1d

    level = np.log(minimum_filter1d(powers, SUSTAIN_FRAMES, axis=0) + FLOOR)
    features: Array = np.maximum(level - uniform_filter1d(level, CONTRAST_BANDS, axis=1), 0)
    return features


def training_features(powers: Array) -> Array:
    """Return the features of the sound as it is, under a voice, and under noise."""
    mixed = [powers + np.resize(other, powers.shape) for other in _interference()]
    return np.concatenate([tonal_features(copy) for copy in (powers, *mixed)])


@cache
def _filter_bank() -> Array:
    """Return triangular filters, each at least a bin wide, as a matrix of bins by bands."""
    centres = LOWEST_HERTZ * 2 ** (np.arange(BANDS) / PER_OCTAVE) * SIZE / RATE
    widths = np.maximum(centres * (2 ** (1 / PER_OCTAVE) - 1), 1)
    weights = np.maximum(1 - abs(np.arange(BINS)[:, None] - centres) / widths, 0)
    return np.asarray(weights / weights.sum(axis=0), np.float32)


@cache
def _interference() -> tuple[Array, Array]:
    """Return the band powers of a babbling voice 5 dB over the music, and of pink noise."""
    rng, length = np.random.default_rng(0), INTERFERENCE_SECONDS * RATE

    def random_curve(low: float, high: float, per_second: int) -> Array:
        points = rng.uniform(low, high, INTERFERENCE_SECONDS * per_second)
        return np.interp(np.linspace(0, len(points) - 1, length), range(len(points)), points)

    pitch = random_curve(90, 220, 1) * random_curve(0.9, 1.1, 6)
    sawtooth = np.cumsum(pitch / RATE) % 1 - 0.5
    voice = sawtooth * np.maximum(random_curve(-0.4, 1, 8), 0)
    white = np.fft.rfft(rng.standard_normal(length))
    pink = np.fft.irfft(white / np.sqrt(np.arange(len(white)) + 20 * INTERFERENCE_SECONDS))
    voice, pink = (band_powers(normalise_volume(x.astype(np.float32))) for x in (voice, pink))
    return 3 * voice, pink / 2
