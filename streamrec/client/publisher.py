"""Getting records into Kafka, quickly and in order."""

import asyncio
from collections import defaultdict
from collections.abc import AsyncIterator, Iterable, Iterator, Mapping, Sequence
from contextlib import asynccontextmanager, suppress
from typing import Any
from zlib import crc32

import msgspec
from aiokafka import AIOKafkaProducer
from aiokafka.errors import KafkaError, KafkaTimeoutError, MessageSizeTooLargeError

from streamrec.errors import StreamrecError
from streamrec.kafka import compat
from streamrec.kafka.connection import admin_client, client_options
from streamrec.kafka.topics import MAX_EVENT_BYTES, TOPICS, ensure_topics
from streamrec.messages import events
from streamrec.messages.decoding import BadMessage, Decoder
from streamrec.messages.events import Audio, Event, Track
from streamrec.messages.requests import Request
from streamrec.settings import Settings

EncodedEvent = tuple[str, bytes, bytes]  # the topic without its prefix, the key and the value

BATCH_BYTES = 256 << 10
FRAMING = 100  # bytes of a record's and its batch's headers, which count against a limit
MAX_SHARED_BATCH = 100  # a send of up to this many records shares batches with other callers
MAX_IN_FLIGHT = 10_000  # records
ACK_SECONDS, STOP_SECONDS = 30.0, 2.0
LISTENS, LISTENER_UPDATES = ("plays", "ratings"), ("contexts", "users")

_decoder = Decoder[Event | Request]()
_OF_TRACKS = (Track, Audio)
_encode = msgspec.json.Encoder().encode


class TooLarge(StreamrecError):
    """A record is over its topic's size limit."""


def record_of(event: Event, value: bytes | None = None) -> EncodedEvent:
    """Return an event's record, keyed by user or else by track. `value` is its JSON, if at hand."""
    key = event.track if isinstance(event, _OF_TRACKS) else event.user
    return events.TOPICS[type(event)], key.encode(), value or _encode(event)


def decode_event(value: bytes) -> Event:
    message = _decoder.decode(value)
    _decoder.unknown_fields.clear()  # the workers count those
    if isinstance(message, Request):
        raise BadMessage("a request is not an event")
    return message


def records_of(messages: Iterable[Event | Mapping[str, Any]]) -> list[EncodedEvent]:
    """Return the records of structs, and of dicts, which are checked first."""
    records, topics = list[EncodedEvent](), events.TOPICS
    for message in messages:
        try:
            value = _encode(message)
            event: Any = message if type(message) in topics else decode_event(value)
            records.append(record_of(event, value))
        except (BadMessage, TypeError, AttributeError, UnicodeError) as error:
            raise StreamrecError(
                f"event {len(records)} is bad, so none was sent: {error}"
            ) from None
    return records


def check_size(record: EncodedEvent, settings: Settings) -> None:
    topic, key, value = record
    large = TOPICS[topic].large
    limit = settings.max_record_bytes if large else MAX_EVENT_BYTES
    if (size := len(key) + len(value) + FRAMING) > limit:
        advice = "Send a shorter or more compressed file, or raise `max_audio_mb`."
        raise TooLarge(
            f"the record for {key.decode()!r} is {size:,} bytes as JSON, and `{topic}` takes "
            f"{limit:,}. {advice if large else 'Leave some of it out.'}"
        )


class Publisher:
    """Connects when first used. Any number of tasks may share it."""

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self._producer: Any = None
        self._topics: set[str] = set()
        self._connecting, self._large_send = asyncio.Lock(), asyncio.Lock()

    async def send(self, records: Sequence[EncodedEvent]) -> None:
        """Return once Kafka has them all. If any is too large, none is sent."""
        for record in records:
            if len(record[2]) > BATCH_BYTES:
                check_size(record, self.settings)
        for topic, run in _in_order(records):
            async with self._producing(self.settings.prefix + topic) as producer:
                await self._send(producer, self.settings.prefix + topic, run)

    async def close(self) -> None:
        producer, self._producer = self._producer, None
        if producer:
            with suppress(TimeoutError):  # with the broker away, it would wait for ever
                await asyncio.wait_for(producer.stop(), STOP_SECONDS)
            await producer.client.close()
            with suppress(TimeoutError):  # otherwise its retries would reconnect
                await asyncio.wait_for(compat.stop_retrying(producer), STOP_SECONDS)

    async def _send(self, producer: Any, topic: str, records: list[EncodedEvent]) -> None:
        count = len(await producer.partitions_for(topic))
        batches, sent = defaultdict[int, Any](producer.create_batch), []

        async def flush(partition: int) -> None:
            if partition in batches:
                batch = batches.pop(partition)
                sent.append(await producer.send_batch(batch, topic, partition=partition))

        for _, key, value in records:
            partition = crc32(key) % count  # as librdkafka chooses
            if len(value) > BATCH_BYTES:
                await flush(partition)
                # Several in one produce request would exceed the broker's request size.
                async with self._large_send:
                    await _acknowledged([await producer.send(topic, value, key, partition)])
            elif len(records) <= MAX_SHARED_BATCH:
                sent.append(await producer.send(topic, value, key, partition))
            else:
                while batches[partition].append(timestamp=None, key=key, value=value) is None:
                    await flush(partition)
        for partition in list(batches):
            await flush(partition)
        await _acknowledged(sent)

    @asynccontextmanager
    async def _producing(self, topic: str) -> AsyncIterator[Any]:
        producer = None
        try:
            yield (producer := await self._connect(topic))
        except KafkaError as error:
            # A lost batch leaves a gap in the producer's sequence, which fails all later ones.
            if producer is self._producer:
                await self.close()
            if isinstance(error, MessageSizeTooLargeError):
                advice = "Raise the topic's max.message.bytes, or send less."
                raise TooLarge(f"a record is larger than {topic} takes. {advice}") from None
            raise StreamrecError(
                f"Kafka at {self.settings.broker} did not confirm a write to {topic} "
                f"({type(error).__name__}). Check the broker, then send it again."
            ) from None

    async def _connect(self, topic: str) -> Any:
        async with self._connecting:
            if topic not in self._topics:
                async with admin_client(self.settings) as admin:
                    # Only this one matters: a client may have no right to see the others.
                    if topic not in (listed := await admin.list_topics()):
                        await ensure_topics(admin, self.settings)
                self._topics = {topic, *listed}
            if not self._producer:
                producer = AIOKafkaProducer(
                    **client_options(self.settings),
                    enable_idempotence=True,
                    max_batch_size=BATCH_BYTES,
                    max_request_size=self.settings.max_record_bytes,
                    request_timeout_ms=int(1000 * ACK_SECONDS),
                )
                try:
                    await compat.with_retriable_writes(producer).start()
                except BaseException:
                    await producer.stop()
                    raise
                self._producer = producer
            return self._producer


async def _acknowledged(sent: list[asyncio.Future[Any]]) -> None:
    try:
        await asyncio.wait_for(asyncio.gather(*sent), ACK_SECONDS)
    except TimeoutError:
        raise KafkaTimeoutError from None


def _in_order(records: Iterable[EncodedEvent]) -> Iterator[tuple[str, list[EncodedEvent]]]:
    """Group the records into runs of one topic each, as long as their order allows.

    Kafka keeps no order between topics, yet a context or an erasure must take effect between the
    listener's plays around it. So those go before plays, and after earlier ones of that listener.
    """
    runs: defaultdict[str, list[EncodedEvent]] = defaultdict(list)
    listened: set[bytes] = set()
    for number, record in enumerate(records):
        topic, key, _ = record
        if number % MAX_IN_FLIGHT == 0 or (topic in LISTENER_UPDATES and key in listened):
            yield from sorted(runs.items(), key=lambda run: run[0] in LISTENS)
            runs, listened = defaultdict(list), set()
        if topic in LISTENS:
            listened.add(key)
        runs[topic].append(record)
    yield from sorted(runs.items(), key=lambda run: run[0] in LISTENS)
