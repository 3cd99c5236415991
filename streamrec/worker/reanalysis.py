"""Analysing every upload in the log again, for a plugin that was added or changed since."""

import asyncio
import os
from collections import deque
from collections.abc import AsyncGenerator, AsyncIterator
from contextlib import aclosing, closing

import msgspec
from aiokafka import TopicPartition
from aiokafka.errors import KafkaError, KafkaTimeoutError

from streamrec.audio.pool import AnalysisPool
from streamrec.client.publisher import Publisher
from streamrec.errors import StreamrecError
from streamrec.kafka.connection import admin_client, new_consumer
from streamrec.kafka.records import Record
from streamrec.kafka.topics import ANALYSES, AUDIO
from streamrec.messages.analyses import Analysis
from streamrec.settings import Settings
from streamrec.worker.uploads import analyse_record

SILENT_POLLS = 30  # of a second each, after which the broker is taken to be away


async def reanalysed(settings: Settings, processes: int | None) -> AsyncIterator[Analysis]:
    """Yield each upload's new analysis, once Kafka has it. One with an `error` isn't published.

    Workers add it to what they hold of the same upload, so a run may be stopped or repeated.
    """
    with closing(AnalysisPool(settings, processes or os.cpu_count() or 1, niceness=10)) as pool:
        publisher, running = Publisher(settings), deque[asyncio.Task[Analysis]]()

        async def redo(record: Record) -> Analysis:
            analysis = await analyse_record(pool, record)
            if analysis.track and not analysis.error:
                value = msgspec.json.encode(analysis)
                await publisher.send([(ANALYSES, analysis.track.encode(), value)])
            return analysis

        try:
            async with aclosing(_uploads(settings)) as uploads:
                async for record in uploads:
                    running.append(asyncio.create_task(redo(record)))
                    if len(running) > pool.size:
                        yield await running.popleft()
            while running:
                yield await running.popleft()
        finally:
            for task in running:
                task.cancel()
            await asyncio.gather(*running, return_exceptions=True)
            await publisher.close()


async def _uploads(settings: Settings) -> AsyncGenerator[Record]:
    """Yield the committed records that `audio` holds now."""
    topic = settings.prefix + AUDIO
    async with admin_client(settings) as admin:
        if topic not in await admin.list_topics():
            raise StreamrecError(f"there is no topic {topic}. Check --broker and --prefix.")
        (description,) = await admin.describe_topics([topic])
    partitions = [TopicPartition(topic, p["partition"]) for p in description["partitions"]]
    options = {"auto_offset_reset": "earliest", "isolation_level": "read_committed"}
    try:
        async with new_consumer(settings, **options) as consumer:
            consumer.assign(partitions)
            for partition, end in (await consumer.end_offsets(partitions)).items():
                silent = 0
                while await consumer.position(partition) < end:
                    fetched = await consumer.getmany(partition, timeout_ms=1000, max_records=1)
                    if (silent := 0 if fetched else silent + 1) > SILENT_POLLS:
                        raise KafkaTimeoutError
                    for record in fetched.get(partition, ()):
                        yield record
    except KafkaError as error:
        advice = "Check the broker and this client's rights, then run it again."
        raise StreamrecError(f"{topic} can't be read ({type(error).__name__}). {advice}") from None
