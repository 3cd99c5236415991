"""Publishing events and asking for recommendations through Kafka."""

import asyncio
import uuid
from collections import defaultdict
from collections.abc import Iterable
from contextlib import AsyncExitStack
from typing import Any, Self

import msgspec
from aiokafka import AIOKafkaConsumer, AIOKafkaProducer, TopicPartition
from aiokafka.partitioner import murmur2

from streamrec.errors import StreamrecError
from streamrec.messages.events import TOPICS, Event
from streamrec.messages.replies import Reply
from streamrec.messages.requests import Request
from streamrec.settings import Settings
from streamrec.stream.connection import admin_client, client_options
from streamrec.stream.topics import RECOMMENDATIONS, REQUESTS, ensure_topics

BATCH_BYTES = 256 << 10

_encode = msgspec.json.Encoder().encode


class AsyncClient(AsyncExitStack):
    """Use it with `async with`."""

    def __init__(self, settings: Settings) -> None:
        super().__init__()
        self.settings = settings
        self._replies: Any = None

    async def __aenter__(self) -> Self:
        async with admin_client(self.settings) as admin:
            await ensure_topics(admin, self.settings)
        producer = AIOKafkaProducer(
            **client_options(self.settings),
            enable_idempotence=True,
            max_batch_size=BATCH_BYTES,
            max_request_size=self.settings.max_record_bytes,
        )
        self._producer = await self.enter_async_context(producer)
        return self

    async def publish(self, events: Iterable[Event]) -> None:
        """Send events, keyed by user or else by track, and return once Kafka has them all."""
        by_topic: defaultdict[str, list[Event]] = defaultdict(list)
        for event in events:
            by_topic[self.settings.prefix + TOPICS[type(event)]].append(event)
        for topic, group in by_topic.items():
            await self._publish(topic, group)

    async def recommend(self, seconds: float = 10, **fields: Any) -> Reply:
        """Send a request with these fields, and return its reply."""
        request = msgspec.convert({"id": uuid.uuid4().hex} | fields, Request)
        replies = await self._reply_reader()
        key = (request.user or request.id).encode()
        await self._producer.send_and_wait(self.settings.prefix + REQUESTS, _encode(request), key)
        try:
            async with asyncio.timeout(seconds):
                while True:
                    if (record := await replies.getone()).key == key:
                        reply = msgspec.json.decode(record.value, type=Reply)
                        if reply.id == request.id:
                            return reply
        except TimeoutError:
            raise StreamrecError(
                f"no worker answered within {seconds:g} s. Start one with `streamrec worker`."
            ) from None

    async def _publish(self, topic: str, events: list[Event]) -> None:
        producer = self._producer
        count = len(await producer.partitions_for(topic))
        partitions: dict[bytes, int] = {}
        batches, sent = defaultdict[int, Any](producer.create_batch), []
        for event in events:
            key = (getattr(event, "user", None) or getattr(event, "track", "")).encode()
            if key not in partitions:
                partitions[key] = (murmur2(key) & 0x7FFFFFFF) % count  # as Java's client does
            partition, value = partitions[key], _encode(event)
            while batches[partition].append(timestamp=None, key=key, value=value) is None:
                sent.append(
                    await producer.send_batch(batches.pop(partition), topic, partition=partition)
                )
        for partition, batch in batches.items():
            sent.append(await producer.send_batch(batch, topic, partition=partition))
        await asyncio.gather(*sent)

    async def _reply_reader(self) -> Any:
        """Return a consumer whose position is fixed already, or a quick reply could be missed."""
        if self._replies is None:
            topic = self.settings.prefix + RECOMMENDATIONS
            consumer = AIOKafkaConsumer(**client_options(self.settings), fetch_max_wait_ms=100)
            self._replies = await self.enter_async_context(consumer)
            numbers = await self._producer.partitions_for(topic)
            consumer.assign([TopicPartition(topic, number) for number in numbers])
            await consumer.seek_to_end()
        return self._replies
