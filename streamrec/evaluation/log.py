"""A log as columns, and the choice of the events to ask about."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from streamrec.messages.analyses import Analysis
from streamrec.messages.events import Event, Play, Rating, Track
from streamrec.messages.values import epoch_seconds
from streamrec.state.arrays import Array
from streamrec.state.scale import Scale

Learnt = Event | Analysis


class Questions(NamedTuple):
    """Listens, by their number in the log."""

    lists: Array  # which track comes next?
    ratings: Array  # how will this track be rated?


def merged(runs: Iterable[Sequence[Learnt]]) -> list[Learnt]:
    """Return the files' events in time order, without resent plays, which would be easy hits.

    An undated event stays behind the one before it in its file.
    """
    events: list[Learnt] = []
    times: list[float] = []
    seen: set[tuple[object, ...]] = set()
    for run in runs:
        time = 0.0
        for event in run:
            time = time if event.time is None else epoch_seconds(event.time)
            if isinstance(event, Play):
                keys: list[tuple[object, ...]] = [(event.user, event.id)] if event.id else []
                keys += [] if event.time is None else [(event.user, event.track, time)]
                if not seen.isdisjoint(keys):
                    continue
                seen.update(keys)
            events.append(event)
            times.append(time)
    return [events[place] for place in np.argsort(times, kind="stable").tolist()]


class Log:
    """The plays and ratings among some events, which together are its listens."""

    def __init__(self, events: Sequence[Learnt], scale: Scale) -> None:
        self.events = events
        self.places = np.flatnonzero([isinstance(event, Play | Rating) for event in events])
        listens = [event for event in events if isinstance(event, Play | Rating)]
        users: dict[str, int] = {}
        tracks = dict.fromkeys(e.track for e in events if isinstance(e, Play | Rating | Track))
        self.track_ids = list(tracks)
        numbers = {track: number for number, track in enumerate(tracks)}
        self.users = np.array([users.setdefault(e.user, len(users)) for e in listens], np.int32)
        self.tracks = np.array([numbers[e.track] for e in listens], np.int32)
        self.listeners = len(users)
        self.is_play = np.array([isinstance(e, Play) for e in listens], np.bool_)
        self.ratings = np.array([getattr(e, "rating", None) for e in listens], np.float64)
        spurned = [
            e.skipped if isinstance(e, Play) else e.clear or e.liked is False for e in listens
        ]
        # Nobody wants a skip or a dislike foretold.
        self.wanted = ~np.array(spurned, np.bool_) & ~(scale.liking(self.ratings) < 0)
        pairs = self.users.astype(np.int64) << 32 | self.tracks
        self.is_first = np.zeros(len(listens), np.bool_)
        self.is_first[np.unique(pairs, return_index=True)[1]] = True

    def __len__(self) -> int:
        return len(self.places)

    def listen(self, number: int) -> Play | Rating:
        event = self.events[self.places[number]]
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
