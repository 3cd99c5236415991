"""One module for each service's files. To add one, list it by the way that it is recognised."""

from collections.abc import Sequence

from streamrec.importers.columns import normalise
from streamrec.importers.formats import lastfm, listenbrainz, movielens, rockbox, spotify
from streamrec.importers.formats.base import ExportFormat
from streamrec.importers.sources import UnknownFormat
from streamrec.importers.tables import Table

# JSON and tables with a header.
BY_COLUMN_NAMES = (*spotify.EXPORTS, listenbrainz.EXPORT, lastfm.API_PAGES)
# Text that isn't CSV. Each function returns a Table, or None if the file is not its own.
BY_FIRST_LINES = (movielens.recognise, rockbox.recognise, lastfm.recognise_1k)
# Tables without a header: a name, and a function from the first rows to a header or None.
BY_CELLS = (movielens.HEADERLESS, *lastfm.HEADERLESS)


def find_export(header: Sequence[str]) -> ExportFormat | None:
    has_all = set(map(normalise, header)).issuperset
    return next((f for f in BY_COLUMN_NAMES if has_all(map(normalise, f.required.split()))), None)


def convert_export(table: Table) -> Table:
    """Return a service's export as a plain table of plays, and any other table as it is."""
    names = set(map(normalise, table.header))
    # These come in the same downloads as the plays, with columns that would pass for ours.
    if spotify.ACCOUNT_COLUMN in names or names in movielens.TAG_HEADERS:
        content = "an account's details" if spotify.ACCOUNT_COLUMN in names else "MovieLens tags"
        raise UnknownFormat(f"{table.name} holds {content}, which are not imported.")
    export = find_export(table.header)
    return export.convert(table) if export else table
