"""People's own tables, as they save and type them."""

import csv
import io
import json
import uuid
import zipfile
from datetime import UTC, datetime
from zoneinfo import ZoneInfo

import pyarrow as pa
import pyarrow.parquet
import pytest
from hypothesis import given
from hypothesis import strategies as st

from streamrec.errors import StreamrecError
from streamrec.importers import cells, records
from streamrec.importers.times import Times
from support.importing import imported, spelt

CLEAN = (
    "user,artist,title,time\n007,Søren Ødegård,1999,2024-03-13 19:30\n007,NA,Nå,2024-03-14 08:05\n"
)
SONGS = [
    {"time": "2024-03-13T19:30:00Z", "artist": "Søren Ødegård", "title": "1999"},
    {"time": "2024-03-14T08:05:00Z", "artist": "NA", "title": "Nå"},
]


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        CLEAN.replace(",", ";"),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", " , "),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace("\n", ",\r\n\r\n") + ",,,,\n",
        CLEAN.replace("å", "a\u030a"),
        CLEAN.replace("user,artist,title,time", "User ID,ARTIST NAME,Track,Played At (UTC)"),
        CLEAN.replace("time", "date,time").replace("3 19", "3,19").replace("4 08", "4,08"),
        "sep=,\nMy music\nUser,007\n\n" + CLEAN,
        CLEAN + CLEAN,
        CLEAN.encode("utf-8-sig"),
        CLEAN.encode("utf-16-le"),
    ],
)
def test_a_table_gives_the_same_plays_however_it_was_saved(write, content):
    result = imported(write(content))
    assert (result.songs, result.reports) == (SONGS, [])
    assert {play.user for play in result.of("play")} == {"007"}


@pytest.mark.parametrize("before", [0, 6000])
@pytest.mark.parametrize(
    ("encoding", "artist"),
    [("cp1252", "Björk"), ("mac_roman", "Björk"), ("cp1254", "Şebnem"), ("cp932", "椎名林檎")],
)
def test_a_legacy_encoding_is_refused_until_it_is_named(write, encoding, artist, before):
    filler = "".join(f"u,{'a' * 200},b,{1600000000 + n}\n" for n in range(before))
    path = write(f"user,artist,title,time\n{filler}u,{artist},x,1700000000\n", encoding=encoding)
    with pytest.raises(StreamrecError, match=rf"line {before + 2}: .* not UTF-8.*--encoding"):
        imported(path)
    assert imported(path, encoding=encoding).songs[-1]["artist"] == artist


def test_a_named_encoding_leaves_json_and_marked_unicode_alone(write):
    records = json.dumps([{"user": "007"} | song for song in SONGS], ensure_ascii=False)
    for path in (write(records, "a"), write(CLEAN, "b", "utf-8-sig"), write(CLEAN, "c", "utf-16")):
        assert imported(path, encoding="cp1252").songs == SONGS


def test_in_a_named_encoding_a_stray_byte_costs_its_row(write):
    path = write(b"id,title,artist,\xe9nergie\n1,A\xff,B,4\n2,C,D,5\n")
    result = imported(path, encoding="utf-8")
    assert [(t.title, t.attributes) for t in result.events] == [("C", {"?nergie": 5})]
    assert result.reports[0].startswith("2: `title`")


def test_notes_in_a_legacy_encoding_dont_stop_a_folder(write):
    write("Grüße\nTrack | Start | Length\n1 | 0:00 | 3:45\n", "all/rip.log", "cp1252")
    assert imported(write(CLEAN, "all/plays.csv").parent).songs == SONGS


def test_json_and_parquet_tables(write, tmp_path):
    rows = [{"user": 7} | song | {"context": {"mood": "calm"}} for song in SONGS]
    typed = [row | {"time": datetime.fromisoformat(row["time"])} for row in rows]
    pyarrow.parquet.write_table(pa.Table.from_pylist(typed), tmp_path / "parquet")
    for path in (
        tmp_path / "parquet",
        write(json.dumps(rows, indent=1), "array"),
        write(json.dumps({"data": rows}), "wrapped"),
        write("\n".join(map(json.dumps, rows)), "lines"),
    ):
        result = imported(path)
        assert result.songs == SONGS
        assert [(p.user, p.context) for p in result.of("play")] == [("7", {"mood": "calm"})] * 2


def test_parquet_with_uuids_raw_bytes_and_structs_within_structs(tmp_path):
    user = uuid.UUID(int=2**128 - 1)
    columns = {
        "user": pa.array([user.bytes], pa.uuid()),
        "track": [{"id": "t", "album": {"name": "Harbour"}}],
        "rating": pa.array([4.1], pa.float32()),
        "thumbnail": [b"\xff"],
    }
    pyarrow.parquet.write_table(pa.table(columns), tmp_path / "parquet")
    track, rating = imported(tmp_path / "parquet").events
    assert (track.album, rating.user, rating.rating) == ("Harbour", str(user), 4.1)


def test_a_workbook_with_a_cover_sheet_and_typed_cells(tmp_path):
    def sheet(rows):
        def cell(value):
            if isinstance(value, str):
                return f'<c t="inlineStr"><is><t>{value}</t></is></c>'
            return f"<c><v>{value}</v></c>"

        body = "".join(f"<row>{''.join(map(cell, row))}</row>" for row in rows)
        return f"<worksheet><sheetData>{body}</sheetData></worksheet>"

    rows = [["user", "artist", "title", "time"], ["007", "Søren Ødegård", 1999, 45364.8125]]
    sheets = "".join(f'<sheet name="s{n}" sheetId="{n}" r:id="r{n}"/>' for n in (1, 2))
    kind = "http://schemas.openxmlformats.org/officeDocument/2006/relationships"
    link = '<Relationship Id="r{}" Type="' + kind + '/{}" Target="{}"/>'
    links = "".join(link.format(n, "worksheet", f"worksheets/{n}.xml") for n in (1, 2))
    root = link.format(0, "officeDocument", "xl/workbook.xml")
    with zipfile.ZipFile(tmp_path / "book", "w") as book:
        book.writestr("_rels/.rels", f"<Relationships>{root}</Relationships>")
        book.writestr(
            "xl/workbook.xml", f'<workbook xmlns:r="{kind}"><sheets>{sheets}</sheets></workbook>'
        )
        book.writestr("xl/_rels/workbook.xml.rels", f"<Relationships>{links}</Relationships>")
        book.writestr("xl/worksheets/1.xml", sheet([["Notes"]]))
        book.writestr("xl/worksheets/2.xml", sheet([["March"], *rows]))
    assert imported(tmp_path / "book").songs == SONGS[:1]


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
    assert spelt(play.time) == "2024-03-13T19:30:00Z"


@given(st.datetimes(datetime(1971, 1, 1), datetime(2060, 1, 1)), st.booleans())
def test_written_times_are_read_to_the_second(moment, day_first):
    written = f"{moment:%d/%m/%Y %H:%M:%S}" if day_first else f"{moment:%m/%d/%Y %I:%M:%S %p}"
    assert (
        Times(None, day_first)(written)[0] == moment.replace(microsecond=0, tzinfo=UTC).timestamp()
    )


@given(st.lists(st.datetimes(datetime(1975, 1, 1), datetime(2060, 1, 1)), min_size=1))
def test_a_column_read_at_once_equals_its_cells_read_singly(moments):
    times = Times(None, None)
    for column in (
        [f"{moment.isoformat()}Z" for moment in moments],
        [f"{moment:%Y-%m-%d %H:%M}" for moment in moments],
        [str(int(1000 * moment.replace(tzinfo=UTC).timestamp())) for moment in moments],
    ):
        assert times.at_once(column) == pytest.approx([times(c)[0] for c in column], abs=1e-5)
    assert Times(ZoneInfo("Asia/Tokyo"), None).at_once(["2024-01-01 10:00"]) is None


@pytest.mark.parametrize(
    "cells",
    [
        *("2024-03-13,19:30", "13.03.2024,19.30", "2024-03-13,1930", "3/13/2024,7:30:00 PM"),
        *("2024-03-13 00:00:00,19:30", "2024-03-13,1710358200", "2024-03-13 19:30,", ",1710358200"),
    ],
)
def test_a_date_and_a_time_in_two_columns(write, cells):
    (play,) = imported(write(f"user,track,date,time\nu,t,{cells}\n")).events
    assert spelt(play.time) == "2024-03-13T19:30:00Z"


def test_written_times_cross_the_change_to_summer_time():
    times = Times(ZoneInfo("Europe/Oslo"), True)
    assert times("31/03/2024 01:30") == (1711845000, 3600)
    assert times("31/03/2024 03:30") == (1711848600, 7200)


def test_the_order_of_day_and_month_comes_from_the_whole_file(write):
    rows = "user,track,time\n" + "".join(f"u,t{n},03/04/2024\n" for n in range(10_500))
    with pytest.raises(StreamrecError, match=r"03/04/2024.*--dates"):
        imported(write(rows))
    assert spelt(imported(write(rows), day_first=True).events[0].time)[:10] == "2024-04-03"
    result = imported(write(rows + "u,t,03/25/2024\nu,t,25/03/2024\n"))
    assert spelt(result.events[0].time)[:10] == "2024-03-04"
    assert result.reports == ["10503: `time` '25/03/2024' doesn't have the month first"]


def test_a_zone_applies_to_times_that_name_none(write):
    path = write(
        "user,track,time\nu,a,2024-01-13 19:30\nu,b,13.07.2024 19:30\nu,c,2024-08-01T10:00Z"
    )
    times = [play.time for play in imported(path, zone=ZoneInfo("Europe/Oslo")).events]
    assert [time.isoformat()[11:] for time in times[:2]] == ["19:30:00+01:00", "19:30:00+02:00"]
    assert spelt(times[2]) == "2024-08-01T10:00:00Z"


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
    assert spelt(result.events[0].time) == "2024-01-13T19:30:00Z"
    assert result.said[0].endswith("unused: timezone")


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
    for line, (report, cause) in enumerate(zip(result.reports, causes, strict=True), 4):
        assert report.startswith(f"{line}: ") and cause in report
    assert result.tally.summary("kept") == "12 read: 2 kept, 0 left out, 10 rejected"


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
    assert "lost its last digits" in result.reports[0] and "is empty" in result.reports[1]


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
    assert result.tally.kept == 2
    result = imported(write("user,track,time,liked\nu,a,2024-01-01,yes\nu,b,2024-01-02,FALSE\n"))
    assert [(e.type, e.liked) for e in result.events] == [("rating", True), ("rating", False)]


def test_a_play_keeps_its_place_before_its_rating_in_a_table_that_runs_backwards(write):
    rows = "u,c,play,0,1700000300\nu,b,rate,,1700000200\nu,a,play,4,1700000100\n"
    result = imported(write("user,track,action,rating,played at\n" + rows))
    assert [e.type + e.track for e in result.events] == ["playa", "ratinga", "playc"]
    assert result.reports == ["3: there is no rating"]


def test_unknown_actions_are_not_all_taken_for_plays(write):
    path = write("user,track,event\nu,a,track_played\nu,b,track_hidden\n")
    with pytest.raises(StreamrecError, match=r"track_hidden.*--map action="):
        imported(path)
    assert len(imported(path, columns={"action": ""}).of("play")) == 2


def test_a_place_on_an_album_is_no_id(write):
    rows = "Artist,Album,Track,Title,Played At\nA,X,1,One,2024-03-05\nB,Y,1,Uno,2024-03-06\n"
    assert [p.track for p in imported(write(rows), user="u").of("play")] == ["a - one", "b - uno"]
    plays = imported(write(rows.replace("1,Uno", "2,Uno")), user="u").of("play")
    assert [play.track for play in plays] == ["1", "2"]


@pytest.mark.parametrize("header", ["id,title,created_at", "track_id,title,score"])
def test_a_catalogue_is_not_taken_for_listens(write, header):
    (track,) = imported(write(f"{header}\n1,A,4\n"), user="u").events
    assert (track.track, list(track.attributes.values())) == ("1", [4])


def test_no_listener_is_made_up_beside_real_ones(write):
    files = write("track,rating\na,4\n", "mine"), write("user,track\nana,a\n", "theirs")
    with pytest.raises(StreamrecError, match="--user"):
        imported(*files, stand_in="me")


@pytest.mark.parametrize("header", ["id,name,email", "user_id,first_name,mobile,age"])
def test_what_identifies_a_person_is_not_published(write, header):
    (user,) = imported(write(f"{header}\n7,Ana,+4712345\n")).events
    assert (user.type, user.user, user.attributes) == ("user", "7", None)


def test_a_tracks_attributes_may_sound_private(write):
    (track,) = imported(write("id,title,saxophone,type\n1,A,true,single\n")).events
    assert track.attributes == {"saxophone": True, "type": "single"}


def test_json_records_keep_what_their_wrappers_say_and_none_is_lost(write):
    nested = [{"user": user, "plays": [{"track": "a"}]} for user in ("ana", "bo")]
    deep = {"user": "cy", "track": "b", "events": [], "x": json.loads("[" * 600 + "]" * 600)}
    plays = imported(write(json.dumps([*nested, deep])), stand_in="me").events
    assert [play.user for play in plays] == ["ana", "bo", "cy"]


def test_a_catalogue_and_its_users(write):
    tracks = (
        'ID;Name;Artist;Genres;Length;Year;Explicit;BPM\n01;One;A;"rock, pop";3:45;1999;No;120\n'
    )
    (track,) = imported(write(f"```\n{tracks}Total;;;;3:45\n```")).events
    assert (track.track, track.title, track.tags) == ("01", "One", ("rock", "pop"))
    assert (track.duration_ms, track.released, track.explicit) == (225_000, "1999", False)
    assert track.attributes == {"bpm": 120}
    (user,) = imported(write("user_id,age,E-mail,timezone\n7,31,a@example.org,Asia/Tokyo\n")).events
    assert (user.user, user.attributes, user.timezone) == ("7", {"age": 31}, "Asia/Tokyo")


def test_map_names_columns_by_header_or_number(write):
    path = write("Wer;Lied;Wann;Ort\nana;t1;13.03.2024 19:30;Bad\n")
    with pytest.raises(StreamrecError, match="--map"):
        imported(path)
    columns = {"user": "wer", "track": "Lied", "time": "Wann", "context.place": "Ort"}
    (play,) = imported(path, columns=columns).events
    assert (play.user, play.track, play.time, play.context) == (
        "ana",
        "t1",
        1710358200,
        {"place": "Bad"},
    )
    with pytest.raises(StreamrecError, match="played_ms=Dauer"):
        imported(path, columns=columns | {"played_ms": "Dauer"})
    with pytest.raises(StreamrecError, match="time=7"):
        imported(path, columns=columns | {"time": "7"})
    message = write('{"type": "rating", "user": "bo", "track": "t1", "liked": true}', "message")
    assert imported(path, message, columns=columns).of("rating")[0].liked
    (play,) = imported(write("t1,ana\n"), columns={"track": "1", "user": "2"}).events
    assert (play.user, play.track) == ("ana", "t1")


def test_other_columns_are_not_taken_for_the_time(write):
    result = imported(write("user,track,rating,context.daytime,updated\nu,t,4,night,yes\n"))
    assert [(e.time, e.context) for e in result.events] == [(None, {"daytime": "night"})]
    assert result.said[0].endswith("a table, with user, track, rating and no time; unused: updated")


def test_two_stray_quotation_marks_dont_swallow_the_rows_between(write):
    result = imported(write('user,track\nu,"open\nu,between\nu,12"\n'))
    assert [play.track for play in result.events] == ["between", '12"']
    assert result.reports == ["2: a quotation mark is out of place (it joins whole rows)"]


def test_tabs_without_quoting(write):
    rows = (
        'user\tartist\ttitle\ttime\nu\tA\t"Heroes" (live)\t2024-01-01\nu\tA\t12" mix\t2024-01-02\n'
    )
    assert [song["title"] for song in imported(write(rows)).songs] == ['"Heroes" (live)', '12" mix']


def test_undated_plays_keep_their_order_and_are_known_again(write):
    path = write("user,track\nu,b\nu,a\nu,b\n")
    plays = imported(path).events
    assert [play.track for play in plays] == ["b", "a", "b"]
    assert len({play.time for play in plays}) == 3 and imported(path).events == plays


def test_a_long_json_array_is_read_in_pieces_with_its_lines(write, monkeypatch):
    monkeypatch.setattr(records, "PIECE", 7)
    rows = [{"user": "u", "track": f"t{n}", "rating": 9 if n == 2 else 3} for n in range(4)]
    result = imported(write(json.dumps(rows, indent=1)[:-12]))
    assert [rating.track for rating in result.events] == ["t0", "t1"]
    assert [report[:16] for report in result.reports] == ["12: `rating` '9'", "20: the JSON is "]


@given(st.lists(st.lists(st.text(max_size=8) | st.just("1700000000"), max_size=7), max_size=8))
def test_any_cells_give_valid_events_and_counts_that_add_up(tmp_path_factory, rows):
    text = io.StringIO()
    header = ["user", "artist", "title", "time", "ms_played", "year"]
    csv.writer(text).writerows([header, *[["u", "a", "t", "1600000000", "", ""]] * 9, *rows])
    path = tmp_path_factory.mktemp("cells") / "file"
    path.write_text(text.getvalue(), "utf-8")
    result = imported(path, encoding="utf-8")
    assert result.tally.kept == len(result.of("play")) >= 1
    assert result.tally.rejected == len(result.reports)
