"""A few audio descriptors, quantised into terms that similar tracks share."""

import math

import numpy as np

from streamrec import Sound
from streamrec.toolkit import Array, Findings
from streamrec_plugins.common.spectra import hann, magnitudes

SECONDS = 60  # analysed, from the middle of the track
FRAME, HOP = 1024, 512
MIN_TEMPO, MAX_TEMPO = 70, 180  # beats per minute

# Each descriptor is binned by its natural logarithm.
BIN_WIDTHS = {
    "tempo": 0.15,
    "pulse": 0.5,
    "brightness": 0.3,
    "noisiness": 0.9,
    "bass": 0.6,
    "dynamics": 0.4,
    "attack": 0.3,
}


def describe(sound: Sound) -> Findings | None:
    """Return the descriptors, none of which depends on the volume. Silence has none."""
    start = max(len(sound.samples) - SECONDS * sound.rate, 0) // 2
    samples = sound.samples[start : start + SECONDS * sound.rate]
    if samples.std() < 1e-5:
        return None
    spectrum = magnitudes(samples / samples.std(), hann(FRAME), HOP) + 1e-3
    hertz, power = np.fft.rfftfreq(FRAME, 1 / sound.rate), (spectrum**2).mean(axis=0)
    onsets = np.diff(np.log1p(spectrum), axis=0).clip(min=0).mean(axis=1)
    loudness = spectrum.mean(axis=1)
    return _tempo_and_pulse(onsets, sound.rate / HOP) | {
        "brightness": float(hertz @ np.sqrt(power) / np.sqrt(power).sum()),
        "noisiness": float((np.exp(np.log(spectrum).mean(axis=1)) / loudness).mean() ** 2),
        "bass": float(power[hertz < 150].sum() / power.sum()),
        "dynamics": float(loudness.std() / loudness.mean()),
        "attack": float(onsets.mean()),
    }


def sound_terms(findings: Findings) -> list[str]:
    """Use two grids, half a bin apart, so that close values share a term across a bin's edge."""
    return [
        f"{name} {grid} {math.floor(math.log(max(findings[name], 1e-6)) / width + grid / 2)}"
        for name, width in BIN_WIDTHS.items()
        for grid in (0, 1)
    ]


def _tempo_and_pulse(onsets: Array, frame_rate: float) -> Findings:
    onsets = onsets - onsets.mean()
    lags = np.arange(int(60 * frame_rate / MAX_TEMPO), int(60 * frame_rate / MIN_TEMPO) + 1)
    autocorrelation = [onsets[lag:] @ onsets[:-lag] / (onsets @ onsets + 1e-12) for lag in lags]
    tempo = 60 * frame_rate / int(lags[np.argmax(autocorrelation)])
    return {"tempo": tempo, "pulse": max(*autocorrelation, 0.03)}
