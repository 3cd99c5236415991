"""What a file is, judged by its content."""

import json
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import dropwhile, islice

from streamrec.importers import exports, headless, tables
from streamrec.importers.columns import MOST_TITLE_ROWS, header_place, key
from streamrec.importers.music import Song, is_named_as_sound, song_of
from streamrec.importers.options import Options, Unrecognised
from streamrec.importers.records import Json
from streamrec.importers.sources import ZIP, Source
from streamrec.importers.tables import Rows, Table, Text

PARQUET, OLD_WORKBOOK = b"PAR1", b"\xd0\xcf\x11\xe0"
# MovieLens's tags.csv and genome have the columns of plays and tracks, but are neither.
NOT_LISTENS = ({"userid", "movieid", "tag", "timestamp"}, {"movieid", "tagid", "relevance"})


def recognise(source: Source, options: Options) -> list[Table | Json | Song]:
    """Return a file's tables, its messages or its song. Raise Unrecognised for anything else."""
    start = source.start(4)
    if not start:
        raise Unrecognised(f"{source.name} is empty.")
    if start == PARQUET:
        return [_refined(tables.parquet(source))]
    if start in (ZIP, OLD_WORKBOOK):
        return [*_workbook(source, options)]
    if is_named_as_sound(source):
        return [Song(source)]
    # JSON is Unicode by definition, so one bad byte can't change how the other lines are read.
    unicode = Text(source, options.encoding or json.detect_encoding(start))
    if records := Json.of(unicode):
        if not options.columns and records.holds_messages():
            return [records]
        return [_refined(replace(records.table(), kind="JSON records"))]
    if (encoding := options.encoding or tables.encoding_of(source)) is None:
        return [song_of(source)]
    return [_text(Text(source, encoding), options)]


def _text(text: Text, options: Options) -> Table:
    table = (
        exports.rockbox(text, options)
        or exports.lastfm_1k(text)
        or headless.movielens(text, options.encoding)
        or _table(text.source.name, tables.delimited(text), options)
    )
    if table.kind == "MovieLens" or text.encoding.lower().startswith(("ascii", "utf")):
        return table
    return replace(table, kind=f"{table.kind} in {text.encoding}")


def _workbook(source: Source, options: Options) -> list[Table]:
    found, sheets = [], list(tables.sheets(source))
    for name, rows in sheets:
        with suppress(*[Unrecognised] * (len(sheets) > 1)):
            found.append(_table(name, rows, options))
    if not found:
        raise Unrecognised(f"{source.name}: no sheet has a header that we know. Try --map.")
    return found


def _table(name: str, rows: Rows, options: Options) -> Table:
    """Find the header, under any titles, or else know the rows by their shape."""
    first = [(n, row) for n, row in islice(rows(), MOST_TITLE_ROWS) if isinstance(row, list)]
    cells = [row for _, row in first]
    width = max(map(len, cells), default=0)
    if (place := header_place(cells, options.columns)) is None:
        if any(column.isdecimal() for column in options.columns.values()):
            return Table(name, "a table", [""] * width, rows)
        if table := headless.by_shape(name, cells, rows):
            return table
        widest = next((row for row in cells if len(row) == width), [])
        raise Unrecognised(
            f"{name}: no header or known format in {' | '.join(widest)[:80]!r}. Name the columns "
            "by header or number, as in --map user=1 --map artist=2 --map title=3 --map time=4."
        )
    line, header = first[place]
    below = partial(dropwhile, lambda row: row[0] <= line)
    return _refined(Table(name, "a table", header, lambda: below(rows())))


def _refined(table: Table) -> Table:
    if set(map(key, table.header)) in NOT_LISTENS:
        raise Unrecognised(f"{table.name} holds MovieLens tags, which are not imported.")
    return exports.service_export(table) or table
