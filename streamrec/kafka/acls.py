"""The Kafka ACLs that workers and applications need. Neither needs the right to create topics."""

from typing import Literal

import msgspec

from streamrec.kafka.topics import AUDIO, RECOMMENDATIONS, REJECTED, REQUESTS, TOPICS
from streamrec.messages import events


class Right(msgspec.Struct):
    """`worker` stands for the `streamrec` commands too."""

    principal: Literal["worker", "application"]
    resource: Literal["topic", "group"]
    pattern: Literal["literal", "prefixed"]
    names: list[str]
    operations: list[str]


def rights(prefix: str) -> list[Right]:
    def named(*names: str) -> list[str]:
        return [prefix + name for name in names]

    own = named(*TOPICS)
    replies, nest = named(RECOMMENDATIONS), named(f"{REQUESTS}.reply")
    inputs = named(*events.TOPICS.values(), REQUESTS)
    return [
        Right("worker", "topic", "literal", own, ["Read", "Write", "DescribeConfigs"]),
        Right("worker", "topic", "prefixed", replies, ["Write"]),
        Right("worker", "topic", "literal", nest, ["Write"]),
        Right("worker", "group", "literal", named(REQUESTS, AUDIO, REJECTED), ["Read"]),
        Right("application", "topic", "literal", inputs, ["Write"]),
        Right("application", "topic", "prefixed", replies, ["Read"]),
        Right("application", "topic", "literal", nest + named(REJECTED), ["Read"]),
        Right("application", "group", "literal", named(REQUESTS), ["Describe"]),
    ]
