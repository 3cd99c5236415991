"""JSON files: streamrec's own messages, and any other records as a table."""

import json
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import islice
from typing import Any, TextIO

from streamrec.importers.columns import FIELDS, normalise
from streamrec.importers.report import Location, SkippedRow
from streamrec.importers.sources import UnknownFormat
from streamrec.importers.tables import Row, Table, TextFile, as_cell
from streamrec.messages.decoding import TYPES, BadMessage, Decoder
from streamrec.messages.events import Event
from streamrec.messages.requests import Request

type Record = tuple[int, dict[str, Any] | SkippedRow]  # with its line number
type ColumnPaths = dict[str, tuple[str, ...]]  # each column, with the keys that lead to it
type LocatedMessage = tuple[Location, Event | Request | BadMessage]

JSON_RECORDS = "JSON records"
LOOKS_LIKE_JSON = re.compile(r'\A\s*(\[\s*[\[{\]]|\{\s*["}])|^\{\s*"|^\[\s*\{', re.MULTILINE)
UNCLOSED_FIRST_LINE = re.compile(r"\s*(\[|.*([\[{]|[^}],) *\n)")
OBJECT_LINE = re.compile(r"^\{.*\} *\n", re.MULTILINE)
BETWEEN_ELEMENTS = re.compile(r"[\s,\[\]]*")
WRAPPER_KEYS = (
    *("payload", "listens", "recenttracks", "scrobbles", "track", "tracks", "songs", "plays"),
    *("ratings", "users", "events", "history", "data", "items", "records", "results", "rows"),
)
# Fields of a wrapper that apply to all its records, as in {"user": "ana", "plays": [...]}.
INHERITED_KEYS = {name for field in ("user", "track", "artist", "album") for name in FIELDS[field]}
SAMPLE_RECORDS = 100  # by which a file is recognised
MAX_DEPTH = 8  # of objects within objects
READ_SIZE, MAX_VALUE_SIZE = 1 << 20, 256 << 20  # characters


@dataclass(frozen=True)
class JsonFile:
    """JSON Lines, an array, or an object that wraps an array."""

    text: TextFile
    by_line: bool

    @classmethod
    def recognise(cls, text: TextFile) -> JsonFile | None:
        head = text.head()
        # Several objects with no comma after them mean JSON Lines, even if the first line is bad.
        by_line = not UNCLOSED_FIRST_LINE.match(head) or len(OBJECT_LINE.findall(head)) > 1
        return cls(text, by_line) if LOOKS_LIKE_JSON.search(head) else None

    def holds_messages(self) -> bool:
        return any(
            isinstance(record, dict)
            and str(record.get("type")) in TYPES
            and not record.keys().isdisjoint(("user", "track", "id"))
            for _, record in islice(self._records(), SAMPLE_RECORDS)
        )

    def messages(self, decoder: Decoder[Any]) -> Iterator[LocatedMessage]:
        name = self.text.source.name
        if self.by_line:
            with self.text.open() as file:
                lines = (line.encode("utf-8", "surrogateescape") for line in file)
                yield from decode_lines(name, enumerate(lines, 1), decoder)
            return
        for line, record in self._records():
            if isinstance(record, SkippedRow):
                yield (name, line), BadMessage(record.reason)
            else:
                yield from decode_lines(name, [(line, json.dumps(record).encode())], decoder)

    def columns(self, limit: int | None = None) -> ColumnPaths:
        """Return a column for each key in the first records, named like `context.mood`."""
        paths: dict[tuple[str, ...], None] = {}
        first_error = ""
        for line, record in islice(self._records(), limit):
            if isinstance(record, dict):
                _add_paths(record, (), paths)
            else:
                first_error = first_error or f", line {line}: {record.reason}"
        if not paths and limit is None:
            raise UnknownFormat(self.text.source.name + (first_error or " holds no records."))
        return {".".join(path): path for path in paths}

    def table(self, columns: ColumnPaths) -> Table:
        def rows() -> Iterator[Row]:
            for line, record in self._records():
                if isinstance(record, SkippedRow):
                    yield line, record
                else:
                    yield line, [_cell(record, path) for path in columns.values()]

        return Table(self.text.source.name, JSON_RECORDS, list(columns), rows)

    def _records(self) -> Iterator[Record]:
        with self.text.open() as file:
            for line, value in _parse_lines(file) if self.by_line else _parse_array(file):
                for record in _unwrap(value):
                    if not isinstance(record, dict | SkippedRow):
                        record = SkippedRow("the value is not a JSON object", invalid=True)
                    yield line, record


def decode_lines(
    name: str, lines: Iterable[tuple[int, bytes]], decoder: Decoder[Any]
) -> Iterator[LocatedMessage]:
    """Yield the message on each line that isn't blank."""
    for number, line in lines:
        try:
            yield (name, number), decoder.decode(line)
        except BadMessage as bad:
            if line.strip():
                yield (name, number), bad


def _parse_lines(file: TextIO) -> Iterator[tuple[int, Any]]:
    for line, content in enumerate(file, 1):
        try:
            if content.strip():
                yield line, json.loads(content)
        except (ValueError, RecursionError) as error:
            yield line, SkippedRow(f"the line is not valid JSON: {_cause(error)}", invalid=True)


def _parse_array(file: TextIO) -> Iterator[tuple[int, Any]]:
    """Yield an array's elements one at a time, so that a huge array is never in memory whole."""
    decode, text, start, line = json.JSONDecoder().raw_decode, "", 0, 1
    while True:
        begin = BETWEEN_ELEMENTS.match(text, start).end()  # type: ignore[union-attr]
        line, start = line + text.count("\n", start, begin), begin
        try:
            value, end = decode(text, start)
        except (ValueError, RecursionError) as error:
            pending = len(text) - start
            if pending < MAX_VALUE_SIZE and (more := file.read(max(READ_SIZE, pending))):
                text, start = text[start:] + more, 0
                continue
            if pending:
                line += text.count("\n", start, getattr(error, "pos", start))
                cause = _cause(error) if pending < MAX_VALUE_SIZE else "a value runs on for 256 MB"
                yield line, SkippedRow(f"the JSON is not valid from here on: {cause}", invalid=True)
            return
        yield line, value
        line, start = line + text.count("\n", start, end), end


def _cause(error: Exception) -> str:
    return str(getattr(error, "msg", "it is too long or nested too deeply"))


def _unwrap(value: Any, depth: int = 0) -> list[Any]:
    """Return the records in an array or a wrapper, or else the value itself."""
    if isinstance(value, dict) and not value.keys().isdisjoint(WRAPPER_KEYS):
        value = _wrapped_records(value, depth) or value
    if not isinstance(value, list) or depth >= MAX_DEPTH:
        return [value]
    return [record for element in value for record in _unwrap(element, depth + 1)]


def _wrapped_records(value: dict[str, Any], depth: int) -> list[dict[str, Any]] | None:
    for inner in map(value.get, WRAPPER_KEYS):
        if (
            isinstance(inner, dict)
            and depth < MAX_DEPTH
            and (found := _wrapped_records(inner, depth + 1))
        ):
            return found
        if inner and isinstance(inner, list) and all(isinstance(e, dict) for e in inner):
            # ListenBrainz's payload names its one listener, whom --user may rename.
            own = {} if "listened_at" in inner[0] and "count" in value else value
            common = {name: cell for name, cell in own.items() if normalise(name) in INHERITED_KEYS}
            return [common | record for record in inner] if common else inner
    return None


def _add_paths(record: dict[str, Any], prefix: tuple[str, ...], paths: dict[Any, None]) -> None:
    for name, value in record.items():
        if isinstance(value, dict) and len(prefix) < MAX_DEPTH:
            _add_paths(value, (*prefix, name), paths)
        else:
            paths[*prefix, name] = None


def _cell(value: Any, path: tuple[str, ...]) -> str:
    for name in path:
        value = value.get(name) if isinstance(value, dict) else None
    return value if isinstance(value, str) else as_cell(value)
