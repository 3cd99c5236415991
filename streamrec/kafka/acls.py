"""The Kafka ACLs that workers and applications need. Neither needs the right to create topics."""

from typing import Literal

import msgspec

from streamrec.kafka.topics import AUDIO, RECOMMENDATIONS, REJECTED, REQUESTS, TOPICS
from streamrec.messages import events


class Acl(msgspec.Struct):
    """`worker` stands for the `streamrec` commands too."""

    principal: Literal["worker", "application"]
    resource: Literal["topic", "group"]
    pattern: Literal["literal", "prefixed"]
    names: list[str]
    operations: list[str]


def acls(prefix: str) -> list[Acl]:
    def named(*names: str) -> list[str]:
        return [prefix + name for name in names]

    own = named(*TOPICS)
    replies, nestjs = named(RECOMMENDATIONS), named(f"{REQUESTS}.reply")
    inputs = named(*events.TOPICS.values(), REQUESTS)
    return [
        Acl("worker", "topic", "literal", own, ["Read", "Write", "DescribeConfigs"]),
        Acl("worker", "topic", "prefixed", replies, ["Write"]),
        Acl("worker", "topic", "literal", nestjs, ["Write"]),
        Acl("worker", "group", "literal", named(REQUESTS, AUDIO, REJECTED), ["Read"]),
        Acl("application", "topic", "literal", inputs, ["Write"]),
        Acl("application", "topic", "prefixed", replies, ["Read"]),
        Acl("application", "topic", "literal", nestjs + named(REJECTED), ["Read"]),
        Acl("application", "group", "literal", named(REQUESTS), ["Describe"]),
    ]
