"""The test kit's driver, with a fixed clock and shorthands for events."""

import msgspec

from streamrec.settings import Settings
from streamrec.testing.driver import Driver

START = 1_700_000_000.0
NOW = 1_800_000_000.0
DAY = 86_400


class Bench(Driver):
    """Give it plugin names or classes, or none for all that are installed."""

    def __init__(self, *plugins, live=False, **settings):
        super().__init__(plugins, Settings(**settings), live)
        self.clock = START

    def now(self):
        return NOW

    def send(self, *messages):
        """Apply dicts or structs as one batch, and return the reasons for those refused."""
        return [refusal.reason for refusal in self.apply(messages)]

    def describe(self, track, **fields):
        self.send({"type": "track", "track": track} | fields)

    def play(self, user, *tracks, **fields):
        """Play the tracks one after another, 200 s apart."""
        self.send(*(self._event("play", user, track) | fields for track in tracks))

    def rate(self, user, track, rating=None, **fields):
        self.send(self._event("rating", user, track) | {"rating": rating} | fields)

    def ask(self, user=None, **fields):
        """Return the reply as JSON would give it."""
        reply = self.answer({"id": "r", "user": user} | fields)
        return msgspec.json.decode(msgspec.json.encode(reply))

    def tracks(self, user=None, **fields):
        reply = self.ask(user, **fields)
        assert reply["status"] == "ok", reply
        return [item["track"] for item in reply["items"]]

    def restart(self):
        self.restore(self.snapshot())

    def _event(self, kind, user, track):
        self.clock += 200
        return {"type": kind, "user": user, "track": track, "time": self.clock}
