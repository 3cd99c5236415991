"""Files without a header, known by the shape of their rows: MovieLens and Last.fm."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import islice, zip_longest

from streamrec.importers.tables import LIST, Row, Rows, Table, Text, sample_of, unquoted

GENRES = (
    *("", "Action", "Adventure", "Animation", "Children's", "Comedy", "Crime", "Documentary"),
    *("Drama", "Fantasy", "Film-Noir", "Horror", "Musical", "Mystery", "Romance", "Sci-Fi"),
    *("Thriller", "War", "Western"),
)
U_ITEM = re.compile(r"\d+(\|[^|]*){4}(\|[01]){19}")
# A first line, its separator and its columns.
MOVIELENS = [
    (r"\d+::\d+::[\d.]+::\d+", "::", ["user", "track_id", "rating", "time"]),
    (r"\d+::[MF]::\d+::\d+::.*", "::", ["user", "gender", "age", "occupation", "zip"]),
    (r"\d+::((?!::).)+::((?!::).)*", "::", ["track_id", "title", "tags"]),
    (r"\d+\|\d+\|[MF]\|[^|]*\|[^|]*", "|", ["user", "age", "gender", "occupation", "zip"]),
]
ALL_FILMS = 1 << 20  # characters

NAME, ANY, MBID = r".*\S.*", ".*", r"([0-9a-f-]{36})?"
EPOCH = r"\d{9,13}"
DATE = rf"{EPOCH}|.*\d:\d\d.*|\d+[-/.]\d+[-/.]\d+|\d\d? \w{{3}} \d{{4}}|\d{{5}}[.,]\d+"
LASTFM_DATE = r"\d\d? \w{3} \d{4},? \d\d:\d\d"
# What some exporters add: a link, a MusicBrainz id, a length, a heart, the time once more.
NO_NAME = rf"https?://.*|{MBID}|[\d.]+|(?i:true|false|yes|no)|{DATE}"
# Each column, with a pattern for its cells.
SHAPES = [
    (
        "MovieLens ratings",
        {"user": r"\w+", "track_id": r"\w+", "rating": r"(\d|10)([.,]\d+)?", "time": DATE},
    ),
    (
        "Last.fm 1K",
        {"user": NAME, "time": DATE, "artist_mbid": MBID, "artist": NAME}
        | {"track_mbid": MBID, "title": NAME},
    ),
    (
        "Last.fm scrobbles",
        {"uts": EPOCH, "utc_time": DATE, "artist": NAME, "artist_mbid": MBID, "album": ANY}
        | {"album_mbid": MBID, "title": NAME, "track_mbid": MBID},
    ),
]


def movielens(text: Text) -> Table | None:
    """Recognise the files that are split by `::` or `|`. They quote nothing."""
    first, name = text.head().lstrip().partition("\n")[0].rstrip(), text.source.name

    def released() -> Text:
        """The 100K and 1M releases are in Latin-1, and the 10M is in UTF-8."""
        is_early = text.encoding == "utf-8" and "\ufffd" in text.head(ALL_FILMS)
        return replace(text, encoding="latin-1") if is_early else text

    if U_ITEM.fullmatch(first):
        header = ["track_id", "title", "released", "tags"]
        return Table(name, "MovieLens", header, partial(_items, released()))
    for pattern, separator, header in MOVIELENS:
        if re.fullmatch(pattern, first):
            return Table(name, "MovieLens", header, partial(unquoted, released(), separator))
    return None


def _items(text: Text) -> Iterator[Row]:
    for line, row in unquoted(text, "|"):
        if len(row) == 5 + len(GENRES):
            marks = zip(GENRES, row[5:], strict=True)
            row = [*row[:3], LIST.join(genre for genre, mark in marks if mark.strip() == "1")]
        yield line, row


def lastfm_1k(text: Text) -> Table | None:
    """Recognise the file as published, which has tabs and quotes nothing."""
    row = re.compile(rf"[^\t]+\t[^\t]*\d\d[^\t]*\t{MBID}\t[^\t]*\t{MBID}\t[^\t]*\t*")
    if not any(map(row.fullmatch, islice(text.head().split("\n"), 5))):
        return None
    header = ["user", "time", "", "artist", "", "title"]
    return Table(text.source.name, "Last.fm 1K", header, partial(unquoted, text, "\t"))


def by_shape(name: str, rows: Rows) -> Table | None:
    """Return the table of the first shape that most of the first rows have."""
    filled = [[c.strip() for c in row] for row in sample_of(rows) if sum(map(bool, row)) > 2]
    for kind, shape in SHAPES:
        fitting = sum(
            len(row) >= len(shape)
            and not any(row[len(shape) :])
            and all(map(partial(re.fullmatch, flags=re.DOTALL), shape.values(), row, strict=False))
            for row in filled
        )
        if fitting and 2 * fitting >= len(filled):
            return Table(name, kind, list(shape), rows)
    header = _scrobble_header(list(zip_longest(*filled, fillvalue="")))
    return Table(name, "Last.fm scrobbles", header, rows) if header else None


def _scrobble_header(columns: Sequence[Sequence[str]]) -> list[str] | None:
    """Find the time, and three columns of names. Any others stay unnamed."""
    dated = [sum(bool(re.fullmatch(DATE, cell)) for cell in column) for column in columns]
    if len(columns) < 4 or 2 * max(dated) < len(columns[0]):
        return None
    time = dated.index(max(dated))
    others = [place for place in range(len(columns)) if place != time]
    names = [p for p in others if not all(re.fullmatch(NO_NAME, cell) for cell in columns[p])]
    names += [place for place in others if not any(columns[place])][: len(names) == 2]  # no albums
    if time == 3 and names[:3] == [0, 1, 2]:
        del names[3:]  # such as notes, after the usual four
    if len(names) != 3 or not (found := _named(columns, sorted(names), is_usual=time > max(names))):
        return None
    in_utc = any(re.fullmatch(LASTFM_DATE, cell) for cell in columns[time])
    header = dict(zip(found, ("artist", "album", "title"), strict=True))
    header[time] = "utc_time" if in_utc else "time"
    return [header.get(place, "") for place in range(len(columns))]


def _named(columns: Sequence[Sequence[str]], places: list[int], is_usual: bool) -> list[int] | None:
    """Return the places of artist, album and title: in that order, unless the cells say otherwise.

    There are more titles than albums or artists, and only an album may be missing.
    """
    artist, album, title = places
    variety = [len(set(column) - {""}) for column in columns]
    gaps = [column.count("") for column in columns]
    richest, second, _ = sorted(places, key=lambda place: -variety[place])
    is_usual &= variety[title] >= 0.8 * variety[richest]
    if not is_usual or gaps[artist] > max(gaps[album], len(columns[artist]) // 20):
        if variety[richest] == variety[second]:
            return None
        title, others = richest, [place for place in places if place != richest]
        artist, album = sorted(others, key=lambda place: (gaps[place] > 0, variety[place]))
    # A song on an album has one artist. If it has several, the columns are user, artist and title.
    songs = {s for s in zip(columns[album], columns[title], columns[artist], strict=True) if s[0]}
    return [artist, album, title] if len(songs) <= 1.05 * len({s[:2] for s in songs}) else None
