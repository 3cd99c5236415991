"""Importing files in this process, to look at the messages and at what was said."""

from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

import msgspec

from streamrec.importers.collection import Collection
from streamrec.importers.options import Options
from streamrec.importers.tally import Tally
from streamrec.messages.decoding import Decoder
from streamrec.messages.values import epoch_seconds
from streamrec.settings import Settings

SAMPLES = Path(__file__).parents[1] / "importers/samples"
EXPECTED = msgspec.json.decode((SAMPLES / "expected.json").read_bytes())


@dataclass
class Imported:
    events: list
    tally: Tally
    said: list

    def of(self, kind):
        return [event for event in self.events if event.type == kind]

    @property
    def songs(self):
        return songs_played(self.events)

    @property
    def reports(self):
        """What was said of bad rows, without the file's name."""
        return [line.partition(", line ")[2] for line in self.said if ", line " in line]


def imported(*paths, settings=None, **options):
    said, events = [], []
    with Collection(Options(**options), settings or Settings(), Tally(said.append)) as collection:
        collection.gather(paths, lambda rows: None)
        for batch in collection.batches():
            events += batch
    # As a worker would get them, which proves that each is valid.
    return Imported(decoded(map(msgspec.json.encode, events)), collection.tally, said)


def decoded(lines):
    return list(map(Decoder().decode, lines))


def songs_played(events):
    """Return the full plays, in the form of EXPECTED."""
    tracks = {event.track: event for event in events if event.type == "track"}
    return [
        {"time": spelt(e.time), "artist": tracks[e.track].artist, "title": tracks[e.track].title}
        for e in events
        if e.type == "play" and not e.skipped
    ]


def spelt(time):
    return f"{datetime.fromtimestamp(epoch_seconds(time), UTC):%Y-%m-%dT%H:%M:%SZ}"
