"""What the requests agent does with a record: decode, wait for `after`, answer, send."""

import asyncio
import logging
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from typing import Any

from aiokafka.errors import MessageSizeTooLargeError

from streamrec.audio.pool import AnalysisPool
from streamrec.engine.answer import Clip
from streamrec.engine.engine import Engine
from streamrec.kafka.records import Record
from streamrec.kafka.topics import REJECTED
from streamrec.messages.decoding import BadMessage, Decoder
from streamrec.messages.replies import Reply, RequestError
from streamrec.messages.requests import Request
from streamrec.worker.app import App
from streamrec.worker.meters import Meters
from streamrec.worker.rejections import rejection_of
from streamrec.worker.reply_routes import ReplyRouter, Route, header_fields

SEND_SECONDS = 10  # a send to a reply topic that has just been deleted would hang for minutes

log = logging.getLogger(__name__)


class Responder:
    """A record is finished only when Kafka has its reply, so a crash repeats it and loses none."""

    def __init__(
        self, engine: Engine, app: App, meters: Meters, finish: Callable[[Record], None]
    ) -> None:
        self.engine, self.app, self._finish = engine, app, finish
        self.clips = AnalysisPool(engine.settings, 1)  # so that no clip waits behind uploads
        self._searcher = ThreadPoolExecutor(1, "search")  # so that clips take one core at most
        self.router = ReplyRouter(engine.settings)
        self._meters = meters
        self._decoder = Decoder(Request)
        self._waiting: dict[asyncio.Future[None], Request] = {}

    async def handle(self, record: Record) -> None:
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
            if len(record.value) > (settings := self.engine.settings).max_record_bytes:
                raise RequestError("too_large", f"the request is over {settings.max_audio_mb} MB")
        except RequestError as error:
            await self._fail(record, route, error.reply(request.id, request.user))
            return
        if request.clip or self.engine.awaited(request):
            self.app.spawn(self._answer(record, route, request))
        else:
            await self._answer(record, route, request)

    async def answer(self, request: Request, received: float) -> Reply:
        """Return the reply, once the events in `after` are applied or `wait_ms` has passed."""
        started = time.perf_counter()
        reply = await self._reply(request, received)
        self._meters.answered(reply, time.perf_counter() - started)
        return reply

    async def _reply(self, request: Request, received: float) -> Reply:
        clip = None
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
        searched = await self._search(request, received, clip) if clip else None
        return self.engine.answer(request, received, clip, searched)

    async def _search(self, request: Request, received: float, clip: Clip) -> dict[str, Any]:
        searched = {}
        for name, search in self.engine.searches(request, received, clip).items():
            with suppress(Exception):  # the engine then searches again, and contains any fault
                searched[name] = await asyncio.wrap_future(self._searcher.submit(search))
        return searched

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
            sent = await self.app.send(topic, None, rejection_of(record, bad.reason, None))
            sent.add_done_callback(partial(self._on_sent, record, None))
            return
        route = self.router.default_route(record.headers)
        partition = fields.readable("reply_partition")
        with suppress(RequestError, ValueError):
            wanted = fields.readable("reply_to"), abs(int(partition)) if partition else None
            route = await self.router.route(record.headers, *wanted)
        reply = RequestError("invalid", bad.reason).reply(request_id, fields.readable("user"))
        await self._fail(record, route, reply)

    async def _fail(self, record: Record, route: Route, reply: Reply) -> None:
        self._meters.count(reply)
        await self._send(record, route, reply)

    async def _send(self, record: Record, route: Route, reply: Reply) -> None:
        key = reply.user or reply.id
        sending = self.app.send(route.topic, key, reply, route.partition, route.headers)
        try:
            if route.topic == self.router.default:
                sent = await sending
            else:
                async with asyncio.timeout(SEND_SECONDS):
                    sent = await sending
                sent = asyncio.create_task(asyncio.wait_for(sent, SEND_SECONDS))
        except Exception as error:
            self.app.spawn(self._send_error_instead(record, reply, error))
        else:
            sent.add_done_callback(partial(self._on_sent, record, reply))

    def _on_sent(self, record: Record, reply: Reply | None, sent: asyncio.Future[Any]) -> None:
        if sent.cancelled():
            return
        if not (error := sent.exception()):
            self._finish(record)
        elif reply:
            self.app.spawn(self._send_error_instead(record, reply, error))
        else:
            self.app.crash(error)

    async def _send_error_instead(self, record: Record, reply: Reply, error: BaseException) -> None:
        """Replace a reply that Kafka refuses, or its request would crash each worker in turn."""
        log.debug("the reply to %r was not delivered: %r", reply.id, error)
        if isinstance(error, MessageSizeTooLargeError):
            failure = RequestError("too_large", "the reply is too large for Kafka; lower `count`")
        else:
            failure = RequestError("internal", f"Kafka refused the reply ({type(error).__name__})")
        self._meters.count(reply := failure.reply(reply.id, reply.user))
        route = self.router.default_route(record.headers)
        key = reply.user or reply.id
        await (await self.app.send(route.topic, key, reply, None, route.headers))
        self._finish(record)
