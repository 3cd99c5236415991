"""The Faust app: a producer, agents that take whole batches, and background tasks.

Faust's own consumer is off. Its tables count twice after a crash, its records cost ten times
what the engine does, and it would join the group before the worker has caught up.
"""

import asyncio
from collections.abc import AsyncIterable, Awaitable, Callable, Coroutine
from typing import Any

import msgspec
from faust.exceptions import ProducerSendError
from mode import CrashingSupervisor

from streamrec.kafka import compat
from streamrec.kafka.connection import client_options, retry_forever
from streamrec.kafka.records import Headers
from streamrec.settings import Settings

_encode = msgspec.json.Encoder().encode


class App:
    """A failure in any agent or task goes to `crash`, so that none passes unnoticed."""

    def __init__(self, settings: Settings, crash: Callable[[BaseException], None]) -> None:
        self.crash = crash
        self._tasks: set[asyncio.Task[None]] = set()  # the loop holds them only weakly
        self.faust = compat.faust_app(
            settings.prefix + "worker",
            client_options(settings),
            retry_forever,
            datadir=settings.data_dir,
            tabledir=".",
            web_enabled=False,
            producer_linger=0,
            producer_max_request_size=settings.max_record_bytes,
            producer_metadata_max_age_ms=3000,  # a reply topic may gain partitions
            agent_supervisor=CrashingSupervisor,
            loop=asyncio.get_running_loop(),
        )
        self._producer = self.faust.producer

    def batch_agent[T](
        self, name: str, handle: Callable[[T], Awaitable[None]]
    ) -> Callable[[T], Awaitable[None]]:
        """Add an agent that handles one batch at a time, and return the way to give it one."""
        channel = compat.batch_channel(self.faust)

        async def agent(batches: AsyncIterable[T]) -> None:
            async for batch in batches:
                try:
                    await handle(batch)
                except Exception as error:
                    self.crash(error)  # going on would skip the batch in silence
                    return

        self.faust.agent(channel, name=name)(agent)
        return channel.put  # type: ignore[no-any-return]

    async def send(
        self,
        topic: str,
        key: str | None,
        message: object,
        partition: int | None = None,
        headers: Headers = (),
    ) -> asyncio.Future[Any]:
        """Queue a message as JSON. The future that comes back is done once Kafka has it."""
        encoded_key = None if key is None else key.encode()
        try:
            sent: asyncio.Future[Any] = await self._producer.send(
                topic, encoded_key, _encode(message), partition, None, list(headers)
            )
        except ProducerSendError as error:
            raise error.__cause__ or error from None  # Kafka's own error says more
        return sent

    def spawn(self, work: Coroutine[Any, Any, None]) -> asyncio.Task[None]:
        """Start a background task."""
        self._tasks.add(task := asyncio.create_task(work))
        task.add_done_callback(self._on_done)
        return task

    def _on_done(self, task: asyncio.Task[None]) -> None:
        self._tasks.discard(task)
        if not task.cancelled() and (error := task.exception()):
            self.crash(error)
