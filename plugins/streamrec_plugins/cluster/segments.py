"""Sound to segments of 2.56 s, each a row of statistics on its log-mel image and its notes."""

import numpy as np

from streamrec import Sound
from streamrec.toolkit import Array

BANDS = FRAMES = 128
HOP, WINDOW = 441, 2048  # samples: 50 frames a second
SEGMENT = FRAMES * HOP
MOST_SEGMENTS = 64  # spread evenly over a longer sound, so that an hour costs what a song does
QUIET = 1e-3  # of the loudest segment's amplitude; anything fainter is a pause
SILENT = 1e-5
RANGE_DB = 80
CEPSTRA = 20
RHYTHM_EDGES = (1, 3, 5, 8, 12, 18, 28, 44)  # cycles per segment: octaves or so, from 0.4 Hz


def cut(samples: Array) -> Array:
    """Return the segments that aren't silent, one a row. A short sound is looped."""
    count = max(len(samples) // SEGMENT, 1)
    whole = samples[: count * SEGMENT] if len(samples) >= SEGMENT else np.resize(samples, SEGMENT)
    segments = whole.reshape(count, SEGMENT)
    loudness = np.sqrt(np.einsum("ij,ij->i", segments, segments) / SEGMENT)
    audible = np.flatnonzero(loudness > max(QUIET * loudness.max(), SILENT))
    spread = np.linspace(0, len(audible) - 1, min(len(audible), MOST_SEGMENTS))
    chosen: Array = segments[audible[spread.round().astype(int)]]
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
    from librosa.filters import chroma, mel

    mel_bank = mel(sr=rate, n_fft=WINDOW, n_mels=BANDS)
    note_bank = chroma(sr=rate, n_fft=WINDOW)
    images, notes, thinned = [], [], []
    for segment in segments:  # one at a time, so that the spectrum stays in the cache
        size = np.abs(librosa.stft(segment, n_fft=WINDOW, hop_length=HOP, pad_mode="reflect"))
        power = size[:, :FRAMES] ** 2
        images.append(librosa.power_to_db(mel_bank @ power, top_db=RANGE_DB))
        notes.append(note_bank @ power)
        thinned.append(size[:, :FRAMES:8].copy())  # contrast sorts each frame, which is slow
    contrast = librosa.feature.spectral_contrast(S=np.array(thinned) + 1e-3, sr=rate)
    return np.array(images), librosa.util.normalize(np.array(notes), axis=1), contrast


def _statistics(images: Array, notes: Array, contrast: Array) -> Array:
    import librosa

    count = len(images)
    cepstra = librosa.feature.mfcc(S=images, n_mfcc=CEPSTRA)
    rises = np.diff(images).clip(min=0).reshape(count, 8, BANDS // 8, -1).mean(axis=2)
    envelopes = images.reshape(count, 4, BANDS // 4, FRAMES).mean(axis=2)
    rhythm = np.add.reduceat(np.abs(np.fft.rfft(envelopes)) ** 2, RHYTHM_EDGES, axis=2)
    parts = (
        *(cepstra.mean(axis=2), _log_spread(cepstra), _log_spread(np.diff(cepstra))),
        *(contrast.mean(axis=2), _log_spread(contrast)),
        *(np.log(rises.mean(axis=2) + 0.01), _log_spread(rises)),
        np.log1p(rhythm).reshape(count, -1),
        # Sorted by strength, the notes describe the harmony in any key.
        np.sort(notes.mean(axis=2)),
        np.sort(notes, axis=1)[:, :-1].mean(axis=2),
        _log_spread(np.diff(notes)).mean(axis=1, keepdims=True),
    )
    return np.concatenate(parts, axis=1).astype(np.float16)


def _log_spread(values: Array) -> Array:
    spread: Array = np.log(values.std(axis=2) + 0.01)
    return spread
