"""The HTTP server: probes, totals, metrics and export."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from itertools import islice

import msgspec
from aiohttp import web

from streamrec.system import port_error
from streamrec.worker.web import api, metrics
from streamrec.worker.web.common import WORKER, json_response, refusal
from streamrec.worker.web.guard import guard
from streamrec.worker.worker import Worker

EXPORTED_AT_ONCE = 500  # events, between which other work gets its turn

routes = web.RouteTableDef()


@routes.get("/health")
async def health(request: web.Request) -> web.Response:
    healthy = request.app[WORKER].healthy
    return json_response({"healthy": healthy}, 200 if healthy else 503)


@routes.get("/ready")
async def ready(request: web.Request) -> web.Response:
    is_ready = request.app[WORKER].ready
    return json_response({"ready": is_ready}, 200 if is_ready else 503)


@routes.get("/stats")
async def stats(request: web.Request) -> web.Response:
    totals = request.app[WORKER].stats()
    return json_response(totals) if totals else refusal(503, "the worker is still starting")


@routes.get("/export")
async def export(request: web.Request) -> web.StreamResponse:
    worker = request.app[WORKER]
    if not (user := request.query.get("user")):
        return refusal(400, "name the listener: /export?user=ID")
    if not worker.requests.joined:
        return refusal(503, "the worker is still catching up, so an export would be incomplete")
    events, encoder = worker.engine.export(user), msgspec.json.Encoder()
    response = web.StreamResponse(headers={"Content-Type": "application/x-ndjson"})
    await response.prepare(request)
    while piece := list(islice(events, EXPORTED_AT_ONCE)):
        await response.write(encoder.encode_lines(piece))
        await asyncio.sleep(0)
    return response


def application(worker: Worker) -> web.Application:
    app = web.Application(middlewares=[guard], client_max_size=worker.settings.max_record_bytes)
    app[WORKER] = worker
    app.add_routes(routes)
    metrics.install(app)
    api.install(app)
    return app


@asynccontextmanager
async def serving(worker: Worker) -> AsyncIterator[None]:
    runner = web.AppRunner(application(worker), access_log=None, shutdown_timeout=1)
    await runner.setup()
    try:
        port = worker.settings.http_port
        try:
            await web.TCPSite(runner, worker.settings.http_host, port).start()
        except OSError as error:
            raise port_error(port, "--http-port", error) from None
        yield
    finally:
        await runner.cleanup()
