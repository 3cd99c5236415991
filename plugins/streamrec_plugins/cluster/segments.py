"""Sound to segments of 2.56 s, each a row of statistics on its log-mel image and its chroma."""

import numpy as np

from streamrec import Sound
from streamrec.toolkit import Array
from streamrec_plugins.common.spectra import frames_of, magnitudes

BANDS = FRAMES = 128
HOP, WINDOW = 441, 2048  # samples: 50 frames a second
SIZE = FRAMES * HOP  # of a segment, in samples
MAX_SEGMENTS = 64  # spread evenly over a longer sound, so that an hour costs what a song does
PAUSE_LEVEL = 1e-3  # of the loudest segment's amplitude; anything fainter is a pause
SILENCE_LEVEL = 1e-5
RANGE_DB = 80
MFCC_COUNT = 20
MODULATION_EDGES = (1, 3, 5, 8, 12, 18, 28, 44)  # cycles per segment: octaves or so, from 0.4 Hz


def cut(samples: Array) -> Array:
    """Return the segments that aren't silent, one a row. A short sound is looped."""
    segments = frames_of(np.resize(samples, SIZE) if len(samples) < SIZE else samples, SIZE, SIZE)
    loudness = np.sqrt(np.einsum("ij,ij->i", segments, segments) / SIZE)
    audible = np.flatnonzero(loudness > max(PAUSE_LEVEL * loudness.max(), SILENCE_LEVEL))
    evenly = np.linspace(0, len(audible) - 1, min(len(audible), MAX_SEGMENTS))
    chosen: Array = segments[audible[evenly.round().astype(int)]]
    return chosen


def describe(sound: Sound) -> Array | None:
    """Return a row of statistics for each segment, or None for silence. Volume doesn't count."""
    segments = cut(sound.samples)
    if not len(segments):
        return None
    return _statistics(*spectra(segments / np.sqrt(np.mean(segments**2)), sound.rate))


def spectra(segments: Array, rate: int) -> tuple[Array, Array, Array]:
    """Return each segment's 128 x 128 log-mel image, its chroma and its spectral contrast."""
    import librosa

    mel_bank = librosa.filters.mel(sr=rate, n_fft=WINDOW, n_mels=BANDS)
    chroma_bank = librosa.filters.chroma(sr=rate, n_fft=WINDOW)
    window = np.hanning(WINDOW + 1)[:-1]  # periodic, and frames are centred, as in librosa
    images, chroma, subsampled = [], [], []
    for segment in segments:  # one at a time, so that the spectrum stays in the cache
        magnitude = magnitudes(np.pad(segment, WINDOW // 2, "reflect"), window, HOP).T
        power = magnitude[:, :FRAMES] ** 2
        images.append(librosa.power_to_db(mel_bank @ power, top_db=RANGE_DB))
        chroma.append(chroma_bank @ power)
        subsampled.append(magnitude[:, :FRAMES:8].copy())  # contrast sorts frames, which is slow
    contrast = librosa.feature.spectral_contrast(S=np.array(subsampled) + 1e-3, sr=rate)
    return np.array(images), librosa.util.normalize(np.array(chroma), axis=1), contrast


def _statistics(images: Array, chroma: Array, contrast: Array) -> Array:
    import librosa

    count = len(images)
    mfccs = librosa.feature.mfcc(S=images, n_mfcc=MFCC_COUNT)
    flux = np.diff(images).clip(min=0).reshape(count, 8, BANDS // 8, -1).mean(axis=2)
    envelopes = images.reshape(count, 4, BANDS // 4, FRAMES).mean(axis=2)
    modulation = np.add.reduceat(np.abs(np.fft.rfft(envelopes)) ** 2, MODULATION_EDGES, axis=2)
    parts = (
        *(mfccs.mean(axis=2), _log_std(mfccs), _log_std(np.diff(mfccs))),
        *(contrast.mean(axis=2), _log_std(contrast)),
        *(np.log(flux.mean(axis=2) + 0.01), _log_std(flux)),
        np.log1p(modulation).reshape(count, -1),
        # Sorted by strength, the pitch classes describe the harmony in any key.
        np.sort(chroma.mean(axis=2)),
        np.sort(chroma, axis=1)[:, :-1].mean(axis=2),
        _log_std(np.diff(chroma)).mean(axis=1, keepdims=True),
    )
    return np.concatenate(parts, axis=1).astype(np.float16)


def _log_std(values: Array) -> Array:
    result: Array = np.log(values.std(axis=2) + 0.01)
    return result
