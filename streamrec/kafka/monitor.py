"""Noticing what Kafka's consumers don't: a topic deleted, recreated, or given more partitions."""

import asyncio
import logging
from collections.abc import Sequence

from aiokafka.admin import AIOKafkaAdminClient

from streamrec.kafka.connection import DENIALS, OUTAGES, retry_forever
from streamrec.kafka.feed import Feed
from streamrec.kafka.gaps import refuse_gaps
from streamrec.kafka.group_feed import GroupFeed
from streamrec.kafka.topic_ids import TopicInfo, describe_topics
from streamrec.kafka.topics import TOPICS, check_topics, ensure_topics
from streamrec.settings import Settings

POLL_SECONDS = 1.0
GRACE_POLLS = 5  # whoever deleted a topic may be about to create it, with settings of their own
LOST_POLLS = 2  # one failure may be no more than an expired login

log = logging.getLogger(__name__)


class TopicMonitor:
    def __init__(self, settings: Settings, admin: AIOKafkaAdminClient) -> None:
        self.settings, self._admin = settings, admin
        self._names = [settings.prefix + name for name in TOPICS]
        self._known: dict[str, TopicInfo] = {}
        self._failed_polls = self._polls_missing_a_topic = 0

    async def prepare(self) -> None:
        """See that every topic exists and is fit for use, and note which topics they are."""

        async def attempt() -> dict[str, TopicInfo]:
            await ensure_topics(self._admin, self.settings)
            await check_topics(self._admin, self.settings)
            return await describe_topics(self._admin, self._names)

        self._known = await retry_forever(attempt)

    async def run(self, feed: Feed, groups: Sequence[GroupFeed]) -> None:
        while True:
            await asyncio.sleep(POLL_SECONDS)
            try:
                await self._poll(feed, groups)
            except DENIALS:
                raise
            except OUTAGES as error:
                self._failed_polls += 1
                if self._failed_polls == LOST_POLLS:
                    log.warning("lost the broker (%s); waiting for it", type(error).__name__)
            else:
                if self._failed_polls >= LOST_POLLS:
                    log.info("the broker is back")
                self._failed_polls = 0

    async def _poll(self, feed: Feed, groups: Sequence[GroupFeed]) -> None:
        found = await describe_topics(self._admin, self._names)
        for name, topic in found.items():
            if (known := self._known.get(name, topic)) != topic:
                change = f"has {topic.partitions} partitions" if known.id == topic.id else "is new"
                log.info("the topic %s %s", name, change)
                feed.outdated |= name in feed.topics
                for group in groups:
                    if group.topic == name and known.id != topic.id:
                        group.rewind()
        self._known |= found
        missing = [name for name in self._names if name not in found]
        self._polls_missing_a_topic = self._polls_missing_a_topic + 1 if missing else 0
        if self._polls_missing_a_topic >= GRACE_POLLS:
            refuse_gaps([f"{t} was deleted" for t in missing if t in feed.topics], self.settings)
            await ensure_topics(self._admin, self.settings)
