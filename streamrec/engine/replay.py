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


class ClipRequest(NamedTuple):
    """A request, and the analysis of its clip."""

    request: Request
    clip: dict[str, bytes]


# A reply stands for a request that has failed already.
Replayed = Event | Analysis | Request | ClipRequest | Reply | BadMessage


def replay[Origin](
    engine: Engine,
    messages: Iterable[tuple[Origin, Replayed]],
    now: float,
    reject: Callable[[Origin, str], None],
) -> Iterator[Reply]:
    """Yield a reply for each request, and call `reject` with the origin of each bad message."""
    origins: list[Origin] = []
    events: list[Event | Analysis] = []

    def flush() -> None:
        for refusal in engine.apply(events, now) if events else ():
            reject(origins[refusal.place], refusal.reason)
        origins.clear()
        events.clear()

    for origin, message in messages:
        if isinstance(message, Request):
            flush()
            yield engine.answer(message, now)
        elif isinstance(message, ClipRequest):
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
                reject(origin, message.reason)
        else:
            origins.append(origin)
            events.append(message)
            if len(events) >= BATCH:
                flush()
    flush()
