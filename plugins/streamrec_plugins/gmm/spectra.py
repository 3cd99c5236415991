"""Frames and spectrograms, which all three methods start from."""

from collections.abc import Iterator

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from streamrec.toolkit import Array

RATE = 11_025
BLOCK = 256  # frames transformed at a time, so that they stay in the cache


def frames_of(samples: Array, size: int, hop: int) -> Array:
    """Return a view of the samples as overlapping rows."""
    return sliding_window_view(samples, size)[::hop]


def power_blocks(samples: Array, size: int, hop: int, bins: int) -> Iterator[Array]:
    """Yield the power spectrogram's lowest bins, a block of frames at a time."""
    from scipy.fft import rfft

    frames, window = frames_of(samples, size, hop), np.hanning(size).astype(np.float32)
    for start in range(0, len(frames), BLOCK):
        spectrum = rfft(frames[start : start + BLOCK] * window)[:, :bins]
        yield spectrum.real**2 + spectrum.imag**2


def levelled(samples: Array) -> Array:
    """Return the samples at a standard volume, so that fixed floors mean the same for all."""
    return samples / np.float32(max(float(samples.std()), 1e-9))
