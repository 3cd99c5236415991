"""Topic ids, which tell a recreated topic from the old one. aiokafka doesn't ask for them."""

from collections.abc import Iterable
from io import BytesIO
from typing import Any, NamedTuple

from aiokafka.admin import AIOKafkaAdminClient
from aiokafka.errors import UnknownTopicOrPartitionError, for_code
from aiokafka.protocol.api import Request, RequestStruct, Response
from aiokafka.protocol.types import (
    Boolean,
    CompactArray,
    CompactString,
    Int16,
    Int32,
    Schema,
)

from streamrec.errors import StreamrecError
from streamrec.kafka.compat import send_request


class TopicInfo(NamedTuple):
    id: str
    partitions: int


async def describe_topics(
    admin: AIOKafkaAdminClient, topics: Iterable[str]
) -> dict[str, TopicInfo]:
    """Describe those of the topics that exist. It never creates one."""
    try:
        response = await send_request(admin, _Metadata(list(topics)))
    except NotImplementedError:
        raise StreamrecError("this broker has no topic ids. Use Kafka 2.8 or later.") from None
    found = {}
    for code, name, topic_id, _, partitions, *_ in response.topics:
        if not code:
            found[name] = TopicInfo(topic_id, len(partitions))
        elif code != UnknownTopicOrPartitionError.errno:
            raise for_code(code)(name)
    return found


class _Uuid:
    @staticmethod
    def encode(value: str) -> bytes:
        return bytes.fromhex(value)

    @staticmethod
    def decode(data: BytesIO) -> str:
        return data.read(16).hex()


def _schema(**fields: Any) -> Any:
    return Schema(*fields.items(), tagged_fields=())


_TEXT, _NODES = CompactString("utf-8"), CompactArray(Int32)
_BROKER = _schema(node=Int32, host=_TEXT, port=Int32, rack=_TEXT)
_PARTITION = _schema(
    error=Int16, index=Int32, leader=Int32, epoch=Int32, replicas=_NODES, isr=_NODES, offline=_NODES
)
_TOPIC = _schema(
    error=Int16,
    name=_TEXT,
    id=_Uuid,
    internal=Boolean,
    partitions=CompactArray(_PARTITION),
    operations=Int32,
)


class _ResponseV10(Response):  # type: ignore[misc]
    API_KEY, API_VERSION = 3, 10
    SCHEMA = _schema(
        throttle_ms=Int32,
        brokers=CompactArray(_BROKER),
        cluster_id=_TEXT,
        controller=Int32,
        topics=CompactArray(_TOPIC),
        operations=Int32,
    )


class _RequestV10(RequestStruct):  # type: ignore[misc]
    API_KEY, API_VERSION, RESPONSE_TYPE = 3, 10, _ResponseV10
    SCHEMA = _schema(
        topics=CompactArray(_schema(id=_Uuid, name=_TEXT)),
        create=Boolean,
        cluster_operations=Boolean,
        topic_operations=Boolean,
    )


class _Metadata(Request[_RequestV10]):  # type: ignore[misc]
    API_KEY = 3

    def __init__(self, topics: list[str]) -> None:
        self.topics = topics

    def build(self, struct: Any) -> Any:
        return struct([("00" * 16, name) for name in self.topics], False, False, False)
