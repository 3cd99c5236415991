"""A table in pieces of some thousand rows, in which a bad cell costs only its row."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import compress, islice
from typing import Any

import numpy as np
from numpy.typing import NDArray

from streamrec.importers.tables import Row, Table, too_wide
from streamrec.importers.tally import Aside, Tally

JOINT = "\ud800"  # half a character, which no cell that is text holds
ROWS = 2000  # few enough to stay in the processor's cache


class Piece:
    """Rows as columns, and the first reason for which each was set aside."""

    def __init__(self, table: Table, rows: list[Row]) -> None:
        self.name, width = table.name, len(table.header)
        self.lines: list[int] = []
        self.asides: dict[int, Aside] = {}
        self._unread: list[tuple[int, Aside]] = []
        whole = []
        for line, row in rows:
            if isinstance(row, Aside):
                self._unread.append((line, row))
                continue
            if len(row) != width or not row[0].strip():
                if "".join(row).strip()[:3] in ("", "```"):  # empty, or pasted with its fence
                    continue
                if "".join(row[width:]).strip():
                    self._unread.append((line, too_wide(row, width)))
                    continue
                row = row[:width] + [""] * (width - len(row))
            if row == table.header:  # as in files that were joined
                self._unread.append((line, Aside("repeated headers")))
                continue
            self.lines.append(line)
            whole.append(row)
        self.columns: list[tuple[str, ...]] = list(zip(*whole, strict=True)) or [()] * width

    def __len__(self) -> int:
        return len(self.lines)

    def convert[T](
        self, column: Sequence[Any], parse: Callable[[Any], T], instead: T, name: str = ""
    ) -> list[T]:
        """Parse each cell. Where that fails, reject the row and put `instead`."""
        values: list[T] = []
        remaining = iter(column)
        while True:
            try:
                values.extend(map(parse, remaining))
                return values
            except ValueError as error:
                reason = fault(name, column[len(values)], error) if name else str(error)
                self.asides.setdefault(len(values), Aside(reason, bad=True))
                values.append(instead)

    def joined(self, places: Iterable[int]) -> list[str]:
        """Return each row's cells in these places as one text, which is quick to look up."""
        return list(map(JOINT.join, zip(*(self.columns[place] for place in places), strict=True)))

    def made[T](self, rows: Sequence[Any], make: Callable[[Any], T]) -> list[T]:
        """Return what is made of each row that is kept."""
        made: list[Any] = self.convert(rows, make, None)
        return list(compress(made, self.kept()))

    def refuse(self, where: NDArray[np.bool_], column: Sequence[str], name: str, why: str) -> None:
        for place in np.flatnonzero(where).tolist():
            self.asides.setdefault(place, Aside(fault(name, column[place], why), bad=True))

    def set_aside(self, where: NDArray[np.bool_], aside: Aside) -> None:
        for place in np.flatnonzero(where).tolist():
            self.asides.setdefault(place, aside)

    def kept(self) -> NDArray[np.bool_]:
        kept = np.ones(len(self), np.bool_)
        kept[list(self.asides)] = False
        return kept

    def settle(self, tally: Tally) -> int:
        """Count the rows and report the bad ones. Return how many there were in all."""
        placed = [(self.lines[place], aside) for place, aside in self.asides.items()]
        for line, aside in sorted(self._unread + placed):
            tally.set_aside((self.name, line), aside)
        tally.read += (count := len(self) + len(self._unread))
        return count


def pieces_of(table: Table) -> Iterator[Piece]:
    rows = table.rows()
    while some := list(islice(rows, ROWS)):
        yield Piece(table, some)


def fault(column: str, cell: str, why: object) -> str:
    return f"`{column}` {cell[:60]!r} {why}" if cell.strip() else f"`{column}` {why}"
