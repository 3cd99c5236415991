"""The robust features: which pitches are held. Speech glides and noise flickers, so both fade."""

from functools import cache

import numpy as np

from streamrec.toolkit import Array
from streamrec_plugins.gmm.spectra import RATE, levelled, power_blocks

SIZE, HOP = 4096, 1024
LOWEST_HERTZ, PER_OCTAVE, BANDS = 55, 36, 216
BINS = 1344  # up to the highest band
HELD, NEAR_BANDS = 3, 19
FLOOR = 1e-2
INTERFERENCE_SECONDS = 20


def band_powers(samples: Array) -> Array:
    """Return each frame's power in bands a third of a semitone wide."""
    return np.concatenate([power @ _bands() for power in power_blocks(samples, SIZE, HOP, BINS)])


def tonal_features(powers: Array) -> Array:
    """Return how far each band's held power stands above its neighbours'."""
    from scipy.ndimage import minimum_filter1d, uniform_filter1d

    level = np.log(minimum_filter1d(powers, HELD, axis=0) + FLOOR)
    features: Array = np.maximum(level - uniform_filter1d(level, NEAR_BANDS, axis=1), 0)
    return features


def training_features(powers: Array) -> Array:
    """Return the features of the sound as it is, under a voice, and under noise."""
    mixed = [powers + np.resize(other, powers.shape) for other in _interference()]
    return np.concatenate([tonal_features(copy) for copy in (powers, *mixed)])


@cache
def _bands() -> Array:
    """Return triangular filters, each at least a bin wide, as a matrix of bins by bands."""
    centres = LOWEST_HERTZ * 2 ** (np.arange(BANDS) / PER_OCTAVE) * SIZE / RATE
    widths = np.maximum(centres * (2 ** (1 / PER_OCTAVE) - 1), 1)
    weights = np.maximum(1 - abs(np.arange(BINS)[:, None] - centres) / widths, 0)
    return np.asarray(weights / weights.sum(axis=0), np.float32)


@cache
def _interference() -> tuple[Array, Array]:
    """Return the band powers of a babbling voice 5 dB over the music, and of pink noise."""
    rng, length = np.random.default_rng(0), INTERFERENCE_SECONDS * RATE

    def wander(low: float, high: float, per_second: int) -> Array:
        points = rng.uniform(low, high, INTERFERENCE_SECONDS * per_second)
        return np.interp(np.linspace(0, len(points) - 1, length), range(len(points)), points)

    pitch = wander(90, 220, 1) * wander(0.9, 1.1, 6)
    sawtooth = np.cumsum(pitch / RATE) % 1 - 0.5
    voice = sawtooth * np.maximum(wander(-0.4, 1, 8), 0)
    white = np.fft.rfft(rng.standard_normal(length))
    pink = np.fft.irfft(white / np.sqrt(np.arange(len(white)) + 20 * INTERFERENCE_SECONDS))
    voice_powers, pink_powers = (band_powers(levelled(x.astype("f4"))) for x in (voice, pink))
    return 3 * voice_powers, pink_powers / 2
