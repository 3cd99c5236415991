"""The event feed: every partition of every event topic, read from saved offsets with no group."""

import time
from collections.abc import Awaitable, Callable, Sequence

from aiokafka import TopicPartition
from aiokafka.admin import AIOKafkaAdminClient
from aiokafka.errors import OffsetOutOfRangeError

from streamrec.kafka.connection import TIMEOUT_MS, new_consumer, retry_forever
from streamrec.kafka.gaps import LogRange, refuse_gaps
from streamrec.kafka.merge import Cursor, Delivery, take
from streamrec.kafka.records import Offsets, Partition
from streamrec.kafka.topic_ids import describe_topics
from streamrec.kafka.topics import FEED_TOPICS
from streamrec.settings import Settings

POLL_MS = 100
READ_AHEAD = 2000  # records per partition
STARVED_SECONDS = 2  # how long the merge waits for one partition before going on without it
SILENT_SECONDS = 15  # without an answer from the broker, after which the feed is unhealthy


class Feed:
    """Delivers records in batches of `batch_size`, which its reader may change."""

    def __init__(self, settings: Settings, admin: AIOKafkaAdminClient) -> None:
        self.settings, self._admin = settings, admin
        self.topics = [settings.prefix + name for name in FEED_TOPICS]
        self.batch_size = 200
        self.cursors: dict[Partition, Cursor] = {}
        self.outdated = False  # set it when a topic has been recreated or has more partitions
        self._topic_ids: dict[str, str] = {}
        self._last_seek = 0.0
        self._starved_since: dict[Partition, float] = {}
        self._consumer = new_consumer(
            settings,
            enable_auto_commit=False,
            auto_offset_reset="none",  # anything else would skip a gap in silence
            isolation_level="read_committed",
            fetch_max_wait_ms=POLL_MS,
            consumer_timeout_ms=20,
            request_timeout_ms=3 * TIMEOUT_MS,
        )

    @property
    def healthy(self) -> bool:
        """Whether the broker has answered lately."""
        polls = [self._consumer.last_poll_timestamp(partition) or 0 for partition in self.cursors]
        return time.time() - max(self._last_seek, max(polls) / 1000) < SILENT_SECONDS

    async def connect(self) -> None:
        await retry_forever(self._consumer.start)

    async def log_range(self) -> LogRange:
        """Return what the log holds now."""

        async def attempt() -> LogRange:
            topics = await describe_topics(self._admin, self.topics)
            partitions = [
                TopicPartition(name, number)
                for name, topic in topics.items()
                for number in range(topic.partitions)
            ]
            return LogRange(
                {name: topic.id for name, topic in topics.items()},
                await self._consumer.beginning_offsets(partitions),
                await self._consumer.end_offsets(partitions),
            )

        return await retry_forever(attempt)

    def seek(
        self, offsets: Offsets, log_range: LogRange, known_gaps: Sequence[str] = ()
    ) -> Offsets:
        """Read on from the nearest offsets in this log, and return them. It raises at a gap."""
        refuse_gaps(log_range.gaps(offsets) or list(known_gaps), self.settings)
        offsets = log_range.nearest(offsets)
        self._consumer.assign(list(offsets.positions))
        for partition, position in offsets.positions.items():
            self._consumer.seek(partition, position)
        self.cursors = {p: Cursor(at, at, log_range.ends[p]) for p, at in offsets.positions.items()}
        self._topic_ids, self._last_seek = offsets.topic_ids, time.time()
        return offsets

    async def stop(self) -> None:
        await self._consumer.stop()

    async def run(self, deliver: Callable[[Delivery | Offsets], Awaitable[None]]) -> None:
        """Deliver records and, whenever the log has changed, the offsets to go on from."""
        idle = False
        while True:
            try:
                await self._fetch(POLL_MS if idle else 0)
            except OffsetOutOfRangeError as error:
                lost = [f"{p.topic} has lost offset {at}" for p, at in error.args[0].items()]
                await deliver(await self._seek_again(lost))
            if self.outdated:
                await deliver(await self._seek_again())
            delivery = take(self.cursors, self.batch_size, self._long_starved())
            idle = not delivery.runs
            if delivery.positions:
                await deliver(delivery)

    def lag(self, applied: dict[Partition, int]) -> int:
        return sum(max(c.end - applied.get(p, 0), 0) for p, c in self.cursors.items())

    async def _seek_again(self, known_gaps: Sequence[str] = ()) -> Offsets:
        self.outdated = False
        offsets = Offsets(
            {p: cursor.delivered for p, cursor in self.cursors.items()}, self._topic_ids
        )
        return self.seek(offsets, await self.log_range(), known_gaps)

    async def _fetch(self, wait_ms: int) -> None:
        consumer = self._consumer
        low = [p for p, cursor in self.cursors.items() if len(cursor.records) < READ_AHEAD]
        if not low:
            return
        fetched = await consumer.getmany(*low, timeout_ms=wait_ms, max_records=2 * READ_AHEAD)
        for partition in low:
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
