"""Last.fm: pages of its API, exporters' CSV without a header, and the Last.fm 1K data set."""

import re
from collections.abc import Sequence
from functools import partial
from itertools import zip_longest

from streamrec.importers.formats.base import TIME_PATTERN as TIME
from streamrec.importers.formats.base import ExportFormat, header_if_matching
from streamrec.importers.options import ImportOptions
from streamrec.importers.tables import Table, TextFile, read_unquoted

NAME, MBID, UTC_TIME = r".*\S.*", r"([0-9a-f-]{36})?", r"\d\d? \w{3} \d{4},? \d\d:\d\d"
# What some exporters add: a link, a MusicBrainz id, a duration, a "loved" flag, a second time.
NOT_A_NAME = rf"https?://.*|{MBID}|[\d.]+|(?i:true|false|yes|no)|{TIME}"
COLUMNS_1K = {"user": NAME, "time": TIME, "artist_mbid": MBID, "artist": NAME}
COLUMNS_1K |= {"track_mbid": MBID, "title": NAME}
RECENT_TRACKS = {"uts": r"\d{9,13}", "utc_time": TIME, "artist": NAME, "artist_mbid": MBID}
RECENT_TRACKS |= {"album": ".*", "album_mbid": MBID, "title": NAME, "track_mbid": MBID}

API_PAGES = ExportFormat(
    "Last.fm scrobbles",
    "date.uts name",
    "artist.#text artist.name album.#text",
    lambda time, title, artist, artist_name, album: [artist or artist_name, title, album, time],
    ["artist", "title", "album", "time"],
)


def recognise_1k(text: TextFile, options: ImportOptions) -> Table | None:
    """Recognise the file as published, which has tabs and quotes nothing."""
    row = re.compile(rf"[^\t]+\t[^\t]*\d\d[^\t]*\t{MBID}\t[^\t]*\t{MBID}\t[^\t]*\t*")
    if not any(map(row.fullmatch, text.head().split("\n")[:5])):
        return None
    header = ["user", "time", "", "artist", "", "title"]
    return Table(text.source.name, "Last.fm 1K", header, partial(read_unquoted, text, "\t"))


def _infer_header(sample: list[list[str]]) -> list[str] | None:
    """Find the time, and three columns of names. Any others stay unnamed."""
    columns = list(zip_longest(*sample, fillvalue=""))
    dated = [sum(bool(re.fullmatch(TIME, cell)) for cell in column) for column in columns]
    if len(columns) < 4 or 2 * max(dated) < len(sample):
        return None
    time = dated.index(max(dated))
    others = [i for i in range(len(columns)) if i != time]
    names = [i for i in others if not all(re.fullmatch(NOT_A_NAME, cell) for cell in columns[i])]
    if len(names) == 2:  # the albums may all be missing
        names += [i for i in others if not any(columns[i])][:1]
    if time == 3 and names[:3] == [0, 1, 2]:
        del names[3:]  # such as notes, after the usual four columns
    if len(names) != 3 or not (found := _order_names(columns, sorted(names), time > max(names))):
        return None
    header = dict(zip(found, ("artist", "album", "title"), strict=True))
    header[time] = "utc_time" if any(re.fullmatch(UTC_TIME, c) for c in columns[time]) else "time"
    return [header.get(i, "") for i in range(len(columns))]


def _order_names(columns: Sequence[Sequence[str]], names: list[int], time_last: bool) -> list[int]:
    """Return the columns of artist, album and title, or none if they can't be told apart.

    That is the usual order, before the time. Otherwise, there are more distinct titles than
    albums or artists, and only an album may be missing.
    """
    artist, album, title = names
    distinct = [len(set(column) - {""}) for column in columns]
    gaps = [column.count("") for column in columns]
    most_varied, second, _ = sorted(names, key=lambda i: -distinct[i])
    is_usual = time_last and distinct[title] >= 0.8 * distinct[most_varied]
    if not is_usual or gaps[artist] > max(gaps[album], len(columns[artist]) // 20):
        if distinct[most_varied] == distinct[second]:
            return []
        title, others = most_varied, [i for i in names if i != most_varied]
        artist, album = sorted(others, key=lambda i: (gaps[i] > 0, distinct[i]))
    # A song on an album has one artist. If it has several, the columns are user, artist and title.
    songs = {s for s in zip(columns[album], columns[title], columns[artist], strict=True) if s[0]}
    return [artist, album, title] if len(songs) <= 1.05 * len({s[:2] for s in songs}) else []


HEADERLESS = (
    ("Last.fm 1K", partial(header_if_matching, COLUMNS_1K)),
    ("Last.fm scrobbles", partial(header_if_matching, RECENT_TRACKS)),
    ("Last.fm scrobbles", _infer_header),
)
