"""Running a stream of events and requests through an engine, in order."""

from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

from streamrec.engine.engine import Engine
from streamrec.messages.analyses import Analysis
from streamrec.messages.decoding import BadMessage
from streamrec.messages.events import Event
from streamrec.messages.replies import Reply, RequestError
from streamrec.messages.requests import Request

BATCH = 2000


class Clipped(NamedTuple):
    """A request, and the analysis of its clip."""

    request: Request
    clip: dict[str, bytes]


# A reply stands for a request that has failed already.
Replayed = Event | Analysis | Request | Clipped | Reply | BadMessage


def replay[Origin](
    engine: Engine,
    messages: Iterable[tuple[Origin, Replayed]],
    now: float,
    reject: Callable[[Origin, str], None],
) -> Iterator[Reply]:
    """Yield a reply for each request, and call `reject` with the place of each bad message."""
    places: list[Origin] = []
    events: list[Event | Analysis] = []

    def flush() -> None:
        for refusal in engine.apply(events, now) if events else ():
            reject(places[refusal.place], refusal.reason)
        places.clear()
        events.clear()

    for place, message in messages:
        if isinstance(message, Request):
            flush()
            yield engine.answer(message, now)
        elif isinstance(message, Clipped):
            flush()
            yield engine.answer(message.request, now, message.clip)
        elif isinstance(message, Reply):
            yield message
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
