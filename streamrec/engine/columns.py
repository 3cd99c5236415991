"""Events to columns: their times, the checks that need settings, and history rows."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any, NamedTuple

import numpy as np

from streamrec.arrays import Array
from streamrec.messages.events import BaseEvent, Play, Rating
from streamrec.messages.values import MILLISECONDS_FROM, epoch_seconds, utc_offset
from streamrec.state.contexts import moment_of, zone_offset
from streamrec.state.history import CLEARED, FULL_LIKING, PLAY, RATING, ROW, SKIP, SKIP_LIKING
from streamrec.state.scale import Scale
from streamrec.state.state import DAY, State

PLAYED, RATED, OTHER = range(3)
_TYPES: dict[type, int] = {Play: PLAYED, Rating: RATED}


class Refusal(NamedTuple):
    """An event that was not applied: its position in the batch, and the cause."""

    place: int
    reason: str


@dataclass(slots=True)
class TimedEvents:
    """Events with their types and times. `offsets` is NaN where the time names no UTC offset."""

    events: Sequence[Any]
    types: Array
    times: Array
    dated: Array
    offsets: Array

    def __len__(self) -> int:
        return len(self.events)

    def part(self, start: int, end: int) -> TimedEvents:
        columns = self.types, self.times, self.dated, self.offsets
        return TimedEvents(self.events[start:end], *(column[start:end] for column in columns))

    def where(self, kept: Array) -> TimedEvents:
        if kept.all():
            return self
        events = [self.events[i] for i in np.flatnonzero(kept).tolist()]
        return TimedEvents(
            events, *(c[kept] for c in (self.types, self.times, self.dated, self.offsets))
        )


def validate(
    events: Sequence[BaseEvent], received: Array, latest: float | None, scale: Scale
) -> tuple[TimedEvents, list[Refusal]]:
    """Give each event its time, and refuse the impossible ones.

    An event without a time gets its `received` time or, given `latest`, the latest so far.
    """
    types = np.array([_TYPES.get(kind, OTHER) for kind in map(type, events)], np.int8)
    times, offsets = _stated_times(events)
    refusals = {
        i: f"`time` {_formatted(times[i])} is more than a day ahead of {_formatted(received[i])}"
        for i in np.flatnonzero(times > received + DAY).tolist()
    }
    refusals |= dict.fromkeys(np.flatnonzero(times < 0).tolist(), "`time` is before 1970")
    for i in np.flatnonzero(types == RATED).tolist():
        rating = getattr(events[i], "rating", None)
        if rating is not None and not scale.low <= rating <= scale.high:
            refusals[i] = f"`rating` {rating:g} is off the scale of {scale.low:g} to {scale.high:g}"
    valid = np.ones(len(events), np.bool_)
    valid[list(refusals)] = False
    dated = ~np.isnan(times)
    if latest is not None:
        received = np.maximum.accumulate(np.where(dated & valid, times, 0.0)).clip(min=latest)
    timed = TimedEvents(events, types, np.where(dated, times, received), dated, offsets)
    return timed.where(valid), [Refusal(*refusal) for refusal in sorted(refusals.items())]


def history_rows(listens: TimedEvents, listeners: Array, state: State) -> Array:
    """Return plays and ratings as history rows, numbering new tracks and contexts."""
    events = listens.events
    rows = np.empty(len(events), ROW)
    rows["time"] = listens.times
    rows["track"] = state.catalogue.add([event.track for event in events])
    rows["amount"] = np.array([event.played_ms for event in events], np.float64)
    skipped = np.array([event.skipped for event in events], np.bool_)
    rows["kind"] = np.where(skipped, SKIP, PLAY)
    rows["liking"] = np.where(skipped, SKIP_LIKING, FULL_LIKING)
    if len(rated := np.flatnonzero(listens.types == RATED)):
        ratings = np.array([_rating(events[i], state.scale) for i in rated.tolist()])
        cleared = np.isnan(ratings)
        rows["amount"][rated] = ratings
        rows["kind"][rated] = np.where(cleared, CLEARED, RATING)
        rows["liking"][rated] = np.where(cleared, 0, FULL_LIKING * state.scale.liking(ratings))
    contexts, offsets = [event.context for event in events], listens.offsets
    if details := state.listeners.details:
        offsets = offsets.copy()
        for i in np.flatnonzero(state.listeners.has_context[listeners]).tolist():
            known, time = details[int(listeners[i])], float(listens.times[i])
            if known.context:
                contexts[i] = known.context_at(time) | (contexts[i] or {})
            if known.timezone and offsets[i] != offsets[i]:
                offsets[i] = zone_offset(known.timezone[1], time)
    rows["situation"] = state.contexts.situations_of(contexts)
    rows["moment"] = moment_of(
        (listens.times + np.where(np.isnan(offsets), 0, offsets)).astype(int)
    )
    return rows


def _stated_times(events: Sequence[BaseEvent]) -> tuple[Array, Array]:
    stated = [event.time for event in events]
    try:
        times = np.array(stated, np.float64)
    except TypeError:  # some are dates
        times = np.array([None if t is None else epoch_seconds(t) for t in stated], np.float64)
        return times, np.array(list(map(utc_offset, stated)), np.float64)
    return np.where(times >= MILLISECONDS_FROM, times / 1000, times), np.full(len(times), np.nan)


def _rating(event: Rating, scale: Scale) -> float:
    if event.liked is not None:
        return scale.high if event.liked else scale.low
    return np.nan if event.rating is None else event.rating


def _formatted(time: float) -> str:
    in_range = time < 253_402_300_800  # the year 10000
    return f"{datetime.fromtimestamp(time, UTC):%Y-%m-%dT%H:%M:%SZ}" if in_range else f"{time:g}"
