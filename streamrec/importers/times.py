"""Parsing a column of times. Nothing here depends on the machine's locale or time zone."""

import math
import re
from collections.abc import Iterable, Sequence
from datetime import UTC, datetime, timedelta, timezone, tzinfo
from functools import lru_cache

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from dateutil import parser

from streamrec.errors import StreamrecError
from streamrec.importers import cells
from streamrec.messages.values import MILLISECONDS_FROM

type Timestamp = tuple[float, float]  # seconds since 1970 or NaN, and seconds east of UTC

NUMBER = re.compile(r"-?(\d+([.,]\d+)?([eE]\+?\d+)?|\d{1,3}([,.'\s]\d{3})+([.,]\d+)?)")
COMPACT_DATE = re.compile(r"(19|20)\d\d[01]\d[0-3]\d(\d{4}|\d{6})?")  # 20240305, 20240305193000
# The day and the month, in an order that the cell alone may not tell.
DAY_AND_MONTH = re.compile(r"(?<![\d:/.-])(\d\d?)([/.-]) ?(\d\d?)\2 ?(\d{4}|\d\d)(?!\d)")
DOTTED_TIME = re.compile(r"(?<=\d{4} )(\d\d?)\.(\d\d)(?:\.(\d\d))?$")  # as in Finland and Denmark
# dateutil reads GMT+1 as POSIX does, an hour to the west, which nobody means.
ZONE_NAME_BESIDE_OFFSET = re.compile(r"(GMT|UTC)(?=[+-]\d)| \(.*\)$")

SERIAL_EPOCH, SERIAL_DAYS = datetime(1899, 12, 30), range(25_569, 80_000)  # 1970 to 2119
NO_YEAR = datetime(4, 1, 1)
UNDATED: Timestamp = (math.nan, 0)


class TimeParser:
    """Times that name no zone are in `zone`. If `serial`, numbers are a spreadsheet's days."""

    def __init__(self, zone: tzinfo | None, day_first: bool | None, serial: bool = False) -> None:
        self.zone, self.day_first, self.serial = zone or UTC, day_first, serial
        self._parse_text = lru_cache(1 << 18)(self._parse_text)  # type: ignore[method-assign]

    def parse(self, cell: str) -> Timestamp:
        if NUMBER.fullmatch(cell := cell.strip()) and not COMPACT_DATE.fullmatch(cell):
            return self._parse_number(cell)
        return UNDATED if cells.is_missing(cell) else self._parse_text(cell)

    def parse_column(self, column: Sequence[str]) -> np.ndarray:
        """Return the times and the offsets. Raise ValueError unless all are epoch or all ISO."""
        counts = cells.whole_numbers(column)
        if counts is not None and not COMPACT_DATE.fullmatch(column[0]):
            if counts.min() < 1e8 or counts.max() >= 1e13:
                raise ValueError("the unit is neither seconds nor milliseconds")
            seconds = np.where(counts < MILLISECONDS_FROM, counts, counts / 1000)
            return np.stack([seconds, np.zeros_like(seconds)])
        written, zoned = pa.array([cell or None for cell in column]), pa.timestamp("us", self.zone)
        bare = pc.replace_substring_regex(written.cast("string"), r"(Z|[+-]\d\d:?\d\d|\+\d\d)$", "")
        local = bare.cast(pa.timestamp("us"))
        utc = pc.assume_timezone(local, zoned.tz) if bare == written else written.cast(zoned)
        seconds, wall_clock = (np.array(times.cast("int64")) / 1e6 for times in (utc, local))
        return np.stack([seconds, (wall_clock - seconds).round()])

    def _parse_number(self, cell: str) -> Timestamp:
        count = cells.number(cell, not self.serial)
        if self.serial and count < SERIAL_DAYS.stop:
            return self._timestamp(SERIAL_EPOCH + timedelta(seconds=round(max(count, 0) * 86_400)))
        if "+" in cell and cells.ROUNDED.fullmatch(cell.upper()):
            raise ValueError(cells.LOST_DIGITS)
        while count >= MILLISECONDS_FROM:  # or microseconds, or nanoseconds
            count /= 1000
        return count, 0

    def _parse_text(self, cell: str) -> Timestamp:
        pair = DAY_AND_MONTH.search(cell)
        if pair and pair[2] == "-" and len(pair[4]) == 2:
            raise ValueError("may begin or end with the year; write the year in full")
        cell = DOTTED_TIME.sub(lambda found: ":".join(found.groups("00")), cell)
        try:
            moment = parser.parse(
                ZONE_NAME_BESIDE_OFFSET.sub("", cell),
                default=NO_YEAR,
                dayfirst=bool(pair and self.day_first),
                tzinfos=_stated_offset,
            )
            timestamp = self._timestamp(moment)  # refuses an offset of a day or more
        except KeyError:
            raise ValueError("names a zone by letters; write an offset such as +01:00") from None
        except ValueError, ArithmeticError:
            raise ValueError("is not a date") from None
        if moment.year == NO_YEAR.year:
            raise ValueError("has no year")
        if pair and moment.day != int(pair[1 if self.day_first else 3]):
            raise ValueError(f"doesn't have the {'day' if self.day_first else 'month'} first")
        return timestamp

    def _timestamp(self, moment: datetime) -> Timestamp:
        moment = moment.replace(tzinfo=moment.tzinfo or self.zone)
        return moment.timestamp(), (moment.utcoffset() or timedelta()).total_seconds()


def _stated_offset(name: str | None, offset: int | None) -> int | None:
    """Without this, dateutil gives letters such as CST the machine's own meaning, or none."""
    if name and offset is None:
        raise KeyError(name)
    return offset


def zone_named_in(header: str) -> tzinfo | None:
    """Return the zone of a column such as `utc_time` or `Time (UTC+01:00)`."""
    if not (found := re.search(r"(?i:UTC|GMT)(?: ?([+-])([01]?\d):?([0-5]\d)?)?", header)):
        return None
    sign, hours, minutes = found.groups("0")
    return timezone(timedelta(hours=int(hours), minutes=int(minutes)) * (-1 if sign == "-" else 1))


def join_date_and_time(date: str, time: str) -> str:
    """Return a time that is given in two columns. Either may hold the whole of it."""
    date, time = re.sub(r"[T ]00?:00(:00(\.0+)?)?Z?$", "", date.strip()), time.strip()
    if ":" in date or not time:
        return date
    has_date = sum(map(str.isdecimal, time)) >= 8 and not re.match(r"\d\d?:|0[.,]", time)
    return time if has_date else f"{date} {time}"


def is_serial(sample: Iterable[str]) -> bool:
    """Return whether the numbers among these cells count days, as spreadsheets do."""
    numbers = list(filter(NUMBER.fullmatch, map(str.strip, sample)))
    days = [int(cell[:5]) for cell in numbers if re.fullmatch(r"\d{5}([.,]\d+)?", cell)]
    return sum(day in SERIAL_DAYS for day in days) > 0.9 * len(numbers)


def is_day_first(name: str, column: Iterable[str]) -> bool:
    """Return the order of day and month, by the first cell that can be read only one way."""
    ambiguous = None
    for pair in filter(None, map(DAY_AND_MONTH.search, column)):
        first, second = int(pair[1]), int(pair[3])
        if (first > 12) != (second > 12):
            return first > 12
        if first != second and pair[2] != ".":  # those who write dots put the day first
            ambiguous = ambiguous or pair[0]
    if ambiguous:
        raise StreamrecError(
            f"{name}: dates such as {ambiguous} may have the day or the month first. "
            "Add --dates day-first or --dates month-first."
        )
    return True
