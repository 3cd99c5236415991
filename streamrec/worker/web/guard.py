"""Who may call the worker. These rules apply to every route, whoever adds it."""

import hmac
import re

from aiohttp import web
from aiohttp.typedefs import Handler

from streamrec.settings import Settings
from streamrec.system import is_loopback
from streamrec.worker.web.common import WORKER, refusal
from streamrec.worker.web.openapi import LINES_TYPES

OPEN = ("/health", "/ready", "/", "/static")  # routes that hold nothing of any listener
# A web page may post forms and plain text to any address unasked, but not these.
JSON_TYPES = ("application/json", *LINES_TYPES)
HOST = re.compile(r"(?:\[([^]]+)\]|([^:]+))(?::\d+)?")


@web.middleware
async def guard(request: web.Request, handler: Handler) -> web.StreamResponse:
    refused = _refusal(request, request.app[WORKER].settings)
    return await handler(request) if refused is None else refused


def _refusal(request: web.Request, settings: Settings) -> web.Response | None:
    # A page whose own name has been pointed at 127.0.0.1 still sends that name.
    if is_loopback(settings.http_host) and not _names_loopback(request):
        return refusal(403, "the Host header must name this machine, such as 127.0.0.1")
    if settings.http_token and not (_is_open(request) or _has_token(request, settings.http_token)):
        response = refusal(401, "send the worker's http_token as `Authorization: Bearer TOKEN`")
        response.headers["WWW-Authenticate"] = "Bearer"
        return response
    if request.method not in ("GET", "HEAD", "OPTIONS") and request.content_type not in JSON_TYPES:
        return refusal(415, "send JSON, with `Content-Type: application/json`")
    return None


def _names_loopback(request: web.Request) -> bool:
    host = HOST.fullmatch(request.headers.get("Host", ""))
    return host is not None and is_loopback(host[1] or host[2])


def _is_open(request: web.Request) -> bool:
    """Judged by the route that was matched, so no spelling of a path can reach another."""
    resource = request.match_info.route.resource
    route = resource.canonical if resource is not None else ""
    return request.method in ("GET", "HEAD") and (route in OPEN or route.startswith("/static/"))


def _has_token(request: web.Request, token: str) -> bool:
    scheme, _, given = request.headers.get("Authorization", "").partition(" ")
    return scheme.lower() == "bearer" and given.isascii() and hmac.compare_digest(given, token)
