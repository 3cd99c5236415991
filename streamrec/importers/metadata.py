"""Parsing the cells that describe a track or a listener into `track` and `user` events."""

import math
import re
import time
from collections.abc import Callable, Mapping, Sequence
from datetime import UTC, datetime
from functools import partial
from statistics import median
from typing import Any

import msgspec

from streamrec.importers import cells
from streamrec.importers.columns import Layout
from streamrec.importers.tables import LIST_SEPARATOR
from streamrec.importers.times import DAY_AND_MONTH, TimeParser
from streamrec.messages.events import Track, User

YEAR = 365 * 86_400
MAX_MEDIAN_MINUTES = 20  # a column of durations with a higher median is not in minutes


def _artist(cell: str) -> str | tuple[str, ...]:
    name = cells.text(cell)
    return tuple(name.split(LIST_SEPARATOR)) if LIST_SEPARATOR in name else name


def _duration_ms(cell: str, unit: float | None) -> float | None:
    length = cells.milliseconds(cell, unit)
    return None if math.isnan(length) or not length else round(length)


def _are_minutes(sample: Sequence[str]) -> bool:
    numbers = [cells.number(cell) for cell in sample if cells.PLAIN_NUMBER.fullmatch(cell)]
    return median([number for number in numbers if number > 0] or [math.inf]) < MAX_MEDIAN_MINUTES


def _released(cell: str) -> str | None:
    """Return an ISO date, or only the year if the day can't be told from the month."""
    cell = cell.strip().removesuffix(".0")
    if cells.is_missing(cell) or not cell.strip("0-"):
        return None
    if found := re.fullmatch(r"(\d{4}(-(?!00)\d\d){0,2})(-00)*([T ]\d\d:.*)?", cell, re.ASCII):
        return found[1]
    if re.fullmatch(r"\d{1,3}", cell):
        raise ValueError("is not a date")
    pair = DAY_AND_MONTH.search(cell)
    day_first = bool(pair and (pair[2] == "." or int(pair[1]) > 12))
    seconds, _ = TimeParser(UTC, day_first, serial=True).parse(cell)
    date = datetime.fromtimestamp(seconds, UTC).date().isoformat()
    if date[:4] not in cell and not cell.isdecimal() and seconds > time.time() + YEAR:
        date = f"19{date[2:]}"  # '65 is 1965, not 2065
    return date[:4] if pair and not day_first and int(pair[3]) <= 12 else date


PARSERS: dict[str, Callable[[str], Any]] = {
    **dict.fromkeys(("user", "track"), cells.identifier),
    **dict.fromkeys(("title", "album", "timezone"), cells.text),
    **dict.fromkeys(("tags", "countries"), cells.names),
    **dict.fromkeys(("explicit", "available"), cells.flag),
    "artist": _artist,
    "released": _released,
    "duration": partial(_duration_ms, unit=None),
    "duration_seconds": partial(_duration_ms, unit=1000),
    "duration_ms": partial(_duration_ms, unit=1),
}


class MetadataParser:
    """Each method raises ValueError, with the whole reason, for a bad row."""

    def __init__(self, layout: Layout) -> None:
        self.table, self.layout, self.parsers = layout.table, layout, dict(PARSERS)
        column = layout.fields.get("duration")
        if column is not None and _are_minutes(self.table.sample(column)):
            self.parsers["duration"] = partial(_duration_ms, unit=60_000)

    def parse_row(self, row: Sequence[str]) -> Track | User:
        """Parse a row of a catalogue or of a table of listeners."""
        fields = self._parse({field: row[column] for field, column in self.layout.fields.items()})
        attributes = {
            name: value
            for name, column in self.layout.extras.items()
            if (value := self._parse_cell(cells.attribute, column, row[column])) is not None
        }
        fields["attributes"] = attributes or None
        if self.layout.holds == "users":
            return msgspec.convert(fields, User)
        return msgspec.convert(fields | {"track": _track_id(fields)}, Track)

    def parse_played_track(self, row: Mapping[str, str]) -> tuple[str, Track | None]:
        """Return the id of a play's or rating's track, and its metadata if the row has any."""
        fields = self._parse(row)
        fields["track"] = _track_id(fields)
        return fields["track"], msgspec.convert(fields, Track) if len(fields) > 1 else None

    def _parse(self, row: Mapping[str, str]) -> dict[str, Any]:
        fields = {}
        for field, cell in row.items():
            value = self._parse_cell(self.parsers[field], self.layout.fields[field], cell)
            if value not in (None, ""):
                fields["duration_ms" if field.startswith("duration") else field] = value
        return fields

    def _parse_cell(self, parser: Callable[[str], Any], column: int, cell: str) -> Any:
        try:
            return parser(cell)
        except (ValueError, OverflowError) as error:
            name = self.table.header[column].strip() or "cell"
            raise ValueError(cells.explain(name, cell, error)) from None


def _track_id(fields: dict[str, Any]) -> str:
    if "track" in fields:
        return str(fields["track"])
    if "title" not in fields:
        raise ValueError("the title is empty")
    artist = fields.get("artist", "")
    return cells.song_id(artist if isinstance(artist, str) else ", ".join(artist), fields["title"])
