"""The internal message on `analyses`: what was learned from one upload."""

from streamrec.messages.events import BaseEvent
from streamrec.messages.values import Id

FORMAT = 1


class Analysis(BaseEvent, tag="analysis", kw_only=True):
    """It carries its upload's `time` and `id`. A refused upload has an `error` and no results."""

    format: int
    track: Id | None = None
    upload: tuple[int, int, int]  # the record's time in ms, its partition and its offset
    results: dict[str, bytes] = {}  # by plugin, as `codec.encode` writes them
    error: str | None = None
