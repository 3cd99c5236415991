"""Dates and times, as people write them in tables."""

from datetime import UTC, datetime, timedelta, timezone
from zoneinfo import ZoneInfo

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from streamrec.errors import StreamrecError
from streamrec.importers.times import TimeParser
from support.importing import imported, iso_utc


@pytest.mark.parametrize(
    "time",
    [
        *("1710358200", "1710358200000", "1710358200000000000", '"1,710,358,200"', "1710358200.0"),
        *("2024-03-13T19:30:00Z", "2024-03-13 20:30+0100", "2024-03-13 19:30:00 UTC"),
        *("13/03/2024 19:30", "3/13/24 7:30 PM", "13.03.2024 19:30:00", "2024/03/13 19:30"),
        *(
            '"13 Mar 2024, 19:30"',
            "Wed Mar 13 2024 20:30:00 GMT+0100 (CET)",
            "20240313193000",
            "202403131930",
        ),
        *("45364.8125", '"45364,8125"', "13.03.2024 19.30", "13-Mar-24 19:30"),
    ],
)
def test_spellings_of_a_time(write, time):
    (play,) = imported(write(f"user,track,time\nu,t,{time}\n")).of("play")
    assert iso_utc(play.time) == "2024-03-13T19:30:00Z"


@given(st.datetimes(datetime(1971, 1, 1), datetime(2060, 1, 1)), st.booleans())
def test_written_times_are_read_to_the_second(moment, day_first):
    written = f"{moment:%d/%m/%Y %H:%M:%S}" if day_first else f"{moment:%m/%d/%Y %I:%M:%S %p}"
    assert (
        TimeParser(None, day_first).parse(written)[0]
        == moment.replace(microsecond=0, tzinfo=UTC).timestamp()
    )


@given(st.lists(st.datetimes(datetime(1975, 1, 1), datetime(2060, 1, 1)), min_size=1))
def test_a_column_read_at_once_equals_its_cells_read_singly(moments):
    for zone in (None, ZoneInfo("Asia/Tokyo"), timezone(timedelta(hours=-5))):
        times = TimeParser(zone, None)
        for column in (
            [f"{moment.isoformat()}Z" for moment in moments],
            [f"{moment.isoformat()}-03:30" for moment in moments],
            [f"{moment:%Y-%m-%d %H:%M}" for moment in moments] + [""],
            [str(int(1000 * moment.replace(tzinfo=UTC).timestamp())) for moment in moments],
        ):
            singly = np.array([times.parse(cell) for cell in column]).T
            at_once = times.parse_column(column)
            assert at_once[0] == pytest.approx(singly[0], abs=1e-5, nan_ok=True)
            assert at_once[1, : len(moments)].tolist() == singly[1, : len(moments)].tolist()


def test_iso_times_that_summer_time_skips_or_repeats(write):
    for local, utc in (("03-31 02:30", "03-31T01:30"), ("10-27 02:30", "10-27T00:30")):
        path = write(f"user,track,time\nu,t,2024-{local}\n")
        (play,) = imported(path, zone=ZoneInfo("Europe/Oslo")).events
        assert iso_utc(play.time) == f"2024-{utc}:00Z"


@pytest.mark.parametrize(
    "cells",
    [
        *("2024-03-13,19:30", "13.03.2024,19.30", "2024-03-13,1930", "3/13/2024,7:30:00 PM"),
        *("2024-03-13 00:00:00,19:30", "2024-03-13,1710358200", "2024-03-13 19:30,", ",1710358200"),
    ],
)
def test_a_date_and_a_time_in_two_columns(write, cells):
    (play,) = imported(write(f"user,track,date,time\nu,t,{cells}\n")).events
    assert iso_utc(play.time) == "2024-03-13T19:30:00Z"


def test_written_times_cross_the_change_to_summer_time():
    times = TimeParser(ZoneInfo("Europe/Oslo"), True)
    assert times.parse("31/03/2024 01:30") == (1711845000, 3600)
    assert times.parse("31/03/2024 03:30") == (1711848600, 7200)


def test_the_order_of_day_and_month_comes_from_the_whole_file(write):
    rows = "user,track,time\n" + "".join(f"u,t{n},03/04/2024\n" for n in range(10_500))
    with pytest.raises(StreamrecError, match=r"03/04/2024.*--dates"):
        imported(write(rows))
    assert iso_utc(imported(write(rows), day_first=True).events[0].time)[:10] == "2024-04-03"
    result = imported(write(rows + "u,t,03/25/2024\nu,t,25/03/2024\n"))
    assert iso_utc(result.events[0].time)[:10] == "2024-03-04"
    assert result.errors == ["10503: `time` '25/03/2024' doesn't have the month first"]


def test_a_zone_applies_to_times_that_name_none(write):
    path = write(
        "user,track,time\nu,a,2024-01-13 19:30\nu,b,13.07.2024 19:30\nu,c,2024-08-01T10:00Z"
    )
    times = [play.time for play in imported(path, zone=ZoneInfo("Europe/Oslo")).events]
    assert [time.isoformat()[11:] for time in times[:2]] == ["19:30:00+01:00", "19:30:00+02:00"]
    assert iso_utc(times[2]) == "2024-08-01T10:00:00Z"


@pytest.mark.parametrize(
    ("name", "time"),
    [
        ("Played At (UTC)", "2024-01-13 19:30"),
        ("Time (UTC+05:45)", "2024-01-14 01:15"),
        ("Time GMT-5", "2024-01-13 14:30"),
    ],
)
def test_a_column_that_names_its_zone_keeps_it(write, name, time):
    path = write(f"user,track,{name},timezone\nu,a,{time},Asia/Tokyo\n")
    result = imported(path, zone=ZoneInfo("Europe/Oslo"))
    assert iso_utc(result.events[0].time) == "2024-01-13T19:30:00Z"
    assert result.output[0].endswith("unused: timezone")
