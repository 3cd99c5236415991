"""The index of every enrolled track's hashes: segments, merged in the background as they grow."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from streamrec.toolkit import Array, Saved, grown, top
from streamrec_plugins.gmm.segment import MOST_FRAMES, VOTES, Segment

GONE = -1
# Segments under one of these sizes, in frames, are merged once together they reach it.
SIZES = tuple(MOST_FRAMES >> shift for shift in (10, 7, 4, 1))
MOST_WASTE = 0.3  # the share of a segment that may belong to replaced uploads

Refit = Callable[[Callable[[], Segment], Callable[[Segment], None]], bool]


class View(NamedTuple):
    """The index at one moment. Nothing in it changes, so any thread may search it."""

    segments: tuple[Segment, ...]
    tracks: Array

    @property
    def frames(self) -> int:
        return sum(segment.frames for segment in self.segments)

    def leaders(self, trials: Sequence[Array], common: int, count: int) -> list[list[int]]:
        """Return the tracks with the most votes, each as [track, votes, offset, trial]."""
        keys, starts = np.concatenate(trials), np.cumsum([0, *map(len, trials)])
        tracks = self.tracks[np.concatenate([segment.uploads for segment in self.segments])]
        rows = np.concatenate([segment.vote(keys, starts, common) for segment in self.segments])
        standing = (tracks != GONE) & (rows[:, VOTES] > 0)
        places = top(np.where(standing, rows[:, VOTES], -np.inf), count)
        leaders: list[list[int]] = np.column_stack([tracks[places], rows[places]]).tolist()
        return leaders


class Index(Saved):
    """A new upload is a segment of its own, so it is found at once and moves no other."""

    def __init__(self, refit: Refit) -> None:
        self.segments: list[Segment] = []
        self.tracks = np.zeros(0, np.int32)  # by upload, or GONE once it is replaced
        self._refit = refit

    def add(self, track: int, keys: Array) -> None:
        upload = len(self.tracks)
        self.tracks = grown(self.tracks, upload + 1)
        self.tracks[upload] = track
        self.segments.append(Segment.of_upload(upload, keys))
        self._tidy()

    def remove(self, track: int) -> None:
        self.tracks[self.tracks == track] = GONE

    def view(self) -> View:
        return View(tuple(self.segments), self.tracks.copy())

    def save(self) -> dict[str, Any]:
        return {"tracks": self.tracks, "segments": [list(segment) for segment in self.segments]}

    def load(self, state: dict[str, Any]) -> None:
        self.tracks, self.segments = state["tracks"], [Segment(*s) for s in state["segments"]]

    def _tidy(self) -> None:
        standing = self.tracks != GONE
        if parts := self._crowded() or self._wasteful(standing):
            self._refit(partial(Segment.merged, parts, standing), partial(self._install, parts))

    def _install(self, parts: list[Segment], merged: Segment) -> None:
        self.segments = [s for s in self.segments if not any(s is part for part in parts)]
        if len(merged.uploads):
            self.segments.append(merged)
        self._tidy()

    def _crowded(self) -> list[Segment]:
        for size in reversed(SIZES):  # the largest first, so that a backlog is sorted only once
            smaller = [segment for segment in self.segments if segment.frames < size]
            totals = np.cumsum([segment.frames for segment in smaller])
            if smaller and totals[-1] >= size:
                return smaller[: np.searchsorted(totals, size) + 1]
        return []

    def _wasteful(self, standing: Array) -> list[Segment]:
        for segment in () if standing.all() else self.segments:
            if segment.lengths[~standing[segment.uploads]].sum() > MOST_WASTE * segment.frames:
                return [segment]
        return []
