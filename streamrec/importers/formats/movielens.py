"""The MovieLens files that have no header: those of the 100K, 1M and 10M releases."""

import re
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from itertools import compress

from streamrec.importers.formats.base import TIME_PATTERN, header_if_matching
from streamrec.importers.options import ImportOptions
from streamrec.importers.tables import LIST_SEPARATOR, Row, Table, TextFile, read_unquoted

TAG_HEADERS = ({"userid", "movieid", "tag", "timestamp"}, {"movieid", "tagid", "relevance"})
U_DATA = {"user": r"\w+", "track_id": r"\w+", "rating": r"(\d|10)([.,]\d+)?", "time": TIME_PATTERN}
HEADERLESS = ("MovieLens ratings", partial(header_if_matching, U_DATA))

# For each of the other files: a pattern for its first line, its separator and its columns.
FILES = [
    (r"\d+(\|[^|]*){4}(\|[01]){19}", "|", ["track_id", "title", "released", "tags"]),
    (r"\d+\|\d+\|[MF]\|[^|]*\|[^|]*", "|", ["user", "age", "gender", "occupation", "zip"]),
    (r"\d+::\d+::[\d.]+::\d+", "::", ["user", "track_id", "rating", "time"]),
    (r"\d+::[MF]::\d+::\d+::.*", "::", ["user", "gender", "age", "occupation", "zip"]),
    (r"\d+::((?!::).)+::((?!::).)*", "::", ["track_id", "title", "tags"]),
]
# The 100K and 1M releases are Latin-1. The 10M is UTF-8, and gives its first film other genres.
FIRST_FILM_OF_10M = "1::Toy Story (1995)::Adventure"
GENRES = (
    *("", "Action", "Adventure", "Animation", "Children's", "Comedy", "Crime", "Documentary"),
    *("Drama", "Fantasy", "Film-Noir", "Horror", "Musical", "Mystery", "Romance", "Sci-Fi"),
    *("Thriller", "War", "Western"),
)


def recognise(text: TextFile, options: ImportOptions) -> Table | None:
    first_line = text.head().lstrip().partition("\n")[0].rstrip()
    if not (text.declared or first_line.startswith(FIRST_FILM_OF_10M)):
        text = replace(text, encoding="latin-1")
    for pattern, separator, header in FILES:
        if re.fullmatch(pattern, first_line):
            rows = partial(_rows, text, separator)
            return Table(text.source.name, "MovieLens", header, rows, unchecked_text=text)
    return None


def _rows(text: TextFile, separator: str) -> Iterator[Row]:
    for line, row in read_unquoted(text, separator):
        if len(row) == 5 + len(GENRES):  # u.item has a 0 or 1 for each genre
            genres = compress(GENRES, (flag.strip() == "1" for flag in row[5:]))
            row = [*row[:3], LIST_SEPARATOR.join(genres)]
        yield line, row
