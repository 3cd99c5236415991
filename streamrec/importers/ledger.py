"""All that the tables held, kept compactly until it can be given out once and in time order."""

from collections.abc import Iterator
from datetime import datetime, timedelta, timezone
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from streamrec.messages.events import Event, Play, Rating, Track, User

PLAYED, SKIPPED, NOT_SKIPPED, RATED, LIKED, DISLIKED = range(6)
LISTEN = np.dtype(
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
        ("counted", "?"),  # false for the second event of a row
    ]
)
SAME_PLAY_SECONDS = 60  # some exports give times to the minute
YEAR_1971 = 365 * 86_400  # a time before this says only that the real one is unknown
AT_ONCE = 10_000


class Numbering[K](dict[K, int]):
    """Gives each new key the next number."""

    def __missing__(self, key: K) -> int:
        self[key] = number = len(self)
        return number


class Ledger:
    def __init__(self) -> None:
        self.users, self.tracks = Numbering[str](), Numbering[str]()
        self.contexts = Numbering[tuple[tuple[str, str], ...]]({(): 0})
        self.descriptions: dict[str, Track] = {}
        self.listed: set[str] = set()  # tracks that a catalogue names, played or not
        self.people: list[User] = []
        self._pieces: list[NDArray[Any]] = []
        self._tables = 0
        self._listens: NDArray[Any] = np.empty(0, LISTEN)
        self._order: NDArray[Any] = np.empty(0, np.int32)

    def __len__(self) -> int:
        return len(self.descriptions) + len(self.people) + len(self._order)

    def describe(self, track: Track, overrule: bool = False) -> None:
        """Add to what is known of a track. The first value of a field stands, unless overruled."""
        known = self.descriptions.setdefault(track.track, track)
        if known is not track:
            for field in track.__struct_fields__:
                value = getattr(track, field)
                if value is not None and (overrule or getattr(known, field) is None):
                    setattr(known, field, value)

    def add_table(self, pieces: list[NDArray[Any]]) -> None:
        """Take a table's listens. If it runs newest first, so do its rows that share a time."""
        times = np.concatenate([np.empty(0), *(piece["time"] for piece in pieces)])
        steps = np.diff(times)
        if (steps < 0).any() and not (steps > 0).any():
            pieces = [  # a row's rating stays behind its play
                piece[np.argsort(-piece["counted"].cumsum(), kind="stable")]
                for piece in reversed(pieces)
            ]
        for piece in pieces:
            piece["table"] = self._tables
        self._pieces += pieces
        self._tables += 1

    def close(self) -> int:
        """Put the listens in order, and return how many rows were duplicates."""
        self._listens = listens = np.concatenate([self._listens, *self._pieces])
        self._pieces.clear()
        repeated = _repeated(listens)
        order = np.argsort(listens["time"], kind="stable")
        self._order = order[~repeated[order]]
        heard = np.zeros(len(self.tracks), np.bool_)
        heard[listens["track"]] = True
        self.descriptions = {
            track: description
            for track, description in self.descriptions.items()
            if track in self.listed or heard[self.tracks[track]]
        }
        return int((repeated & listens["counted"]).sum())

    def batches(self) -> Iterator[list[Event]]:
        """Yield the tracks, then the users, then the plays and ratings in time order."""
        known: list[Event] = [*self.descriptions.values(), *self.people]
        for start in range(0, len(known), AT_ONCE):
            yield known[start : start + AT_ONCE]
        users, tracks = list(self.users), list(self.tracks)
        contexts = [dict(pairs) or None for pairs in self.contexts]
        for start in range(0, len(self._order), AT_ONCE):
            listens = self._listens[self._order[start : start + AT_ONCE]]
            events: list[Event] = []
            for time, amount, user, track, context, duration, offset, kind in zip(
                _optional(listens["time"]),
                _optional(listens["amount"]),
                *(listens[field].tolist() for field in ("user", "track", "context")),
                _optional(listens["duration"]),
                *(listens[field].tolist() for field in ("offset", "kind")),
                strict=True,
            ):
                if offset:
                    time = datetime.fromtimestamp(time, _zone(offset))
                who, what, where = users[user], tracks[track], contexts[context]
                if kind >= RATED:
                    liked = None if kind == RATED else kind == LIKED
                    events.append(Rating(who, what, amount, liked, False, where, time=time))
                else:
                    skipped = None if kind == PLAYED else kind == SKIPPED
                    events.append(Play(who, what, amount, duration, skipped, where, time=time))
            yield events


def _optional(column: NDArray[Any]) -> list[Any]:
    """Return None for NaN, and integers where all are whole, which are shorter to write."""
    missing = np.isnan(column)
    values = np.where(missing, 0, column)
    values = (values if (values % 1).any() else values.astype(np.int64)).astype(object)
    values[missing] = None
    listed: list[Any] = values.tolist()
    return listed


@cache
def _zone(minutes: int) -> timezone:
    return timezone(timedelta(minutes=minutes))


def _repeated(listens: NDArray[Any]) -> NDArray[np.bool_]:
    """Mark listens that are said twice: exactly or, in two tables, less than a minute apart."""
    pairs = listens["user"].astype(np.int64) << 32 | listens["track"] << 1
    pairs |= listens["kind"] >= RATED
    order = np.lexsort((listens["time"], pairs))
    pairs, times = pairs[order], listens["time"][order]
    repeated = np.zeros(len(listens), np.bool_)
    near, gap = np.arange(len(listens) - 1), 1
    while len(near):
        near = near[near + gap < len(listens)]
        near = near[pairs[near] == pairs[near + gap]]
        near = near[times[near + gap] - times[near] < SAME_PLAY_SECONDS]
        first, second = order[near], order[near + gap]
        a, b = listens[first], listens[second]
        exact, is_play = a["time"] == b["time"], a["kind"] < RATED
        same = np.where(
            is_play,
            exact | ((a["table"] != b["table"]) & (a["time"] >= YEAR_1971)),
            exact & (a["kind"] == b["kind"]) & ~(abs(a["amount"] - b["amount"]) > 0),
        )
        # The row that says how long the play lasted stands, or else the earlier table's.
        vague_a, vague_b = np.isnan(a["amount"]), np.isnan(b["amount"])
        second_stands = np.where(vague_a == vague_b, b["table"] < a["table"], vague_a)
        repeated[np.where(second_stands, first, second)[same]] = True
        # A copy has a neighbour that stands for it, so a run of copies takes one round.
        near, gap = near[~(exact & same)], gap + 1
    return repeated
