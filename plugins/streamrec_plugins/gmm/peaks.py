"""Spectral peaks, which survive noise and speech, and hashes of pairs of them."""

from typing import NamedTuple

import numpy as np

from streamrec.toolkit import Array, kernel
from streamrec_plugins.common.spectra import frames_of, hann, power_blocks
from streamrec_plugins.gmm.basis import RATE

SIZE, HOP, BINS = 2048, 256, 768
FRAME_RATE = RATE / HOP
FLOOR = 1e-3  # of power, some 60 dB under white noise at the standard volume
CONTRAST_BINS, SECOND = 41, 43  # a point is compared with these bins, and a second of frames
FREQUENCY_WEIGHT = 0.8  # of contrast across frequency; the rest is across time
MIN_CONTRAST = 0.5
LOWEST_BIN = 6  # 32 Hz
CHUNK = 30 * SECOND  # frames of a long track that are searched at a time

MIN_GAP, MAX_GAP, MAX_BIN_GAP = 2, 47, 191  # between the peaks of a pair, in frames and bins
HASH_BITS = 23
_MULTIPLIER = 2654435761  # odd, so that it permutes the hashes and adds no collisions


class PeakDensity(NamedTuple):
    """Which peaks are kept, and how they are paired."""

    per_second: int
    radius: int  # of the square in which a peak is the highest
    fan_out: int  # the later peaks that each is paired with
    loudness_weight: float  # beside contrast, since noise masks a faint peak however clear it is


# A track keeps only its clearest peaks. A clip keeps many more, to include those.
TRACK, CLIP = PeakDensity(24, 5, 4, 0.4), PeakDensity(80, 2, 24, 0.0)


def track_peaks(samples: Array) -> tuple[Array, Array]:
    """Return the frames and bins of a track's peaks, a chunk at a time to bound the memory."""
    found = []
    for first in range(0, len(frames_of(samples, SIZE, HOP)), CHUNK):
        start = max(first - SECOND, 0)
        chunk = samples[start * HOP : (first + CHUNK + SECOND) * HOP + SIZE]
        level = log_spectrogram(chunk)
        frames, bins = find_peaks(level, contrast_of(level), TRACK)
        frames += start
        found.append(np.stack([frames, bins])[:, (first <= frames) & (frames < first + CHUNK)])
    frames, bins = np.concatenate(found, axis=1)
    return frames, bins


def log_spectrogram(samples: Array) -> Array:
    power = np.concatenate(list(power_blocks(samples, hann(SIZE), HOP, BINS)))
    return np.asarray(np.log(power + FLOOR))


def contrast_of(level: Array) -> Array:
    """Return how far each point of a log spectrogram stands above its surroundings."""
    from scipy.ndimage import uniform_filter1d

    across = uniform_filter1d(level, CONTRAST_BINS, axis=1)
    along = uniform_filter1d(level, SECOND, axis=0)
    contrast: Array = level - FREQUENCY_WEIGHT * across - (1 - FREQUENCY_WEIGHT) * along
    return contrast


def find_peaks(level: Array, contrast: Array, density: PeakDensity) -> tuple[Array, Array]:
    """Return the frames and bins of each second's best local maxima, in time order."""
    frames, bins = np.divmod(np.flatnonzero(_local_maxima(contrast, density.radius)), BINS)
    over_pink_noise = level[frames, bins] + np.log(bins)
    scores = contrast[frames, bins] + density.loudness_weight * over_pink_noise
    seconds = frames // SECOND
    ranks = np.arange(len(frames)) - np.searchsorted(seconds, seconds)
    kept = np.sort(np.lexsort((-scores, seconds))[ranks < density.per_second])
    return frames[kept].astype(np.int32), bins[kept].astype(np.int32)


def interpolated_bins(contrast: Array, frames: Array, bins: Array) -> Array:
    """Return the vertex of the parabola through each peak, which matters once it is rescaled."""
    below, at, above = (contrast[frames, bins + step] for step in (-1, 0, 1))
    return np.asarray(bins + (above - below) / (4 * at - 2 * below - 2 * above), np.float32)


@kernel
def _local_maxima(contrast: Array, radius: int) -> Array:
    frames, bins = contrast.shape
    found = np.zeros((frames, bins), np.bool_)
    for t in range(frames):
        for f in range(LOWEST_BIN, bins - 1):
            value = contrast[t, f]
            if value > max(MIN_CONTRAST, contrast[t, f - 1], contrast[t, f + 1]):
                is_highest = True
                for near in range(max(t - radius, 0), min(t + radius + 1, frames)):
                    for beside in range(max(f - radius, 0), min(f + radius + 1, bins)):
                        is_highest &= contrast[near, beside] <= value
                    if not is_highest:
                        break
                found[t, f] = is_highest
    return found


@kernel
def pair_hashes(frames: Array, bins: Array, fan_out: int) -> Array:
    """Pair each peak with the next few. Return hash << 32 | the first peak's frame."""
    keys, count = np.empty(len(frames) * fan_out, np.int64), 0
    for i in range(len(frames)):
        last = count + fan_out
        for j in range(i + 1, len(frames)):
            gap, bin_gap = frames[j] - frames[i], bins[j] - bins[i]
            if gap > MAX_GAP or count == last:
                break
            if gap >= MIN_GAP and abs(bin_gap) <= MAX_BIN_GAP:
                bin_pair = bins[i] * (2 * MAX_BIN_GAP + 1) + bin_gap + MAX_BIN_GAP
                pair = bin_pair * (MAX_GAP // 2 + 1) + gap // 2
                keys[count] = (pair * _MULTIPLIER & ((1 << HASH_BITS) - 1)) << 32 | frames[i]
                count += 1
    return keys[:count]
