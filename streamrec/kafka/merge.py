"""Merging partitions by append time, so that a backlog is learned in the order it was written."""

import math
from bisect import bisect_right
from collections.abc import Collection
from dataclasses import dataclass, field
from operator import attrgetter
from typing import NamedTuple

from streamrec.kafka.records import Partition, Record

_timestamp = attrgetter("timestamp")


class Delivery(NamedTuple):
    """Stretches of records, each from one partition, and the offsets that follow them."""

    runs: list[list[Record]]
    positions: dict[Partition, int]


@dataclass
class Cursor:
    """One partition's progress: delivered <= fetched <= end."""

    delivered: int
    fetched: int
    end: int
    records: list[Record] = field(default_factory=list)

    @property
    def starved(self) -> bool:
        """Whether its next record is still at the broker, and so might be the oldest of all."""
        return not self.records and self.fetched < self.end


def take(cursors: dict[Partition, Cursor], most: int, skip: Collection[Partition] = ()) -> Delivery:
    """Take the oldest records, stopping where a starved partition, not in `skip`, must be read."""
    runs = []
    if not any(c.starved and partition not in skip for partition, c in cursors.items()):
        waiting = [cursor for cursor in cursors.values() if cursor.records]
        while waiting and most:
            waiting.sort(key=lambda cursor: cursor.records[0].timestamp)
            records = waiting[0].records
            until = waiting[1].records[0].timestamp if len(waiting) > 1 else math.inf
            size = max(bisect_right(records, until, hi=min(most, len(records)), key=_timestamp), 1)
            runs.append(records[:size])
            del records[:size]
            most -= size
            if not records and waiting.pop(0).starved:
                break
    positions = {}
    for partition, cursor in cursors.items():
        position = cursor.records[0].offset if cursor.records else cursor.fetched
        if position != cursor.delivered:
            positions[partition] = cursor.delivered = position
    return Delivery(runs, positions)
