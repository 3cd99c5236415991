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
from streamrec.importers.records import FIRST, Json
from streamrec.importers.sources import ZIP, Source
from streamrec.importers.tables import Rows, Table, Text

PARQUET, OLD_WORKBOOK = b"PAR1", b"\xd0\xcf\x11\xe0"
# These come in the same downloads as listens, with columns that would pass for ours.
MOVIELENS_TAGS = ({"userid", "movieid", "tag", "timestamp"}, {"movieid", "tagid", "relevance"})
SPOTIFY_ACCOUNT = "createdfromfacebook"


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
    text = Text(source, json.detect_encoding(start))  # UTF-8, unless it starts as UTF-16 or 32 do
    if {"\0", "\ufffd"} <= set(text.head()):  # no text in any encoding
        return [song_of(source)]
    if records := Json.of(text):
        return [_json(records, options)]
    if options.encoding and text.encoding == "utf-8":
        text = Text(source, options.encoding)
    if table := headless.movielens(text):
        return [table]
    table = (
        exports.rockbox(text, options)
        or headless.lastfm_1k(text)
        or _table(source.name, tables.delimited(text), options)
    )
    return [table if options.encoding else replace(table, presumed=text)]


def _json(records: Json, options: Options) -> Table | Json:
    first = {key(name): path for name, path in records.columns(FIRST).items()}
    if records.holds_messages() and first.keys().isdisjoint(map(key, options.columns.values())):
        return records
    if not (service := exports.service_of(list(first))):
        return _refined(records.table(records.columns()))
    # An export's columns are known, which saves reading it once through to find them.
    usual = {key(name): tuple(name.split(".")) for name in service.columns}
    found = {name: first[name] for name in (*usual, *exports.LISTENER) if name in first}
    return service.plays(records.table(usual | found))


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
        if table := headless.by_shape(name, rows):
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
    keys = set(map(key, table.header))
    if SPOTIFY_ACCOUNT in keys or keys in MOVIELENS_TAGS:
        held = "an account's details" if SPOTIFY_ACCOUNT in keys else "MovieLens tags"
        raise Unrecognised(f"{table.name} holds {held}, which are not imported.")
    service = exports.service_of(table.header)
    return service.plays(table) if service else table
