"""What the events agent does with a delivery: decode, apply, and move the offsets on."""

from collections.abc import Callable
from typing import Any

import numpy as np

from streamrec.engine.engine import Engine
from streamrec.errors import StreamrecError
from streamrec.kafka.merge import Delivery
from streamrec.kafka.records import Offsets, Partition, Record
from streamrec.kafka.topics import FEED_TOPICS, MAX_EVENT_BYTES, TOPICS
from streamrec.messages.decoding import BadMessage, Decoder
from streamrec.messages.events import Event, Track
from streamrec.worker.rejections import Rejections


class Learner:
    """Keeps the engine and the offsets in step: between two calls, they make a snapshot."""

    def __init__(self, engine: Engine, rejections: Rejections) -> None:
        self.engine, self.settings, self.rejections = engine, engine.settings, rejections
        self.positions: dict[Partition, int] = {}
        self.topic_ids: dict[str, str] = {}
        self.is_consistent = True  # false for good if a delivery fails half-way
        self.on_applied: list[Callable[[], None]] = []
        prefix = engine.settings.prefix
        self._decoders: dict[str, Decoder[Any]] = {
            prefix + topic: Decoder(kind) for topic, kind in FEED_TOPICS.items()
        }
        self._large = {prefix + topic for topic in FEED_TOPICS if TOPICS[topic].large}

    def offsets(self) -> Offsets:
        return Offsets(dict(self.positions), self.topic_ids)

    def move_to(self, offsets: Offsets) -> None:
        self.positions, self.topic_ids = dict(offsets.positions), offsets.topic_ids

    def erasures(self) -> int:
        """Return a number that changes with each erasure, and is 0 before any."""
        times = tuple(self.engine.state.listeners.erasures.values())
        return hash(times) if times else 0

    def erasures_if_saved(self) -> int | None:
        """Return `erasures`, or None while unpublished rejections may name an erased listener."""
        return None if self.rejections.waiting else self.erasures()

    def settle(self) -> None:
        self.engine.host.settle()

    def apply(self, delivery: Delivery) -> None:
        self.is_consistent = False
        events: list[Event] = []
        records: list[Record] = []
        for run in delivery.runs:
            decoder = self._decoders[run[0].topic]
            values = [record.value or b"" for record in run]
            # Kafka's limit is on compressed batches, so a larger value can get through.
            fits = max(map(len, values)) <= MAX_EVENT_BYTES
            if not fits or (decoded := decoder.decode_all(values)) is None:
                decoded, run = self._decode_one_by_one(decoder, run)
            events += decoded
            records += run
        if events:
            received = np.array([record.timestamp for record in records]) / 1000
            for index, reason in self.engine.apply(events, received):
                self.rejections.add(records[index], reason, events[index].id)
        self.positions |= delivery.positions
        self.is_consistent = True
        for callback in self.on_applied:
            callback()

    def _decode_one_by_one(
        self, decoder: Decoder[Any], run: list[Record]
    ) -> tuple[list[Event], list[Record]]:
        events, records, totals = [], [], self.engine.ingest.totals
        for record in run:
            try:
                if len(record.value or b"") > MAX_EVENT_BYTES and record.topic not in self._large:
                    raise BadMessage(f"the value is larger than {MAX_EVENT_BYTES >> 20} MB")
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
        state = {"engine": self.engine.save(), "rejections": self.rejections.save()}
        return self._origin() | self.offsets().save() | state

    def check(self, state: dict[str, Any], source: str) -> None:
        """Raise if a snapshot was made under settings that give its numbers another meaning."""
        for name, value in self._origin().items():
            if state[name] != value:
                raise StreamrecError(
                    f"{source} was made with {name} = {state[name]!r}, not {value!r}. "
                    "Change the setting back, or use another --data-dir and snapshot_url."
                )

    def load(self, state: dict[str, Any]) -> None:
        self.engine.load(state["engine"])
        self.move_to(Offsets.of(state))
        self.rejections.load(state["rejections"])

    def _origin(self) -> dict[str, Any]:
        names = "prefix", "rating_min", "rating_max"
        return {name: getattr(self.settings, name) for name in names}


def _withdrawal(key: bytes | None) -> dict[str, Any]:
    try:
        track = (key or b"").decode()
    except UnicodeDecodeError:
        raise BadMessage("the value is null, and the key is not UTF-8") from None
    if not track:
        raise BadMessage("the value is null, and no key names a track to withdraw")
    return {"track": track, "available": False}
