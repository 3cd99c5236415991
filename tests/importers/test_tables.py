"""Reading text, workbooks and Parquet, as people save them."""

import json
import uuid
import zipfile
from datetime import datetime

import pyarrow as pa
import pyarrow.parquet
import pytest

from streamrec.errors import StreamrecError
from support.importing import (
    imported,
)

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
    assert (result.songs, result.errors) == (SONGS, [])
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
    assert result.errors[0].startswith("2: `title`")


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


def test_two_stray_quotation_marks_dont_swallow_the_rows_between(write):
    result = imported(write('user,track\nu,"open\nu,between\nu,12"\n'))
    assert [play.track for play in result.events] == ["between", '12"']
    assert result.errors == ["2: a quotation mark is out of place (it joins whole rows)"]


def test_tabs_without_quoting(write):
    rows = (
        'user\tartist\ttitle\ttime\nu\tA\t"Heroes" (live)\t2024-01-01\nu\tA\t12" mix\t2024-01-02\n'
    )
    assert [song["title"] for song in imported(write(rows)).songs] == ['"Heroes" (live)', '12" mix']
