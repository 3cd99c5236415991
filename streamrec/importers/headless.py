"""Files without a header, known by the shape of their rows: MovieLens and Last.fm."""

import re
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import islice

from streamrec.importers.tables import LIST, WESTERN, Row, Rows, Table, Text, encoding_of, unquoted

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

SAMPLE = 2000  # rows from which an order of columns is judged
NAME, ANY, MBID = r".*\S.*", ".*", r"([0-9a-f-]{36})?"
EPOCH = r"\d{9,13}"
DATE = rf"{EPOCH}|.*\d:\d\d.*|\d+[-/.]\d+[-/.]\d+|\d\d? \w{{3}} \d{{4}}|\d{{5}}[.,]\d+"
# Each column, with a pattern for its cells.
SHAPES = [
    (
        "MovieLens ratings",
        {"user": r"\w+", "track_id": r"\w+", "rating": r"(\d|10)([.,]\d+)?", "time": DATE},
    ),
    (
        "Last.fm scrobbles",
        {"uts": EPOCH, "utc_time": DATE, "artist": NAME, "artist_mbid": MBID, "album": ANY}
        | {"album_mbid": MBID, "title": NAME, "track_mbid": MBID},
    ),
    (
        "Last.fm 1K",
        {"user": NAME, "time": DATE, "artist_mbid": MBID, "artist": NAME}
        | {"track_mbid": MBID, "title": NAME},
    ),
]


def movielens(text: Text, encoding: str | None) -> Table | None:
    """Recognise the files that are split by `::` or `|`. They quote nothing."""
    first, source = text.head().lstrip().partition("\n")[0].rstrip(), text.source

    def western() -> Text:
        return Text(source, encoding or encoding_of(source, WESTERN) or text.encoding)

    if U_ITEM.fullmatch(first):
        header = ["track_id", "title", "released", "tags"]
        return Table(source.name, "MovieLens", header, partial(_items, western()))
    for pattern, separator, header in MOVIELENS:
        if re.fullmatch(pattern, first):
            return Table(source.name, "MovieLens", header, partial(unquoted, western(), separator))
    return None


def _items(text: Text) -> Iterator[Row]:
    for line, row in unquoted(text, "|"):
        if isinstance(row, list) and len(row) == 5 + len(GENRES):
            marks = zip(GENRES, row[5:], strict=True)
            row = [*row[:3], LIST.join(genre for genre, mark in marks if mark.strip() == "1")]
        yield line, row


def by_shape(name: str, first: Sequence[Sequence[str]], rows: Rows) -> Table | None:
    """Return the table of the first shape that most of the `first` rows have."""
    filled = [[cell.strip() for cell in row] for row in first if sum(map(bool, row)) > 2]
    for kind, shape in SHAPES:
        fitting = sum(
            len(row) >= len(shape)
            and not any(row[len(shape) :])
            and all(map(partial(re.fullmatch, flags=re.DOTALL), shape.values(), row))
            for row in filled
        )
        if fitting and 2 * fitting >= len(filled):
            return Table(name, kind, list(shape), rows)
    header = _scrobble_columns([row for _, row in islice(rows(), SAMPLE) if isinstance(row, list)])
    return Table(name, "Last.fm scrobbles", header, rows) if header else None


def _scrobble_columns(rows: list[list[str]]) -> list[str] | None:
    """Name four columns: artist, album, title and time, unless their content says otherwise.

    There are more titles than albums or artists, and only an album may be missing.
    """
    whole = [row[:4] for row in rows if sum(map(bool, row)) > 2 and not any(row[4:])]
    whole = [[cell.strip() for cell in row] for row in whole if len(row) == 4]
    columns = list(zip(*whole, strict=True))
    dated = [sum(bool(re.fullmatch(DATE, cell)) for cell in column) for column in columns]
    if not whole or 2 * max(dated) < len(whole):
        return None
    time = dated.index(max(dated))
    artist, album, title = (place for place in range(4) if place != time)
    variety = [len(set(column) - {""}) for column in columns]
    richest, second, _ = sorted((title, album, artist), key=lambda place: -variety[place])
    is_usual = time == 3 and variety[title] >= 0.8 * variety[richest]
    if not is_usual or columns[artist].count("") > max(columns[album].count(""), len(whole) // 20):
        if variety[richest] == variety[second]:
            return None
        others = [place for place in (artist, album, title) if place != richest]
        artist, album = sorted(others, key=lambda place: ("" in columns[place], variety[place]))
        title = richest
    names = {artist: "artist", album: "album", title: "title", time: "time"}
    return [names[place] for place in range(4)]
