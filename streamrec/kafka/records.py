"""Records, and offsets in the log."""

from collections.abc import Sequence
from typing import Any, NamedTuple, Self

from aiokafka import TopicPartition

type Partition = Any  # aiokafka's TopicPartition
type Record = Any  # and its ConsumerRecord
type Headers = Sequence[tuple[str, bytes | None]]


class Offsets(NamedTuple):
    """The next offset of every partition, in the topics with these ids."""

    positions: dict[Partition, int]
    topic_ids: dict[str, str]

    def save(self) -> dict[str, Any]:
        positions = [(*partition, offset) for partition, offset in self.positions.items()]
        return {"positions": positions, "topic_ids": self.topic_ids}

    @classmethod
    def of(cls, snapshot: dict[str, Any]) -> Self:
        positions = {TopicPartition(t, p): offset for t, p, offset in snapshot["positions"]}
        return cls(positions, snapshot["topic_ids"])
