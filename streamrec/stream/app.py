"""The Faust app: a producer, and agents that read in-memory channels of whole batches.

Faust's own consumer is off. Its tables count twice after a crash, its records cost ten times
what the engine does, and it would join the group before the worker has caught up.
"""

import asyncio
import logging
from collections.abc import AsyncIterable, Awaitable, Callable
from typing import Any, TypeVar

import faust
from aiokafka import AIOKafkaProducer
from faust.transport.drivers.aiokafka import Producer
from mode import CrashingSupervisor
from mode.utils.queues import FlowControlEvent, ThrowableQueue

from streamrec.settings import Settings
from streamrec.stream.connection import client_options, patiently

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


class _PatientProducer(AIOKafkaProducer):  # type: ignore[misc]
    """A Faust app that has failed to start can't try again, so its producer must not fail."""

    async def start(self) -> None:
        await patiently(super().start)


class _Producer(Producer):  # type: ignore[misc]
    """Connects just as every other client here does."""

    logger = logging.getLogger("faust.producer")
    _producer_type = _PatientProducer

    def _settings_auth(self) -> dict[str, Any]:
        return client_options(self.app.settings)


class App(faust.App):  # type: ignore[misc]
    BootStrategy = _Boot
    logger = logging.getLogger("faust.app")

    def __init__(self, settings: Settings) -> None:
        super().__init__(
            settings.prefix + "worker",
            broker="kafka://",
            datadir=settings.data_dir,
            tabledir=".",
            web_enabled=False,
            producer_linger=0,
            producer_max_request_size=settings.max_record_bytes,
            producer_metadata_max_age_ms=3000,  # a reply topic may gain partitions
            agent_supervisor=CrashingSupervisor,
            loop=asyncio.get_running_loop(),
        )
        self.settings = settings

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

    def _new_producer(self) -> Any:
        return _Producer(self.transport, loop=self.loop, beacon=self.beacon)

    async def _wait_for_table_recovery_completed(self) -> bool:
        return False  # there are no tables, and so no recovery to end the wait

    def _create_directories(self) -> None:
        """Faust keeps nothing on disk here."""
