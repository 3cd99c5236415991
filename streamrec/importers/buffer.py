"""The events of all tables, held compactly so that they can be deduplicated and sorted by time."""

from collections.abc import Iterator
from datetime import datetime, timedelta, timezone
from enum import IntEnum
from itertools import batched
from typing import Any

import numpy as np

from streamrec.messages.events import Event, Play, Rating, Track, User

# A play or a rating.
INTERACTION = np.dtype(
    [
        ("time", "f8"),  # NaN if undated
        ("amount", "f8"),  # milliseconds played or the rating, or NaN
        ("user", "i4"),
        ("track", "i4"),
        ("context", "i4"),
        ("duration", "f4"),
        ("table", "u4"),
        ("offset", "i2"),  # minutes east of UTC
        ("kind", "u1"),
        ("starts_row", "?"),  # false for a rating that shares its row with a play
    ]
)
SAME_PLAY_SECONDS = 60  # some exports give times to the minute
YEAR_1971 = 365 * 86_400  # exports write a time before this when the real one is unknown
BATCH_SIZE = 10_000


class Kind(IntEnum):
    """Three kinds of play, and then three of rating."""

    PLAYED, SKIPPED, NOT_SKIPPED, RATED, LIKED, DISLIKED = range(6)


class Numbering[K](dict[K, int]):
    """Gives each new key the next number."""

    def __missing__(self, key: K) -> int:
        self[key] = number = len(self)
        return number


class EventBuffer:
    def __init__(self) -> None:
        self.user_ids, self.track_ids = Numbering[str](), Numbering[str]()
        self.contexts = Numbering[tuple[tuple[str, str], ...]]({(): 0})
        self.tracks: dict[str, Track] = {}
        self.users: list[User] = []
        self._in_catalogue: set[str] = set()
        self._chunks: list[np.ndarray] = []
        self._interactions: np.ndarray = np.empty(0, INTERACTION)
        self._order: np.ndarray = np.empty(0, np.int32)

    def __len__(self) -> int:
        return len(self.tracks) + len(self.users) + len(self._order)

    def add_track(self, track: Track, from_catalogue: bool = False) -> None:
        """Merge a track's fields. The first value of each wins, but a catalogue overrules it."""
        if from_catalogue:
            self._in_catalogue.add(track.track)
        known = self.tracks.setdefault(track.track, track)
        if known is not track:
            for field in track.__struct_fields__:
                value = getattr(track, field)
                if value is not None and (from_catalogue or getattr(known, field) is None):
                    setattr(known, field, value)

    def add_interactions(self, chunks: list[np.ndarray]) -> None:
        """Add one table's. If it runs newest first, so do its rows that share a time."""
        steps = np.diff(np.concatenate([np.empty(0), *(chunk["time"] for chunk in chunks)]))
        if (steps < 0).any() and not (steps > 0).any():
            chunks = [  # a row's rating stays behind its play
                chunk[np.argsort(-chunk["starts_row"].cumsum(), kind="stable")]
                for chunk in reversed(chunks)
            ]
        for chunk in chunks:
            chunk["table"] = len(self._chunks)  # any number that grows from table to table
        self._chunks += chunks

    def finish(self) -> int:
        """Sort the interactions, and return how many rows were duplicates."""
        self._interactions = interactions = np.concatenate([self._interactions, *self._chunks])
        self._chunks.clear()
        duplicate = _duplicates(interactions)
        order = np.argsort(interactions["time"], kind="stable")
        self._order = order[~duplicate[order]]
        used = np.zeros(len(self.track_ids), np.bool_)
        used[interactions["track"]] = True
        self.tracks = {
            name: track
            for name, track in self.tracks.items()
            if name in self._in_catalogue or used[self.track_ids[name]]
        }
        return int((duplicate & interactions["starts_row"]).sum())

    def batches(self) -> Iterator[list[Event]]:
        """Yield the tracks, then the users, then the plays and ratings in time order."""
        metadata: list[Event] = [*self.tracks.values(), *self.users]
        yield from map(list, batched(metadata, BATCH_SIZE, strict=False))
        users, tracks = list(self.user_ids), list(self.track_ids)
        contexts = [dict(pairs) or None for pairs in self.contexts]
        for start in range(0, len(self._order), BATCH_SIZE):
            batch = self._interactions[self._order[start : start + BATCH_SIZE]]
            events: list[Event] = []
            for time, amount, duration, user, track, context, offset, kind in zip(
                *(_optional(batch[field]) for field in ("time", "amount", "duration")),
                *(batch[f].tolist() for f in ("user", "track", "context", "offset", "kind")),
                strict=True,
            ):
                if offset:
                    time = datetime.fromtimestamp(time, timezone(timedelta(minutes=offset)))
                user, track, context = users[user], tracks[track], contexts[context]
                if kind >= Kind.RATED:
                    liked = None if kind == Kind.RATED else kind == Kind.LIKED
                    events.append(Rating(user, track, amount, liked, False, context, time=time))
                else:
                    skipped = None if kind == Kind.PLAYED else kind == Kind.SKIPPED
                    events.append(Play(user, track, amount, duration, skipped, context, time=time))
            yield events


def _optional(column: np.ndarray) -> Any:
    """Return a list with None for NaN, and integers if all are whole, as those are shorter."""
    values: np.ndarray = np.nan_to_num(column)
    if not (values % 1).any():
        values = values.astype(np.int64)
    values = values.astype(object)
    values[np.isnan(column)] = None
    return values.tolist()


def _duplicates(interactions: np.ndarray) -> np.ndarray:
    """Mark the copies: those at the same time or, in two tables, less than a minute apart."""
    keys = interactions["user"].astype(np.int64) << 32 | interactions["track"] << 1
    keys |= interactions["kind"] >= Kind.RATED
    order = np.lexsort((interactions["time"], keys))
    keys, times = keys[order], interactions["time"][order]
    duplicate = np.zeros(len(interactions), np.bool_)
    # Compare each with the one `gap` places later, for as long as that is near in time.
    near, gap = np.arange(len(interactions) - 1), 1
    while len(near):
        near = near[near + gap < len(interactions)]
        near = near[keys[near] == keys[near + gap]]
        near = near[times[near + gap] - times[near] < SAME_PLAY_SECONDS]
        first, second = order[near], order[near + gap]
        a, b = interactions[first], interactions[second]
        exact = a["time"] == b["time"]
        same_play = exact | ((a["table"] != b["table"]) & (a["time"] >= YEAR_1971))
        same_rating = exact & (a["kind"] == b["kind"]) & ~(abs(a["amount"] - b["amount"]) > 0)
        same = np.where(a["kind"] < Kind.RATED, same_play, same_rating)
        # Keep the row that says how long the play lasted, or else the earlier table's.
        a_lacks, b_lacks = np.isnan(a["amount"]), np.isnan(b["amount"])
        keep_second = np.where(a_lacks == b_lacks, b["table"] < a["table"], a_lacks)
        duplicate[np.where(keep_second, first, second)[same]] = True
        # An exact copy leaves further comparisons to its twin, so a run of them takes one round.
        near, gap = near[~(exact & same)], gap + 1
    return duplicate
