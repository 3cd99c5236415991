"""Parsing single cells. A ValueError's text completes a sentence, as `explain` shows."""

import math
import re
import unicodedata
from collections.abc import Sequence

import numpy as np
import xxhash

from streamrec.importers.tables import LIST_SEPARATOR
from streamrec.messages.values import MAX_ID

MISSING = {"", "-", "--", "\\n", "na", "n/a", "#n/a", "nan", "nat", "none", "null"}
MISSING_NAMES = {"\\n", "n/a", "#n/a", "nan", "null"}  # fewer, since NA may be Namibia
FLAGS = dict.fromkeys(("true", "t", "yes", "y", "1", "1.0", "x", "wahr", "vrai"), True)
FLAGS |= dict.fromkeys(("false", "f", "no", "n", "0", "0.0", "falsch", "faux"), False)
WITH_THOUSANDS = re.compile(r"[1-9]\d{0,2}(?:([,.' ])\d{3})(?:\1\d{3})*(?!\1)([.,]\d+)?")
H_M_S = re.compile(r"(?:(\d+):)?(\d+):(\d+(?:\.\d+)?)")
CONTROL_CHARACTERS = re.compile(r"[\x00-\x1e\x7f\xa0\ufeff]+")
ROUNDED = re.compile(r"\d([.,]\d{1,6})?E\+\d\d")  # what a spreadsheet makes of a long number
LOST_DIGITS = "has lost its last digits; save the column in full"
# Not 02139, which is a postcode, nor 1,200, which may be two numbers.
PLAIN_NUMBER = re.compile(r"-?(0|[1-9]\d{0,14}(?!,\d{3}$))([.,]\d+)?([eE][+-]\d\d?)?", re.ASCII)
MAX_DURATION_MS = 1e10
# A duration with no unit is in seconds below this: few tracks last 3 hours, or under 10 s.
MAX_BARE_SECONDS = 10_000
# Exports and tags spell the same title with different quotation marks and dashes.
PLAIN_PUNCTUATION = str.maketrans("\u2018\u2019\u201c\u201d\u2010\u2013\u2014", "''\"\"---")


def explain(column: str, cell: str, why: object) -> str:
    """Return a message such as "`rating` 'good' is not a number"."""
    return f"`{column}` {cell[:60]!r} {why}" if cell.strip() else f"`{column}` {why}"


def text(cell: str) -> str:
    if cell.isascii() and cell.isprintable():
        return "" if cell == "\\N" else cell.strip()  # a database's NULL
    try:
        cell.encode()
    except UnicodeError:
        raise ValueError("has bytes that are not text in the file's encoding") from None
    return unicodedata.normalize("NFC", CONTROL_CHARACTERS.sub(" ", cell)).strip()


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
    name = f"{artist.replace(LIST_SEPARATOR, ', ')} - {title}" if artist else title
    name = " ".join(name.casefold().split())
    if not name.isascii():
        name = unicodedata.normalize("NFC", name).translate(PLAIN_PUNCTUATION)
    if len(name) > MAX_ID:
        return f"{name[: MAX_ID - 17]} {xxhash.xxh64_hexdigest(name.encode())}"
    return name


def is_missing(cell: str) -> bool:
    """Only for numbers, dates and flags: an artist may really be called `NA`."""
    return cell.strip().lower() in MISSING


def number(cell: str, whole: bool = False) -> float:
    """Return NaN if missing. `1.500` is 1500 for a `whole` quantity, and otherwise 1.5."""
    if cell.isdecimal() and len(cell) < 20:
        return float(cell)
    if is_missing(cell):
        return math.nan
    digits = unicodedata.normalize("NFKC", cell).strip().replace("\u2212", "-")
    if (found := WITH_THOUSANDS.fullmatch(digits)) and (whole or found[2] or found[1] in "' "):
        digits = digits.replace(found[1], "")
    try:
        value = float(digits.replace(",", "."))
    except ValueError:
        value = math.nan
    if not math.isfinite(value):
        raise ValueError("is not a number")
    return value


def whole_numbers(column: Sequence[str]) -> np.ndarray | None:
    """Parse a column at once if it holds nothing but digits, as most do."""
    return np.array(column, np.float64) if all(column) and "".join(column).isdecimal() else None


def milliseconds(cell: str, unit: float | None = 1) -> float:
    """Return a duration written like `3:45`, or as a number of `unit` milliseconds."""
    if ":" in cell and (clock := H_M_S.fullmatch(cell.strip())):
        hours, minutes, seconds = map(float, clock.groups("0"))
        if unit is None and hours and not seconds:  # a spreadsheet takes 3:45 for 03:45:00
            hours, minutes, seconds = 0, hours, minutes
        length = 1000 * (3600 * hours + 60 * minutes + seconds)
    else:
        length = number(cell, whole=unit == 1)
        length *= unit or (1000 if length < MAX_BARE_SECONDS else 1)
    if length < 0 or length > MAX_DURATION_MS:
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
    if (cell := text(cell)).lower() in MISSING_NAMES:
        return None
    if cell.startswith("[") and cell.endswith("]"):
        parts = [part.strip(" '\"") for part in cell[1:-1].split(",")]
    else:
        parts = cell.split(next((s for s in (LIST_SEPARATOR, "|", ";") if s in cell), ","))
    return tuple(p for p in map(str.strip, parts) if p and p != "(no genres listed)") or None


def attribute(cell: str) -> str | bool | int | float | tuple[str, ...] | None:
    """Return a number or a flag only where the cell can be nothing else."""
    value = text(cell)
    if PLAIN_NUMBER.fullmatch(value):
        return int(value) if value.lstrip("-").isdecimal() else float(value.replace(",", "."))
    if value.lower() in ("true", "false"):
        return flag(value)
    if not value or value.lower() in MISSING_NAMES:
        return None
    return tuple(value.split(LIST_SEPARATOR)) if LIST_SEPARATOR in value else value
