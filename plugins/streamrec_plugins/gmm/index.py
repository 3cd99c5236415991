"""The index of every enrolled track's hashes: segments, merged in the background as they grow."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from streamrec.toolkit import Array, Saved, grown, top
from streamrec_plugins.gmm.segment import MAX_FRAMES, VOTES, IndexSegment

REPLACED = -1
# Segments under one of these sizes, in frames, are merged once together they reach it.
TIER_SIZES = tuple(MAX_FRAMES >> shift for shift in (10, 7, 4, 1))
MAX_REPLACED_SHARE = 0.3  # of a segment's frames, before it is compacted

type StartRefit = Callable[[Callable[[], IndexSegment], Callable[[IndexSegment], None]], bool]


class IndexView(NamedTuple):
    """The index at one moment. Nothing in it changes, so any thread may search it."""

    segments: tuple[IndexSegment, ...]
    tracks: Array

    def most_voted(self, trials: Sequence[Array], max_postings: int, count: int) -> list[list[int]]:
        """Return the tracks with the most votes, each as [track, votes, offset, trial]."""
        keys, starts = np.concatenate(trials), np.cumsum([0, *map(len, trials)])
        tracks = self.tracks[np.concatenate([segment.uploads for segment in self.segments])]
        rows = np.concatenate([s.vote(keys, starts, max_postings) for s in self.segments])
        live = (tracks != REPLACED) & (rows[:, VOTES] > 0)
        best = top(np.where(live, rows[:, VOTES], -np.inf), count)
        return list(np.column_stack([tracks[best], rows[best]]).tolist())


class HashIndex(Saved):
    """A new upload is a segment of its own, so it can be searched at once."""

    def __init__(self, refit: StartRefit) -> None:
        self.segments: list[IndexSegment] = []
        self.tracks = np.zeros(0, np.int32)  # by upload, or REPLACED
        self._refit = refit

    def add(self, track: int, keys: Array) -> None:
        upload = len(self.tracks)
        self.tracks = grown(self.tracks, upload + 1)
        self.tracks[upload] = track
        self.segments.append(IndexSegment.of_upload(upload, keys))
        self._merge_if_due()

    def remove(self, track: int) -> None:
        self.tracks[self.tracks == track] = REPLACED

    def view(self) -> IndexView:
        return IndexView(tuple(self.segments), self.tracks.copy())

    def save(self) -> dict[str, Any]:
        return {"tracks": self.tracks, "segments": [list(segment) for segment in self.segments]}

    def load(self, state: dict[str, Any]) -> None:
        self.tracks, self.segments = state["tracks"], [IndexSegment(*s) for s in state["segments"]]

    def _merge_if_due(self) -> None:
        live = self.tracks != REPLACED
        if parts := self._full_tier() or self._to_compact(live):
            self._refit(partial(IndexSegment.merged, parts, live), partial(self._install, parts))

    def _install(self, parts: list[IndexSegment], merged: IndexSegment) -> None:
        self.segments = [s for s in self.segments if not any(s is part for part in parts)]
        if len(merged.uploads):
            self.segments.append(merged)
        self._merge_if_due()

    def _full_tier(self) -> list[IndexSegment]:
        for size in reversed(TIER_SIZES):  # largest first, so that a backlog is sorted only once
            smaller = [segment for segment in self.segments if segment.frames < size]
            totals = np.cumsum([segment.frames for segment in smaller])
            if smaller and totals[-1] >= size:
                return smaller[: np.searchsorted(totals, size) + 1]
        return []

    def _to_compact(self, live: Array) -> list[IndexSegment]:
        for segment in () if live.all() else self.segments:
            if segment.lengths[~live[segment.uploads]].sum() > MAX_REPLACED_SHARE * segment.frames:
                return [segment]
        return []
