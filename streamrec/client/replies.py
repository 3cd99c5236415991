"""Reading replies: all of a topic's, or those that callers are waiting for."""

import asyncio
from collections import defaultdict
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager, suppress
from typing import Any

import msgspec
from aiokafka import TopicPartition

from streamrec.errors import StreamrecError
from streamrec.kafka.connection import new_consumer
from streamrec.messages.replies import Reply
from streamrec.settings import Settings

_decode = msgspec.json.Decoder(Reply).decode


@asynccontextmanager
async def reading(
    settings: Settings, topic: str, from_start: bool = False
) -> AsyncIterator[AsyncIterator[Any]]:
    """Give a topic's records. Its position is fixed on entry, or a quick reply could be missed."""
    options = {"fetch_max_wait_ms": 100, "metadata_max_age_ms": 3000}
    consumer = new_consumer(settings, **options, auto_offset_reset="earliest")
    try:
        await consumer.start()
        consumer.assign([TopicPartition(topic, 0)])  # which makes it look the topic up
        await consumer.position(TopicPartition(topic, 0))
        consumer.assign(partitions := _partitions(consumer, topic))
        if not from_start:
            for partition, offset in (await consumer.end_offsets(list(partitions))).items():
                consumer.seek(partition, offset)
        yield _records(consumer, topic)
    finally:
        await consumer.stop()


async def _records(consumer: Any, topic: str) -> AsyncIterator[Any]:
    while True:
        for records in (await consumer.getmany(timeout_ms=1000)).values():
            for record in records:
                yield record
        if (partitions := _partitions(consumer, topic)) > consumer.assignment():
            positions = {old: await consumer.position(old) for old in consumer.assignment()}
            consumer.assign(partitions)  # it forgets every position; new ones start at the start
            for partition, offset in positions.items():
                consumer.seek(partition, offset)


def _partitions(consumer: Any, topic: str) -> set[Any]:
    return {TopicPartition(topic, number) for number in consumer.partitions_for_topic(topic) or ()}


def reply_in(record: Any) -> Reply | None:
    """Return the record's reply. Others may write to the topic too, so it may hold none."""
    with suppress(msgspec.MsgspecError, UnicodeError, RecursionError):
        return _decode(record.value or b"")
    return None


class Inbox:
    """One reader hands each reply to whoever waits for its key and id."""

    def __init__(self, records: AsyncIterator[Any]) -> None:
        self._waiting: defaultdict[bytes, dict[asyncio.Future[Reply], str]] = defaultdict(dict)
        self._reader = asyncio.create_task(self._read(records))

    @property
    def working(self) -> bool:
        return not self._reader.done()

    @contextmanager
    def expecting(self, key: bytes, request_id: str) -> Iterator[asyncio.Future[Reply]]:
        reply: asyncio.Future[Reply] = asyncio.get_running_loop().create_future()
        self._waiting[key][reply] = request_id
        try:
            yield reply
        finally:
            reply.cancel()
            del self._waiting[key][reply]
            if not self._waiting[key]:
                del self._waiting[key]

    async def close(self) -> None:
        self._reader.cancel()
        await asyncio.wait([self._reader])

    async def _read(self, records: AsyncIterator[Any]) -> None:
        cause = "the client was closed"
        try:
            async for record in records:
                # The topic holds everyone's replies, so most are passed over without decoding.
                if record.key in self._waiting and (reply := reply_in(record)):
                    for waiter, request_id in self._waiting[record.key].items():
                        if request_id == reply.id and not waiter.done():
                            waiter.set_result(reply)
        except Exception as error:
            cause = f"replies can't be read ({error!r}). Check the broker and this client's rights"
        finally:
            for waiters in self._waiting.values():
                for waiter in waiters:
                    if not waiter.done():
                        waiter.set_exception(StreamrecError(f"{cause}."))
