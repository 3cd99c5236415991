"""What all handlers share."""

import msgspec
from aiohttp import web

from streamrec.worker.worker import Worker

WORKER = web.AppKey("worker", Worker)


def json_response(body: object, status: int = 200) -> web.Response:
    return web.Response(
        body=msgspec.json.encode(body), status=status, content_type="application/json"
    )


def refusal(status: int, message: str) -> web.Response:
    return json_response({"error": message}, status)
