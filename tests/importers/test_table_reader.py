"""Rows as plays and ratings, and the reports of bad ones."""

import csv
import io

from hypothesis import given
from hypothesis import strategies as st

from support.importing import (
    imported,
)


def test_each_bad_row_is_reported_with_its_line_and_costs_nothing_else(write):
    rows = [
        "user,track,rating,time",
        'u,"two\nlines",4,2024-01-01',
        "u,b,11,2024-01-01",
        "u,c,4,2099-01-01",
        "u,d,good,2024-01-01",
        ",e,4,2024-01-01",
        'u,"f,4,2024-01-01',
        "u,g,4,5,2024-01-01",
        "u,h,4,1.71036E+09",
        "u,i,,2024-01-01",
        "u,j,4,1 Jan 2024 10:00 CST",
        "u,k,4,2024-02-30",
        "u,last,2.5,2024-01-01",
    ]
    result = imported(write("\n".join(rows)))
    assert [rating.track for rating in result.events] == ["two lines", "last"]
    causes = ["off the scale", "future", "not a number", "is empty", "quotation", "5 cells"]
    causes += ["last digits", "no rating", "zone", "not a date"]
    for line, (report, cause) in enumerate(zip(result.errors, causes, strict=True), 4):
        assert report.startswith(f"{line}: ") and cause in report
    assert result.report.summary("kept") == "12 read: 2 kept, 0 left out, 10 rejected"


def test_actions_and_ratings_beside_plays(write):
    actions = "user,item,event,ts\n" + "".join(
        f"u,t{n},{action},{1700000000 + n}\n"
        for n, action in enumerate(("Play", "skip", "like", "dislike", "share"))
    )
    result = imported(write(actions))
    assert [play.skipped for play in result.of("play")] == [None, True]
    assert [rating.liked for rating in result.of("rating")] == [True, False]
    result = imported(write("user,track,played at,stars\nu,a,2024-01-01,\nu,b,2024-01-02,4\n"))
    assert [(e.type, e.track) for e in result.events] == [
        ("play", "a"),
        ("play", "b"),
        ("rating", "b"),
    ]
    assert result.report.kept == 2
    result = imported(write("user,track,time,liked\nu,a,2024-01-01,yes\nu,b,2024-01-02,FALSE\n"))
    assert [(e.type, e.liked) for e in result.events] == [("rating", True), ("rating", False)]


def test_a_play_stays_before_its_rating_in_a_table_that_runs_backwards(write):
    rows = "u,c,play,0,1700000300\nu,b,rate,,1700000200\nu,a,play,4,1700000100\n"
    result = imported(write("user,track,action,rating,played at\n" + rows))
    assert [e.type + e.track for e in result.events] == ["playa", "ratinga", "playc"]
    assert result.errors == ["3: there is no rating"]


def test_undated_plays_keep_their_order_and_get_the_same_times_again(write):
    path = write("user,track\nu,b\nu,a\nu,b\n")
    plays = imported(path).events
    assert [play.track for play in plays] == ["b", "a", "b"]
    assert len({play.time for play in plays}) == 3 and imported(path).events == plays


@given(st.lists(st.lists(st.text(max_size=8) | st.just("1700000000"), max_size=7), max_size=8))
def test_any_cells_give_valid_events_and_counts_that_add_up(tmp_path_factory, rows):
    text = io.StringIO()
    header = ["user", "artist", "title", "time", "ms_played", "year"]
    csv.writer(text).writerows([header, *[["u", "a", "t", "1600000000", "", ""]] * 9, *rows])
    path = tmp_path_factory.mktemp("cells") / "file"
    path.write_text(text.getvalue(), "utf-8")
    result = imported(path, encoding="utf-8")
    assert result.report.kept == len(result.of("play")) >= 1
    assert result.report.rejected == len(result.errors)
