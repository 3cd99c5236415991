"""The short-time Fourier transform. Stored analyses depend on its exact values.

It doesn't use librosa, whose first call takes seconds, since a request's clip waits for it.
"""

from collections.abc import Iterator

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from streamrec.toolkit import Array

BLOCK_FRAMES = 256  # transformed at a time, so that they stay in the cache


def frames_of(samples: Array, size: int, hop: int) -> Array:
    """Return a view of the samples as overlapping rows, without padding."""
    return sliding_window_view(samples, size)[::hop]


def hann(size: int) -> Array:
    """Return the symmetric Hann window."""
    return np.hanning(size).astype(np.float32)


def stft_blocks(samples: Array, window: Array, hop: int) -> Iterator[Array]:
    """Yield the complex spectra, a row for each frame and a block of frames at a time."""
    from scipy.fft import rfft

    frames = frames_of(samples, len(window), hop)
    for start in range(0, len(frames), BLOCK_FRAMES):
        yield rfft(frames[start : start + BLOCK_FRAMES] * window).astype(np.complex64, copy=False)


def magnitudes(samples: Array, window: Array, hop: int) -> Array:
    """Return the magnitude spectrogram, as frames by bins."""
    return np.concatenate([abs(block) for block in stft_blocks(samples, window, hop)])


def power_blocks(samples: Array, window: Array, hop: int, bins: int) -> Iterator[Array]:
    """Yield the power spectrogram's lowest bins, a block of frames at a time."""
    for block in stft_blocks(samples, window, hop):
        yield block.real[:, :bins] ** 2 + block.imag[:, :bins] ** 2


def normalise_volume(samples: Array) -> Array:
    """Scale the samples to unit variance, so that fixed floors mean the same for any sound."""
    return samples / np.float32(max(float(samples.std()), 1e-9))
