"""What the formats share: converting an export's rows, and matching rows with no header."""

import re
from collections.abc import Callable, Iterator
from functools import partial
from operator import itemgetter
from typing import NamedTuple

from streamrec.importers.columns import normalise
from streamrec.importers.report import SkippedRow
from streamrec.importers.tables import Row, Table

# Where an export names its listener. The first two mean that somebody has joined several exports.
USER_COLUMNS = ("user", "userid", "username")
TIME_PATTERN = r"\d{9,13}|.*\d:\d\d.*|\d+[-/.]\d+[-/.]\d+|\d\d? \w{3} \d{4}|\d{5}[.,]\d+"


class ExportFormat(NamedTuple):
    """A personal export with named columns. No column but these is ever published."""

    name: str
    required: str  # the columns by which it is recognised, with spaces between
    optional: str
    to_play: Callable[..., list[str] | SkippedRow]  # takes the required cells, then the optional
    header: list[str]  # of the rows that `to_play` returns

    def convert(self, table: Table) -> Table:
        names = list(map(normalise, table.header))
        wanted = map(normalise, (*self.required.split(), *self.optional.split(), *USER_COLUMNS))
        pick = itemgetter(*(names.index(name) if name in names else -1 for name in wanted))

        def rows() -> Iterator[Row]:
            for line, row in table.padded_rows():
                if isinstance(row, list):
                    *cells, user, user_id, name = pick([*row, ""])  # absent columns get the ""
                    play = self.to_play(*cells)
                    row = [user or user_id or name, *play] if isinstance(play, list) else play
                yield line, row

        personal = set(names).isdisjoint(USER_COLUMNS[:2])
        return Table(table.name, self.name, ["user", *self.header], rows, personal)


def header_if_matching(patterns: dict[str, str], sample: list[list[str]]) -> list[str] | None:
    """Return the columns' names if at least half of the rows match their patterns."""
    matching = sum(
        len(row) >= len(patterns)
        and not any(row[len(patterns) :])
        and all(map(partial(re.fullmatch, flags=re.DOTALL), patterns.values(), row, strict=False))
        for row in sample
    )
    return list(patterns) if matching and 2 * matching >= len(sample) else None
