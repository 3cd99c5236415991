"""Cells as `track` and `user` events."""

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
from streamrec.importers.pieces import fault
from streamrec.importers.tables import LIST, Table
from streamrec.importers.times import DAY_AND_MONTH, Times
from streamrec.messages.events import Track, User

YEAR = 365 * 86_400
MINUTES_BELOW = 20  # no catalogue's usual track is shorter in seconds, or longer in minutes


def _artist(cell: str) -> str | tuple[str, ...]:
    name = cells.text(cell)
    return tuple(name.split(LIST)) if LIST in name else name


def _length(cell: str, unit: float | None) -> float | None:
    length = cells.milliseconds(cell, unit)
    return None if math.isnan(length) or not length else round(length)


def _are_minutes(sample: Sequence[str]) -> bool:
    numbers = [cells.number(cell) for cell in sample if cells.PLAIN_NUMBER.fullmatch(cell)]
    return median([number for number in numbers if number > 0] or [math.inf]) < MINUTES_BELOW


def _released(cell: str) -> str | None:
    """Where the day can't be told from the month, the year is enough."""
    cell = cell.strip().removesuffix(".0")
    if cells.is_missing(cell) or not cell.strip("0-"):
        return None
    if found := re.fullmatch(r"(\d{4}(-(?!00)\d\d){0,2})(-00)*([T ]\d\d:.*)?", cell, re.ASCII):
        return found[1]
    if re.fullmatch(r"\d{1,3}", cell):
        raise ValueError("is not a date")
    pair = DAY_AND_MONTH.search(cell)
    day_first = bool(pair and (pair[2] == "." or int(pair[1]) > 12))
    seconds, _ = Times(UTC, day_first, serial=True)(cell)
    date = datetime.fromtimestamp(seconds, UTC).date().isoformat()
    if date[:4] not in cell and not cell.isdecimal() and seconds > time.time() + YEAR:
        date = f"19{date[2:]}"  # '65
    return date[:4] if pair and not day_first and int(pair[3]) <= 12 else date


# Each field of a table, with the event's field that it gives and how.
PARSERS: dict[str, tuple[str, Callable[[str], Any]]] = {
    "user": ("user", cells.identifier),
    "timezone": ("timezone", cells.text),
    "track": ("track", cells.identifier),
    "title": ("title", cells.text),
    "artist": ("artist", _artist),
    "album": ("album", cells.text),
    "tags": ("tags", cells.names),
    "released": ("released", _released),
    "explicit": ("explicit", cells.flag),
    "countries": ("countries", cells.names),
    "available": ("available", cells.flag),
    "duration": ("duration_ms", partial(_length, unit=None)),
    "duration_seconds": ("duration_ms", partial(_length, unit=1000)),
    "duration_ms": ("duration_ms", partial(_length, unit=1)),
}


class Describer:
    """Each method raises ValueError, with the whole reason, for a bad row."""

    def __init__(self, table: Table, layout: Layout) -> None:
        self.header, self.layout, self.parsers = table.header, layout, dict(PARSERS)
        if "duration" in layout.fields and _are_minutes(table.sample(layout.fields["duration"])):
            self.parsers["duration"] = "duration_ms", partial(_length, unit=60_000)

    def user(self, row: Sequence[str]) -> User:
        return _checked(self._whole(row), User)

    def track(self, row: Sequence[str]) -> Track:
        fields = self._whole(row)
        return _checked(fields | {"track": _track_id(fields)}, Track)

    def played(self, row: Mapping[str, str]) -> tuple[str, Track | None]:
        """Return the id of a listen's track, and its description if the row has any."""
        fields = self._parsed(row)
        track = fields["track"] = _track_id(fields)
        return track, _checked(fields, Track) if len(fields) > 1 else None

    def _whole(self, row: Sequence[str]) -> dict[str, Any]:
        layout = self.layout
        fields = self._parsed({field: row[place] for field, place in layout.fields.items()})
        attributes = {
            name: value
            for name, place in layout.extras.items()
            if (value := self._cell(cells.attribute, place, row[place])) is not None
        }
        return fields | {"attributes": attributes or None}

    def _parsed(self, row: Mapping[str, str]) -> dict[str, Any]:
        fields = {}
        for field, cell in row.items():
            name, parse = self.parsers[field]
            if (value := self._cell(parse, self.layout.fields[field], cell)) not in (None, ""):
                fields[name] = value
        return fields

    def _cell(self, parse: Callable[[str], Any], place: int, cell: str) -> Any:
        try:
            return parse(cell)
        except (ValueError, OverflowError) as error:
            raise ValueError(fault(self.header[place].strip() or "cell", cell, error)) from None


def _track_id(fields: dict[str, Any]) -> str:
    if "track" in fields:
        return str(fields["track"])
    if "title" not in fields:
        raise ValueError("the title is empty")
    artist = fields.get("artist", "")
    return cells.song_id(artist if isinstance(artist, str) else LIST.join(artist), fields["title"])


def _checked[E: (Track, User)](fields: dict[str, Any], kind: type[E]) -> E:
    try:
        return msgspec.convert(fields, kind)
    except msgspec.ValidationError as error:
        raise ValueError(str(error)) from None
