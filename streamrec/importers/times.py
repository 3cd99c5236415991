"""A column of times. Nothing here depends on the machine's locale or time zone."""

import math
import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from datetime import UTC, datetime, timedelta, timezone, tzinfo
from functools import lru_cache

import numpy as np
from dateutil import parser
from numpy.typing import NDArray

from streamrec.errors import StreamrecError
from streamrec.importers import cells
from streamrec.messages.values import MILLISECONDS_FROM

Moment = tuple[float, float]  # seconds since 1970 or NaN, and seconds east of UTC

ISO = re.compile(r"\d{4}-\d\d-\d\d([T ]\d\d:\d\d(:\d\d(\.\d+)?)?(Z|[+-]\d\d(:?\d\d)?)?)?", re.ASCII)
_TO_THE_MINUTE = r"\d{4}-\d\d-\d\d[T ]\d\d:\d\d(?::\d\d(?:\.\d{1,6})?)?"
ALL_ISO, ALL_ISO_IN_UTC = (
    re.compile(rf"(?:{_TO_THE_MINUTE}{z}\n)*+", re.ASCII) for z in ("Z?", "Z")
)
DIGITS = re.compile(r"(19|20)\d\d[01]\d[0-3]\d(\d{4}|\d{6})?")  # 20240305, or 20240305193000
NUMBER = re.compile(r"-?(\d+([.,]\d+)?([eE]\+?\d+)?|\d{1,3}([,.'\s]\d{3})+([.,]\d+)?)")
# The day and the month, in an order that the cell alone may not tell.
DAY_AND_MONTH = re.compile(r"(?<![\d:/.-])(\d\d?)([/.-]) ?(\d\d?)\2 ?(\d{4}|\d\d)(?!\d)")
CLOCK = re.compile(r"(?<![\d:+-])(\d\d?):([0-5]\d)(?::([0-5]\d(?:\.\d+)?))?(?![\d:])")
DOTTED_CLOCK = re.compile(r"(?<=\d{4} )(\d\d?)\.(\d\d)(?:\.(\d\d))?$")  # as in Finland and Denmark
NAMED_ZONE = re.compile(r"(?i:UTC|GMT)(?: ?([+-])([01]?\d):?([0-5]\d)?)?")
MIDNIGHT = re.compile(r"[T ]00?:00(:00(\.0+)?)?Z?$")
# dateutil reads GMT+1 as POSIX does, an hour to the west, which nobody means.
BEFORE_OFFSET = re.compile(r"(GMT|UTC)(?=[+-]\d)| \(.*\)$")

SERIAL_EPOCH, SERIAL_DAYS = datetime(1899, 12, 30), (25_569, 80_000)  # 1970 to 2119
NO_YEAR = datetime(4, 1, 1)
UNDATED: Moment = (math.nan, 0)


class Times:
    """Reads one column. Times that name no zone are in `zone`."""

    def __init__(self, zone: tzinfo | None, day_first: bool | None, serial: bool = False) -> None:
        self.zone, self.day_first, self.serial = zone or UTC, day_first, serial
        self._written = lru_cache(1 << 18)(self._parse)

    def __call__(self, cell: str) -> Moment:
        cell = cell.strip()
        if ISO.fullmatch(cell):
            try:
                return self._placed(datetime.fromisoformat(cell))
            except ValueError:
                raise ValueError("is not a date") from None
        if ":" not in cell and NUMBER.fullmatch(cell) and not DIGITS.fullmatch(cell):
            return self._counted(cell)
        if ":" not in cell:
            cell = DOTTED_CLOCK.sub(lambda found: ":".join(found.groups("00")), cell)
        if not (clock := CLOCK.search(cell)):
            return UNDATED if cells.is_missing(cell) else self._placed(self._written(cell))
        # dateutil is slow, so it gets a day's rows as one o'clock, in their half of the day.
        hour = int(clock[1])
        asked = hour if hour in (0, 12) or hour > 23 else 1 if hour < 12 else 13
        moment = self._written(f"{cell[: clock.start()]}{asked}:00{cell[clock.end() :]}")
        past = 3600 * (hour - asked) + 60 * int(clock[2]) + float(clock[3] or 0)
        return self._placed(moment + timedelta(0, past))

    def at_once(self, column: Sequence[str]) -> NDArray[np.float64] | None:
        """Return the seconds of a column as programs write it: epoch times, or ISO in UTC."""
        if (counts := cells.whole_numbers(column)) is not None:
            # Shorter and longer numbers may be days, or dates without their separators.
            usual = counts.min() >= 1e8 and counts.max() < 1e13 and not DIGITS.fullmatch(column[0])
            return np.where(counts < MILLISECONDS_FROM, counts, counts / 1000) if usual else None
        joined = "\n".join([*column, ""])
        if (ALL_ISO if self.zone == UTC else ALL_ISO_IN_UTC).fullmatch(joined) and column:
            with suppress(ValueError):  # a day that doesn't exist
                moments = np.array(joined.replace("Z", "").split("\n")[:-1], "M8[us]")
                return moments.astype(np.int64) / 1e6 if len(moments) == len(column) else None
        return None

    def _counted(self, cell: str) -> Moment:
        count = cells.number(cell, whole=not self.serial)
        if self.serial and count < SERIAL_DAYS[1]:
            return self._placed(SERIAL_EPOCH + timedelta(seconds=round(max(count, 0) * 86_400)))
        if cells.ROUNDED.fullmatch(cell.upper()):
            raise ValueError(cells.LOST_DIGITS)
        while count >= MILLISECONDS_FROM:  # or microseconds, or nanoseconds
            count /= 1000
        return count, 0

    def _parse(self, cell: str) -> datetime:
        pair = DAY_AND_MONTH.search(cell)
        if pair and pair[2] == "-" and len(pair[4]) == 2:
            raise ValueError("may begin or end with the year; write the year in full")
        try:
            moment = parser.parse(
                BEFORE_OFFSET.sub("", cell),
                default=NO_YEAR,
                dayfirst=bool(pair and self.day_first),
                tzinfos=_stated_offset,
            )
            moment.utcoffset()  # refuses one of a day or more
        except KeyError:
            raise ValueError("names a zone by letters; write an offset such as +01:00") from None
        except ValueError, ArithmeticError:
            raise ValueError("is not a date") from None
        if moment.year == NO_YEAR.year:
            raise ValueError("has no year")
        if pair and moment.day != int(pair[1 if self.day_first else 3]):
            raise ValueError(f"doesn't have the {'day' if self.day_first else 'month'} first")
        return moment if moment.tzinfo else moment.replace(tzinfo=self.zone)

    def _placed(self, moment: datetime) -> Moment:
        if moment.tzinfo is None:
            moment = moment.replace(tzinfo=self.zone)
        offset = moment.utcoffset()
        return moment.timestamp(), offset.total_seconds() if offset else 0


def _stated_offset(name: str | None, offset: int | None) -> int | None:
    """Without this, dateutil gives letters such as CST the machine's own meaning, or none."""
    if name and offset is None:
        raise KeyError(name)
    return offset


def zone_named_in(header: str) -> tzinfo | None:
    """Return the zone of a column such as `utc_time` or `Time (UTC+01:00)`."""
    if not (found := NAMED_ZONE.search(header)):
        return None
    sign, hours, minutes = found.groups("0")
    return timezone(timedelta(hours=int(hours), minutes=int(minutes)) * (-1 if sign == "-" else 1))


def joined(date: str, clock: str) -> str:
    """Return a time that is given in two columns. Either may hold the whole of it."""
    date, clock = MIDNIGHT.sub("", date.strip()), clock.strip()
    if ":" in date or not clock:
        return date
    is_whole = sum(map(str.isdecimal, clock)) >= 8 and not re.match(r"\d\d?:|0[.,]", clock)
    return clock if is_whole else f"{date} {clock}"


def is_serial(sample: Iterable[str]) -> bool:
    """Return whether the numbers among these cells count days, as spreadsheets do."""
    found = [cell.strip() for cell in sample if NUMBER.fullmatch(cell.strip())]
    days = [re.fullmatch(r"(\d{5})([.,]\d+)?", cell) for cell in found]
    likely = sum(1 for day in days if day and SERIAL_DAYS[0] <= int(day[1]) < SERIAL_DAYS[1])
    return likely > 0.9 * len(found)


def is_day_first(name: str, column: Iterable[str]) -> bool:
    """Return the order of day and month, by the first cell that can be read only one way."""
    unclear = None
    for pair in filter(None, map(DAY_AND_MONTH.search, column)):
        first, second = int(pair[1]), int(pair[3])
        if (first > 12) != (second > 12):
            return first > 12
        if first != second and pair[2] != ".":  # those who write dots put the day first
            unclear = unclear or pair[0]
    if unclear:
        raise StreamrecError(
            f"{name}: dates such as {unclear} may have the day or the month first. "
            "Add --dates day-first or --dates month-first."
        )
    return True
