"""A table in chunks, parsed a column at a time. A bad cell rejects only its own row."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import batched
from typing import Any

import numpy as np

from streamrec.importers.cells import explain
from streamrec.importers.report import ImportReport, SkippedRow
from streamrec.importers.tables import Row, Table

KEY_SEPARATOR = "\ud800"  # a lone surrogate, which valid text never holds
CHUNK_ROWS = 2000  # few enough to stay in the processor's cache


class Chunk:
    """Some rows as columns, and the first reason for which each was skipped."""

    def __init__(self, table: Table, rows: Sequence[Row]) -> None:
        self.name, self.rows_read = table.name, len(rows)
        self.lines: list[int] = []
        self.rows: list[list[str]] = []
        self.skipped: dict[int, SkippedRow] = {}  # by index in `rows`
        self._not_parsed: list[tuple[int, SkippedRow]] = []  # with their line numbers
        for line, row in rows:
            if isinstance(row, SkippedRow):
                self._not_parsed.append((line, row))
            elif row == table.header:  # as in files that were concatenated
                self._not_parsed.append((line, SkippedRow("repeated headers")))
            else:
                self.lines.append(line)
                self.rows.append(row)
        self.columns = list(zip(*self.rows, strict=True)) or [()] * len(table.header)

    def __len__(self) -> int:
        return len(self.rows)

    def parse[T](
        self, column: Sequence[Any], parser: Callable[[Any], T], default: T, name: str = ""
    ) -> list[T]:
        """Parse each cell. Where that fails, reject the row and put `default`."""
        values: list[T] = []
        remaining = iter(column)
        while True:
            try:
                values.extend(map(parser, remaining))
                return values
            except ValueError as error:
                reason = explain(name, column[len(values)], error) if name else str(error)
                self.skipped.setdefault(len(values), SkippedRow(reason, invalid=True))
                values.append(default)

    def keys(self, columns: Iterable[int]) -> list[str]:
        """Join each row's cells in these columns into one string, which is quick to look up."""
        return list(map(KEY_SEPARATOR.join, zip(*(self.columns[c] for c in columns), strict=True)))

    def skip(self, where: Any, reason: str, invalid: bool = False) -> None:
        for index in np.flatnonzero(where).tolist():
            self.skipped.setdefault(index, SkippedRow(reason, invalid))

    def reject_cells(self, where: Any, column: Sequence[str], name: str, why: str) -> None:
        for index in np.flatnonzero(where).tolist():
            self.skipped.setdefault(index, SkippedRow(explain(name, column[index], why), True))

    def add_to(self, report: ImportReport) -> None:
        """Count the rows, and report the invalid ones."""
        report.read += self.rows_read
        skipped = [(self.lines[index], row) for index, row in self.skipped.items()]
        for line, row in sorted(self._not_parsed + skipped):
            report.skip((self.name, line), row)


def chunks_of(table: Table) -> Iterator[Chunk]:
    return (Chunk(table, rows) for rows in batched(table.padded_rows(), CHUNK_ROWS, strict=False))
