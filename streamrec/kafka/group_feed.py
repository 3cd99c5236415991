"""A topic whose records are shared among the workers, each committed once its work is done."""

import asyncio
import logging
from collections import defaultdict
from collections.abc import Awaitable, Callable, Iterable
from contextlib import suppress

from aiokafka import ConsumerRebalanceListener, TopicPartition
from aiokafka.errors import KafkaError

from streamrec.kafka.connection import new_consumer, retry_forever
from streamrec.kafka.records import Partition, Record
from streamrec.settings import Settings

SESSION_MS = 6000  # how long a dead worker keeps its partitions: the least that Kafka allows
COMMIT_SECONDS = 1.0
DRAIN_SECONDS = 3.0

log = logging.getLogger(__name__)


class GroupFeed(ConsumerRebalanceListener):  # type: ignore[misc]
    """Every record that it delivers must be passed back to `finish`."""

    def __init__(self, settings: Settings, topic: str, batch: int, max_in_flight: int) -> None:
        self.topic, self.batch, self.max_in_flight = settings.prefix + topic, batch, max_in_flight
        self.owned: set[Partition] = set()
        self.joined = False
        self.is_leader = False  # whether its latest assignment included partition 0
        self._in_flight: defaultdict[Partition, set[int]] = defaultdict(set)
        self._next: dict[Partition, int] = {}
        self._committed: dict[Partition, int] = {}
        self._progress = asyncio.Event()
        self._consumer = new_consumer(
            settings,
            group_id=self.topic,
            enable_auto_commit=False,
            auto_offset_reset="earliest",
            isolation_level="read_committed",
            session_timeout_ms=SESSION_MS,
            heartbeat_interval_ms=SESSION_MS // 12,
            rebalance_timeout_ms=30_000,
            metadata_max_age_ms=3000,  # otherwise a recreated topic would go unread
        )

    async def run(self, deliver: Callable[[list[Record]], Awaitable[None]]) -> None:
        """Join the group, and deliver records until cancelled."""
        await retry_forever(self._consumer.start)
        self._consumer.subscribe([self.topic], listener=self)
        committer = asyncio.create_task(self._commit_often())
        try:
            while True:
                await self._wait_until_in_flight_below(self.max_in_flight)
                fetched = await self._consumer.getmany(timeout_ms=1000, max_records=self.batch)
                for partition, records in fetched.items():
                    self._in_flight[partition].update(record.offset for record in records)
                    self._next[partition] = records[-1].offset + 1
                if fetched:
                    await deliver([record for records in fetched.values() for record in records])
        finally:
            committer.cancel()

    def finish(self, record: Record) -> None:
        self._in_flight[TopicPartition(record.topic, record.partition)].discard(record.offset)
        self._progress.set()

    def rewind(self) -> None:
        """Read a recreated topic from its start, which the old offsets could lie beyond."""
        for partition in self.owned & self._consumer.assignment():
            self._consumer.seek(partition, 0)
        self._forget_progress()

    async def leave(self) -> None:
        """Finish what was taken, and hand the partitions on. Cancel `run` first."""
        await self.on_partitions_revoked(self.owned)
        await self._consumer.stop()

    async def on_partitions_revoked(self, revoked: Iterable[Partition]) -> None:
        with suppress(TimeoutError):
            await asyncio.wait_for(self._wait_until_in_flight_below(1), DRAIN_SECONDS)
        await self._commit()
        self.owned = set()
        self._forget_progress()

    async def on_partitions_assigned(self, assigned: Iterable[Partition]) -> None:
        self.owned, self.joined = set(assigned), True
        self.is_leader = any(partition.partition == 0 for partition in self.owned)

    def _forget_progress(self) -> None:
        for progress in (self._in_flight, self._next, self._committed):
            progress.clear()
        self._progress.set()

    async def _wait_until_in_flight_below(self, count: int) -> None:
        while sum(map(len, self._in_flight.values())) >= count:
            self._progress.clear()
            await self._progress.wait()

    async def _commit_often(self) -> None:
        while True:
            await asyncio.sleep(COMMIT_SECONDS)
            await self._commit()

    async def _commit(self) -> None:
        offsets = {p: min(self._in_flight[p], default=end) for p, end in self._next.items()}
        if offsets != self._committed:
            try:
                await self._consumer.commit(offsets)
                self._committed = offsets
            except KafkaError as error:  # the records are delivered again, which is allowed
                log.debug("offsets of %s were not committed: %r", self.topic, error)
