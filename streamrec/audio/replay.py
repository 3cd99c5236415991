"""Audio in a replay: analysed a little ahead, in parallel, and handed on in order."""

import os
from collections import deque
from collections.abc import Iterable, Iterator
from concurrent.futures import Future
from contextlib import closing
from typing import Any

from streamrec.audio.pool import AnalysisPool
from streamrec.engine.replay import ClipRequest, Replayed
from streamrec.messages.decoding import BadMessage
from streamrec.messages.events import Audio, Event
from streamrec.messages.replies import RequestError
from streamrec.messages.requests import Request
from streamrec.settings import Settings


def with_sound[Origin](
    messages: Iterable[tuple[Origin, Event | Request | BadMessage]], settings: Settings
) -> Iterator[tuple[Origin, Replayed]]:
    """Yield the messages, with each upload turned into its analysis and each clip analysed."""
    ahead: deque[tuple[Origin, Any, Future[Any] | None]] = deque()
    with closing(AnalysisPool(settings, min(os.cpu_count() or 1, 8))) as pool:
        for number, (place, message) in enumerate(messages):
            if isinstance(message, Audio):
                ahead.append((place, message, pool.analyse_upload(message, (0, 0, number))))
            elif isinstance(message, Request) and message.clip:
                ahead.append((place, message, pool.analyse_clip(message.clip)))
            elif ahead:
                ahead.append((place, message, None))
            else:
                yield place, message
            while ahead and (len(ahead) > 4 * pool.size or ahead[0][2] is None):
                yield _finished(*ahead.popleft())
        while ahead:
            yield _finished(*ahead.popleft())


def _finished[Origin](
    place: Origin, message: Any, job: Future[Any] | None
) -> tuple[Origin, Replayed]:
    if job is None:
        return place, message
    if isinstance(message, Audio):
        analysis = job.result()
        return place, BadMessage(analysis.error) if analysis.error else analysis
    try:
        return place, ClipRequest(message, job.result())
    except RequestError as error:
        return place, error.reply(message.id, message.user)
