"""The HTTP server: probes and totals."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from aiohttp import web

from streamrec.ports import LOOPBACK, port_error
from streamrec.stream.worker import Worker
from streamrec.web import api
from streamrec.web.common import WORKER, json_response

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
    return json_response(totals) if totals else json_response({"error": "still starting"}, 503)


@asynccontextmanager
async def serving(worker: Worker) -> AsyncIterator[None]:
    app = web.Application()
    app[WORKER] = worker
    app.add_routes(routes)
    api.install(app)
    runner = web.AppRunner(app, access_log=None, shutdown_timeout=1)
    await runner.setup()
    try:
        port = worker.settings.http_port
        try:
            await web.TCPSite(runner, LOOPBACK, port).start()
        except OSError as error:
            raise port_error(port, "--http-port", error) from None
        yield
    finally:
        await runner.cleanup()
