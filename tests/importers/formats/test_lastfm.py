"""Last.fm's API pages and exporters' CSV."""

import csv
import io
import json
from itertools import permutations

import pytest

from streamrec.errors import StreamrecError
from support.importing import (
    EXPECTED,
    SAMPLES,
    imported,
)


def test_pages_of_the_lastfm_api(write):
    dated = {"artist": {"#text": "A"}, "name": "B", "date": {"uts": "1709667000"}}
    playing = {"artist": {"#text": "A"}, "name": "C", "@attr": {"nowplaying": "true"}}
    result = imported(write(json.dumps([{"track": [playing, dated]}])), user="u")
    assert result.songs == [{"time": EXPECTED[0]["time"], "artist": "A", "title": "B"}]


@pytest.mark.parametrize("order", list(permutations(range(4))), ids=str)
def test_lastfm_columns_in_any_order_without_a_header(write, order):
    text = io.StringIO()
    rows = csv.reader((SAMPLES / "lastfm-no-header.csv").read_text("utf-8").splitlines())
    csv.writer(text).writerows([row[place] for place in order] for row in rows)
    assert imported(write(text.getvalue()), user="u").songs == EXPECTED


@pytest.mark.parametrize("place", [0, 3, 4])
@pytest.mark.parametrize("cell", ["https://example.org/x", "0" * 36, "215", "true", ""])
def test_lastfm_with_a_fifth_column(write, cell, place):
    text = io.StringIO()
    rows = csv.reader((SAMPLES / "lastfm-no-header.csv").read_text("utf-8").splitlines())
    csv.writer(text).writerows([*row[:place], cell, *row[place:]] for row in rows)
    assert imported(write(text.getvalue()), user="u").songs == EXPECTED


@pytest.mark.parametrize(
    "row", ["u{user},t{song},{time},{time}", "u{user},Band,Song {song},{time}"]
)
def test_a_log_of_many_listeners_without_a_header_is_not_taken_for_scrobbles(write, row):
    rows = (row.format(user=n % 3, song=n % 7, time=1700000000 + n) for n in range(20))
    with pytest.raises(StreamrecError, match="--map"):
        imported(write("\n".join(rows)), user="u")


def test_lastfm_rows_of_1970_are_undated_and_ties_keep_their_order(write):
    rows = "A,,2,22 May 2014 20:11\nA,,1,22 May 2014 20:11\nA,,0,22 May 2014 20:05\n"
    result = imported(write(rows + "A,,old,01 Jan 1970 00:00\n"), user="u")
    assert [song["title"] for song in result.songs] == ["0", "1", "2"]
    assert result.report.left_out["without a date"] == 1
