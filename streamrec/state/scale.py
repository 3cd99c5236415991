"""The rating scale, and what a rating says about liking."""

from dataclasses import dataclass

import numpy as np

from streamrec.arrays import Array


@dataclass(frozen=True)
class Scale:
    low: float
    high: float

    @property
    def middle(self) -> float:
        return (self.low + self.high) / 2

    def liking(self, ratings: Array) -> Array:
        """Map the lowest third of the scale to -1 to -0.5, and the rest to 0.1 to 1."""
        share = (ratings - self.low) / (self.high - self.low)
        return np.where(share <= 1 / 3 + 1e-6, 1.5 * share - 1, 1.35 * share - 0.35)
