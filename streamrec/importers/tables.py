"""Rows of text cells, from delimited text, workbooks and Parquet."""

import csv
import io
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import date, time, timedelta
from functools import partial
from itertools import chain, islice
from typing import Any, TextIO

import pyarrow as pa
from python_calamine import CalamineError, CalamineWorkbook

from streamrec.errors import StreamrecError
from streamrec.importers.report import SkippedRow
from streamrec.importers.sources import Source, UnknownFormat

type Row = tuple[int, list[str] | SkippedRow]  # with its line number
type Rows = Callable[[], Iterator[Row]]  # each call starts again at the first row

LIST_SEPARATOR = "\x1f"  # between the items of a cell that was a list
HEAD_CHARACTERS, SAMPLE_ROWS = 1 << 14, 2000  # how much of a file is read to recognise it
# Bytes that didn't decode, or what UTF-8 looks like when it is read as Latin-1.
UNDECODED, MISREAD_UTF8 = re.compile("[\udc80-\udcff]"), re.compile("[\xc2-\xef][\x80-\xbf]")


@dataclass(frozen=True)
class Table:
    name: str
    format: str  # as the user is told, such as "a Rockbox log"
    header: list[str]
    rows: Rows
    personal: bool = False  # one listener's export, whom --user may rename
    unchecked_text: TextFile | None = None  # its file, unless the user named the encoding

    def __post_init__(self) -> None:
        # Column names may become attributes and context keys, which must be valid Unicode.
        self.header[:] = (name.encode(errors="replace").decode() for name in self.header)

    def sample(self, column: int) -> list[str]:
        """Return the first cells of a column."""
        return ["".join(row[column : column + 1]).strip() for row in sample_rows(self.rows)]

    def padded_rows(self) -> Iterator[Row]:
        """Yield the rows that aren't blank, each with exactly one cell for each column."""
        width = len(self.header)
        for line, row in self.rows():
            if isinstance(row, list) and (len(row) != width or not row[0].strip()):
                if "".join(row).strip()[:3] in ("", "```"):  # blank, or a pasted Markdown fence
                    continue
                if "".join(row[width:]).strip():
                    reason = f"the row has {len(row)} cells, but there are {width} columns"
                    row = SkippedRow(reason, invalid=True)
                else:
                    row = row[:width] + [""] * (width - len(row))
            yield line, row


@dataclass(frozen=True)
class TextFile:
    source: Source
    encoding: str
    declared: bool = False  # by the user or a byte-order mark, which overrules a format's own

    @contextmanager
    def open(self, errors: str = "surrogateescape") -> Iterator[TextIO]:
        """Bytes that don't decode are kept as surrogates, so that their line can be reported."""
        with self.source.open() as file:
            try:
                yield io.TextIOWrapper(file, self.encoding, errors)
            except UnicodeError:
                message = f"{self.source.name} is not whole {self.encoding} text."
                raise UnknownFormat(message) from None

    def head(self) -> str:
        with self.open("replace") as file:
            return file.read(HEAD_CHARACTERS)

    def check_encoding(self) -> None:
        """Raise StreamrecError at the first line that shows the encoding to be wrong."""
        wrong, expected, example = UNDECODED, "UTF-8", "cp1252 for Excel's CSV in western languages"
        if self.encoding == "latin-1":
            wrong, expected, example = MISREAD_UTF8, "Latin-1", "utf-8"
        with self.open() as file:
            for line, content in enumerate(file, 1):
                if not content.isascii() and (found := wrong.search(content)):
                    near = content[max(found.start() - 20, 0) : found.end() + 20].strip()
                    raise StreamrecError(
                        f"{self.source.name}, line {line}: {wrong.sub('?', near)!r} is not "
                        f"{expected}. Save the file as {expected}, or name its encoding, as in "
                        f"--encoding {example}."
                    )


def sample_rows(rows: Rows) -> list[list[str]]:
    return [row for _, row in islice(rows(), SAMPLE_ROWS) if isinstance(row, list)]


def read_delimited(text: TextFile) -> Rows:
    """Return the rows of CSV, whatever its delimiter."""
    from clevercsv import Detector  # slow to import

    lines = text.head().replace("\0", "").split("\n")[:60]
    sample = "\n".join(lines[:-1] or lines)
    dialect = Detector().detect(sample, delimiters=list(",;\t|"))
    if dialect and dialect.delimiter == "\t" and not dialect.quotechar and '"' in sample:
        return partial(read_unquoted, text, "\t")  # as databases write it
    return partial(_read_csv, text, (dialect and dialect.delimiter) or ",")


def read_unquoted(text: TextFile, separator: str) -> Iterator[tuple[int, list[str]]]:
    """Yield the rows of a format in which a quotation mark is just a character."""
    with text.open() as file:
        for line, content in enumerate(file, 1):
            yield line, content.rstrip("\n").split(separator)


def _read_csv(text: TextFile, delimiter: str) -> Iterator[Row]:
    """An unclosed quotation mark swallows the lines after it, so those are parsed again."""
    current: list[str] = []  # the lines of the row being parsed
    parse = partial(csv.reader, delimiter=delimiter, skipinitialspace=True, strict=True)

    def recorded(lines: Iterator[str]) -> Iterator[str]:
        for content in lines:
            current.append(content)
            yield content

    with text.open() as file:
        line, swallowed = 1, iter(list[str]())
        while True:
            try:
                for row in parse(recorded(chain(swallowed, file))):
                    if len(current) > 1 and {c.count(delimiter) for c in current} == {len(row) - 1}:
                        raise csv.Error("it joins whole rows")
                    yield line, row
                    line += len(current)
                    current.clear()
                return
            except csv.Error as error:
                yield line, SkippedRow(f"a quotation mark is out of place ({error})", invalid=True)
                line, swallowed = line + 1, iter([*current[1:], *swallowed])
                current.clear()


def read_workbook(source: Source) -> dict[str, Rows]:
    """Return the rows of each sheet, under the name by which it is reported."""

    def rows(name: str) -> Iterator[Row]:
        sheet = workbook.get_sheet_by_name(name, load_merged_cells=False)
        for line, values in enumerate(sheet.to_python(skip_empty_area=False), 1):
            yield line, list(map(as_cell, values))

    try:
        with source.open() as file:
            workbook = CalamineWorkbook.from_filelike(file)
    except CalamineError as error:
        raise UnknownFormat(f"{source.name} can't be read as a workbook: {error}") from None
    return {f"{source.name}, sheet {name}": partial(rows, name) for name in workbook.sheet_names}


def read_parquet(source: Source) -> Table:
    from pyarrow.parquet import ParquetFile  # slow to import

    @contextmanager
    def opened() -> Iterator[Any]:
        try:
            with source.on_disk() as path, ParquetFile(path) as file:
                yield file
        except (pa.ArrowException, OSError) as error:
            raise StreamrecError(f"{source.name} can't be read as Parquet: {error}") from None

    def cells(column: Any) -> list[str]:
        if pa.types.is_duration(column.type):
            column = column.cast(pa.duration("us"), safe=False)
        elif not pa.types.is_float64(column.type):
            with suppress(pa.ArrowException):  # lists and raw bytes can't be cast to text
                return list(column.cast(pa.string()).fill_null("").to_pylist())
        return list(map(as_cell, column.to_pylist()))

    def flat(table: Any) -> Any:
        return flat(table.flatten()) if any(map(pa.types.is_struct, table.schema.types)) else table

    def rows() -> Iterator[Row]:
        with opened() as file:
            tables = (flat(pa.table(batch)) for batch in file.iter_batches())
            batches = (zip(*map(cells, table.columns), strict=True) for table in tables)
            yield from enumerate(map(list, chain.from_iterable(batches)), 1)

    with opened() as file:
        return Table(
            source.name, "a table", flat(file.schema_arrow.empty_table()).column_names, rows
        )


def as_cell(value: Any) -> str:
    """Return a typed value as a person would write it in a text file."""
    match value:
        case None:
            return ""
        case float():
            return "" if value != value else repr(value).removesuffix(".0")
        case list():
            return LIST_SEPARATOR.join(as_cell(v) for v in value if not isinstance(v, list))
        case dict():
            return name if isinstance(name := value.get("name"), str) else ""
        case bytes():
            return value.hex()
        case date() | time():
            return value.isoformat()
        case timedelta():
            return f"0:{value.total_seconds():f}"
    return str(value)
