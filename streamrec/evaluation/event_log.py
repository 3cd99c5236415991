"""The log that is evaluated, as columns, and the choice of the events to ask about."""

from collections.abc import Iterable, Sequence
from itertools import batched
from typing import IO, Any

import msgspec
import numpy as np

from streamrec.arrays import Array
from streamrec.engine.replay import BATCH
from streamrec.evaluation.results import Holdout
from streamrec.importers.buffer import Numbering
from streamrec.messages.analyses import Analysis
from streamrec.messages.events import Event, Play, Rating, Track
from streamrec.messages.values import epoch_seconds
from streamrec.state.scale import Scale

LogEvent = Event | Analysis

# What is kept in memory of each event. `user` is -1 unless it is a play or a rating.
ENTRY = np.dtype(
    [
        *[("offset", "i8"), ("time", "f8"), ("id", "i8"), ("rating", "f8")],
        *[("user", "i4"), ("track", "i4"), ("is_play", "?"), ("dated", "?"), ("negative", "?")],
    ]
)


class EventLog:
    """Several files' events in time order. An undated one follows the one before it in its file.

    The events wait in `spool`, since as objects they would take more memory than the models.
    The public columns have a row for each interaction (a play or a rating), by its `number`.
    """

    def __init__(
        self,
        files: Iterable[Iterable[LogEvent]],
        scale: Scale,
        spool: IO[bytes],
        holdout: Holdout | None = None,
    ) -> None:
        self.holdout, self._spool = holdout, spool
        self._decode = msgspec.json.Decoder(LogEvent).decode
        self._users, self._tracks = Numbering[str](), Numbering[str]()
        chunks = [np.empty(0, ENTRY)]
        for events in files:
            time = 0.0
            for batch in batched(events, BATCH, strict=False):
                chunks.append(self._store(batch, time))
                time = chunks[-1]["time"][-1]
        entries = np.concatenate(chunks)
        chunks.clear()
        duplicate = _duplicate_plays(entries)  # they would be easy hits
        order = np.argsort(entries["time"], kind="stable")
        order = order[~duplicate[order]]
        self.duplicates, self.size = int(duplicate.sum()), len(order)
        self._offsets = entries["offset"][order]
        self.positions = np.flatnonzero(entries["user"][order] >= 0)  # among all events

        rows = order[self.positions]
        self.track_ids, self.listeners = list(self._tracks), len(self._users)
        self.users, self.tracks = entries["user"][rows], entries["track"][rows]
        self.is_play, self.ratings = entries["is_play"][rows], entries["rating"][rows]
        # No list is expected to hold a track that was then skipped or disliked.
        self.positive = ~entries["negative"][rows] & ~(scale.liking(self.ratings) < 0)
        del entries
        self.is_first = _first_occurrences(self.users.astype(np.int64) << 32 | self.tracks)
        self.held_out = self._choose_held_out()  # asked about, but never learned
        self._is_learned = np.ones(self.size, np.bool_)
        self._is_learned[self.positions[self.held_out]] = False

    def __len__(self) -> int:
        return len(self.positions)

    def events(self, start: int, end: int) -> list[LogEvent]:
        """Return the events between these positions, except those that are held out."""
        return list(map(self._load, self._offsets[start:end][self._is_learned[start:end]].tolist()))

    def interaction(self, number: int) -> Play | Rating:
        event = self._load(self._offsets[self.positions[number]])
        assert isinstance(event, Play | Rating)
        return event

    def horizon(self, number: int) -> int:
        """Return the number of the first interaction that is unknown when this one is asked."""
        return len(self) - 1 if self.holdout == "last" else number  # the very last is held out

    def questions(self, limit: int, share: float) -> tuple[set[int], set[int]]:
        """Draw the interactions to ask for a list about, and those whose rating is predicted."""
        random = np.random.default_rng(0)

        def draw(eligible: Array) -> set[int]:
            numbers = np.flatnonzero(eligible & self.held_out if self.holdout else eligible)
            late = numbers[int((1 - share) * len(numbers)) :]
            return set(random.choice(late, min(limit, len(late)), replace=False).tolist())

        # A rating that follows a play of its track is no new choice.
        is_choice = self.is_first if self.holdout == "cold" else self.is_first | self.is_play
        return draw(self.positive & is_choice), draw(~np.isnan(self.ratings))

    def _choose_held_out(self) -> Array:
        if self.holdout == "last":
            return _first_occurrences(self.users[::-1])[::-1]
        if self.holdout == "cold":
            tracks = np.random.default_rng(0).permutation(np.unique(self.tracks))
            return np.isin(self.tracks, tracks[: len(tracks) // 10])
        return np.zeros(len(self), np.bool_)

    def _load(self, offset: int) -> Any:
        self._spool.seek(offset)
        return self._decode(self._spool.readline())

    def _store(self, events: Sequence[LogEvent], time: float) -> Array:
        """Write the events to the spool, and return an entry for each."""
        entries: list[tuple[Any, ...]] = []
        offset = self._spool.tell()
        for event in events:
            time = time if event.time is None else epoch_seconds(event.time)
            id_hash, rating, user, track, negative = 0, None, -1, -1, False
            if isinstance(event, Play):
                id_hash, negative = hash(event.id) if event.id else 0, bool(event.skipped)
            elif isinstance(event, Rating):
                rating, negative = event.rating, event.clear or event.liked is False
            if isinstance(event, (Play, Rating)):
                user, track = self._users[event.user], self._tracks[event.track]
            elif isinstance(event, Track):
                track = self._tracks[event.track]
            is_play, dated = isinstance(event, Play), event.time is not None
            entries.append((offset, time, id_hash, rating, user, track, is_play, dated, negative))
            offset += self._spool.write(msgspec.json.encode(event) + b"\n")
        return np.array(entries, ENTRY)


def _first_occurrences(values: Array) -> Array:
    is_first = np.zeros(len(values), np.bool_)
    is_first[np.unique(values, return_index=True)[1]] = True
    return is_first


def _duplicate_plays(entries: Array) -> Array:
    """Mark each play that has an earlier one's listener and id, or listener, track and time."""
    duplicate = np.zeros(len(entries), np.bool_)
    for has_key, key in (
        (entries["id"] != 0, ("user", "id")),
        (entries["is_play"] & entries["dated"], ("user", "track", "time")),
    ):
        plays = np.flatnonzero(has_key & ~duplicate)
        plays = plays[np.lexsort([entries[field][plays] for field in key])]
        same = [np.diff(entries[field][plays]) == 0 for field in key]
        duplicate[plays[1:][np.all(same, axis=0)]] = True
    return duplicate
