"""JSON files: streamrec's own messages, and any other records as a table."""

import json
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import islice
from typing import Any, TextIO

from streamrec.importers.options import Unrecognised
from streamrec.importers.tables import Row, Table, Text, as_cell
from streamrec.importers.tally import Aside, Place
from streamrec.messages.decoding import TYPES, BadMessage, Decoder
from streamrec.messages.events import Event
from streamrec.messages.requests import Request

Record = tuple[int, dict[str, Any] | Aside]  # with its line
Placed = tuple[Place, Event | Request | BadMessage]

OPENING = re.compile(r'\A\s*(\[\s*[\[{\]]|\{\s*["}])|^\{\s*"|^\[\s*\{', re.MULTILINE)
DOCUMENT = re.compile(r"\s*(\[|.*([\[{]|[^}],) *\n)")  # the first line leaves something open
WHOLE_LINE = re.compile(r"^\{.*\} *\n", re.MULTILINE)
BETWEEN = re.compile(r"[\s,\[\]]*")
WRAPPERS = (
    *("payload", "listens", "recenttracks", "scrobbles", "track", "tracks", "songs", "plays"),
    *("ratings", "users", "events", "history", "data", "items", "records", "results", "rows"),
)
PIECE, LARGEST_VALUE = 1 << 20, 256 << 20  # characters


@dataclass(frozen=True)
class Json:
    """JSON Lines, an array, or an object that wraps an array."""

    text: Text
    by_line: bool

    @classmethod
    def of(cls, text: Text) -> "Json | None":
        head = text.head()
        # In a document, commas follow all objects but the last; so a bad first line is forgiven.
        by_line = not DOCUMENT.match(head) or len(WHOLE_LINE.findall(head)) > 1
        return cls(text, by_line) if OPENING.search(head) else None

    def holds_messages(self) -> bool:
        return any(
            isinstance(record, dict)
            and str(record.get("type")) in TYPES
            and not record.keys().isdisjoint(("user", "track", "id"))
            for _, record in islice(self._records(), 100)
        )

    def messages(self, decoder: Decoder[Any]) -> Iterator[Placed]:
        name = self.text.source.name
        if self.by_line:
            with self.text.open() as file:
                lines = (line.encode("utf-8", "surrogateescape") for line in file)
                yield from decoded(name, enumerate(lines, 1), decoder)
            return
        for line, record in self._records():
            if isinstance(record, Aside):
                yield (name, line), BadMessage(record.reason)
            else:
                yield from decoded(name, [(line, json.dumps(record).encode())], decoder)

    def table(self) -> Table:
        """Return a column for each key, with nested ones named like `context.mood`."""
        names: dict[str, Any] = {}
        fault = ""
        for line, record in self._records():
            if isinstance(record, dict):
                names |= _flat(record)
            else:
                fault = fault or f", line {line}: {record.reason}"
        if not names:
            raise Unrecognised(self.text.source.name + (fault or " holds no records."))

        def rows() -> Iterator[Row]:
            for line, record in self._records():
                if isinstance(record, Aside):
                    yield line, record
                else:
                    yield line, list(map(as_cell, map(_flat(record).get, names)))

        return Table(self.text.source.name, "a table", list(names), rows)

    def _records(self) -> Iterator[Record]:
        with self.text.open() as file:
            for line, value in _lines(file) if self.by_line else _elements(file):
                for record in _unwrapped(value):
                    if not isinstance(record, dict | Aside):
                        record = Aside("the value is not a JSON object", bad=True)
                    yield line, record


def decoded(
    name: str, lines: Iterable[tuple[int, bytes]], decoder: Decoder[Any]
) -> Iterator[Placed]:
    """Yield the message on each line that isn't blank."""
    for number, line in lines:
        try:
            yield (name, number), decoder.decode(line)
        except BadMessage as bad:
            if line.strip():
                yield (name, number), bad


def _lines(file: TextIO) -> Iterator[tuple[int, Any]]:
    for line, content in enumerate(file, 1):
        try:
            if content.strip():
                yield line, json.loads(content)
        except (ValueError, RecursionError) as error:
            yield line, Aside(f"the line is not valid JSON: {_cause(error)}", bad=True)


def _elements(file: TextIO) -> Iterator[tuple[int, Any]]:
    """Yield an array's elements one at a time, so that a huge one is never held whole."""
    decode, text, start, line = json.JSONDecoder().raw_decode, "", 0, 1
    while True:
        begin = BETWEEN.match(text, start).end()  # type: ignore[union-attr]
        line, start = line + text.count("\n", start, begin), begin
        try:
            value, end = decode(text, start)
        except (ValueError, RecursionError) as error:
            held = len(text) - start
            if held < LARGEST_VALUE and (more := file.read(max(PIECE, held))):
                text, start = text[start:] + more, 0
                continue
            if held:
                line += text.count("\n", start, getattr(error, "pos", start))
                cause = _cause(error) if held < LARGEST_VALUE else "a value runs on for 256 MB"
                yield line, Aside(f"the JSON is not valid from here on: {cause}", bad=True)
            return
        yield line, value
        line, start = line + text.count("\n", start, end), end


def _cause(error: Exception) -> str:
    return str(getattr(error, "msg", "it is too long or nested too deeply"))


def _unwrapped(value: Any) -> Iterator[Any]:
    if isinstance(value, list):
        for element in value:
            yield from _unwrapped(element)
    elif isinstance(value, dict) and (inner := _wrapped(value)) is not None:
        yield from _unwrapped(inner)
    else:
        yield value


def _wrapped(value: dict[str, Any]) -> list[Any] | None:
    for key in filter(value.__contains__, WRAPPERS):
        inner = value[key]
        if isinstance(inner, dict):
            inner = _wrapped(inner)
        if isinstance(inner, list) and all(isinstance(element, dict) for element in inner):
            return inner
    return None


def _flat(record: dict[str, Any], prefix: str = "") -> dict[str, Any]:
    flat: dict[str, Any] = {}
    for key, value in record.items():
        if isinstance(value, dict):
            flat |= _flat(value, f"{prefix}{key}.")
        else:
            flat[prefix + key] = value
    return flat
