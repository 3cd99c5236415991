"""What a recommender answers with."""

import re
from collections import namedtuple
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from streamrec.arrays import Array

_NO_TRACKS, _NO_VALUES = np.zeros(0, np.int32), np.zeros(0)


@dataclass(slots=True)
class Scores:
    """Track indices and their scores, best first. `Query.best` makes them.

    `reason` says why a track is here, in words for the listener. `signals` measures any tracks
    for `blend`: a float32 row for each name in the recommender's `signals`, of order 1.
    """

    tracks: Array
    values: Array
    reason: Callable[[int], str] | None = None
    signals: Callable[[Array], Array] | None = None

    def __len__(self) -> int:
        return len(self.tracks)

    @classmethod
    def none(cls) -> Scores:
        return cls(_NO_TRACKS, _NO_VALUES)


# Scores by track id, track ids best first, or arrays.
Answer = Mapping[str, float] | Iterable[str] | Scores | None
Explain = Callable[[int], tuple[str, str]]  # a track's source and reason


def signal_rows(signals: Iterable[str]) -> Any:
    """Return each signal's row by name, for kernels too: `artist's plays` is `.artist_plays`."""
    names = [re.sub(r"\W+", "_", name.replace("'s ", " ")) for name in signals]
    return namedtuple("SignalRows", names)(*range(len(names)))
