"""When to refit a model: at gaps that widen with the number of events seen."""

import math
from typing import NamedTuple


class RefitSchedule(NamedTuple):
    """The rule for the gaps. A recommender keeps and saves the event counts itself.

    >>> RefitSchedule(growth=0.5, max_gap=1000).next_refit(100)
    150
    """

    growth: float  # the gap, as a share of the events so far
    max_gap: float
    first: int = 0  # no refit comes before this count
    doubling_until: int = 0  # the count doubles between refits until the gap is this wide
    slowdown: float = math.inf  # `growth` rises by (count / slowdown)²

    def next_refit(self, count: int, max_gap: float | None = None) -> int:
        """Return the count for the next refit, after one at `count`. `max_gap` replaces its own."""
        growth = self.growth + (count / self.slowdown) ** 2
        gap = max(min(count, self.doubling_until), count * growth)
        return max(count + int(min(gap, self.max_gap if max_gap is None else max_gap)), self.first)
