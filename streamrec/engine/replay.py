"""Running a stream of events and requests through an engine, in order."""

from collections.abc import Callable, Iterable, Iterator
from typing import TypeVar

from streamrec.engine.engine import Engine
from streamrec.messages.decoding import BadMessage
from streamrec.messages.events import Event
from streamrec.messages.replies import Reply, RequestError
from streamrec.messages.requests import Request

Place = TypeVar("Place")

BATCH = 2000


def replay(
    engine: Engine,
    messages: Iterable[tuple[Place, Event | Request | BadMessage]],
    now: float,
    reject: Callable[[Place, str], None],
) -> Iterator[Reply]:
    """Yield a reply for each request, and call `reject` with the place of each bad message."""
    places: list[Place] = []
    events: list[Event] = []

    def flush() -> None:
        for refusal in engine.apply(events, now) if events else ():
            reject(places[refusal.place], refusal.reason)
        places.clear()
        events.clear()

    for place, message in messages:
        if isinstance(message, Request):
            flush()
            yield engine.answer(message, now)
        elif isinstance(message, BadMessage):
            flush()
            if message.fields.get("type") == "request" and (request_id := message.readable("id")):
                yield RequestError("invalid", message.reason).reply(
                    request_id, message.readable("user")
                )
            else:
                engine.ingest.totals.rejected += 1
                reject(place, message.reason)
        else:
            places.append(place)
            events.append(message)
            if len(events) >= BATCH:
                flush()
    flush()
