"""The engine that workers run, driven by hand: messages in, replies and snapshots out."""

import io
import time
from collections.abc import Iterable, Mapping
from typing import Any

from streamrec.engine.columns import Refusal
from streamrec.engine.engine import Engine
from streamrec.host.discovery import LoadedPlugins, discover
from streamrec.messages.analyses import Analysis
from streamrec.messages.decoding import Decoder
from streamrec.messages.events import Event
from streamrec.messages.replies import Reply
from streamrec.messages.requests import Request
from streamrec.plugin.recommender import Recommender
from streamrec.settings import Settings
from streamrec.snapshots.format import read_snapshot, write_snapshot

Message = Event | Analysis | dict[str, Any]


class Driver:
    """`plugins` are classes, or names of installed ones. With none, it runs all that are installed.

    Faults are contained, as in a worker.
    """

    def __init__(
        self, plugins: Iterable[str | type[Recommender]], settings: Settings, live: bool = False
    ) -> None:
        kinds = [discover(settings).recommenders[p] if isinstance(p, str) else p for p in plugins]
        self.loaded = (
            LoadedPlugins({kind.name: kind for kind in kinds}) if kinds else discover(settings)
        )
        self.settings, self.engine = settings, Engine(settings, live=live, loaded=self.loaded)

    def now(self) -> float:
        """Return the time at which a message arrives."""
        return time.time()

    def apply(self, messages: Iterable[Message]) -> list[Refusal]:
        """Apply structs or dicts as one batch, and return those that were refused."""
        decoder = Decoder[Event]()
        events = [decoder.convert(m) if isinstance(m, dict) else m for m in messages]
        return self.engine.apply(events, self.now())

    def answer(self, fields: dict[str, Any], clip: Mapping[str, bytes] | None = None) -> Reply:
        """Return the reply to the request that has these fields."""
        return self.engine.answer(Decoder(Request).convert(fields), self.now(), clip)

    def snapshot(self, without: Iterable[str] = ()) -> bytes:
        """Return what a worker would store. The plugins named are left out, to be rebuilt."""
        self.engine.host.settle()
        state, file = self.engine.save(), io.BytesIO()
        for name in without:
            del state["host"][name]
        write_snapshot(file, state)
        return file.getvalue()

    def restore(self, snapshot: bytes) -> None:
        """Go on in a new engine that starts from a snapshot."""
        self.engine = Engine(self.settings, live=self.engine.live, loaded=self.loaded)
        self.engine.load(read_snapshot(io.BytesIO(snapshot)))
