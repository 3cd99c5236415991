"""Where a reply goes, and the headers that let Spring's and NestJS's clients find it."""

import time
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from aiokafka.errors import KafkaError

from streamrec.errors import StreamrecError
from streamrec.kafka.connection import admin_client
from streamrec.kafka.records import Headers
from streamrec.kafka.topics import RECOMMENDATIONS, REQUESTS
from streamrec.messages.replies import RequestError
from streamrec.settings import Settings

CORRELATION, TOPIC, PARTITION = "kafka_correlationId", "kafka_replyTopic", "kafka_replyPartition"
FIELD_HEADERS = {CORRELATION: "id", TOPIC: "reply_to", PARTITION: "reply_partition"}
ECHOED = (CORRELATION, "traceparent", "tracestate")
MAX_ECHOED_BYTES = 32_768  # a request may be far larger than a reply topic takes
NESTJS_DONE = "kafka_nest-is-disposed", b"\x01"
FOUND_SECONDS, MISSING_SECONDS = 30.0, 0.5  # how long a topic counts as there, and as missing


@dataclass
class Route:
    topic: str
    partition: int | None = None
    headers: list[tuple[str, bytes | None]] = field(default_factory=list)


def header_fields(headers: Headers) -> dict[str, Any]:
    """Return the request fields that headers stand in for."""
    given, fields = dict(headers), dict[str, Any]()
    if correlation := given.get(CORRELATION):
        text = correlation.decode(errors="surrogateescape")  # which no printable text holds
        fields["id"] = text if text.isprintable() else correlation.hex()
    if topic := given.get(TOPIC):
        fields["reply_to"] = topic.decode(errors="replace")
    if partition := given.get(PARTITION):  # NestJS sends digits, Spring an int32
        as_text = partition[:10].isdigit()
        fields["reply_partition"] = (
            int(partition[:10]) if as_text else int.from_bytes(partition[:8])
        )
    return fields


class ReplyRouter:
    """Checks a reply topic before use, since a send to a missing one hangs for minutes."""

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.default = settings.prefix + RECOMMENDATIONS
        self.nestjs = f"{settings.prefix}{REQUESTS}.reply"
        self._partitions: dict[str, int] = {}
        self._looked_up: set[tuple[str, int]] = set()  # what the latest listings were made for
        self._checked = -FOUND_SECONDS

    def default_route(self, headers: Headers) -> Route:
        echoed = {n: v for n, v in headers if n in ECHOED and len(v or b"") <= MAX_ECHOED_BYTES}
        return Route(self.default, None, list(echoed.items()))

    async def route(self, headers: Headers, topic: str | None, partition: int | None) -> Route:
        """Return the route that a request asks for, or raise RequestError if it is a bad one."""
        route = self.default_route(headers)
        if topic is None and partition is None:
            return route
        route.topic, route.partition = topic or self.default, partition
        if not route.topic.startswith(self.default) and route.topic != self.nestjs:
            raise RequestError("invalid", f"`reply_to` must start with {self.default}")
        wanted, age = (route.topic, partition or 0), time.monotonic() - self._checked
        if self._partitions.get(route.topic, 0) > (partition or 0):
            if age > FOUND_SECONDS:
                await self._refresh()
        elif age > MISSING_SECONDS or wanted not in self._looked_up:  # it may have just been made
            self._looked_up = (
                {wanted} if age > MISSING_SECONDS else {wanted, *list(self._looked_up)[:99]}
            )
            await self._refresh()
        if not (count := self._partitions.get(route.topic, 0)):
            raise RequestError("invalid", f"`reply_to`: there is no topic {route.topic}")
        if (partition or 0) >= count:
            raise RequestError("invalid", f"`reply_partition`: {route.topic} has only {count}")
        if route.topic == self.nestjs:
            route.headers.append(NESTJS_DONE)
        return route

    async def _refresh(self) -> None:
        with suppress(KafkaError, StreamrecError):  # in an outage, the last listing stands
            async with admin_client(self.settings) as admin:
                topics = await admin.describe_topics()  # naming any could create them
            self._partitions = {topic["topic"]: len(topic["partitions"]) for topic in topics}
        self._checked = time.monotonic()
