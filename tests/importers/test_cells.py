"""Numbers, ids, attributes and lengths, as people write them in cells."""

import pytest

from streamrec.importers import cells
from support.importing import imported


@pytest.mark.parametrize(
    ("cell", "whole", "value"),
    [
        *[("4,5", False, 4.5), ("1.500", False, 1.5), ("1.500", True, 1500), ("1e3", True, 1000)],
        *[("1,234.5", False, 1234.5), ("1.234,5", False, 1234.5), ("1\xa0234", False, 1234)],
        ("\uff11\uff12", True, 12),
    ],
)
def test_numbers(cell, whole, value):
    assert cells.number(cell, whole) == value


def test_a_whole_number_is_one_id_with_or_without_a_point():
    assert list(map(cells.identifier, ("42.0", '="007"', "1.10"))) == ["42", "007", "1.10"]


def test_ids_that_a_spreadsheet_rounded_or_a_database_left_null_are_rejected(write):
    result = imported(write("user,track\n1.23457E+17,a\n\\N,b\n1E5,c\n"))
    assert [play.user for play in result.events] == ["1E5"]
    assert "lost its last digits" in result.errors[0] and "is empty" in result.errors[1]


@pytest.mark.parametrize(
    ("cell", "value"),
    [
        *[("0,51", 0.51), ("0,125", 0.125), ("1e-05", 0.00001), ("-7", -7), ("TRUE", True)],
        *[("02139", "02139"), ("1,200", "1,200"), ("NA", "NA"), ("NaN", None), ("#N/A", None)],
    ],
)
def test_attributes(cell, value):
    assert repr(cells.attribute(cell)) == repr(value)


@pytest.mark.parametrize(
    ("cell", "released"),
    [
        *[("23000", "1962-12-20"), ("13/03/65", "1965-03-13"), ("2020-00-00", "2020")],
        *[("20200314", "2020-03-14"), ("03/04/2020", "2020"), ("1584144000", "2020-03-14")],
    ],
)
def test_release_dates(write, cell, released):
    assert imported(write(f"id,title,released\n1,A,{cell}\n")).events[0].released == released


@pytest.mark.parametrize(
    "lengths", [("3,75", "0.25", "25"), ("225", "15", "1500"), ("225000", "15000", "1500000")]
)
def test_the_unit_of_bare_lengths_follows_from_their_column(write, lengths):
    rows = "".join(f"{number};Song;{length}\n" for number, length in enumerate(lengths))
    tracks = imported(write(f"id;title;length\n{rows}")).events
    assert [track.duration_ms for track in tracks] == [225_000, 15_000, 1_500_000]


def test_a_length_that_a_spreadsheet_took_for_hours(write):
    tracks = imported(write("id,title,length\n1,A,03:45:00\n2,B,1:02:03\n3,C,0:03:00\n")).events
    assert [track.duration_ms for track in tracks] == [225_000, 3_723_000, 180_000]


def test_a_song_has_one_id_however_it_is_spelt():
    assert cells.song_id("BEYONCE\u0301", "Don\u2019t  Go") == cells.song_id("Beyoncé", "don't go")
    first, second = (cells.song_id("a", "b" * 300 + end) for end in "xy")
    assert first != second and len(first) == 256
