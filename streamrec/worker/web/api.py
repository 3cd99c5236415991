"""`POST /events` and `POST /recommend`, for callers without Kafka."""

import time
import uuid
from codecs import BOM_UTF8
from collections.abc import AsyncIterator
from typing import Any

import msgspec
import numpy as np
from aiohttp import web

from streamrec.client.publisher import Publisher, TooLarge, decode_event, record_of
from streamrec.engine.columns import validate
from streamrec.errors import StreamrecError
from streamrec.messages.decoding import FAULTS, BadMessage, Decoder
from streamrec.messages.events import Event
from streamrec.messages.replies import Reply, RequestError
from streamrec.messages.requests import Request
from streamrec.worker.web import dashboard
from streamrec.worker.web.common import WORKER, json_response, refusal
from streamrec.worker.web.openapi import LINES_TYPES, MAX_EVENTS, MAX_NAMED, openapi

PUBLISHER = web.AppKey("publisher", Publisher)
STATUSES = {"too_large": 413, "internal": 500}  # any other error is the request's fault: 400

routes = web.RouteTableDef()


def install(app: web.Application) -> None:
    app.cleanup_ctx.append(_publishing)
    app.add_routes(routes)
    dashboard.install(app)


@routes.post("/events")
async def events(request: web.Request) -> web.Response:
    """Publish all of the events or none, so that a caller can correct a post and send it again."""
    try:
        values = _split(await _body(request), by_line=request.content_type in LINES_TYPES)
        decoded, faults = _validate(values, request)
        if faults:
            named = [{"index": i, "reason": faults[i]} for i in sorted(faults)[:MAX_NAMED]]
            first = "event {index}: {reason}".format(**named[0])
            return json_response({"error": f"none was sent; {first}", "rejected": named}, 400)
        # The caller's own bytes go on, so that the workers count its unknown fields.
        await request.app[PUBLISHER].send(list(map(record_of, decoded, values, strict=True)))
    except BadMessage as bad:
        return json_response({"error": f"none was sent; {bad.reason}", "rejected": []}, 400)
    except StreamrecError as error:
        return refusal(413 if isinstance(error, TooLarge) else 503, str(error))
    return json_response({"accepted": len(values)})


@routes.post("/recommend")
async def recommend(request: web.Request) -> web.Response:
    worker, generated_id = request.app[WORKER], uuid.uuid4().hex
    try:
        parsed = Decoder(Request).decode(await _body(request), {"id": generated_id})
    except TooLarge as error:
        return _respond(RequestError("too_large", str(error)).reply(generated_id))
    except BadMessage as bad:
        failure = RequestError("invalid", bad.reason)
        return _respond(failure.reply(bad.readable("id") or generated_id, bad.readable("user")))
    if not worker.ready:  # its answer would come from part of the log
        failure = RequestError("internal", "this worker is not ready; try again, or ask another")
        return json_response(failure.reply(parsed.id, parsed.user), 503)
    return _respond(await worker.responder.answer(parsed, time.time()))


@routes.get("/openapi.json")
async def description(request: web.Request) -> web.Response:
    return json_response(openapi())


async def _publishing(app: web.Application) -> AsyncIterator[None]:
    app[PUBLISHER] = Publisher(app[WORKER].settings)
    yield
    await app[PUBLISHER].close()


async def _body(request: web.Request) -> bytes:
    settings = request.app[WORKER].settings
    if (request.content_length or 0) <= settings.max_record_bytes:
        try:
            return await request.read()
        except web.RequestPayloadError, ConnectionError:
            raise BadMessage("the body is cut short, or not in its Content-Encoding") from None
        except web.HTTPRequestEntityTooLarge:
            pass
    raise TooLarge(f"the body is larger than `max_audio_mb`, {settings.max_audio_mb} MB")


def _split(body: bytes, by_line: bool) -> list[bytes]:
    """Return the lines or an array's items, or else the body, whose decoding names any fault."""
    body = body.removeprefix(BOM_UTF8)
    try:
        values: list[Any] = (
            list(filter(bytes.strip, body.splitlines()))
            if by_line
            else msgspec.json.decode(body, type=list[msgspec.Raw])
        )
    except FAULTS:
        return [body]
    if len(values) > MAX_EVENTS:
        raise TooLarge(f"a post takes up to {MAX_EVENTS:,} events; split it")
    return list(map(bytes, values))


def _validate(values: list[bytes], request: web.Request) -> tuple[list[Event], dict[int, str]]:
    """Return the events, and by index the reason for each that a worker would reject."""
    decoded, faults = dict[int, Event](), dict[int, str]()
    for index, value in enumerate(values):
        try:
            decoded[index] = decode_event(value)
        except BadMessage as bad:
            faults[index] = bad.reason
    indices, events = list(decoded), list(decoded.values())
    now, scale = np.full(len(events), time.time()), request.app[WORKER].engine.state.scale
    return events, faults | {indices[at]: why for at, why in validate(events, now, None, scale)[1]}


def _respond(reply: Reply) -> web.Response:
    return json_response(reply, STATUSES.get(reply.error.code, 400) if reply.error else 200)
