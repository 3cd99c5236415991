"""JSON files: streamrec's own messages, and any other records as a table."""

import json
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import islice
from typing import Any, TextIO

from streamrec.importers.columns import FIELDS, key
from streamrec.importers.options import Unrecognised
from streamrec.importers.tables import Row, Table, Text, as_cell
from streamrec.importers.tally import Aside, Place
from streamrec.messages.decoding import TYPES, BadMessage, Decoder
from streamrec.messages.events import Event
from streamrec.messages.requests import Request

Record = tuple[int, dict[str, Any] | Aside]  # with its line
Columns = dict[str, tuple[str, ...]]  # each with the keys that lead to it
Placed = tuple[Place, Event | Request | BadMessage]

RECORDS = "JSON records"
OPENING = re.compile(r'\A\s*(\[\s*[\[{\]]|\{\s*["}])|^\{\s*"|^\[\s*\{', re.MULTILINE)
DOCUMENT = re.compile(r"\s*(\[|.*([\[{]|[^}],) *\n)")  # the first line leaves something open
WHOLE_LINE = re.compile(r"^\{.*\} *\n", re.MULTILINE)
BETWEEN = re.compile(r"[\s,\[\]]*")
WRAPPERS = (
    *("payload", "listens", "recenttracks", "scrobbles", "track", "tracks", "songs", "plays"),
    *("ratings", "users", "events", "history", "data", "items", "records", "results", "rows"),
)
# What a wrapper says of all its records, as in {"user": "ana", "plays": [...]}.
INHERITED = {name for field in ("user", "track", "artist", "album") for name in FIELDS[field]}
FIRST = 100  # records by which a file is recognised
DEEPEST = 8  # objects within objects
PIECE, LARGEST_VALUE = 1 << 20, 256 << 20  # characters


@dataclass(frozen=True)
class Json:
    """JSON Lines, an array, or an object that wraps an array."""

    text: Text
    by_line: bool

    @classmethod
    def of(cls, text: Text) -> Json | None:
        head = text.head()
        # In a document, commas follow all objects but the last; so a bad first line is forgiven.
        by_line = not DOCUMENT.match(head) or len(WHOLE_LINE.findall(head)) > 1
        return cls(text, by_line) if OPENING.search(head) else None

    def holds_messages(self) -> bool:
        return any(
            isinstance(record, dict)
            and str(record.get("type")) in TYPES
            and not record.keys().isdisjoint(("user", "track", "id"))
            for _, record in islice(self._records(), FIRST)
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

    def columns(self, most: int | None = None) -> Columns:
        """Return a column for each key of the `most` first records, named like `context.mood`."""
        paths: dict[tuple[str, ...], None] = {}
        fault = ""
        for line, record in islice(self._records(), most):
            if isinstance(record, dict):
                _add_paths(record, (), paths)
            else:
                fault = fault or f", line {line}: {record.reason}"
        if not paths and most is None:
            raise Unrecognised(self.text.source.name + (fault or " holds no records."))
        return {".".join(path): path for path in paths}

    def table(self, columns: Columns) -> Table:
        def rows() -> Iterator[Row]:
            for line, record in self._records():
                if isinstance(record, Aside):
                    yield line, record
                else:
                    yield line, [_cell(record, path) for path in columns.values()]

        return Table(self.text.source.name, RECORDS, list(columns), rows)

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


def _unwrapped(value: Any, depth: int = 0) -> list[Any]:
    """Return the records in an array or a wrapper, or else the value itself."""
    if isinstance(value, dict) and not value.keys().isdisjoint(WRAPPERS):
        value = _wrapped(value, depth) or value
    if not isinstance(value, list) or depth >= DEEPEST:
        return [value]
    return [record for element in value for record in _unwrapped(element, depth + 1)]


def _wrapped(value: dict[str, Any], depth: int) -> list[dict[str, Any]] | None:
    for inner in map(value.get, WRAPPERS):
        if isinstance(inner, dict) and depth < DEEPEST and (found := _wrapped(inner, depth + 1)):
            return found
        if inner and isinstance(inner, list) and all(isinstance(e, dict) for e in inner):
            # ListenBrainz's payload names its one listener, whom --user may rename.
            own = {} if "listened_at" in inner[0] and "count" in value else value
            common = {name: said for name, said in own.items() if key(name) in INHERITED}
            return [common | record for record in inner] if common else inner
    return None


def _add_paths(record: dict[str, Any], above: tuple[str, ...], paths: dict[Any, None]) -> None:
    for name, value in record.items():
        if isinstance(value, dict) and len(above) < DEEPEST:
            _add_paths(value, (*above, name), paths)
        else:
            paths[*above, name] = None


def _cell(value: Any, path: tuple[str, ...]) -> str:
    for name in path:
        value = value.get(name) if isinstance(value, dict) else None
    return value if isinstance(value, str) else as_cell(value)
