"""All per-listener state, behind one interface."""

import hashlib
from collections.abc import Sequence
from typing import Any, NamedTuple

import msgspec
import numpy as np
from xxhash import xxh3_64_intdigest as digest

from streamrec.arrays import Array
from streamrec.arrays.growth import grown
from streamrec.arrays.ids import Ids
from streamrec.arrays.kernels import kernel
from streamrec.arrays.ragged import LENGTH, START, Ragged
from streamrec.arrays.saving import Saved
from streamrec.messages.events import ContextUpdate, User
from streamrec.state import history
from streamrec.state.history import CLEARED, HELD, PLAY, PLAYS, RATINGS, ROW, SKIP, SKIPS
from streamrec.state.listener_details import Details

ID_WINDOW = 500  # event ids remembered for each listener


class Recorded(NamedTuple):
    """What became of each row given to `Listeners.record`."""

    outcomes: Array
    replaced: Array
    before: Array
    in_session: Array
    after: Array


class Listeners(Saved):
    """Every listener's history, counts, recent event ids and details, by dense index."""

    saved = (
        *("ids", "histories", "counts", "event_ids", "ids_seen", "details", "has_context"),
        *("erasures", "erased_until", "erased_count"),
    )
    saved_as = {"has_context": "situated", "erased_count": "gone"}

    def __init__(self, history_limit: int) -> None:
        self.history_limit = history_limit
        self.ids = Ids()
        self.histories = Ragged(ROW)
        self.counts = np.zeros((0, 4), np.int64)
        self.event_ids = Ragged(np.uint64)  # a ring of hashes each
        self.ids_seen = np.zeros(0, np.int64)
        self.details: dict[int, Details] = {}
        self.has_context = np.zeros(0, np.bool_)  # whose details hold a context or a time zone
        self.erasures: dict[bytes, float] = {}  # hashed user id to the time of the erasure
        self.erased_until = np.zeros(0)  # the same time, for those who have come back; else -1
        self.erased_count = 0  # indices left empty by erasures

    def __len__(self) -> int:
        return len(self.counts)

    def add(self, users: Sequence[str]) -> Array:
        """Return the listeners' indices, making room for the new ones."""
        listeners, old, size = self.ids.add_all(users), len(self), len(self.ids)
        if size > old:
            self.erased_until = grown(self.erased_until, size)
            self.erased_until[old:] = [self._erasure(user) for user in self.ids.names[old:]]
            self.histories.grow(size)
            self.event_ids.grow(size)
            self.ids_seen = grown(self.ids_seen, size)
            self.has_context = grown(self.has_context, size)
            self.counts = grown(self.counts, size)
        return listeners

    def attributes(self, listener: int) -> dict[str, Any]:
        details = self.details.get(listener)
        return details.attributes[1] if details and details.attributes else {}

    def update(self, listener: int, event: User | ContextUpdate, time: float) -> None:
        details = self.details.setdefault(listener, Details())
        if isinstance(event, User):
            details.describe(event, time)
        else:
            last_played = self.histories[listener][-1:]["time"].max(initial=0.0)
            details.set_context(event, time, float(last_played))
        self.has_context[listener] = bool(details.context or details.timezone)

    def record(self, listeners: Array, rows: Array, dated: Array) -> Recorded:
        """Put plays and ratings into histories. `dated` marks those that gave their own time."""
        size = len(rows)
        replaced = np.zeros(size, ROW)
        replaced["kind"] = CLEARED
        replaced["amount"] = np.nan
        result = Recorded(
            np.zeros(size, np.uint8),
            replaced,
            np.empty((size, history.WINDOW), np.int32),
            np.empty(size, np.int32),
            np.empty((size, history.LATE_WINDOW), np.int32),
        )
        lists = self.histories
        lists.reserve(listeners)
        history.record(
            lists.spans,
            lists.data,
            self.counts,
            self.history_limit,
            listeners,
            rows,
            dated,
            *result,
        )
        return result

    def remember_ids(self, listeners: Array, event_ids: Sequence[str]) -> Array:
        """Remember event ids, and return which of them were already among their listener's."""
        hashes = np.array([digest(event_id.encode()) for event_id in event_ids], np.uint64)
        rings = self.event_ids
        rings.reserve(listeners[self.ids_seen[listeners] < ID_WINDOW])
        return _remember(rings.spans, rings.data, self.ids_seen, listeners, hashes)

    def has_id(self, listener: int, event_id: str) -> bool:
        return np.uint64(digest(event_id.encode())) in self.event_ids[listener]

    def erased_at(self, users: Sequence[str]) -> Array:
        """Return the time of each user's latest erasure, or -1."""
        listeners = np.fromiter(map(self.ids.find, users), np.int32, len(users))
        times = np.full(len(users), -1.0)
        times[listeners >= 0] = self.erased_until[listeners[listeners >= 0]]
        unknown = np.flatnonzero(listeners < 0)
        times[unknown] = [self._erasure(users[i]) for i in unknown.tolist()]
        return times

    def _erasure(self, user: str) -> float:
        return self.erasures.get(_tombstone(user), -1.0) if self.erasures else -1.0

    def erase(self, user: str, time: float, everything: bool) -> Array:
        """Drop what the listener did up to `time`, and return the history rows dropped.

        `everything` also drops what is held with a later time, as from a clock that runs fast.
        """
        self.erasures[_tombstone(user)] = time = max(time, self._erasure(user))
        if (listener := self.ids.find(user)) < 0:
            return np.zeros(0, ROW)
        self.erased_until[listener] = time
        time = np.inf if everything else time
        rows = self.histories[listener].copy()
        kept = rows[rows["time"] > time]
        self.histories[listener] = kept
        kinds = np.bincount(kept["kind"], minlength=CLEARED + 1)
        plays, counts = kinds[PLAY] + kinds[SKIP], self.counts[listener]
        counts[[PLAYS, HELD, SKIPS]] = plays, plays, kinds[SKIP]
        counts[RATINGS] = len(kept) - plays - kinds[CLEARED]
        details = self.details.pop(listener, Details()).since(time)
        self.has_context[listener] = bool(details.context or details.timezone)
        if details != Details():
            self.details[listener] = details
        elif not len(kept):
            self.event_ids[listener], self.ids_seen[listener] = [], 0
            self.ids.remove(listener)
            self.erased_count += 1
        return rows[rows["time"] <= time]

    def load(self, state: dict[str, Any]) -> None:
        super().load(state)
        self.details = msgspec.convert(state["details"], dict[int, Details])


def _tombstone(user: str) -> bytes:
    return hashlib.blake2b(user.encode(), digest_size=16).digest()


@kernel
def _remember(spans: Array, data: Array, seen: Array, listeners: Array, hashes: Array) -> Array:
    known = np.zeros(len(listeners), np.bool_)
    for i, listener in enumerate(listeners):
        start, wanted, matches = spans[listener, START], hashes[i], 0
        ring = data[start : start + spans[listener, LENGTH]]
        for j in range(len(ring)):
            matches += ring[j] == wanted
        known[i] = matches > 0
        if not matches:
            data[start + seen[listener] % ID_WINDOW] = wanted
            seen[listener] += 1
            spans[listener, LENGTH] = min(seen[listener], ID_WINDOW)
    return known
