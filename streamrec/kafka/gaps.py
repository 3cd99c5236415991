"""Detecting events that are missing between a snapshot's offsets and the log."""

import logging
from typing import NamedTuple

from streamrec.errors import StreamrecError
from streamrec.kafka.records import Offsets, Partition
from streamrec.settings import Settings

SHOWN = 3

log = logging.getLogger(__name__)


class LogRange(NamedTuple):
    """What the event topics hold at one moment."""

    topic_ids: dict[str, str]
    starts: dict[Partition, int]
    ends: dict[Partition, int]

    def gaps(self, offsets: Offsets) -> list[str]:
        """Say what is missing for a reader at these offsets."""
        recreated = self._recreated(offsets)
        gaps = [f"{topic} was deleted and created again" for topic in recreated]
        for partition, start in self.starts.items():
            position, end = offsets.positions.get(partition, 0), self.ends[partition]
            name = f"{partition.topic} partition {partition.partition}"
            if partition.topic in recreated:
                continue
            if position < start:
                gaps.append(f"{name} no longer holds offsets {position} to {start - 1}")
            elif position > end:
                gaps.append(f"{name} was cut back from offset {position} to {end}")
        return gaps

    def nearest(self, offsets: Offsets) -> Offsets:
        """Return the offsets in this log from which to go on."""
        recreated = self._recreated(offsets)
        kept = {p: offset for p, offset in offsets.positions.items() if p.topic not in recreated}
        positions = {
            partition: min(max(kept.get(partition, 0), start), self.ends[partition])
            for partition, start in self.starts.items()
        }
        return Offsets(positions, self.topic_ids)

    def _recreated(self, offsets: Offsets) -> list[str]:
        return [t for t, known in offsets.topic_ids.items() if self.topic_ids.get(t) != known]


def refuse_gaps(gaps: list[str], settings: Settings) -> None:
    """Raise if there are any, unless the operator has chosen to go on regardless."""
    if not gaps:
        return
    causes = "; ".join(gaps[:SHOWN]) + (f"; {len(gaps) - SHOWN} more" if gaps[SHOWN:] else "")
    if not settings.allow_gaps:
        raise StreamrecError(
            f"the state would be incomplete: {causes}. Start from a newer snapshot "
            "(snapshot_url), or go on without what is missing (--allow-gaps)."
        )
    log.warning("going on with incomplete state, as allow_gaps is set: %s", causes)
