"""Publishing bad messages to `rejected`: once, however many workers read them, and however often.

Every worker notes each one. The offsets of a consumer group mark how far they have been
published, so the leader sends only those past them.
"""

import asyncio
import logging
import math
import time
from collections import deque
from collections.abc import Callable
from typing import Any

import msgspec
from aiokafka import TopicPartition

from streamrec.kafka.connection import DENIALS, OUTAGES, new_consumer
from streamrec.kafka.records import Partition, Record
from streamrec.kafka.topics import REJECTED, TOPICS
from streamrec.messages.replies import Rejection
from streamrec.settings import Settings
from streamrec.worker.app import App

SHOWN_BYTES = 200
MAX_WAITING = 10_000  # past this, a worker publishes them even if it is not the leader
CHECK_SECONDS = 0.2
LOG_SECONDS = 60  # between two lines about them

log = logging.getLogger(__name__)


def rejection_of(record: Record, reason: str, message_id: str | None) -> Rejection:
    start = None if record.value is None else record.value[:SHOWN_BYTES].decode(errors="replace")
    place = {"topic": record.topic, "partition": record.partition, "offset": record.offset}
    return Rejection(reason=reason, id=message_id, value=start, **place)


class Rejections:
    def __init__(self, settings: Settings) -> None:
        self.settings, self.topic = settings, settings.prefix + REJECTED
        self.waiting: list[Rejection] = []
        self.recent: deque[Rejection] = deque(maxlen=20)  # to show; never saved
        self._logged_at, self._unlogged = -math.inf, 0

    def add(self, record: Record, reason: str, message_id: str | None) -> None:
        self.recent.append(rejection := rejection_of(record, reason, message_id))
        # One this old would have left `rejected` by now, and Kafka may have dropped the offset.
        if 1000 * time.time() - record.timestamp < TOPICS[REJECTED].retention_ms:
            self.waiting.append(rejection)

    async def run(self, app: App, is_leader: Callable[[], bool]) -> None:
        while True:
            await asyncio.sleep(CHECK_SECONDS)
            if self.waiting:
                publish = is_leader() or len(self.waiting) > MAX_WAITING
                try:
                    await self._publish(app if publish else None)
                except DENIALS:
                    raise
                except OUTAGES as error:
                    log.debug("rejections wait for the broker: %r", error)
                if not publish:
                    await asyncio.sleep(5 * CHECK_SECONDS)

    async def _publish(self, app: App | None) -> None:
        """Drop those that are published already and, given the app, publish the rest."""
        batch = self.waiting[:]
        partitions = list({_partition(rejection) for rejection in batch})
        consumer = new_consumer(self.settings, group_id=self.topic, enable_auto_commit=False)
        try:
            await consumer.start()
            consumer.assign(partitions)
            consumer.pause(*partitions)
            committed = {p: await consumer.committed(p) or 0 for p in partitions}
            unsent = [r for r in batch if r.offset >= committed[_partition(r)]]
            if app and unsent:
                await asyncio.gather(*[await app.send(self.topic, None, r) for r in unsent])
                for rejection in unsent:
                    partition = _partition(rejection)
                    committed[partition] = max(committed[partition], rejection.offset + 1)
                await consumer.commit(committed)
                self._log(unsent)
                unsent = []
            self.waiting[: len(batch)] = unsent
        finally:
            await consumer.stop()

    def _log(self, published: list[Rejection]) -> None:
        self._unlogged += len(published)
        if time.monotonic() - self._logged_at > LOG_SECONDS:
            last = published[-1].reason
            log.warning("%d message(s) went to %s; the last: %s", self._unlogged, self.topic, last)
            self._logged_at, self._unlogged = time.monotonic(), 0

    def save(self) -> list[Rejection]:
        return self.waiting

    def load(self, state: list[Any]) -> None:
        self.waiting = msgspec.convert(state, list[Rejection])


def _partition(rejection: Rejection) -> Partition:
    return TopicPartition(rejection.topic, rejection.partition)
