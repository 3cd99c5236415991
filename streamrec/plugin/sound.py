"""Decoded audio, as `Recommender.analyse` gets it."""

import soxr

from streamrec.arrays import Array

RATE = 22_050


class Sound:
    """Mono float32 samples at `rate`, between about -1 and 1. Plugins share it: don't write."""

    rate = RATE

    def __init__(self, samples: Array) -> None:
        self.samples = samples
        self._at = {RATE: samples}

    @property
    def seconds(self) -> float:
        return len(self.samples) / RATE

    def at(self, rate: int) -> Array:
        """Return the samples at another rate."""
        if rate not in self._at:
            self._at[rate] = soxr.resample(self.samples, RATE, rate)
        return self._at[rate]
