"""Files that are imported together, as one stream of messages."""

import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack
from dataclasses import replace
from itertools import chain, islice
from pathlib import Path
from typing import Any

import numpy as np

from streamrec.errors import StreamrecError
from streamrec.importers.columns import Layout, key, layout_of
from streamrec.importers.ledger import AT_ONCE, Ledger
from streamrec.importers.music import Song, carried
from streamrec.importers.options import Options, Unrecognised
from streamrec.importers.reading import TableReader
from streamrec.importers.recognition import recognise
from streamrec.importers.records import RECORDS, Json, Placed
from streamrec.importers.sources import sources_of
from streamrec.importers.tables import Table
from streamrec.importers.tally import Aside, Place, Tally
from streamrec.messages.decoding import BadMessage, Decoder
from streamrec.messages.events import Audio, Event
from streamrec.messages.requests import Request
from streamrec.settings import Settings

NAMED_WHEN_PASSED_OVER = 5


class Collection(ExitStack):
    """Use it with `with`, and `gather` before taking `batches` or `messages`.

    Tables are read whole, to be merged and sorted. Songs and messages are read as they are taken.
    """

    def __init__(self, options: Options, settings: Settings, tally: Tally) -> None:
        super().__init__()
        self.options, self.settings, self.tally = options, settings, tally
        self.ledger = Ledger()
        self.tables: list[tuple[Table, Layout]] = []
        self.songs: list[Song] = []
        self.streams: list[Json] = []

    @property
    def size(self) -> int | None:
        """How many events there are, at most. Files of messages aren't counted beforehand."""
        return None if self.streams else len(self.ledger) + 2 * len(self.songs)

    def gather(self, paths: Iterable[Path], advance: Callable[[int], None]) -> None:
        """Raise StreamrecError, before any event is given out, if a file is ambiguous."""
        for path in paths:
            self._find(path)
        self._check_chosen_columns()
        options = self.options
        if any("user" in layout.fields and not table.personal for table, layout in self.tables):
            options = replace(options, stand_in=None)  # it would be one more among real listeners
        for table, layout in self.tables:
            if table.presumed:
                table.presumed.verify()
            self.tally.say(f"{table.name}: {_account(table, layout)}")
            reader = TableReader(table, layout, options, self.settings, self.ledger)
            for rows in reader.read(self.tally):
                advance(rows)
        self.tally.left_out["duplicates"] += self.ledger.close()

    def batches(self) -> Iterator[list[Event]]:
        """Yield the events that a worker would accept, and count and report the rest."""
        return chain.from_iterable(self.parts())

    def parts(self) -> Iterator[Iterator[list[Event]]]:
        """Yield the batches of the songs, of all the tables, and of each file of messages."""
        yield (events for _, events in self._enrolled())
        yield self.ledger.batches()
        yield from map(self._batches_of, self.streams)

    def _batches_of(self, stream: Json) -> Iterator[list[Event]]:
        from streamrec.engine.columns import validate
        from streamrec.state.scale import Scale

        scale = Scale(self.settings.rating_min, self.settings.rating_max)
        messages = self._messages_of(stream, carry=True)
        while piece := _piece(messages):
            self.tally.read += len(piece)
            faults = [(place, m.reason) for place, m in piece if isinstance(m, BadMessage)]
            self.tally.left_out["requests"] += sum(isinstance(m, Request) for _, m in piece)
            placed = [(place, m) for place, m in piece if not isinstance(m, BadMessage | Request)]
            now = np.full(len(placed), time.time())
            accepted, refusals = validate([event for _, event in placed], now, None, scale)
            faults += [(placed[refusal.place][0], refusal.reason) for refusal in refusals]
            for place, reason in sorted(faults):
                self.tally.reject(place, reason)
            yield list(accepted.events)

    def messages(self, carry: bool) -> Iterator[Placed]:
        """Yield all in order, requests and bad messages included. `carry` reads each `uri`."""
        for place, events in self._enrolled():
            yield from ((place, event) for event in events)
        for events in self.ledger.batches():
            yield from ((("a table", 0), event) for event in events)
        for stream in self.streams:
            yield from self._messages_of(stream, carry)

    def _find(self, path: Path) -> None:
        tables: list[tuple[Table, Layout]] = []
        passed: list[str] = []
        for source in sources_of(path, self):
            try:
                for found in recognise(source, self.options):
                    if isinstance(found, Table):
                        tables.append((found, self._layout(found)))
                    elif isinstance(found, Song):
                        self.songs.append(found)
                    else:
                        self.streams.append(found)
            except Unrecognised as error:
                if source.named:
                    raise
                # A table that can't be read is worth a word, unlike a cover or a playlist.
                if source.name.lower().removesuffix(".gz").endswith((".csv", ".tsv", ".xlsx")):
                    self.tally.say(f"Passed over {error}")
                else:
                    passed.append(source.name)
        if any(table.personal for table, _ in tables):
            # The rest of a service's export is the account: addresses, payments and searches.
            passed += [table.name for table, _ in tables if table.kind == RECORDS]
            tables = [pair for pair in tables if pair[0].kind != RECORDS]
        self.tables += tables
        if passed:
            names = ", ".join(Path(name).name for name in passed[:NAMED_WHEN_PASSED_OVER])
            more = len(passed) - NAMED_WHEN_PASSED_OVER
            self.tally.say(f"{path}: passed over {names}" + f" and {more:,} more" * (more > 0))

    def _layout(self, table: Table) -> Layout:
        """--map applies to each table that has the column, but not to a service's export."""
        keys = {"", *map(key, table.header)}
        chosen = {
            field: column
            for field, column in self.options.columns.items()
            if not table.personal and (key(column) in keys or column.isdecimal())
        }
        return layout_of(table, chosen)

    def _check_chosen_columns(self) -> None:
        keys = {"", *(key(column) for table, _ in self.tables for column in table.header)}
        widest = max((len(table.header) for table, _ in self.tables), default=0)
        for field, column in self.options.columns.items():
            if key(column) not in keys and not (column.isdecimal() and 0 < int(column) <= widest):
                raise StreamrecError(f"--map {field}={column}: no file has such a column.")

    def _enrolled(self) -> Iterator[tuple[Place, list[Event]]]:
        enrolled: set[str] = set()
        for song in self.songs:
            self.tally.read += 1
            place, events = (song.source.name, 0), song.events(self.settings, enrolled)
            if isinstance(events, Aside):
                self.tally.set_aside(place, events)
            else:
                yield place, list(events)

    def _messages_of(self, stream: Json, carry: bool) -> Iterator[Placed]:
        decoder: Decoder[Any] = Decoder()
        source = stream.text.source
        for place, message in stream.messages(decoder):
            if carry and isinstance(message, Audio):
                sound = carried(message, source.folder, self.settings)
                message = BadMessage(sound.reason) if isinstance(sound, Aside) else sound
            yield place, message
        if unknown := ", ".join(name for name, _ in decoder.unknown_fields.most_common(10)):
            self.tally.say(f"{source.name}: ignored the unknown fields {unknown}")


def _piece(messages: Iterator[Placed]) -> list[Placed]:
    """Take many messages, but only one with sound, which may be tens of megabytes."""
    piece = []
    for placed in islice(messages, AT_ONCE):
        piece.append(placed)
        if isinstance(placed[1], Audio):
            break
    return piece


def _account(table: Table, layout: Layout) -> str:
    """Say how a table is read, so that a wrong guess is seen."""
    if table.personal:
        return table.kind
    used = {*layout.fields.values(), *layout.extras.values(), layout.clock}
    fields = ", ".join(
        field
        if key(table.header[place]) in (key(field), "")
        else f"{field}={table.header[place].strip()}"
        for field, place in sorted(layout.fields.items(), key=lambda item: item[1])
    )
    if layout.holds == "listens" and not {"time", "end_time"} & layout.fields.keys():
        fields += " and no time"
    unused = [c.strip() for place, c in enumerate(table.header) if place not in used and key(c)]
    kind = table.kind if layout.holds == "listens" else f"{table.kind} ({layout.holds})"
    return f"{kind}, with {fields}" + (f"; unused: {', '.join(unused)}" if unused else "")
