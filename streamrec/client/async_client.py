"""The asyncio client: publish events, ask for recommendations and follow replies."""

import asyncio
import time
import uuid
from collections.abc import AsyncIterator, Iterable, Mapping, Sequence
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from datetime import datetime
from typing import Any, Literal, Self, TypedDict, Unpack

import msgspec
from aiokafka.errors import KafkaError

from streamrec.client.publisher import Publisher, records_of
from streamrec.client.replies import Inbox, reading, reply_in
from streamrec.errors import StreamrecError
from streamrec.kafka.connection import admin_client
from streamrec.kafka.topics import RECOMMENDATIONS, REQUESTS
from streamrec.messages.decoding import BadMessage, Decoder
from streamrec.messages.events import BaseEvent, Event
from streamrec.messages.replies import Reply
from streamrec.messages.requests import Filter, Request
from streamrec.messages.values import AudioSource, Device
from streamrec.settings import Settings, load_settings

Events = Event | Mapping[str, Any] | Iterable[Event | Mapping[str, Any]]

CHECK_SECONDS = 1.0  # between looks at the workers' group, while a reply is late
EMPTY_CHECKS = 3  # in a row, so that a worker that is just joining isn't missed
CLIP_SECONDS = 60  # added to the timeout: a clip is decoded and analysed first


class RequestFields(TypedDict, total=False):
    """The keywords of `recommend`, for editors and type checkers. `Request` checks their values."""

    id: str | int
    count: int
    recommender: str
    options: Mapping[str, Any]
    seeds: Sequence[str | int]
    seed_artists: Sequence[str]
    context: Mapping[str, str] | None
    device: Device | Mapping[str, Any] | None
    time: float | datetime | str | None
    heard: Literal["fill", "allow", "exclude"]
    exclude: Sequence[str | int]
    candidates: Sequence[str | int] | None
    filter: Filter | Mapping[str, Any] | None
    max_per_artist: int
    ratings: bool
    profile: bool
    clip: AudioSource | Mapping[str, Any] | None
    after: Sequence[str | int]
    wait_ms: float
    timeout_ms: float


class NoReply(StreamrecError):
    """No worker runs, or none answered in time."""


class AsyncClient:
    """Use it with `async with`, and share it among the tasks of one event loop.

    Keywords are settings, such as `prefix`. Those left out come from `STREAMREC_*` variables
    and `streamrec.toml`. `reply_to` names a topic for this application's replies alone.
    """

    def __init__(
        self, broker: str | Settings | None = None, *, reply_to: str | None = None, **settings: Any
    ) -> None:
        if isinstance(broker, Settings):
            self.settings = msgspec.structs.replace(broker, **settings)
        else:
            self.settings = load_settings(broker=broker, **settings)
        default = self.settings.prefix + RECOMMENDATIONS
        if reply_to is not None and not reply_to.startswith(default):
            raise StreamrecError(f"`reply_to` must start with {default}.")
        self._reply_to, self._reply_topic = reply_to, reply_to or default
        self._publisher = Publisher(self.settings)
        self._inbox: Inbox | None = None
        self._reading = AsyncExitStack()
        self._opening, self._checking = asyncio.Lock(), asyncio.Lock()
        self._checked, self._no_workers = -CHECK_SECONDS, False

    async def __aenter__(self) -> Self:
        async with admin_client(self.settings):  # so that a wrong address fails at once
            return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    async def close(self) -> None:
        await self._reading.aclose()
        await self._publisher.close()

    async def publish(self, events: Events) -> None:
        """Send one event or many, as structs or dicts, and return once Kafka has them all.

        If one is malformed or too large, none is sent.
        """
        many: Any = [events] if isinstance(events, BaseEvent | Mapping) else events
        await self._publisher.send(records_of(many))

    async def recommend(
        self,
        user: str | int | None = None,
        *,
        seconds: float | None = None,
        **fields: Unpack[RequestFields],
    ) -> Reply:
        """Send a request with these fields, and return its reply, which may be an error reply.

        Raise `NoReply` if no worker runs, or after `seconds`: by default, once the request's own
        `timeout_ms` and `wait_ms` have passed.
        """
        request = self._request({"user": user, **fields})
        if seconds is None:
            seconds = (request.timeout_ms + request.wait_ms) / 1000
            seconds += CLIP_SECONDS if request.clip else 0
        key = (request.user or request.id).encode()
        try:
            async with asyncio.timeout(seconds):
                with (await self._open_inbox()).expecting(key, request.id) as reply:
                    await self._publisher.send([(REQUESTS, key, msgspec.json.encode(request))])
                    return await self._wait_for(reply)
        except TimeoutError:
            raise NoReply(
                f"no reply came within {seconds:g} s. See the workers' logs and their /health."
            ) from None

    @asynccontextmanager
    async def subscribe(
        self, user: str | int | None = None, *, from_start: bool = False
    ) -> AsyncIterator[AsyncIterator[Reply]]:
        """Give the replies to anyone's requests from now on, or only those for one listener."""
        async with self._replies(from_start) as records:
            replies = (reply_in(record) async for record in records)
            yield (r async for r in replies if r and (user is None or r.user == str(user)))

    def _request(self, fields: dict[str, Any]) -> Request:
        if wrong := {"reply_to", "reply_partition"} & set(fields):
            raise StreamrecError(f"bad request: the client chooses `{wrong.pop()}`.")
        try:
            value = msgspec.json.encode(fields | {"reply_to": self._reply_to})
            return Decoder(Request).decode(value, {"id": uuid.uuid4().hex})
        except (BadMessage, TypeError, UnicodeError) as error:
            raise StreamrecError(f"bad request: {error}") from None

    @asynccontextmanager
    async def _replies(self, from_start: bool = False) -> AsyncIterator[AsyncIterator[Any]]:
        try:
            async with admin_client(self.settings) as admin:
                exists = self._reply_topic in await admin.list_topics()
            if not exists and self._reply_to:
                raise StreamrecError(f"there is no topic {self._reply_to}. Create it first.")
            if not exists:
                raise self._no_worker()
            async with reading(self.settings, self._reply_topic, from_start) as records:
                yield records
        except KafkaError as error:
            advice = "Check the broker and this client's rights."
            raise StreamrecError(f"{self._reply_topic} can't be read ({error}). {advice}") from None

    async def _open_inbox(self) -> Inbox:
        async with self._opening:
            if not (self._inbox and self._inbox.working):
                await self._reading.aclose()
                self._inbox = Inbox(await self._reading.enter_async_context(self._replies()))
                self._reading.push_async_callback(self._inbox.close)
            return self._inbox

    async def _wait_for(self, reply: asyncio.Future[Reply]) -> Reply:
        empty_checks = 0
        while not (await asyncio.wait([reply], timeout=CHECK_SECONDS))[0]:
            empty_checks = empty_checks + 1 if await self._has_no_workers() else 0
            if empty_checks >= EMPTY_CHECKS and not reply.done():
                raise self._no_worker()
        return reply.result()

    async def _has_no_workers(self) -> bool:
        """Return whether the workers' group is surely empty. A busy worker stays in it."""
        async with self._checking:
            if time.monotonic() - self._checked > CHECK_SECONDS / 2:
                self._no_workers = False
                with suppress(KafkaError, StreamrecError):
                    async with admin_client(self.settings) as admin:
                        name = self.settings.prefix + REQUESTS
                        (response,) = await admin.describe_consumer_groups([name])
                    error, _, state, *_ = response.groups[0]
                    self._no_workers = not error and state in ("Empty", "Dead")
                self._checked = time.monotonic()
            return self._no_workers

    def _no_worker(self) -> NoReply:
        return NoReply(
            f"no worker is taking requests on {self.settings.prefix}{REQUESTS}. Start one with "
            "`streamrec worker`, or wait until yours logs that it has caught up."
        )
