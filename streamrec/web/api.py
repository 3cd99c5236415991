"""`POST /recommend`, for callers without Kafka."""

import time

from aiohttp import web

from streamrec.messages.decoding import BadMessage, Decoder
from streamrec.messages.replies import RequestError
from streamrec.messages.requests import Request
from streamrec.web.common import WORKER, json_response


def install(app: web.Application) -> None:
    app.router.add_post("/recommend", recommend)


async def recommend(request: web.Request) -> web.Response:
    try:
        question = Decoder(Request).decode(await request.read())
    except BadMessage as bad:
        return json_response(
            RequestError("invalid", bad.reason).reply(bad.readable("id") or ""), 400
        )
    return json_response(await request.app[WORKER].responder.answer(question, time.time()))
