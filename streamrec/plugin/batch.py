"""What recommenders learn from."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal

import msgspec
import numpy as np

from streamrec.arrays import Array
from streamrec.messages.events import ContextUpdate, Track, User
from streamrec.state.contexts import context_at
from streamrec.state.history import (
    CLEARED,
    FIRST_RATING,
    FULL_LIKING,
    LATE_WINDOW,
    PLAY,
    ROW,
    SKIP,
    WINDOW,
)
from streamrec.state.state import State

Update = Track | User | ContextUpdate


class Listen(msgspec.Struct, frozen=True, gc=False):
    """A play or a rating, as `learn_one` gets it. A withdrawn rating has no `rating`."""

    type: Literal["play", "rating"]
    user: str
    track: str
    time: float
    skipped: bool
    played_ms: float | None
    rating: float | None
    previous: float | None
    liking: float
    context: dict[str, str]


@dataclass
class Batch:
    """Plays and ratings as columns over dense indices, and the updates that came with them.

    The core has already applied them. Duplicates and superseded ratings are not here.
    """

    listeners: Array = field(default_factory=lambda: np.zeros(0, np.int32))
    # time, track, kind, amount, liking, situation and moment, as in a history
    rows: Array = field(default_factory=lambda: np.zeros(0, ROW))
    # the rating that a rating replaced, or NaN
    previous: Array = field(default_factory=lambda: np.zeros(0, np.float32))
    # the listener's steps before each row, latest first, padded with -1
    before: Array = field(default_factory=lambda: np.zeros((0, WINDOW), np.int32))
    # how many of those were in the same session
    in_session: Array = field(default_factory=lambda: np.zeros(0, np.int32))
    # the steps after a row that arrived late, nearest first, padded with -1
    after: Array = field(default_factory=lambda: np.zeros((0, LATE_WINDOW), np.int32))
    # tracks whose description changed, and listeners whose attributes may have
    described: Array = field(default_factory=lambda: np.zeros(0, np.int32))
    attributed: Array = field(default_factory=lambda: np.zeros(0, np.int32))
    updates: Sequence[Update] = ()
    # tracks with a new upload; `learn_sound` has been called for each
    sounded: Sequence[int] = ()
    # the ratings that the rows replaced, cleared or demoted, as they stood, and whose they were
    replaced: Array = field(default_factory=lambda: np.zeros(0, ROW))
    replaced_of: Array = field(default_factory=lambda: np.zeros(0, np.int32))

    def __len__(self) -> int:
        return len(self.rows)

    @cached_property
    def tracks(self) -> Array:
        return np.ascontiguousarray(self.rows["track"])

    @cached_property
    def steps(self) -> Array:
        """Positions of the steps: plays not skipped, and first ratings of unplayed tracks."""
        kinds = self.rows["kind"]
        return np.flatnonzero((kinds == PLAY) | ((kinds == FIRST_RATING) & np.isnan(self.previous)))

    @cached_property
    def ratings(self) -> Array:
        """Positions of the ratings, withdrawals included."""
        kinds = self.rows["kind"]
        return np.flatnonzero((kinds != PLAY) & (kinds != SKIP))

    def of_listeners_below(self, limit: int) -> Batch:
        """Return the batch without the rows of later listeners."""
        kept = self.listeners < limit
        columns = self.listeners, self.rows, self.previous, self.before, self.in_session, self.after
        listeners, rows, previous, before, in_session, after = (c[kept] for c in columns)
        updates = self.described, self.attributed, self.updates, self.sounded
        theirs = self.replaced_of < limit
        replaced = self.replaced[theirs], self.replaced_of[theirs]
        return Batch(listeners, rows, previous, before, in_session, after, *updates, *replaced)

    def events(self, state: State, users: Sequence[str]) -> Iterator[Listen | Update]:
        """Yield the batch event by event. `users` holds the id of each row's listener."""
        yield from self.updates
        tracks = state.catalogue.ids.names
        columns = users, self.rows.tolist(), self.previous.tolist()
        for user, row, previous in zip(*columns, strict=True):
            time, track, situation, amount, liking, kind, moment = row
            played = kind in (PLAY, SKIP)
            given = state.contexts.given(situation) if situation else {}
            yield Listen(
                "play" if played else "rating",
                user,
                tracks[track],
                time,
                kind == SKIP,
                as_sent(amount) if played else None,
                None if played or kind == CLEARED else as_sent(amount),
                as_sent(previous),
                liking / FULL_LIKING,
                context_at(moment) | given,
            )


def as_sent(amount: float) -> float | None:
    """Return a number that was held as float32, so that 3.7 is 3.7 again. NaN is None."""
    return None if math.isnan(amount) else float(f"{amount:.7g}")
