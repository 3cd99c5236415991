"""The dashboard's page, and the data that it polls. Only the page relies on these shapes."""

from collections import defaultdict
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
from aiohttp import web

from streamrec.engine.engine import Engine
from streamrec.host.discovery import BLEND
from streamrec.state.state import State
from streamrec.worker.web.charts import charts
from streamrec.worker.web.common import WORKER, json_response, refusal

STATIC = Path(__file__).with_name("static")
HEADERS = {
    # Nothing from outside, no inline script, and no other site's frame around the buttons.
    "Content-Security-Policy": "default-src 'self'; base-uri 'none'; frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-cache",
}
SUGGESTED_LISTENERS, CONTEXT_KEYS, CONTEXT_VALUES = 12, 5, 20
FACTS_READ = 2000

routes = web.RouteTableDef()


def install(app: web.Application) -> None:
    app.add_routes(routes)
    app.router.add_static("/static", STATIC)
    app.on_response_prepare.append(_add_headers)


@routes.get("/")
async def page(request: web.Request) -> web.FileResponse:
    return web.FileResponse(STATIC / "index.html")


@routes.get("/dashboard/overview")
async def overview(request: web.Request) -> web.Response:
    worker = request.app[WORKER]
    if not (stats := worker.stats()):
        return refusal(503, "the worker is still starting")
    state, seconds = worker.engine.state, worker.meters.reply_seconds
    median, slow = np.percentile(seconds, (50, 99)).tolist() if seconds else (None, None)
    return json_response(
        {
            "stats": stats,
            "ready": worker.ready,
            "healthy": worker.healthy,
            "reply_seconds": {"median": median, "p99": slow},
            "recommenders": _recommenders(worker.engine),
            "samples": worker.engine.trainer.samples,
            "charts": charts(state),
            "rejections": list(reversed(worker.learner.rejections.recent)),
            "listeners": list(filter(None, state.listeners.ids.names[-SUGGESTED_LISTENERS:])),
            "contexts": _contexts(state),
            "max_record_bytes": worker.settings.max_record_bytes,
        }
    )


@routes.get("/dashboard/clusters")
async def clusters(request: web.Request) -> web.Response:
    worker = request.app[WORKER]
    return json_response(worker.engine.host.overview() if worker.stats() else None)


@routes.post("/dashboard/titles")
async def titles(request: web.Request) -> web.Response:
    try:
        tracks = msgspec.json.decode(await request.read(), type=list[str])
    except (msgspec.MsgspecError, UnicodeError) as error:
        return refusal(400, str(error))
    catalogue = request.app[WORKER].engine.state.catalogue
    return json_response([catalogue[track].title or track for track in tracks])


async def _add_headers(request: web.Request, response: web.StreamResponse) -> None:
    response.headers.update(HEADERS)


def _recommenders(engine: Engine) -> list[dict[str, Any]]:
    hits = engine.trainer.hits if engine.trainer.samples else {}
    weights = engine.trainer.weights() if engine.trainer.examples else {}
    blend = {"name": BLEND, "status": "ready", "summary": "All of them, ranked as one."}
    reports = [blend, *map(msgspec.structs.asdict, engine.host.reports())]
    return [r | {"weight": weights.get(r["name"]), "hits": hits.get(r["name"])} for r in reports]


def _contexts(state: State) -> list[tuple[str, list[str]]]:
    """Return some context keys and values that listeners have sent, for the page's menus."""
    values = defaultdict[str, list[str]](list)
    for key, value in state.contexts.facts[:FACTS_READ]:
        values[key].append(value)
    return [(key, values[key][:CONTEXT_VALUES]) for key in list(values)[:CONTEXT_KEYS]]
