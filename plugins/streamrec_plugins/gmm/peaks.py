"""Spectral peaks, which survive noise and speech, and hashes of pairs of them."""

from typing import NamedTuple

import numpy as np

from streamrec.toolkit import Array, kernel
from streamrec_plugins.gmm.spectra import RATE, frames_of, power_blocks

SIZE, HOP, BINS = 2048, 256, 768
FRAME_RATE = RATE / HOP
FLOOR = 1e-3  # of power, some 60 dB under white noise at the standard volume
NEAR_BINS, NEAR_FRAMES = 41, 43  # what a point is contrasted with
ACROSS = 0.8  # the weight of contrast across frequency; the rest is across time
LEAST_CONTRAST = 0.5
LOWEST_BIN = 6  # 32 Hz
PIECE = 30 * NEAR_FRAMES  # frames of a long track that are searched at a time

MIN_GAP, MAX_GAP, MAX_LEAP = 2, 47, 191  # between the peaks of a pair, in frames and bins
HASH_BITS = 23
_SPREAD = 2654435761  # odd, so that it shuffles the hashes and merges none


class Density(NamedTuple):
    """Which peaks are kept, and how they are paired."""

    per_second: int
    radius: int  # of the square in which a peak is the highest
    partners: int
    loudness: float  # its weight beside contrast, since a faint peak drowns however clear it is


# A track keeps only its clearest peaks. A clip offers many more, to include those.
TRACK, CLIP = Density(24, 5, 4, 0.4), Density(80, 2, 24, 0.0)


def track_peaks(samples: Array) -> tuple[Array, Array]:
    """Return the frames and bins of a track's peaks, a piece at a time to bound the memory."""
    found = []
    for first in range(0, len(frames_of(samples, SIZE, HOP)), PIECE):
        start = max(first - NEAR_FRAMES, 0)
        piece = samples[start * HOP : (first + PIECE + NEAR_FRAMES) * HOP + SIZE]
        level = log_spectrogram(piece)
        frames, bins = find_peaks(level, contrast_of(level), TRACK)
        frames += start
        found.append(np.stack([frames, bins])[:, (first <= frames) & (frames < first + PIECE)])
    frames, bins = np.concatenate(found, axis=1)
    return frames, bins


def log_spectrogram(samples: Array) -> Array:
    level: Array = np.log(np.concatenate(list(power_blocks(samples, SIZE, HOP, BINS))) + FLOOR)
    return level


def contrast_of(level: Array) -> Array:
    """Return how far each point of a log spectrogram stands above its surroundings."""
    from scipy.ndimage import uniform_filter1d

    across = uniform_filter1d(level, NEAR_BINS, axis=1)
    along = uniform_filter1d(level, NEAR_FRAMES, axis=0)
    contrast: Array = level - ACROSS * across - (1 - ACROSS) * along
    return contrast


def find_peaks(level: Array, contrast: Array, density: Density) -> tuple[Array, Array]:
    """Return the frames and bins of each second's best local maxima, in time order."""
    frames, bins = np.divmod(np.flatnonzero(_local_maxima(contrast, density.radius)), BINS)
    over_pink_noise = level[frames, bins] + np.log(bins)
    merits = contrast[frames, bins] + density.loudness * over_pink_noise
    seconds = frames // NEAR_FRAMES
    ranks = np.arange(len(frames)) - np.searchsorted(seconds, seconds)
    kept = np.sort(np.lexsort((-merits, seconds))[ranks < density.per_second])
    return frames[kept].astype(np.int32), bins[kept].astype(np.int32)


def exact_bins(contrast: Array, frames: Array, bins: Array) -> Array:
    """Return the top of the parabola through each peak, which matters once it is rescaled."""
    below, at, above = (contrast[frames, bins + step] for step in (-1, 0, 1))
    return np.asarray(bins + (above - below) / (4 * at - 2 * below - 2 * above), np.float32)


@kernel
def _local_maxima(contrast: Array, radius: int) -> Array:
    frames, bins = contrast.shape
    found = np.zeros((frames, bins), np.bool_)
    for t in range(frames):
        for f in range(LOWEST_BIN, bins - 1):
            value = contrast[t, f]
            if value > max(LEAST_CONTRAST, contrast[t, f - 1], contrast[t, f + 1]):
                leads = True
                for near in range(max(t - radius, 0), min(t + radius + 1, frames)):
                    for beside in range(max(f - radius, 0), min(f + radius + 1, bins)):
                        leads &= contrast[near, beside] <= value
                    if not leads:
                        break
                found[t, f] = leads
    return found


@kernel
def pair_hashes(frames: Array, bins: Array, partners: int) -> Array:
    """Pair each peak with the next few. Return hash << 32 | the first peak's frame."""
    keys, count = np.empty(len(frames) * partners, np.int64), 0
    for i in range(len(frames)):
        last = count + partners
        for j in range(i + 1, len(frames)):
            gap, leap = frames[j] - frames[i], bins[j] - bins[i]
            if gap > MAX_GAP or count == last:
                break
            if gap >= MIN_GAP and abs(leap) <= MAX_LEAP:
                pair = (bins[i] * (2 * MAX_LEAP + 1) + leap + MAX_LEAP) * (MAX_GAP // 2 + 1)
                code = (pair + gap // 2) * _SPREAD & ((1 << HASH_BITS) - 1)
                keys[count] = code << 32 | frames[i]
                count += 1
    return keys[:count]
