"""The Faust app: a producer, and agents that read in-memory channels of whole batches.

Faust's own consumer is off. Its tables count twice after a crash, its records cost ten times
what the engine does, and it would join the group before the worker has caught up.
"""

import asyncio
import logging
from collections.abc import AsyncIterable, Awaitable, Callable
from typing import Any, TypeVar

import faust
from mode import CrashingSupervisor
from mode.utils.queues import FlowControlEvent, ThrowableQueue

from streamrec.settings import Settings

T = TypeVar("T")


class _Boot(faust.App.BootStrategy):  # type: ignore[misc]
    enable_kafka_consumer = False
    enable_web = False


class _Channel(faust.Channel):  # type: ignore[misc]
    """Holds one batch, out of reach of Faust's flow control, which would empty it."""

    @property
    def queue(self) -> Any:
        if self._queue is None:  # type: ignore[has-type]
            flow = FlowControlEvent(initially_suspended=False)
            self._queue = ThrowableQueue(maxsize=1, flow_control=flow)
        return self._queue


class App(faust.App):  # type: ignore[misc]
    BootStrategy = _Boot
    logger = logging.getLogger("faust.app")

    def __init__(self, settings: Settings) -> None:
        super().__init__(
            settings.prefix + "worker",
            broker=[f"kafka://{address}" for address in settings.broker.split(",")],
            broker_client_id="streamrec",
            datadir=settings.data_dir,
            tabledir=".",
            web_enabled=False,
            producer_linger=0,
            producer_max_request_size=settings.max_record_bytes,
            agent_supervisor=CrashingSupervisor,
            loop=asyncio.get_running_loop(),
        )

    def batch_agent(
        self,
        name: str,
        handle: Callable[[T], Awaitable[None]],
        crash: Callable[[BaseException], None],
    ) -> Callable[[T], Awaitable[None]]:
        """Add an agent that handles one batch at a time, and return the way to give it one."""
        channel = _Channel(self, loop=self.loop)

        async def agent(batches: AsyncIterable[T]) -> None:
            async for batch in batches:
                try:
                    await handle(batch)
                except Exception as error:
                    crash(error)  # going on would skip the batch in silence
                    return

        self.agent(channel, name=name)(agent)
        return channel.put  # type: ignore[no-any-return]

    async def _wait_for_table_recovery_completed(self) -> bool:
        return False  # there are no tables, and so no recovery to end the wait

    def _create_directories(self) -> None:
        """Faust keeps nothing on disk here."""
