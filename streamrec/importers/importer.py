"""Files that are imported together, as one stream of messages."""

import re
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack
from dataclasses import replace
from itertools import chain, islice
from pathlib import Path
from typing import Any

import numpy as np

from streamrec.errors import StreamrecError
from streamrec.importers.buffer import BATCH_SIZE, EventBuffer
from streamrec.importers.columns import Layout, find_column, find_layout, normalise
from streamrec.importers.json_files import JSON_RECORDS, JsonFile, LocatedMessage
from streamrec.importers.music import AudioFile, embed_audio
from streamrec.importers.options import ImportOptions
from streamrec.importers.recognition import recognise
from streamrec.importers.report import ImportReport, Location, SkippedRow
from streamrec.importers.sources import UnknownFormat, find_sources
from streamrec.importers.table_reader import TableReader
from streamrec.importers.tables import Table
from streamrec.messages.decoding import BadMessage, Decoder
from streamrec.messages.events import Audio, Event
from streamrec.messages.requests import Request
from streamrec.settings import Settings

MAX_NAMES_SHOWN = 5  # of files that are passed over


class Importer(ExitStack):
    """Use it in a `with` block, and `read` before taking `batches` or `messages`.

    Tables are read whole, to be merged and sorted. Audio and messages are read as they are taken.
    """

    def __init__(self, options: ImportOptions, settings: Settings, report: ImportReport) -> None:
        super().__init__()
        self.options, self.settings, self.report = options, settings, report
        self.buffer = EventBuffer()
        self.audio_files: list[AudioFile] = []
        self.message_files: list[JsonFile] = []

    @property
    def size(self) -> int | None:
        """How many events there are, at most. Files of messages aren't counted beforehand."""
        return None if self.message_files else len(self.buffer) + 2 * len(self.audio_files)

    def read(self, paths: Iterable[Path], advance: Callable[[int], None]) -> None:
        """Raise StreamrecError, before any event is given out, if a file is ambiguous."""
        options, layouts = self.options, [layout for path in paths for layout in self._scan(path)]
        for field, name in options.columns.items():
            if normalise(name) and all(find_column(x.table.header, name) is None for x in layouts):
                raise StreamrecError(f"--map {field}={name}: no file has such a column.")
        if any("user" in layout.fields and not layout.table.personal for layout in layouts):
            options = replace(options, default_user=None)  # invent no listener beside real ones
        for layout in layouts:
            if layout.table.unchecked_text:
                layout.table.unchecked_text.check_encoding()
            self.report.say(f"{layout.table.name}: {layout.describe()}")
            for chunk in TableReader(layout, options, self.settings, self.buffer).read():
                chunk.add_to(self.report)
                advance(chunk.rows_read)
        self.report.left_out["duplicates"] += self.buffer.finish()

    def batches(self) -> Iterator[list[Event]]:
        """Yield the events that a worker would accept, and count and report the rest."""
        return chain.from_iterable(self.streams())

    def streams(self) -> Iterator[Iterator[list[Event]]]:
        """Yield the batches of all audio files, then of all tables, then of each message file."""
        yield (events for _, events in self._audio_events())
        yield self.buffer.batches()
        yield from map(self._valid_batches, self.message_files)

    def messages(self, embed: bool) -> Iterator[LocatedMessage]:
        """Yield everything, requests and bad messages included. `embed` reads each audio `uri`."""
        table_events = ((("a table", 0), events) for events in self.buffer.batches())
        for location, events in chain(self._audio_events(), table_events):
            yield from ((location, event) for event in events)
        for file in self.message_files:
            yield from self._messages_in(file, embed)

    def _scan(self, path: Path) -> list[Layout]:
        """Return the layouts of the tables under a path, and note its audio and message files."""
        layouts: list[Layout] = []
        ignored: list[str] = []
        for source in find_sources(path, self):
            try:
                for found in recognise(source, self.options):
                    if isinstance(found, Table):
                        layouts.append(find_layout(found, self.options.columns))
                    elif isinstance(found, AudioFile):
                        self.audio_files.append(found)
                    else:
                        self.message_files.append(found)
            except UnknownFormat as error:
                if source.named:
                    raise
                # The user will want the cause for a table, but not for a cover or a playlist.
                if re.search(r"\.(csv|tsv|xlsx)(\.gz|\.zst)?$", source.name.lower()):
                    self.report.say(f"Passed over {error}")
                else:
                    ignored.append(source.name)
        if any(layout.table.personal for layout in layouts):
            # The rest of a service's export is the account: addresses, payments and searches.
            ignored += [each.table.name for each in layouts if each.table.format == JSON_RECORDS]
            layouts = [layout for layout in layouts if layout.table.format != JSON_RECORDS]
        if ignored:
            names = ", ".join(Path(name).name for name in ignored[:MAX_NAMES_SHOWN])
            more = len(ignored) - MAX_NAMES_SHOWN
            self.report.say(f"{path}: passed over {names}" + f" and {more:,} more" * (more > 0))
        return layouts

    def _audio_events(self) -> Iterator[tuple[Location, list[Event]]]:
        used_ids: set[str] = set()
        for file in self.audio_files:
            self.report.read += 1
            location, events = (file.source.name, 0), file.events(self.settings, used_ids)
            if isinstance(events, SkippedRow):
                self.report.skip(location, events)
            else:
                yield location, list(events)

    def _valid_batches(self, file: JsonFile) -> Iterator[list[Event]]:
        from streamrec.engine.columns import validate  # slow to import, and tables don't need it
        from streamrec.state.scale import Scale

        scale = Scale(self.settings.rating_min, self.settings.rating_max)
        messages = self._messages_in(file, embed=True)
        while batch := list(_next_batch(messages)):
            self.report.read += len(batch)
            self.report.left_out["requests"] += sum(isinstance(m, Request) for _, m in batch)
            errors = [(at, m.reason) for at, m in batch if isinstance(m, BadMessage)]
            events = [(at, m) for at, m in batch if not isinstance(m, BadMessage | Request)]
            now = np.full(len(events), time.time())
            accepted, refusals = validate([event for _, event in events], now, None, scale)
            errors += [(events[refusal.place][0], refusal.reason) for refusal in refusals]
            for location, reason in sorted(errors):
                self.report.reject(location, reason)
            yield list(accepted.events)

    def _messages_in(self, file: JsonFile, embed: bool) -> Iterator[LocatedMessage]:
        decoder, source = Decoder[Any](), file.text.source
        for location, message in file.messages(decoder):
            if embed and isinstance(message, Audio):
                message = embed_audio(message, source.folder, self.settings)
            yield location, message
        if unknown := ", ".join(name for name, _ in decoder.unknown_fields.most_common(10)):
            self.report.say(f"{source.name}: ignored the unknown fields {unknown}")


def _next_batch(messages: Iterator[LocatedMessage]) -> Iterator[LocatedMessage]:
    """A batch ends at its first audio message, which may be tens of megabytes."""
    for location, message in islice(messages, BATCH_SIZE):
        yield location, message
        if isinstance(message, Audio):
            return
