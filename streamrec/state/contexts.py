"""Contexts as small numbers: a situation for the free keys, and a moment for the time of week."""

from collections import Counter
from collections.abc import Mapping, Sequence
from datetime import datetime
from functools import lru_cache
from typing import Any, cast
from zoneinfo import ZoneInfo

import msgspec
import numpy as np

from streamrec.arrays import Array
from streamrec.arrays.growth import grown
from streamrec.arrays.kernels import kernel
from streamrec.arrays.ragged import LENGTH, START, Ragged
from streamrec.arrays.saving import Saved

DAYTIMES = ("night", "morning", "afternoon", "evening")  # six hours each, from midnight
WEEKDAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")

MAX_KEYS = 256
MAX_VALUES_PER_KEY = 5000
MAX_SITUATIONS = 1_000_000
MAX_FACTS = 128  # more than an event and its listener's context can hold together

SHARED = -1
TIMES = len(DAYTIMES) + len(WEEKDAYS)

Pair = tuple[str, str]
_JSON = msgspec.json.Encoder()


class Contexts(Saved):
    """Numbers each key and value as a *fact*, and each set of facts as a *situation*.

    Situation 0 is the empty one. The first facts are the DAYTIMES and then the WEEKDAYS: a
    row's moment supplies those two keys wherever its situation does not.
    """

    saved = ("facts", "situations", "timed", "owners", "ignored")

    def __init__(self) -> None:
        self.facts: list[Pair] = [("daytime", name) for name in DAYTIMES]
        self.facts += [("weekday", name) for name in WEEKDAYS]
        self.situations = Ragged(np.int32)
        self.situations.grow(1)
        self.timed = np.zeros((1, 2), np.bool_)  # whether each gives its own daytime, and weekday
        self.owners = np.full(1, SHARED, np.int32)  # each one's sole listener + 1, or SHARED
        self._by_json: dict[bytes, int] = {}  # quicker to make and to hash than tuples
        self.ignored = 0  # context values left out at a limit
        self._index()

    @property
    def arrays(self) -> tuple[Array, Array, Array]:
        """What a kernel passes to `facts_of`."""
        return self.situations.spans, self.situations.data, self.timed

    def situations_of(self, contexts: Sequence[Mapping[str, str] | None]) -> list[int]:
        """Return each context's situation, numbering the new ones."""
        found = list(map(self._by_json.get, _JSON.encode_lines(contexts).splitlines()))
        if None not in found:
            return cast(list[int], found)
        return [
            self._add_situation(context or {}) if situation is None else situation
            for context, situation in zip(contexts, found, strict=True)
        ]

    def find_facts(self, context: Mapping[str, str]) -> Array:
        """Return the facts of a context that have been seen in a play or rating."""
        found = map(self._fact_numbers.get, context.items())
        return np.array([fact for fact in found if fact is not None], np.int32)

    def given(self, situation: int) -> dict[str, str]:
        """Return the context that a situation stands for."""
        return dict(self.facts[fact] for fact in self.situations[situation].tolist())

    def note_owners(self, situations: Array, listeners: Array) -> None:
        """Keep track of which situations only one listener has been in."""
        owners = self.owners[situations]
        for i in np.flatnonzero((owners != SHARED) & (owners != listeners + 1)).tolist():
            alone = self.owners[situations[i]] in (0, listeners[i] + 1)
            self.owners[situations[i]] = listeners[i] + 1 if alone else SHARED

    def forget(self, listener: int, kept: Array) -> None:
        """Blank the situations and facts that only this listener has had, but for those `kept`."""
        theirs = np.setdiff1d(np.flatnonzero(self.owners == listener + 1), kept).astype(np.int32)
        if not len(theirs):
            return
        facts = self.situations.gather(theirs)[0]
        self.situations.assign(theirs, [0] * len(theirs), [])
        self.owners[theirs], gone = SHARED, set(theirs.tolist())
        self._by_json = {text: s for text, s in self._by_json.items() if s not in gone}
        for fact in np.setdiff1d(facts[facts >= TIMES], self.situations.data).tolist():
            del self._fact_numbers[self.facts[fact]]
            self._values_per_key -= Counter([self.facts[fact][0]])
            self.facts[fact] = "", ""

    def _add_situation(self, context: Mapping[str, str]) -> int:
        facts = [self._add_fact(pair) for pair in sorted(context.items()) if pair[1]]
        held = dict(self.facts[fact] for fact in facts if fact >= 0)
        key = _JSON.encode(held)
        if key not in self._by_json:
            if len(self.situations) >= MAX_SITUATIONS:
                self.ignored += len(facts)
                return 0
            self._by_json[key] = situation = len(self.situations)
            self.situations.grow(situation + 1)
            self.owners = grown(self.owners, situation + 1)
            self.timed = grown(self.timed, situation + 1)
            self.timed[situation] = [name in held for name in ("daytime", "weekday")]
            self.situations[situation] = [fact for fact in facts if fact >= 0]
        if -1 not in facts and len(self._by_json) < 2 * MAX_SITUATIONS:
            self._by_json[_JSON.encode(context)] = self._by_json[key]
        return self._by_json[key]

    def _add_fact(self, pair: Pair) -> int:
        if pair not in self._fact_numbers:
            values = self._values_per_key.get(pair[0], 0)
            if values >= MAX_VALUES_PER_KEY or (
                not values and len(self._values_per_key) >= MAX_KEYS
            ):
                self.ignored += 1
                return -1
            self._values_per_key[pair[0]] += 1
            self._fact_numbers[pair] = len(self.facts)
            self.facts.append(pair)
        return self._fact_numbers[pair]

    def _index(self) -> None:
        self._fact_numbers = {pair: fact for fact, pair in enumerate(self.facts)}
        self._values_per_key = Counter(key for key, _ in self.facts if key)
        situations = reversed(range(len(self.situations)))
        self._by_json = {b"null": 0} | {_JSON.encode(self.given(s)): s for s in situations}

    def load(self, state: dict[str, Any]) -> None:
        super().load(state)
        self.facts = [(key, value) for key, value in state["facts"]]
        self._index()


@kernel
def facts_of(arrays: tuple[Array, Array, Array], situation: int, moment: int, facts: Array) -> int:
    """Write a history row's facts into `facts`, of length MAX_FACTS, and return their number."""
    spans, data, timed = arrays
    size = min(spans[situation, LENGTH], MAX_FACTS - 2)
    for j in range(size):
        facts[j] = data[spans[situation, START] + j]
    if not timed[situation, 0]:
        facts[size] = moment % 4
        size += 1
    if not timed[situation, 1]:
        facts[size] = 4 + moment // 4
        size += 1
    return int(size)


def moment_of(local_time: Any) -> Any:
    """Return 4 * weekday + daytime for local seconds since 1970, or for an array of them."""
    return (local_time // 21_600 + 12) % 28  # 1970 began on a Thursday


def context_at(moment: int) -> dict[str, str]:
    return {"daytime": DAYTIMES[moment % 4], "weekday": WEEKDAYS[moment // 4]}


def zone_offset(zone: str, time: float) -> float:
    """Return the seconds that a time zone is east of UTC at a time."""
    return _zone_offset(zone, min(max(time, 0), 4e9) // 900)  # clocks change on the quarter hour


@lru_cache(maxsize=1 << 16)
def _zone_offset(zone: str, quarter_hour: float) -> float:
    offset = datetime.fromtimestamp(quarter_hour * 900, ZoneInfo(zone)).utcoffset()
    return offset.total_seconds() if offset else 0.0
