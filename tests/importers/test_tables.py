"""People's own tables, as they save and type them."""

import csv
import io
import json
import uuid
import zipfile
from datetime import datetime

import pyarrow as pa
import pyarrow.parquet
import pytest
from hypothesis import given
from hypothesis import strategies as st

from streamrec.errors import StreamrecError
from streamrec.importers import records
from support.importing import imported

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
