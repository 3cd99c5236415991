"""Seeded synthetic music, for the demo, the tests and fitting audio models."""

import io
import wave
from functools import cache
from typing import NamedTuple

import numpy as np

from streamrec.arrays import Array
from streamrec.plugin.sound import RATE

MAJOR, MINOR = (0, 2, 4, 5, 7, 9, 11), (0, 2, 3, 5, 7, 8, 10)
PENTATONIC = (0, 3, 5, 7, 10)
STEPS_PER_BAR = 8
WAVETABLE = 4096


class Style(NamedTuple):
    beats_per_minute: float
    scale: tuple[int, ...]
    rolloff: float  # harmonic n is n ** -rolloff as strong as the first
    ring: float  # seconds in which a note fades to a third
    busy: float  # the share of steps on which the melody moves
    drums: float
    drive: float  # distortion


STYLES = {
    "jazz": Style(120, MINOR, 2.0, 0.35, 0.7, 0.15, 0.3),
    "techno": Style(132, PENTATONIC, 1.0, 0.12, 0.9, 1.2, 1.0),
    "folk": Style(96, MAJOR, 1.4, 0.5, 0.6, 0.0, 0.3),
    "metal": Style(168, MINOR, 0.7, 0.6, 0.9, 0.7, 6.0),
    "ambient": Style(56, MAJOR, 3.0, 2.0, 0.5, 0.0, 0.2),
    "soul": Style(84, PENTATONIC, 1.7, 0.4, 0.5, 0.5, 0.8),
}


def compose(seed: int, seconds: float, genre: str | None = None) -> Array:
    """Return melody, chords, bass and drums at `RATE`. Without a genre, the seed picks one."""
    rng = np.random.default_rng(seed)
    style = STYLES[genre or list(STYLES)[seed % len(STYLES)]]
    step = round(30 * RATE / style.beats_per_minute / rng.uniform(0.88, 1.12))
    key = rng.uniform(45, 57)  # as a MIDI note
    timbre, drums = _timbre(style, rng), _drums(rng)
    notes, beat = np.zeros((2, int(seconds * RATE)), np.float32)

    @cache
    def note(degree: int, steps: int) -> Array:
        octave, place = divmod(degree, len(style.scale))
        hertz = 440 * 2 ** ((key + 12 * octave + style.scale[place] - 69) / 12)
        time = np.arange(steps * step) / RATE
        swell = np.minimum(np.minimum(time, time[::-1]) / 0.01, 1) * np.exp(-time / style.ring)
        tone: Array = swell * timbre[(time * hertz * WAVETABLE).astype(int) % WAVETABLE]
        return tone

    octave, root, melody = len(style.scale), 0, 0
    for count, start in enumerate(range(0, len(notes), step)):
        if count % STEPS_PER_BAR == 0:
            root = int(rng.integers(octave))
        if count % 4 == 0:
            for degree in (root - octave, root, root + 2, root + 4):
                _add(notes, start, 0.5 * note(degree, 4))
        if rng.random() < style.busy:
            melody = int(np.clip(melody + rng.integers(-3, 4), 0, 2 * octave))
            _add(notes, start, rng.uniform(0.6, 1) * note(octave + melody, 2))
        _add(beat, start, style.drums * drums[count % len(drums)])
    mix = np.tanh(style.drive * notes / notes.std() / 2)
    mix = mix / mix.std() + 3 * beat + 0.003 * rng.standard_normal(len(mix), np.float32)
    return np.asarray(0.8 * mix / abs(mix).max(), np.float32)


def as_wav(samples: Array) -> bytes:
    """Return mono samples at `RATE` as a 16-bit WAV file."""
    with wave.open(file := io.BytesIO(), "wb") as writer:
        writer.setparams((1, 2, RATE, 0, "NONE", ""))
        writer.writeframes((32767 * samples.clip(-1, 1)).astype("<i2").tobytes())
    return file.getvalue()


def _timbre(style: Style, rng: np.random.Generator) -> Array:
    """Return one cycle of the piece's instrument."""
    harmonics = np.arange(1, 9)
    strengths = rng.uniform(0.4, 1, len(harmonics)) * harmonics**-style.rolloff
    cycle: Array = strengths @ np.sin(2 * np.pi * np.outer(harmonics, range(WAVETABLE)) / WAVETABLE)
    cycle /= abs(cycle).max()
    return cycle


def _drums(rng: np.random.Generator) -> list[Array]:
    """Return a pattern: kick, hat, snare, hat."""
    time = np.arange(RATE // 5) / RATE
    noise = rng.standard_normal(len(time))
    kick = np.sin(2 * np.pi * rng.uniform(45, 65) * time + 9 * (1 - np.exp(-40 * time)))
    hat = 0.15 * np.diff(noise, prepend=0) * np.exp(-time / rng.uniform(0.01, 0.03))
    snare = 0.4 * noise * np.exp(-time / rng.uniform(0.03, 0.06))
    return [1.5 * kick * np.exp(-time / 0.05), hat, snare, hat]


def _add(track: Array, start: int, sound: Array) -> None:
    track[start : start + len(sound)] += sound[: len(track) - start]
