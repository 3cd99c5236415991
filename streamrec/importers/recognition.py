"""Telling what a file is from its content."""

import json
from dataclasses import replace
from itertools import islice

from streamrec.importers import formats, tables
from streamrec.importers.columns import find_header, normalise
from streamrec.importers.formats.base import USER_COLUMNS
from streamrec.importers.json_files import SAMPLE_RECORDS, JsonFile
from streamrec.importers.music import AUDIO_SUFFIX, AudioFile, is_audio
from streamrec.importers.options import ImportOptions
from streamrec.importers.sources import ZIP_MAGIC, Source, UnknownFormat
from streamrec.importers.tables import Rows, Table, TextFile

PARQUET_MAGIC, XLS_MAGIC = b"PAR1", b"\xd0\xcf\x11\xe0"
MAX_TITLE_ROWS = 30  # above a table's header


def recognise(source: Source, options: ImportOptions) -> list[Table | JsonFile | AudioFile]:
    """Return a file as tables, messages or audio. Raise UnknownFormat for anything else."""
    if not (magic := source.head(4)):
        raise UnknownFormat(f"{source.name} is empty.")
    if magic == PARQUET_MAGIC:
        return [formats.convert_export(tables.read_parquet(source))]
    if magic in (ZIP_MAGIC, XLS_MAGIC):
        return [*_recognise_sheets(source, options)]
    if AUDIO_SUFFIX.search(source.name):
        return [AudioFile(source)]
    encoding = json.detect_encoding(magic)  # UTF-8, unless it starts as UTF-16 or UTF-32 do
    text = TextFile(source, encoding, declared=encoding != "utf-8")
    if {"\0", "\ufffd"} <= set(text.head()):  # binary
        if not is_audio(source):
            raise UnknownFormat(f"{source.name} is not text, a table or audio.")
        return [AudioFile(source)]
    if json_file := JsonFile.recognise(text):
        return [_recognise_json(json_file, options)]
    if options.encoding and not text.declared:
        text = TextFile(source, options.encoding, declared=True)
    known = next(filter(None, (read(text, options) for read in formats.BY_FIRST_LINES)), None)
    table = known or _recognise_rows(source.name, tables.read_delimited(text), options)
    unchecked = None if options.encoding else table.unchecked_text or text
    return [replace(table, unchecked_text=unchecked)]


def _recognise_json(file: JsonFile, options: ImportOptions) -> Table | JsonFile:
    paths = {normalise(name): path for name, path in file.columns(SAMPLE_RECORDS).items()}
    if file.holds_messages() and paths.keys().isdisjoint(map(normalise, options.columns.values())):
        return file
    if not (export := formats.find_export(list(paths))):
        return formats.convert_export(file.table(file.columns()))
    # An export's columns are known, which saves a pass through the file to find them.
    usual = {
        normalise(c): tuple(c.split(".")) for c in f"{export.required} {export.optional}".split()
    }
    found = {name: paths[name] for name in (*usual, *USER_COLUMNS) if name in paths}
    return export.convert(file.table(usual | found))


def _recognise_sheets(source: Source, options: ImportOptions) -> list[Table]:
    found, sheets = [], tables.read_workbook(source)
    for name, rows in sheets.items():
        try:
            found.append(_recognise_rows(name, rows, options))
        except UnknownFormat:
            if len(sheets) == 1:  # otherwise it may be a cover sheet or notes
                raise
    if not found:
        raise UnknownFormat(f"{source.name}: no sheet has a header that we know. Try --map.")
    return found


def _recognise_rows(name: str, rows: Rows, options: ImportOptions) -> Table:
    """Find the header, under any titles, or else recognise the format by its cells."""
    first = {line: row for line, row in islice(rows(), MAX_TITLE_ROWS) if isinstance(row, list)}
    if line := find_header(first, options.columns):
        table = Table(name, "a table", first[line], lambda: (r for r in rows() if r[0] > line))
        return formats.convert_export(table)
    widest = max(first.values(), key=len, default=[])
    if any(column.isdecimal() for column in options.columns.values()):
        return Table(name, "a table", [""] * len(widest), rows)
    sample = [[c.strip() for c in r] for r in tables.sample_rows(rows) if sum(map(bool, r)) > 2]
    for format_name, infer_header in formats.BY_CELLS:
        if header := infer_header(sample):
            return Table(name, format_name, header, rows)
    raise UnknownFormat(
        f"{name}: no header or known format in {' | '.join(widest)[:80]!r}. Name the columns "
        "by header or number, as in --map user=1 --map artist=2 --map title=3 --map time=4."
    )
