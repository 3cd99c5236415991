"""What the events agent does with a delivery: decode, apply, and move the offsets on."""

from collections.abc import Callable
from typing import Any

import numpy as np
from aiokafka import TopicPartition

from streamrec.engine.engine import Engine
from streamrec.messages.decoding import BadMessage, Decoder
from streamrec.messages.events import Event, Track
from streamrec.stream.merge import Delivery, Partition, Record
from streamrec.stream.rejections import Rejections
from streamrec.stream.topics import FED


class Learner:
    """Keeps the engine and the offsets in step: between two calls, they make a snapshot."""

    def __init__(self, engine: Engine, rejections: Rejections) -> None:
        self.engine, self.rejections = engine, rejections
        self.positions: dict[Partition, int] = {}
        self.on_applied: list[Callable[[], None]] = []
        prefix = engine.settings.prefix
        self._decoders: dict[str, Decoder[Any]] = {
            prefix + topic: Decoder(kind) for topic, kind in FED.items()
        }

    def apply(self, delivery: Delivery) -> None:
        events: list[Event] = []
        records: list[Record] = []
        for run in delivery.runs:
            decoder = self._decoders[run[0].topic]
            if (decoded := decoder.decode_all([record.value for record in run])) is None:
                decoded, run = self._decode_one_by_one(decoder, run)
            events += decoded
            records += run
        if events:
            received = np.array([record.timestamp for record in records]) / 1000
            for place, reason in self.engine.apply(events, received):
                self.rejections.add(records[place], reason, events[place].id)
        self.positions |= delivery.positions
        for callback in self.on_applied:
            callback()

    def _decode_one_by_one(
        self, decoder: Decoder[Any], run: list[Record]
    ) -> tuple[list[Event], list[Record]]:
        events, records, totals = [], [], self.engine.ingest.totals
        for record in run:
            try:
                if record.value is None and decoder.kind is Track:
                    events.append(decoder.convert(_withdrawal(record.key)))
                else:
                    events.append(decoder.decode(record.value))
                records.append(record)
            except BadMessage as bad:
                totals.rejected += 1
                self.rejections.add(record, bad.reason, bad.readable("id"))
        totals.count_unknown(decoder.unknown_fields)
        decoder.unknown_fields.clear()
        return events, records

    def save(self) -> dict[str, Any]:
        return {
            "engine": self.engine.save(),
            "positions": [(*partition, offset) for partition, offset in self.positions.items()],
            "rejections": self.rejections.save(),
        }

    def load(self, state: dict[str, Any]) -> None:
        self.engine.load(state["engine"])
        self.positions = {TopicPartition(t, p): offset for t, p, offset in state["positions"]}
        self.rejections.load(state["rejections"])


def _withdrawal(key: bytes | None) -> dict[str, Any]:
    try:
        track = (key or b"").decode()
    except UnicodeDecodeError:
        raise BadMessage("the value is null, and the key is not UTF-8") from None
    if not track:
        raise BadMessage("the value is null, and no key names a track to withdraw")
    return {"track": track, "available": False}
