"""The paper's features: statistics of each frame's db4 wavelet sub-bands. They show timbre."""

import numpy as np

from streamrec.toolkit import Array, kernel
from streamrec_plugins.common.spectra import BLOCK_FRAMES, frames_of

SIZE, HOP, LEVELS = 2048, 1024, 8
LAGS = 4
STATISTICS, SUB_BANDS = 2 + LAGS, LEVELS + 1


def wavelet_features(samples: Array) -> Array:
    """Return a row per frame: each sub-band's level, crest factor and autocorrelations.

    Levels are relative to the frame's own, so volume changes nothing.
    """
    import pywt

    frames, blocks = frames_of(samples, SIZE, HOP), []
    for start in range(0, len(frames), BLOCK_FRAMES):
        bands = pywt.wavedec(frames[start : start + BLOCK_FRAMES], "db4", level=LEVELS)
        blocks.append(np.stack([_statistics(band) for band in bands], axis=2))
    features = np.concatenate(blocks)
    features[:, 0] -= features[:, 0].mean(axis=1, keepdims=True)
    return features.reshape(len(frames), -1)


@kernel
def _statistics(band: Array) -> Array:
    """Return each row's log standard deviation, log crest factor and autocorrelations."""
    rows, length = band.shape
    statistics = np.empty((rows, STATISTICS), np.float32)
    for i in range(rows):
        row, power, amplitude = band[i], np.float32(1e-6), np.float32(1e-3)
        for j in range(length):
            power += row[j] * row[j]
            amplitude += abs(row[j])
        statistics[i, 0] = np.log(power / length) / 2
        statistics[i, 1] = np.log(power * length / amplitude**2) / 2
        for lag in range(1, LAGS + 1):
            later, product = row[lag:], np.float32(0)
            for j in range(length - lag):
                product += row[j] * later[j]
            statistics[i, 1 + lag] = product / power
    return statistics
