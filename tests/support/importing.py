"""Importing files in this process, to look at the messages and at what was reported."""

import json
import zipfile
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

import msgspec

from streamrec.importers.importer import Importer
from streamrec.importers.options import ImportOptions
from streamrec.importers.report import ImportReport
from streamrec.messages.decoding import Decoder
from streamrec.messages.values import epoch_seconds
from streamrec.settings import Settings

SAMPLES = Path(__file__).parents[1] / "importers/samples"
EXPECTED = msgspec.json.decode((SAMPLES / "expected.json").read_bytes())
EXPORTS = sorted(path for path in SAMPLES.glob("[!.]*") if path.name != "expected.json")
MESSAGES = [
    {"type": "play", "user": "ana", "track": "late", "time": 1700000900},
    {"type": "request", "id": "first", "count": 5},
    {"type": "rating", "user": "ana", "track": "x", "rating": 11},
    {"type": "play", "user": "ana", "track": "y", "time": "2099-01-01T00:00:00Z"},
    {"type": "play", "user": "ana"},
    {"type": "play", "user": "bo", "track": "early", "time": 1700000000},
    {"type": "request", "id": "second", "count": 5},
]
MESSAGE_LINES = "".join(json.dumps(message) + "\n" for message in MESSAGES)


@dataclass
class Imported:
    events: list
    report: ImportReport
    output: list

    def of(self, kind):
        return [event for event in self.events if event.type == kind]

    @property
    def songs(self):
        return songs_played(self.events)

    @property
    def errors(self):
        """The reports of bad rows, without the file's name."""
        return [line.partition(", line ")[2] for line in self.output if ", line " in line]


def imported(*paths, settings=None, **options):
    output, events = [], []
    with Importer(
        ImportOptions(**options), settings or Settings(), ImportReport(output.append)
    ) as importer:
        importer.read(paths, lambda rows: None)
        for batch in importer.batches():
            events += batch
    # As a worker would get them, which proves that each is valid.
    return Imported(decoded(map(msgspec.json.encode, events)), importer.report, output)


def write_file(folder, content, name="file", encoding="utf-8"):
    """Write text or bytes to a new file, and return its path."""
    path = folder / name
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content if isinstance(content, bytes) else content.encode(encoding))
    return path


def zipped(path, members):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return path


def decoded(lines):
    return list(map(Decoder().decode, lines))


def songs_played(events):
    """Return the full plays, in the form of EXPECTED."""
    tracks = {event.track: event for event in events if event.type == "track"}
    return [
        {"time": iso_utc(e.time), "artist": tracks[e.track].artist, "title": tracks[e.track].title}
        for e in events
        if e.type == "play" and not e.skipped
    ]


def iso_utc(time):
    return f"{datetime.fromtimestamp(epoch_seconds(time), UTC):%Y-%m-%dT%H:%M:%SZ}"
