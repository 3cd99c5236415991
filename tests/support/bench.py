"""An engine driven with plain dicts, as `replay` would drive it."""

import io

import msgspec

from streamrec.engine.engine import Engine
from streamrec.messages.decoding import Decoder
from streamrec.messages.requests import Request
from streamrec.plugin.discovery import Found, discover
from streamrec.settings import Settings
from streamrec.state.snapshot_format import read_snapshot, write_snapshot

START = 1_700_000_000.0
NOW = 1_800_000_000.0
DAY = 86_400


class Bench:
    """Give it plugin names or classes, or none for all that are installed."""

    def __init__(self, *plugins, live=False, **settings):
        self.settings, self.live = Settings(**settings), live
        self.found = installed = discover(self.settings)
        if plugins:
            kinds = [installed.recommenders[p] if isinstance(p, str) else p for p in plugins]
            self.found = Found({kind.name: kind for kind in kinds})
        self.engine = Engine(self.settings, live=live, found=self.found)
        self.clock = START

    def send(self, *messages):
        """Apply dicts or structs as one batch, and return the reasons for those refused."""
        events = [Decoder().convert(m) if isinstance(m, dict) else m for m in messages]
        return [refusal.reason for refusal in self.engine.apply(events, NOW)]

    def describe(self, track, **fields):
        self.send({"type": "track", "track": track} | fields)

    def play(self, user, *tracks, **fields):
        """Play the tracks one after another, 200 s apart."""
        self.send(*(self._event("play", user, track) | fields for track in tracks))

    def rate(self, user, track, rating=None, **fields):
        self.send(self._event("rating", user, track) | {"rating": rating} | fields)

    def ask(self, user=None, **fields):
        """Return the reply as JSON would give it."""
        request = Decoder(Request).convert({"id": "r", "user": user} | fields)
        return msgspec.json.decode(msgspec.json.encode(self.engine.answer(request, NOW)))

    def tracks(self, user=None, **fields):
        reply = self.ask(user, **fields)
        assert reply["status"] == "ok", reply
        return [item["track"] for item in reply["items"]]

    def snapshot(self):
        self.engine.host.settle()
        write_snapshot(file := io.BytesIO(), self.engine.save())
        return file.getvalue()

    def restart(self):
        snapshot = self.snapshot()
        self.engine = Engine(self.settings, live=self.live, found=self.found)
        self.engine.load(read_snapshot(io.BytesIO(snapshot)))

    def _event(self, kind, user, track):
        self.clock += 200
        return {"type": kind, "user": user, "track": track, "time": self.clock}
