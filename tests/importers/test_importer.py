"""Several files imported together."""

from zoneinfo import ZoneInfo

import pytest

from streamrec.errors import StreamrecError
from support.importing import (
    EXPECTED,
    EXPORTS,
    SAMPLES,
    imported,
)


def test_exports_imported_together_count_each_play_once():
    personal = [path for path in EXPORTS if path.stem not in ("lastfm-1k", "spreadsheet")]
    result = imported(*personal, user="ana")
    assert result.songs == EXPECTED
    assert [play.played_ms for play in result.of("play")][::5] == [180_000, 4000]
    assert result.report.summary("kept") == (
        "34 read: 6 kept, 28 left out (26 duplicates, 1 not music, 1 without a date), 0 rejected"
    )


@pytest.mark.parametrize(("apart", "plays"), [(0, 2), (59, 2), (60, 3)])
def test_only_other_files_may_be_a_minute_off(write, apart, plays):
    one = write("user,track,time\na,t,1700000000\na,t,1699999960\na,t,1700000000", "one")
    other = write(f"user,track,time\na,t,{1700000000 + apart}", "other")
    assert len(imported(one, other).of("play")) == plays


@pytest.mark.parametrize("name", ["StreamingHistory0.json", "lastfm-no-header.csv"])
def test_a_zone_for_another_file_moves_no_export_that_is_in_utc(name):
    assert imported(SAMPLES / name, user="u", zone=ZoneInfo("Asia/Tokyo")).songs == EXPECTED


def test_no_listener_is_made_up_beside_real_ones(write):
    files = write("track,rating\na,4\n", "mine"), write("user,track\nana,a\n", "theirs")
    with pytest.raises(StreamrecError, match="--user"):
        imported(*files, default_user="me")
