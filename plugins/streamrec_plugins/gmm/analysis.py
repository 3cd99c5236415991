"""The findings of a track and of a clip. This runs in the pool's processes."""

import numpy as np

from streamrec import Sound
from streamrec.toolkit import Array, Findings
from streamrec_plugins.common.spectra import normalise_volume
from streamrec_plugins.gmm import mixture, peaks
from streamrec_plugins.gmm.basis import RATE, VERSION, project_tones, project_wavelets
from streamrec_plugins.gmm.tones import PER_OCTAVE, band_powers, tonal_features, training_features
from streamrec_plugins.gmm.wavelets import SUB_BANDS, wavelet_features

SILENCE = 2e-5  # as a standard deviation: about one step of 16-bit audio
TONAL_COMPONENTS, TONAL_SMOOTHING = 64, 0.5
WAVELET_COMPONENTS, WAVELET_SMOOTHING = 64, 0.2
MAX_CLIP_FRAMES = 64  # the most that mixtures score
WINDOW_FRAMES = 5 * peaks.SECOND  # a clip is matched about five seconds at a time
SALIENCE_QUANTUM = 1 / 8  # salience is stored as multiples of this, in one byte
DISJOINT_LAG = peaks.SIZE // peaks.HOP  # frames this far apart share no samples
BIN_MEAN_SHARE = 0.75  # of each bin's mean, taken off its salience
MIN_STD = 0.4  # below that of noise, so that it limits only a nearly constant spectrogram


def analyse_track(sound: Sound) -> Findings | None:
    """Return the track's peaks, its two mixtures and its sketch. Silence has none."""
    if sound.samples.std() < SILENCE:
        return None
    samples = normalise_volume(sound.at(RATE))
    frames, bins = peaks.track_peaks(samples)
    wavelets, powers = wavelet_features(samples), band_powers(samples)
    tones = training_features(powers)
    return {
        "version": VERSION,
        "frames": frames,
        "bins": bins.astype(np.int16),
        "gmm": mixture.fit(tones, project_tones, TONAL_COMPONENTS, TONAL_SMOOTHING),
        "wavelet": mixture.fit(wavelets, project_wavelets, WAVELET_COMPONENTS, WAVELET_SMOOTHING),
        "sketch": sketch_of(wavelets, tones[: len(powers)]),
    }


def analyse_clip(sound: Sound) -> Findings | None:
    """Return the clip's windows, its frames for each kind of mixture, and its sketch."""
    if sound.samples.std() < SILENCE:
        return None
    samples = normalise_volume(sound.at(RATE))
    wavelets, tones = wavelet_features(samples), tonal_features(band_powers(samples))
    level = peaks.log_spectrogram(samples)
    parts = np.array_split(np.arange(len(level)), max(round(len(level) / WINDOW_FRAMES), 1))
    stride = -(-len(tones) // MAX_CLIP_FRAMES)
    return {
        "windows": [_window(level[part], int(part[0])) for part in parts],
        "gmm": project_tones(tones[::stride]),
        "wavelet": project_wavelets(wavelets[::stride]),
        "sketch": sketch_of(wavelets, tones),
    }


def sketch_of(wavelets: Array, tones: Array) -> Array:
    """Summarise a sound: its timbre, how quickly that changes, and how tonal each octave is."""
    timbre = wavelets[:, : 2 * SUB_BANDS]
    change = np.log(abs(np.diff(timbre, axis=0)).mean(axis=0) + 0.01)
    octaves = tones.reshape(len(tones), -1, PER_OCTAVE).mean(axis=2)
    return np.concatenate([timbre.mean(axis=0), change, octaves.mean(axis=0), octaves.std(axis=0)])


def _window(level: Array, start: int) -> Findings:
    contrast = peaks.contrast_of(level)
    frames, bins = peaks.find_peaks(level, contrast, peaks.CLIP)
    sparse = peaks.find_peaks(level, contrast, peaks.TRACK)
    salience = _salience(contrast)
    return {
        "start": start,
        "dense_peaks": [frames, peaks.interpolated_bins(contrast, frames, bins)],
        "sparse_peaks": [sparse[0], peaks.interpolated_bins(contrast, *sparse)],
        "salience": np.rint(salience / SALIENCE_QUANTUM).clip(-127, 127).astype(np.int8),
        "clarity": float(contrast[frames, bins].sum()),
        "persistence": float((salience[DISJOINT_LAG:] * salience[:-DISJOINT_LAG]).mean()),
    }


def _salience(contrast: Array) -> Array:
    """Return the evidence for a track that has a peak at each point, in standard deviations.

    Most of each bin's mean is subtracted, since any music in the same key would match it, and at
    least its lowest decile, which is a constant tone.
    """
    positive = _standardised(np.maximum(contrast, 0))
    lowest_decile = np.quantile(positive, 0.1, axis=0)
    positive -= np.maximum(BIN_MEAN_SHARE * positive.mean(axis=0), lowest_decile)
    return _standardised(positive / np.sqrt(positive.var(axis=0) + 0.5))


def _standardised(values: Array) -> Array:
    result: Array = (values - values.mean()) / max(values.std(), MIN_STD)
    return result
