"""Cells as people write them, to values. A ValueError's text follows the cell in the report."""

import math
import re
import unicodedata
from collections.abc import Sequence

import numpy as np
import xxhash
from numpy.typing import NDArray

from streamrec.importers.tables import LIST
from streamrec.messages.values import MAX_ID

MISSING = {"", "-", "--", "\\n", "na", "n/a", "#n/a", "nan", "nat", "none", "null"}
NO_NAME = {"\\n", "n/a", "#n/a", "nan", "null"}  # among tags and attributes, where NA is Namibia
FLAGS = dict.fromkeys(("true", "t", "yes", "y", "1", "1.0", "x", "wahr", "vrai"), True)
FLAGS |= dict.fromkeys(("false", "f", "no", "n", "0", "0.0", "falsch", "faux"), False)
GROUPED = re.compile(r"[1-9]\d{0,2}(?:([,.' ])\d{3})(?:\1\d{3})*(?!\1)([.,]\d+)?")
CLOCK = re.compile(r"(?:(\d+):)?(\d+):(\d+(?:\.\d+)?)")
CONTROLS = re.compile(r"[\x00-\x1e\x7f\xa0\ufeff]+")
ROUNDED = re.compile(r"\d([.,]\d{1,6})?E\+\d\d")  # what a spreadsheet makes of a long number
LOST_DIGITS = "has lost its last digits; save the column in full"
# Not 02139, which is a postcode, nor 1,200, which may be two numbers.
PLAIN_NUMBER = re.compile(r"-?(0|[1-9]\d{0,14}(?!,\d{3}$))([.,]\d+)?([eE][+-]\d\d?)?", re.ASCII)
LONGEST_MS = 1e10
# A bare length is in seconds below this: few tracks last three hours, or under ten seconds.
MILLISECONDS_FROM = 10_000
# Exports and tags differ in these, for one and the same song.
PLAIN_PUNCTUATION = str.maketrans("\u2018\u2019\u201c\u201d\u2010\u2013\u2014", "''\"\"---")


def text(cell: str) -> str:
    if cell.isascii() and cell.isprintable():
        return "" if cell == "\\N" else cell.strip()  # a database's NULL
    try:
        cell.encode()
    except UnicodeError:
        raise ValueError("has bytes that are not text in the file's encoding") from None
    return unicodedata.normalize("NFC", CONTROLS.sub(" ", cell)).strip()


def identifier(cell: str) -> str:
    name = text(cell)
    if name.startswith('="') and name.endswith('"'):  # ="007" keeps its zeros in a spreadsheet
        name = name[2:-1]
    if not 0 < len(name) <= MAX_ID:
        raise ValueError(f"is longer than {MAX_ID} characters" if name else "is empty")
    if ROUNDED.fullmatch(name):
        raise ValueError(LOST_DIGITS)
    # A spreadsheet or pandas writes 42 as 42.0 once its column has an empty cell.
    return name[:-2] if name.endswith(".0") and name[:-2].isdecimal() else name


def song_id(artist: str, title: str) -> str:
    """Return the id that a song has whichever export or audio file it comes from."""
    name = f"{artist.replace(LIST, ', ')} - {title}" if artist else title
    name = " ".join(name.casefold().split())
    if not name.isascii():
        name = unicodedata.normalize("NFC", name).translate(PLAIN_PUNCTUATION)
    if len(name) > MAX_ID:
        return f"{name[: MAX_ID - 17]} {xxhash.xxh64_hexdigest(name.encode())}"
    return name


def is_missing(cell: str) -> bool:
    """Only for numbers, dates and flags. As a name, `NA` is a name."""
    return cell.strip().lower() in MISSING


def number(cell: str, whole: bool = False) -> float:
    """Return NaN if missing. `1.500` is 1500 for a `whole` quantity, and otherwise 1.5."""
    if cell.isdecimal() and len(cell) < 20:
        return float(cell)
    if is_missing(cell):
        return math.nan
    spelt = unicodedata.normalize("NFKC", cell).strip().replace("\u2212", "-")
    if (grouped := GROUPED.fullmatch(spelt)) and (whole or grouped[2] or grouped[1] in "' "):
        spelt = spelt.replace(grouped[1], "")
    try:
        value = float(spelt.replace(",", "."))
    except ValueError:
        value = math.nan
    if not math.isfinite(value):
        raise ValueError("is not a number")
    return value


def whole_numbers(column: Sequence[str]) -> NDArray[np.float64] | None:
    """Return a column of nothing but digits, which is the usual one, without a call for each."""
    if not (all(column) and "".join(column).isdecimal()):
        return None
    return np.fromiter(map(float, column), np.float64, len(column))


def milliseconds(cell: str, unit: float | None = 1) -> float:
    """Return a length written like `3:45`, or as a number of `unit` milliseconds."""
    if ":" in cell and (clock := CLOCK.fullmatch(cell.strip())):
        hours, minutes, seconds = map(float, clock.groups("0"))
        if unit is None and hours and not seconds:  # a spreadsheet takes 3:45 for 03:45:00
            hours, minutes, seconds = 0, hours, minutes
        length = 1000 * (3600 * hours + 60 * minutes + seconds)
    else:
        length = number(cell, whole=unit == 1)
        length *= unit or (1000 if length < MILLISECONDS_FROM else 1)
    if length < 0 or length > LONGEST_MS:
        raise ValueError("is not a possible length")
    return length


def flag(cell: str) -> bool | None:
    if is_missing(cell):
        return None
    try:
        return FLAGS[cell.strip().lower()]
    except KeyError:
        raise ValueError("is neither true nor false") from None


def names(cell: str) -> tuple[str, ...] | None:
    """Split tags or countries, as in `rock|pop`, `rock; pop` or `['rock', 'pop']`."""
    if (cell := text(cell)).lower() in NO_NAME:
        return None
    if cell.startswith("[") and cell.endswith("]"):
        parts = [part.strip(" '\"") for part in cell[1:-1].split(",")]
    else:
        parts = cell.split(next((mark for mark in (LIST, "|", ";") if mark in cell), ","))
    return tuple(p for p in map(str.strip, parts) if p and p != "(no genres listed)") or None


def attribute(cell: str) -> str | bool | int | float | tuple[str, ...] | None:
    """Return a number or a flag only where the cell can be nothing else."""
    value = text(cell)
    if PLAIN_NUMBER.fullmatch(value):
        return int(value) if value.lstrip("-").isdecimal() else float(value.replace(",", "."))
    if value.lower() in ("true", "false"):
        return flag(value)
    if not value or value.lower() in NO_NAME:
        return None
    return tuple(value.split(LIST)) if LIST in value else value
