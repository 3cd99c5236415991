"""The blocking client: an `AsyncClient` on a thread of its own."""

import asyncio
import os
import threading
from collections.abc import AsyncIterator, Coroutine, Iterator
from concurrent.futures import Future
from contextlib import AsyncExitStack, contextmanager
from typing import Any, Self, Unpack

from streamrec.client.async_client import AsyncClient, Events, RequestFields
from streamrec.errors import StreamrecError
from streamrec.messages.replies import Reply
from streamrec.settings import Settings


class Client:
    """Connects at once, and may be shared among threads. Close it, or use it with `with`.

    It takes the arguments of `AsyncClient`, and its methods do what that one's do.
    """

    def __init__(
        self, broker: str | Settings | None = None, *, reply_to: str | None = None, **settings: Any
    ) -> None:
        self._client = AsyncClient(broker, reply_to=reply_to, **settings)
        self.settings = self._client.settings
        self._process, self._closing = os.getpid(), asyncio.Event()
        connected = Future[asyncio.AbstractEventLoop]()
        self._thread = threading.Thread(
            target=lambda: asyncio.run(self._serve(connected)), name="streamrec", daemon=True
        )
        self._thread.start()
        self._loop: asyncio.AbstractEventLoop | None = connected.result()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        loop, self._loop = self._loop, None
        if loop and os.getpid() == self._process:
            loop.call_soon_threadsafe(self._closing.set)
            self._thread.join()

    def publish(self, events: Events) -> None:
        """Send one event or many, and return once Kafka has them all."""
        # A generator runs on its caller's thread, where its database connection may belong.
        self._run(self._client.publish(list(events) if isinstance(events, Iterator) else events))

    def recommend(
        self,
        user: str | int | None = None,
        *,
        seconds: float | None = None,
        **fields: Unpack[RequestFields],
    ) -> Reply:
        """Send a request with these fields, and return its reply."""
        return self._run(self._client.recommend(user, seconds=seconds, **fields))

    @contextmanager
    def subscribe(
        self, user: str | int | None = None, *, from_start: bool = False
    ) -> Iterator[Iterator[Reply]]:
        """Give the replies to anyone's requests from now on, or only those for one listener."""
        stack, subscription = AsyncExitStack(), self._client.subscribe(user, from_start=from_start)
        replies = self._run(stack.enter_async_context(subscription))
        try:
            yield iter(lambda: self._run(_next(replies)), None)
        finally:
            if self._loop:
                self._run(stack.aclose())

    async def _serve(self, connected: Future[asyncio.AbstractEventLoop]) -> None:
        try:
            await self._client.__aenter__()
        except Exception as error:
            connected.set_exception(error)
            return
        connected.set_result(asyncio.get_running_loop())
        await self._closing.wait()
        await self._client.close()

    def _run[T](self, work: Coroutine[Any, Any, T]) -> T:
        loop = self._loop
        if not loop or os.getpid() != self._process:
            work.close()
            raise StreamrecError("this client is closed, or from before a fork. Make a new one.")
        result = asyncio.run_coroutine_threadsafe(work, loop)
        try:
            return result.result()
        finally:
            result.cancel()  # after Ctrl-C, the work would go on


async def _next(replies: AsyncIterator[Reply]) -> Reply:
    return await anext(replies)
