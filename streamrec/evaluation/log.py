"""A log as columns, and the choice of the events to ask about."""

from collections.abc import Iterable, Sequence
from itertools import islice
from typing import IO, Any, NamedTuple

import msgspec
import numpy as np

from streamrec.arrays import Array
from streamrec.engine.replay import BATCH
from streamrec.importers.ledger import Numbering
from streamrec.messages.analyses import Analysis
from streamrec.messages.events import Event, Play, Rating, Track
from streamrec.messages.values import epoch_seconds
from streamrec.state.scale import Scale

Learnt = Event | Analysis

# What is kept in memory of each event. `user` is -1 unless it is a play or a rating.
NOTE = np.dtype(
    [
        *[("start", "i8"), ("time", "f8"), ("id", "i8"), ("rating", "f8")],
        *[("user", "i4"), ("track", "i4"), ("is_play", "?"), ("dated", "?"), ("spurned", "?")],
    ]
)


class Questions(NamedTuple):
    """Listens, by their number in the log."""

    lists: Array  # which track comes next?
    ratings: Array  # how will this track be rated?


class Log:
    """Several files' events in time order. The plays and ratings among them are its listens.

    The events wait in `spool`, since as objects they would take more memory than the models.
    An undated one stays behind the one before it in its file.
    """

    def __init__(self, files: Iterable[Iterable[Learnt]], scale: Scale, spool: IO[bytes]) -> None:
        self._spool, self._decode = spool, msgspec.json.Decoder(Learnt).decode
        self._users, self._tracks = Numbering[str](), Numbering[str]()
        pieces = [np.empty(0, NOTE)]
        for events in map(iter, files):
            time = 0.0
            while some := list(islice(events, BATCH)):
                pieces.append(self._noted(some, time))
                time = pieces[-1]["time"][-1]
        notes = np.concatenate(pieces)
        pieces.clear()
        resent = _resent(notes)  # they would be easy hits
        order = np.argsort(notes["time"], kind="stable")
        order = order[~resent[order]]
        self.resent, self.size = int(resent.sum()), len(order)
        self._starts = notes["start"][order]
        self.places = np.flatnonzero(notes["user"][order] >= 0)

        listens = order[self.places]
        self.track_ids, self.listeners = list(self._tracks), len(self._users)
        self.users, self.tracks = notes["user"][listens], notes["track"][listens]
        self.is_play, self.ratings = notes["is_play"][listens], notes["rating"][listens]
        # Nobody wants a skip or a dislike foretold.
        self.wanted = ~notes["spurned"][listens] & ~(scale.liking(self.ratings) < 0)
        del notes
        pairs = self.users.astype(np.int64) << 32 | self.tracks
        self.is_first = np.zeros(len(listens), np.bool_)
        self.is_first[np.unique(pairs, return_index=True)[1]] = True

    def __len__(self) -> int:
        return len(self.places)

    def events(self, first: int, end: int) -> list[Learnt]:
        """Return the events between these places."""
        events = []
        for start in self._starts[first:end].tolist():
            self._spool.seek(start)
            events.append(self._decode(self._spool.readline()))
        return events

    def listen(self, number: int) -> Play | Rating:
        (event,) = self.events(self.places[number], self.places[number] + 1)
        assert isinstance(event, Play | Rating)
        return event

    def questions(self, most: int, share: float) -> Questions:
        """Draw up to `most` of each kind from the last `share` of the log."""
        random = np.random.default_rng(0)

        def draw(eligible: Array) -> Array:
            numbers = np.flatnonzero(eligible)
            late = numbers[int((1 - share) * len(numbers)) :]
            return np.sort(random.choice(late, min(most, len(late)), replace=False))

        # A rating that follows a play of its track is no new choice.
        return Questions(
            draw(self.wanted & (self.is_play | self.is_first)), draw(~np.isnan(self.ratings))
        )

    def _noted(self, events: Sequence[Learnt], time: float) -> Array:
        """Write the events to the spool, and return a note of each."""
        notes: list[tuple[Any, ...]] = []
        start, lines = self._spool.tell(), [msgspec.json.encode(event) + b"\n" for event in events]
        self._spool.writelines(lines)
        for event, line in zip(events, lines, strict=True):
            time = time if event.time is None else epoch_seconds(event.time)
            name, rating, user, track, spurned = 0, None, -1, -1, False
            if isinstance(event, Play):
                name, spurned = hash(event.id) if event.id else 0, bool(event.skipped)
            elif isinstance(event, Rating):
                rating, spurned = event.rating, event.clear or event.liked is False
            if isinstance(event, (Play, Rating)):
                user, track = self._users[event.user], self._tracks[event.track]
            elif isinstance(event, Track):
                track = self._tracks[event.track]
            is_play, dated = isinstance(event, Play), event.time is not None
            notes.append((start, time, name, rating, user, track, is_play, dated, spurned))
            start += len(line)
        return np.array(notes, NOTE)


def _resent(notes: Array) -> Array:
    """Mark each play that has an earlier one's listener and id, or listener, track and time."""
    resent = np.zeros(len(notes), np.bool_)
    for known, fields in (
        (notes["id"] != 0, ("user", "id")),
        (notes["is_play"] & notes["dated"], ("user", "track", "time")),
    ):
        plays = np.flatnonzero(known & ~resent)
        plays = plays[np.lexsort([notes[field][plays] for field in fields])]
        same = [np.diff(notes[field][plays]) == 0 for field in fields]
        resent[plays[1:][np.all(same, axis=0)]] = True
    return resent
