"""One recommender in the engine that workers run, with its faults raised instead of contained."""

from collections.abc import Iterable, Mapping
from itertools import count
from typing import Any

import numpy as np

from streamrec.arrays import Array, codec
from streamrec.messages.analyses import FORMAT, Analysis
from streamrec.messages.replies import Reply
from streamrec.plugin.recommender import Recommender
from streamrec.plugin.sound import Sound
from streamrec.settings import Settings
from streamrec.testing.driver import Driver, Message


class Sandbox(Driver):
    """`beside` names the installed recommenders that it asks, and `config` is its own."""

    def __init__(
        self,
        kind: type[Recommender],
        *,
        beside: Iterable[str] = (),
        config: Mapping[str, Any] | None = None,
    ) -> None:
        super().__init__([*beside, kind], Settings(config={kind.name: dict(config or {})}))
        self.kind, self._uploads = kind, count()
        self._raise_faults()

    @property
    def recommender(self) -> Any:
        """The instance of the class under test."""
        return self.engine.host.runners[self.kind.name].recommender

    def send(self, *events: Message) -> None:
        """Apply events, as structs or dicts. One without a time has the latest so far."""
        for refusal in self.apply(events):
            raise AssertionError(f"event {refusal.place} was refused: {refusal.reason}")
        self._raise_faults()

    def analyse(self, track: str, samples: Array) -> Analysis:
        """Return what to `send` for an upload of these mono samples, at `Sound.rate`."""
        upload, results = (0, 0, next(self._uploads)), self._findings(samples, "analyse")
        return Analysis(format=FORMAT, track=track, upload=upload, results=results)

    def ask(self, user: str | None = None, *, clip: Array | None = None, **fields: Any) -> Reply:
        """Return the reply to a request for this recommender. A `clip` is samples too."""
        fields = {"id": "test", "user": user, "recommender": self.kind.name} | fields
        fields |= {} if clip is None else {"clip": {"data": b""}}
        findings = None if clip is None else self._findings(clip, "analyse_clip")
        reply = self.answer(fields, findings)
        self._raise_faults()
        return reply

    def tracks(self, user: str | None = None, **fields: Any) -> list[str]:
        """Return the ids of the tracks that it chose itself, without the core's filler."""
        reply = self.ask(user, **fields)
        if reply.error:
            raise AssertionError(f"the reply is an error: {reply.error.message}")
        return [item.track for item in reply.items if item.source == self.kind.name]

    def restart(self, *, rebuild: bool = False) -> None:
        """Go through a snapshot. With `rebuild`, start as a newly installed plugin does."""
        snapshot = self.snapshot(without=[self.kind.name] if rebuild else [])
        self._raise_faults()
        self.restore(snapshot)
        self._raise_faults()

    def dump(self) -> bytes:
        """Return all that the recommender would put in a snapshot, to compare or search."""
        return codec.encode(self.recommender.save())

    def _findings(self, samples: Array, method: str) -> dict[str, bytes]:
        sound = Sound(np.array(samples, np.float32))
        found = {
            name: getattr(runner.kind, method)(sound, runner.config)
            for name, runner in self.engine.host.runners.items()
        }
        if not np.array_equal(sound.samples, np.asarray(samples, np.float32)):
            raise AssertionError(f"`{method}` changed the samples, which other plugins share")
        return {
            name: codec.encode(findings) for name, findings in found.items() if findings is not None
        }

    def _raise_faults(self) -> None:
        for report in self.engine.host.reports():
            if report.errors:
                raise AssertionError(f"{report.name} failed: {report.last_error}")
