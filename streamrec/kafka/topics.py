"""The topics, their settings, and making the missing ones."""

import asyncio
import logging
from typing import NamedTuple

from aiokafka.admin import AIOKafkaAdminClient, NewTopic
from aiokafka.admin.config_resource import ConfigResource, ConfigResourceType
from aiokafka.errors import TopicAlreadyExistsError, for_code

from streamrec.errors import StreamrecError
from streamrec.kafka.gaps import refuse_gaps
from streamrec.messages import events
from streamrec.messages.analyses import Analysis
from streamrec.messages.events import BaseEvent
from streamrec.settings import Settings

REQUESTS, RECOMMENDATIONS, REJECTED = "requests", "recommendations", "rejected"
AUDIO, ANALYSES = "audio", "analyses"
DAY_MS = 86_400_000
FOREVER = -1
MAX_EVENT_BYTES = 1 << 20

log = logging.getLogger(__name__)


class Topic(NamedTuple):
    retention_ms: int
    large: bool = False  # takes records of up to `max_audio_mb`


TOPICS = {
    "plays": Topic(30 * DAY_MS),
    "ratings": Topic(30 * DAY_MS),
    "contexts": Topic(30 * DAY_MS),
    "users": Topic(30 * DAY_MS),
    "tracks": Topic(FOREVER),
    AUDIO: Topic(FOREVER, large=True),
    REQUESTS: Topic(DAY_MS, large=True),
    RECOMMENDATIONS: Topic(DAY_MS),
    REJECTED: Topic(7 * DAY_MS),
    ANALYSES: Topic(FOREVER, large=True),
}

# What every worker reads in full. Uploads reach them as analyses.
FEED_TOPICS: dict[str, type[BaseEvent]] = {
    topic: kind for kind, topic in events.TOPICS.items() if topic != AUDIO
} | {ANALYSES: Analysis}


def topic_config(name: str, settings: Settings) -> dict[str, str]:
    config = {
        "cleanup.policy": "delete",  # updates are partial, so compaction would lose fields
        "retention.ms": str(TOPICS[name].retention_ms),
        # Kafka deletes by record time, and a client might put a play from 2009 there.
        "message.timestamp.type": "LogAppendTime",
    }
    if TOPICS[name].large:
        config["max.message.bytes"] = str(settings.max_record_bytes)
    return config


async def ensure_topics(admin: AIOKafkaAdminClient, settings: Settings) -> None:
    """Create the topics that are missing, or name them if that isn't allowed."""
    existing = set(await admin.list_topics())
    missing = [name for name in TOPICS if settings.prefix + name not in existing]
    if not missing:
        return
    topics = []
    for name in missing:
        topic = NewTopic(settings.prefix + name, settings.partitions, 1)
        topic.replication_factor = -1  # the cluster's default, which the constructor refuses
        topic.topic_configs = topic_config(name, settings)
        topics.append(topic)
    response = await admin.create_topics(topics)
    refused = {
        name: for_code(code)
        for name, code, *_ in response.topic_errors
        if code not in (0, TopicAlreadyExistsError.errno)
    }
    if refused:
        causes = ", ".join({error.__name__ for error in refused.values()})
        raise StreamrecError(
            f"these topics are missing and can't be created ({causes}): "
            f"{', '.join(sorted(refused))}. `streamrec topics` prints what to ask for."
        )
    while not {topic.name for topic in topics} <= set(await admin.list_topics()):
        await asyncio.sleep(0.05)


async def check_topics(admin: AIOKafkaAdminClient, settings: Settings) -> None:
    """Refuse event topics that are compacted, and warn of those that trust clients' clocks.

    A topic whose settings may not be read passes.
    """
    names = [settings.prefix + name for name in (*FEED_TOPICS, AUDIO, REQUESTS)]
    topics = [ConfigResource(ConfigResourceType.TOPIC, name) for name in names]
    compacted, misdated = [], []
    for response in await admin.describe_configs(topics):
        for _, _, _, name, entries in response.resources:
            config = {key: value for key, value, *_ in entries}
            if "compact" in config.get("cleanup.policy", ""):
                compacted.append(f"{name} is compacted, and needs cleanup.policy=delete")
            if config.get("message.timestamp.type") == "CreateTime":
                misdated.append(name)
    refuse_gaps(compacted, settings)
    if misdated:
        log.warning(
            "set message.timestamp.type=LogAppendTime on %s, or clients' clocks decide "
            "what Kafka deletes and which requests expire",
            ", ".join(sorted(misdated)),
        )
