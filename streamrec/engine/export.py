"""All that is held about one listener, as the events that would bring it back."""

from collections.abc import Iterator
from itertools import chain

from streamrec.arrays import Array
from streamrec.messages.events import ContextUpdate, Event, Play, Rating, User
from streamrec.plugin.batch import as_sent
from streamrec.state.contexts import Contexts, context_at, moment_of, zone_offset
from streamrec.state.history import CLEARED, PLAY, SKIP
from streamrec.state.listener_details import Details
from streamrec.state.state import State


def export(state: State, user: str) -> Iterator[Event]:
    """Return the events as of now: later changes to the state don't reach them."""
    listener = state.listeners.ids.find(user)
    details = state.listeners.details.get(listener, Details())
    rows = state.listeners.histories[listener].copy()
    zone = details.timezone[1] if details.timezone else None
    listens = _listens(user, rows, zone, state.catalogue.ids.names, state.contexts)
    return chain(list(_details(user, details)), listens)


def _details(user: str, details: Details) -> Iterator[Event]:
    if details.attributes:
        yield User(user, attributes=details.attributes[1], time=details.attributes[0])
    if details.timezone:
        yield User(user, timezone=details.timezone[1], time=details.timezone[0])
    for key, changes in details.context.items():
        yield from (ContextUpdate(user, {key: value}, time=time) for time, value in changes)
    yield from (ContextUpdate(user, device=device, time=time) for time, device in details.devices)


def _listens(
    user: str, rows: Array, zone: str | None, tracks: list[str], contexts: Contexts
) -> Iterator[Event]:
    for row in rows:
        time, track, situation, amount, _, kind, moment = row.item()
        context = contexts.given(situation)
        if moment != moment_of(time + (zone_offset(zone, time) if zone else 0)):
            context = context_at(moment) | context  # the event named a UTC offset of its own
        shared = {"context": context or None, "time": time}
        if kind in (PLAY, SKIP):
            yield Play(user, tracks[track], as_sent(amount), skipped=kind == SKIP, **shared)
        else:
            yield Rating(user, tracks[track], as_sent(amount), clear=kind == CLEARED, **shared)
