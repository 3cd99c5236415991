"""What the requests agent does with a record: decode, wait for `after`, answer, send."""

import asyncio
import time
from collections import deque
from collections.abc import Callable, Coroutine
from contextlib import suppress
from functools import partial
from typing import Any

from streamrec.audio.pool import Pool
from streamrec.engine.engine import Engine
from streamrec.messages.decoding import BadMessage, Decoder
from streamrec.messages.replies import Reply, RequestError
from streamrec.messages.requests import Request
from streamrec.stream.merge import Record
from streamrec.stream.outbox import Outbox
from streamrec.stream.rejections import rejection_of
from streamrec.stream.routing import Route, Router, header_fields
from streamrec.stream.topics import REJECTED


class Responder:
    """A record is finished only when Kafka has its reply, so a crash repeats it and loses none."""

    def __init__(
        self,
        engine: Engine,
        outbox: Outbox,
        finish: Callable[[Record], None],
        crash: Callable[[BaseException], None],
    ) -> None:
        self.engine, self.outbox, self._finish, self._crash = engine, outbox, finish, crash
        self.clips = Pool(engine.settings, 1)  # of its own, so that no clip waits behind uploads
        self.router = Router(engine.settings)
        self.reply_seconds: deque[float] = deque(maxlen=1000)
        self._decoder = Decoder(Request)
        self._waiting: dict[asyncio.Future[None], Request] = {}
        self._tasks: set[asyncio.Task[None]] = set()

    async def take(self, record: Record) -> None:
        headers = record.headers
        try:
            request = self._decoder.decode(
                record.value, header_fields(headers) if headers else None
            )
        except BadMessage as bad:
            await self._refuse(record, bad)
            return
        route = self.router.default_route(headers)
        try:
            route = await self.router.route(headers, request.reply_to, request.reply_partition)
            if (age := 1000 * time.time() - record.timestamp) > request.timeout_ms:
                message = f"picked up {age:.0f} ms after it was sent, past its `timeout_ms`"
                raise RequestError("expired", message)
        except RequestError as error:
            await self._send(record, route, error.reply(request.id, request.user))
            return
        if request.clip or self.engine.awaited(request):
            self._set_aside(self._answer(record, route, request))
        else:
            await self._answer(record, route, request)

    async def answer(self, request: Request, received: float) -> Reply:
        """Return the reply, once the events in `after` are applied or `wait_ms` has passed."""
        started, clip = time.perf_counter(), None
        if request.clip:
            try:
                clip = await asyncio.wrap_future(self.clips.analyse_clip(request.clip))
            except RequestError as error:
                return error.reply(request.id, request.user)
        if self.engine.awaited(request):
            applied = asyncio.get_running_loop().create_future()
            self._waiting[applied] = request
            try:
                with suppress(TimeoutError):
                    await asyncio.wait_for(applied, request.wait_ms / 1000)
            finally:
                del self._waiting[applied]
        reply = self.engine.answer(request, received, clip)
        self.reply_seconds.append(time.perf_counter() - started)
        return reply

    def wake(self) -> None:
        """Release the requests whose events have now been applied."""
        for applied, request in self._waiting.items():
            if not applied.done() and not self.engine.awaited(request):
                applied.set_result(None)

    async def _answer(self, record: Record, route: Route, request: Request) -> None:
        await self._send(record, route, await self.answer(request, record.timestamp / 1000))

    async def _refuse(self, record: Record, bad: BadMessage) -> None:
        fields = BadMessage(bad.reason, header_fields(record.headers) | bad.fields)
        if not (request_id := fields.readable("id")):
            topic = self.engine.settings.prefix + REJECTED
            sent = await self.outbox.send(topic, None, rejection_of(record, bad.reason, None))
            sent.add_done_callback(partial(self._on_sent, record))
            return
        route, partition = (
            self.router.default_route(record.headers),
            fields.readable("reply_partition"),
        )
        with suppress(RequestError, ValueError):
            wanted = fields.readable("reply_to"), abs(int(partition)) if partition else None
            route = await self.router.route(record.headers, *wanted)
        reply = RequestError("invalid", bad.reason).reply(request_id, fields.readable("user"))
        await self._send(record, route, reply)

    async def _send(self, record: Record, route: Route, reply: Reply) -> None:
        key = reply.user or reply.id
        sent = await self.outbox.send(route.topic, key, reply, route.partition, route.headers)
        sent.add_done_callback(partial(self._on_sent, record))

    def _on_sent(self, record: Record, sent: "asyncio.Future[Any]") -> None:
        if sent.cancelled():
            return
        if error := sent.exception():
            self._crash(error)
        else:
            self._finish(record)

    def _set_aside(self, work: Coroutine[Any, Any, None]) -> None:
        def done(task: asyncio.Task[None]) -> None:
            self._tasks.discard(task)
            if not task.cancelled() and (error := task.exception()):
                self._crash(error)

        self._tasks.add(task := asyncio.create_task(work))
        task.add_done_callback(done)
