"""The exports of listening services, each turned into a plain table of plays."""

import re
from collections.abc import Callable, Iterator
from datetime import datetime, timedelta
from itertools import islice

from streamrec.errors import StreamrecError
from streamrec.importers.columns import key
from streamrec.importers.options import Options
from streamrec.importers.tables import Row, Table, Text, unquoted
from streamrec.importers.tally import Aside

Record = dict[str, str]
Reader = Callable[[Record], list[str] | Aside]

NOT_MUSIC, NO_ARTIST = Aside("not music"), Aside("without an artist")
SPOTIFY = ["user", "artist", "title", "album", "end_time", "played_ms", "skipped"]
SCROBBLES = ["user", "artist", "title", "album", "time", "duration_ms"]
ROCKBOX = ["artist", "title", "album", "time", "duration_seconds", "skipped"]


def _spotify_extended(row: Record) -> list[str] | Aside:
    if row.get("incognitomode", "").lower() in ("true", "1"):
        return Aside("incognito")
    if not (title := row.get("mastermetadatatrackname")):
        return NOT_MUSIC
    if not (artist := row.get("mastermetadataalbumartistname")):
        return NO_ARTIST
    skipped = row.get("skipped", "")
    if row.get("reasonend") == "fwdbtn" and skipped.lower() == "false":
        skipped = ""  # for years Spotify wrote false on every row, so let the length decide
    album, played = row.get("mastermetadataalbumalbumname", ""), row.get("msplayed", "")
    return [row.get("username", ""), artist, title, album, row.get("ts", ""), played, skipped]


def _spotify_account(row: Record) -> list[str] | Aside:
    if not (title := row.get("trackname")):
        return NOT_MUSIC
    if (artist := row.get("artistname", "")) in ("", "Unknown Artist"):
        return NO_ARTIST
    return ["", artist, title, "", row.get("endtime", ""), row.get("msplayed", ""), ""]


def _listenbrainz(row: Record) -> list[str] | Aside:
    artist, title, album, length, seconds = (
        row.get(f"trackmetadata{name}", "")
        for name in (
            *("artistname", "trackname", "releasename"),
            *("additionalinfodurationms", "additionalinfoduration"),
        )
    )
    length = length or (f"{seconds}000" if seconds.isdecimal() else "")
    return [row.get("username", ""), artist, title, album, row.get("listenedat", ""), length]


def _lastfm_api(row: Record) -> list[str] | Aside:
    artist = row.get("artisttext") or row.get("artistname", "")
    return ["", artist, row.get("name", ""), row.get("albumtext", ""), row.get("dateuts", ""), ""]


# Each with the columns that mark it, and the header of what its reader returns.
SERVICES: list[tuple[str, set[str], list[str], Reader]] = [
    ("Spotify extended history", {"ts", "mastermetadatatrackname"}, SPOTIFY, _spotify_extended),
    ("Spotify account data", {"endtime", "msplayed", "trackname"}, SPOTIFY, _spotify_account),
    ("Spotify podcasts", {"endtime", "msplayed", "podcastname"}, SPOTIFY, _spotify_account),
    ("ListenBrainz listens", {"listenedat", "trackmetadatatrackname"}, SCROBBLES, _listenbrainz),
    ("Last.fm scrobbles", {"dateuts", "name"}, SCROBBLES, _lastfm_api),
]


def service_export(table: Table) -> Table | None:
    """Recognise an export by its columns. Only those that its reader names go any further."""
    keys = list(map(key, table.header))
    if {"user", "userid"}.intersection(keys):  # many listeners: somebody's own table
        return None
    for kind, marks, header, read in SERVICES:
        if marks.issubset(keys):
            return Table(table.name, kind, header, lambda: _read(table, keys, read), personal=True)  # noqa: B023
    return None


def _read(table: Table, keys: list[str], read: Reader) -> Iterator[Row]:
    for line, row in table.rows():
        yield line, row if isinstance(row, Aside) else read(dict(zip(keys, row, strict=False)))


def rockbox(text: Text, options: Options) -> Table | None:
    head, name = text.head(), text.source.name
    if not head.startswith("#AUDIOSCROBBLER/"):
        return None
    local = not re.search(r"^#TZ/UTC", head, re.MULTILINE)
    if local and options.zone is None:
        raise StreamrecError(
            f"{name}: the player's clock kept local time. "
            "Name its zone, as in --timezone Europe/Paris."
        )

    def rows() -> Iterator[Row]:
        for line, row in unquoted(text, "\t"):
            assert isinstance(row, list)
            if len(row) >= 7:
                artist, album, title, _, seconds, mark, time = row[:7]
                if local and time.isdecimal() and len(time) <= 10:
                    time = (datetime(1970, 1, 1) + timedelta(seconds=int(time))).isoformat()
                yield line, [artist, title, album, time, seconds, str(mark == "S")]
            elif "".join(row).strip() and not row[0].startswith("#"):
                yield line, Aside(f"the row has {len(row)} cells rather than 8", bad=True)

    return Table(name, "a Rockbox log", ROCKBOX, rows, personal=True)


def lastfm_1k(text: Text) -> Table | None:
    mbid = r"([0-9a-f-]{36})?"
    row = re.compile(rf"[^\t]+\t[^\t]*\d\d[^\t]*\t{mbid}\t[^\t]*\t{mbid}\t[^\t]*\t*")
    if not any(map(row.fullmatch, islice(text.head().split("\n"), 5))):
        return None
    header = ["user", "time", "", "artist", "", "title"]
    return Table(text.source.name, "Last.fm 1K", header, lambda: unquoted(text, "\t"))
