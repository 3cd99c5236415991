"""Audio in a replay: analysed in parallel, a few messages ahead, and yielded in order."""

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


def analyse_audio[Origin](
    messages: Iterable[tuple[Origin, Event | Request | BadMessage]], settings: Settings
) -> Iterator[tuple[Origin, Replayed]]:
    """Yield the messages, with each upload turned into its analysis and each clip analysed."""
    pending: deque[tuple[Origin, Any, Future[Any] | None]] = deque()
    with closing(AnalysisPool(settings, min(os.cpu_count() or 1, 8))) as pool:
        for number, (origin, message) in enumerate(messages):
            if isinstance(message, Audio):
                pending.append((origin, message, pool.analyse_upload(message, (0, 0, number))))
            elif isinstance(message, Request) and message.clip:
                pending.append((origin, message, pool.analyse_clip(message.clip)))
            elif pending:
                pending.append((origin, message, None))
            else:
                yield origin, message
            while pending and (len(pending) > 4 * pool.size or pending[0][2] is None):
                yield _wait_for(*pending.popleft())
        while pending:
            yield _wait_for(*pending.popleft())


def _wait_for[Origin](
    origin: Origin, message: Any, job: Future[Any] | None
) -> tuple[Origin, Replayed]:
    if job is None:
        return origin, message
    if isinstance(message, Audio):
        analysis = job.result()
        return origin, BadMessage(analysis.error) if analysis.error else analysis
    try:
        return origin, ClipRequest(message, job.result())
    except RequestError as error:
        return origin, error.reply(message.id, message.user)
