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

from streamrec.errors import StreamrecError
from streamrec.importers.options import Unrecognised
from streamrec.importers.sources import Source
from streamrec.importers.tally import Aside

Row = tuple[int, list[str] | Aside]  # with its line
Rows = Callable[[], Iterator[Row]]

LIST = "\x1f"  # between the items of a cell that was a list
HEAD = 1 << 14  # characters by which a text is recognised
UNDECODED = re.compile("[\udc80-\udcff]")
SAMPLE = 2000  # rows by which a table's columns are judged


@dataclass(frozen=True)
class Table:
    """A header, and rows that can be read any number of times."""

    name: str
    kind: str
    header: list[str]
    rows: Rows
    personal: bool = False  # one listener's export, whom --user may rename
    presumed: Text | None = None  # its file, if that was taken for Unicode unasked

    def __post_init__(self) -> None:
        # Its names may become attributes and context keys, which must be whole text.
        self.header[:] = (name.encode(errors="replace").decode() for name in self.header)

    def sample(self, place: int) -> list[str]:
        """Return the first cells of a column."""
        return ["".join(row[place : place + 1]).strip() for row in sample_of(self.rows)]


@dataclass(frozen=True)
class Text:
    source: Source
    encoding: str

    @contextmanager
    def open(self, errors: str = "surrogateescape") -> Iterator[TextIO]:
        """Bytes that don't decode are kept as surrogates, so that their line can be named."""
        with self.source.open() as file:
            try:
                yield io.TextIOWrapper(file, self.encoding, errors)
            except UnicodeError:
                raise Unrecognised(
                    f"{self.source.name} is not whole {self.encoding} text."
                ) from None

    def head(self, size: int = HEAD) -> str:
        with self.open("replace") as file:
            return file.read(size)

    def verify(self) -> None:
        """Refuse another encoding. Names have too few accents to tell code pages apart."""
        with self.open() as file:
            for line, content in enumerate(file, 1):
                if not content.isascii() and (found := UNDECODED.search(content)):
                    near = content[max(found.start() - 20, 0) : found.end() + 20].strip()
                    raise StreamrecError(
                        f"{self.source.name}, line {line}: {UNDECODED.sub('?', near)!r} is not "
                        "UTF-8. Save the file as UTF-8, or name its encoding, as in "
                        "--encoding cp1252 for Excel's CSV in western languages."
                    )


def sample_of(rows: Rows) -> list[list[str]]:
    return [row for _, row in islice(rows(), SAMPLE) if isinstance(row, list)]


def too_wide(row: list[str], width: int) -> Aside:
    return Aside(f"the row has {len(row)} cells, but there are {width} columns", bad=True)


def delimited(text: Text) -> Rows:
    """Return the rows of CSV, whatever its delimiter."""
    from clevercsv import Detector

    lines = text.head().replace("\0", "").split("\n")[:60]
    sample = "\n".join(lines[:-1] or lines)
    dialect = Detector().detect(sample, delimiters=list(",;\t|"))
    if dialect and dialect.delimiter == "\t" and not dialect.quotechar and '"' in sample:
        return partial(unquoted, text, "\t")  # as databases write it
    return partial(_csv_rows, text, (dialect and dialect.delimiter) or ",")


def unquoted(text: Text, separator: str) -> Iterator[tuple[int, list[str]]]:
    """Yield the rows of a format in which a quotation mark is just a character."""
    with text.open() as file:
        for line, content in enumerate(file, 1):
            yield line, content.rstrip("\n").split(separator)


def _csv_rows(text: Text, delimiter: str) -> Iterator[Row]:
    taken: list[str] = []  # the lines of the row being read

    def noted(lines: Iterator[str]) -> Iterator[str]:
        for content in lines:
            taken.append(content)
            yield content

    with text.open() as file:
        line, again = 1, iter(list[str]())
        while True:
            lines = noted(chain(again, file))
            try:
                for cells in csv.reader(
                    lines, delimiter=delimiter, skipinitialspace=True, strict=True
                ):
                    if len(taken) > 1 and {t.count(delimiter) for t in taken} == {len(cells) - 1}:
                        raise csv.Error("it joins whole rows")
                    yield line, cells
                    line += len(taken)
                    taken.clear()
                return
            except csv.Error as error:
                yield line, Aside(f"a quotation mark is out of place ({error})", bad=True)
                # An open quotation mark swallows the rows after it, which may be good.
                line, again = line + 1, iter([*taken[1:], *again])
                taken.clear()


def sheets(source: Source) -> Iterator[tuple[str, Rows]]:
    """Yield the name and rows of each sheet of a workbook."""
    from python_calamine import CalamineError, CalamineWorkbook

    def rows(name: str) -> Iterator[Row]:
        sheet = workbook.get_sheet_by_name(name, load_merged_cells=False)
        for line, values in enumerate(sheet.to_python(skip_empty_area=False), 1):
            yield line, list(map(as_cell, values))

    try:
        with source.open() as file:
            workbook = CalamineWorkbook.from_filelike(file)
    except CalamineError as error:
        raise Unrecognised(f"{source.name} can't be read as a workbook: {error}") from None
    for name in workbook.sheet_names:
        yield f"{source.name}, sheet {name}", partial(rows, name)


def parquet(source: Source) -> Table:
    import pyarrow as pa
    from pyarrow.parquet import ParquetFile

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
            with suppress(pa.ArrowException):  # lists and raw bytes are no text
                return list(column.cast(pa.string()).fill_null("").to_pylist())
        return list(map(as_cell, column.to_pylist()))

    def flat(table: Any) -> Any:
        return flat(table.flatten()) if any(map(pa.types.is_struct, table.schema.types)) else table

    def rows() -> Iterator[Row]:
        with opened() as file:
            tables = (flat(pa.table(batch)) for batch in file.iter_batches())
            each = (zip(*map(cells, table.columns), strict=True) for table in tables)
            yield from enumerate(map(list, chain.from_iterable(each)), 1)

    with opened() as file:
        header = flat(file.schema_arrow.empty_table()).column_names
    return Table(source.name, "a table", header, rows)


def as_cell(value: Any) -> str:
    """Return a typed value as a person would write it in a text file."""
    match value:
        case str():
            return value
        case None:
            return ""
        case float():
            return "" if value != value else repr(value).removesuffix(".0")
        case list():
            return LIST.join(as_cell(item) for item in value if not isinstance(item, list))
        case dict():
            return name if isinstance(name := value.get("name"), str) else ""
        case bytes():
            return value.hex()
        case date() | time():
            return value.isoformat()
        case timedelta():
            return f"0:{value.total_seconds():f}"
    return str(value)
