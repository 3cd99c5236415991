"""What is kept of a track's sound and of a clip's. This runs in the pool's processes."""

import numpy as np

from streamrec import Sound
from streamrec.toolkit import Array, Findings
from streamrec_plugins.gmm import mixture, peaks
from streamrec_plugins.gmm.basis import VERSION, project_tones, project_wavelets
from streamrec_plugins.gmm.spectra import RATE, levelled
from streamrec_plugins.gmm.tones import PER_OCTAVE, band_powers, tonal_features, training_features
from streamrec_plugins.gmm.wavelets import SUB_BANDS, wavelet_features

SILENCE = 2e-5  # as a standard deviation: about one step of 16-bit audio
TONAL_COMPONENTS, TONAL_SMOOTHING = 64, 0.5
WAVELET_COMPONENTS, WAVELET_SMOOTHING = 64, 0.2
CLIP_FRAMES = 64  # the most that mixtures score
WINDOW = 5 * peaks.NEAR_FRAMES  # a longer clip is matched in windows of about five seconds
SALIENCE_STEP = 1 / 8  # between the values that a byte can hold
HELD_FRAMES = peaks.SIZE // peaks.HOP  # frames this far apart share no samples
STEADY_SHARE = 0.75
LEAST_DEVIATION = 0.4  # under what noise has, so that only a lifeless clip is held back


def analyse_track(sound: Sound) -> Findings | None:
    """Return the track's peaks, its two mixtures and its sketch. Silence has none."""
    if sound.samples.std() < SILENCE:
        return None
    samples = levelled(sound.at(RATE))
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
    samples = levelled(sound.at(RATE))
    wavelets, tones = wavelet_features(samples), tonal_features(band_powers(samples))
    level = peaks.log_spectrogram(samples)
    parts = np.array_split(np.arange(len(level)), max(round(len(level) / WINDOW), 1))
    every = -(-len(tones) // CLIP_FRAMES)
    return {
        "windows": [_window(level[part], int(part[0])) for part in parts],
        "gmm": project_tones(tones[::every]),
        "wavelet": project_wavelets(wavelets[::every]),
        "sketch": sketch_of(wavelets, tones),
    }


def sketch_of(wavelets: Array, tones: Array) -> Array:
    """Sum a sound up: its timbre, how quickly that changes, and how tonal each octave is."""
    timbre = wavelets[:, : 2 * SUB_BANDS]
    change = np.log(abs(np.diff(timbre, axis=0)).mean(axis=0) + 0.01)
    octaves = tones.reshape(len(tones), -1, PER_OCTAVE).mean(axis=2)
    return np.concatenate([timbre.mean(axis=0), change, octaves.mean(axis=0), octaves.std(axis=0)])


def _window(level: Array, start: int) -> Findings:
    contrast = peaks.contrast_of(level)
    frames, bins = peaks.find_peaks(level, contrast, peaks.CLIP)
    few = peaks.find_peaks(level, contrast, peaks.TRACK)
    salience = _salience(contrast)
    return {
        "start": start,
        "many": [frames, peaks.exact_bins(contrast, frames, bins)],
        "few": [few[0], peaks.exact_bins(contrast, *few)],
        "salience": np.rint(salience / SALIENCE_STEP).clip(-127, 127).astype(np.int8),
        "clarity": float(contrast[frames, bins].sum()),
        "persistence": float((salience[HELD_FRAMES:] * salience[:-HELD_FRAMES]).mean()),
    }


def _salience(contrast: Array) -> Array:
    """Return the evidence for a track that has a peak at each point, in standard deviations.

    Most of each bin's mean is taken off, since any music in the same key would find that,
    and all of what never lets up.
    """
    raised = _standardised(np.maximum(contrast, 0))
    raised -= np.maximum(STEADY_SHARE * raised.mean(axis=0), np.quantile(raised, 0.1, axis=0))
    return _standardised(raised / np.sqrt(raised.var(axis=0) + 0.5))


def _standardised(values: Array) -> Array:
    result: Array = (values - values.mean()) / max(values.std(), LEAST_DEVIATION)
    return result
