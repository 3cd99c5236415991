"""The event feed: every partition of every event topic, read from saved offsets with no group."""

import time
from collections.abc import Awaitable, Callable

from aiokafka import AIOKafkaConsumer, TopicPartition
from aiokafka.admin import AIOKafkaAdminClient
from aiokafka.errors import OffsetOutOfRangeError

from streamrec.errors import StreamrecError
from streamrec.settings import Settings
from streamrec.stream.connection import client_options
from streamrec.stream.merge import Cursor, Delivery, Partition, take
from streamrec.stream.topics import FED

POLL_MS = 100
READ_AHEAD = 2000  # records per partition
STARVED_SECONDS = 2  # how long the merge waits for one partition before going on without it
SILENT_SECONDS = 15  # without an answer from the broker, after which the feed is unhealthy


class Feed:
    """Hands out records in batches of `batch_size`, which its reader may change."""

    def __init__(self, settings: Settings, partitions: list[Partition]) -> None:
        self.partitions = partitions
        self.batch_size = 200
        self.cursors: dict[Partition, Cursor] = {}
        self._starved_since: dict[Partition, float] = {}
        self._consumer = AIOKafkaConsumer(
            **client_options(settings),
            enable_auto_commit=False,
            auto_offset_reset="none",  # anything else would skip a gap in silence
            isolation_level="read_committed",
            fetch_max_wait_ms=POLL_MS,
            consumer_timeout_ms=20,
        )

    @property
    def healthy(self) -> bool:
        """Whether the broker has answered lately."""
        polls = [self._consumer.last_poll_timestamp(partition) or 0 for partition in self.cursors]
        return not any(polls) or time.time() - max(polls) / 1000 < SILENT_SECONDS

    async def start(self, positions: dict[Partition, int]) -> None:
        """Seek to the saved positions, adding the log's start for partitions that have none."""
        consumer = self._consumer
        await consumer.start()
        consumer.assign(self.partitions)
        starts = await consumer.beginning_offsets(self.partitions)
        ends = await consumer.end_offsets(self.partitions)
        for partition in self.partitions:
            position = positions.setdefault(partition, starts[partition])
            consumer.seek(partition, position)
            self.cursors[partition] = Cursor(position, position, ends[partition])

    async def stop(self) -> None:
        await self._consumer.stop()

    async def run(self, deliver: Callable[[Delivery], Awaitable[None]]) -> None:
        idle = False
        while True:
            await self._fetch(POLL_MS if idle else 0)
            delivery = take(self.cursors, self.batch_size, self._long_starved())
            idle = not delivery.runs
            if delivery.positions:
                await deliver(delivery)

    def lag(self, applied: dict[Partition, int]) -> int:
        return sum(max(c.end - applied[partition], 0) for partition, c in self.cursors.items())

    async def _fetch(self, wait_ms: int) -> None:
        consumer = self._consumer
        wanting = [p for p, cursor in self.cursors.items() if len(cursor.records) < READ_AHEAD]
        if not wanting:
            return
        try:
            fetched = await consumer.getmany(
                *wanting, timeout_ms=wait_ms, max_records=2 * READ_AHEAD
            )
        except OffsetOutOfRangeError as error:
            raise StreamrecError(
                f"the log no longer holds the records after the snapshot: {error}"
            ) from None
        for partition in wanting:
            cursor = self.cursors[partition]
            cursor.end = max(cursor.end, consumer.last_stable_offset(partition) or 0)
            if records := fetched.get(partition):
                cursor.records += records
                cursor.fetched = records[-1].offset + 1
            elif cursor.fetched < cursor.end:  # transaction markers move it without any record
                cursor.fetched = await consumer.position(partition)

    def _long_starved(self) -> list[Partition]:
        now, since = time.monotonic(), self._starved_since
        self._starved_since = {p: since.get(p, now) for p, c in self.cursors.items() if c.starved}
        return [p for p, start in self._starved_since.items() if now - start > STARVED_SECONDS]


async def event_partitions(admin: AIOKafkaAdminClient, settings: Settings) -> list[Partition]:
    names = [settings.prefix + name for name in FED]
    return [
        TopicPartition(topic["topic"], partition["partition"])
        for topic in await admin.describe_topics(names)
        for partition in topic["partitions"]
    ]
