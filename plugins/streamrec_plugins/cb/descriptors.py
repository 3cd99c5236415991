"""A few measures of how a track sounds, as terms that similar tracks share."""

import math

import numpy as np

from streamrec import Sound
from streamrec.toolkit import Array, Findings

SECONDS = 60  # from the middle
FRAME, HOP = 1024, 512
SLOWEST, FASTEST = 70, 180  # beats per minute

# The width of each measure's bands, in its own natural logarithm.
BANDS = {
    "tempo": 0.15,
    "pulse": 0.5,
    "brightness": 0.3,
    "noisiness": 0.9,
    "bass": 0.6,
    "dynamics": 0.4,
    "attack": 0.3,
}


def describe(sound: Sound) -> Findings | None:
    """Return the measures, none of which depends on the volume. Silence has none."""
    start = max(len(sound.samples) - SECONDS * sound.rate, 0) // 2
    samples = sound.samples[start : start + SECONDS * sound.rate]
    if samples.std() < 1e-5:
        return None
    frames = np.lib.stride_tricks.sliding_window_view(samples / samples.std(), FRAME)[::HOP]
    spectrum = abs(np.fft.rfft(frames * np.hanning(FRAME).astype(np.float32))) + 1e-3
    hertz, power = np.fft.rfftfreq(FRAME, 1 / sound.rate), (spectrum**2).mean(axis=0)
    onsets = np.diff(np.log1p(spectrum), axis=0).clip(min=0).mean(axis=1)
    loudness = spectrum.mean(axis=1)
    return _beat(onsets, sound.rate / HOP) | {
        "brightness": float(hertz @ np.sqrt(power) / np.sqrt(power).sum()),
        "noisiness": float((np.exp(np.log(spectrum).mean(axis=1)) / loudness).mean() ** 2),
        "bass": float(power[hertz < 150].sum() / power.sum()),
        "dynamics": float(loudness.std() / loudness.mean()),
        "attack": float(onsets.mean()),
    }


def sound_terms(findings: Findings) -> list[str]:
    """Two grids, half a band apart, so that near values share a term even across an edge."""
    return [
        f"{name} {grid} {math.floor(math.log(max(findings[name], 1e-6)) / width + grid / 2)}"
        for name, width in BANDS.items()
        for grid in (0, 1)
    ]


def _beat(onsets: Array, per_second: float) -> Findings:
    onsets = onsets - onsets.mean()
    lags = np.arange(int(60 * per_second / FASTEST), int(60 * per_second / SLOWEST) + 1)
    echoes = [onsets[lag:] @ onsets[:-lag] / (onsets @ onsets + 1e-12) for lag in lags]
    return {"tempo": 60 * per_second / int(lags[np.argmax(echoes)]), "pulse": max(*echoes, 0.03)}
