"""Each service's export, as it is downloaded."""

import csv
import gzip
import io
import json
import tarfile
import zipfile
from itertools import permutations
from zoneinfo import ZoneInfo

import pytest

from streamrec.errors import StreamrecError
from support.importing import EXPECTED, SAMPLES, imported

EXPORTS = sorted(path for path in SAMPLES.glob("[!.]*") if path.name != "expected.json")
EXTENDED = json.loads((SAMPLES / "Streaming_History_Audio_2024.json").read_bytes())
LISTENS = list(map(json.loads, (SAMPLES / "listenbrainz.jsonl").read_bytes().splitlines()))


def zipped(path, members):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return path


def tarred(path, compression, folder):
    with tarfile.open(path, f"w:{compression}") as archive:
        archive.add(folder, ".")
    return path


@pytest.mark.parametrize("sample", EXPORTS, ids=lambda path: path.name)
def test_each_sample_is_known_by_content_however_it_is_packed(sample, write, tmp_path):
    content = sample.read_bytes()
    for path in (
        write(content),
        write(gzip.compress(content), "packed"),
        zipped(tmp_path / "archive", {"inner/a": gzip.compress(content), "__MACOSX/._a": "\0"}),
        write(content, "folder/deep/a").parents[1],
        *(
            tarred(tmp_path / f"t{kind}", kind, tmp_path / "folder")
            for kind in ("", "gz", "bz2", "xz")
        ),
        write(content.decode("utf-8-sig").replace("\n", "\r\n"), "windows", "utf-16"),
    ):
        assert imported(path, user="ana").songs == EXPECTED


def test_exports_imported_together_count_each_play_once():
    personal = [path for path in EXPORTS if path.stem not in ("lastfm-1k", "spreadsheet")]
    result = imported(*personal, user="ana")
    assert result.songs == EXPECTED
    assert [play.played_ms for play in result.of("play")][::5] == [180_000, 4000]
    assert result.tally.summary("kept") == (
        "34 read: 6 kept, 28 left out (26 duplicates, 1 not music, 1 without a date), 0 rejected"
    )


@pytest.mark.parametrize(("apart", "plays"), [(0, 2), (59, 2), (60, 3)])
def test_only_other_files_may_be_a_minute_off(write, apart, plays):
    one = write("user,track,time\na,t,1700000000\na,t,1699999960\na,t,1700000000", "one")
    other = write(f"user,track,time\na,t,{1700000000 + apart}", "other")
    assert len(imported(one, other).of("play")) == plays


def test_nothing_private_leaves_a_spotify_download(tmp_path):
    secret = EXTENDED[0] | {"master_metadata_track_name": "Secret", "incognito_mode": True}
    account = {"username": "ana", "email": "ana@example.org", "country": "NO", "gender": "f"}
    members = {"a.json": json.dumps([*EXTENDED, secret]), "Userdata.json": json.dumps(account)}
    result = imported(zipped(tmp_path / "my.zip", members | {"Read.pdf": b"%PDF-\0\1"}), user="u")
    assert result.songs == EXPECTED
    assert result.tally.left_out["incognito"] == 1
    assert not any(word in repr(result.events) for word in ("ecret", "192.0", "example", "'NO'"))


def test_spotifys_account_details_are_refused_even_when_named(write):
    account = {"username": "ana", "country": "NO", "createdFromFacebook": False}
    with pytest.raises(StreamrecError, match="account's details"):
        imported(write(json.dumps(account)))


@pytest.mark.parametrize("name", ["StreamingHistory0.json", "lastfm-no-header.csv"])
def test_a_zone_for_another_file_moves_no_export_that_is_in_utc(name):
    assert imported(SAMPLES / name, user="u", zone=ZoneInfo("Asia/Tokyo")).songs == EXPECTED


def test_the_listeners_of_joined_exports_stay_apart(write):
    def joined(column):
        return write(json.dumps([EXTENDED[0] | {column: name} for name in ("ana", "bo")]))

    assert [play.user for play in imported(joined("user"), user="u").of("play")] == ["ana", "bo"]
    with pytest.raises(StreamrecError, match="several listeners"):
        imported(joined("username"), user="u")


def test_a_column_that_an_export_gives_only_late_is_read(write):
    bare = {"listened_at": 1600000000, "track_metadata": {"track_name": "A", "artist_name": "B"}}
    tracks = imported(write(json.dumps([bare] * 200 + LISTENS)), user="u").of("track")
    assert (tracks[1].album, tracks[1].duration_ms) == ("Harbour", 180_000)


def test_two_songs_may_end_at_once_and_a_null_skip_is_judged_by_length(write):
    short = {"master_metadata_track_name": "Other", "ms_played": 2000, "skipped": None}
    plays = imported(write(json.dumps([EXTENDED[0], EXTENDED[0] | short])), user="u").of("play")
    assert [(play.time, play.skipped) for play in plays] == [
        (1709667000, False),
        (1709667178, True),
    ]


def test_spotify_rows_without_an_artist_are_left_out(write):
    rows = json.loads((SAMPLES / "StreamingHistory0.json").read_bytes())
    rows.insert(0, {"endTime": "2024-03-01 10:00", "trackName": "x", "msPlayed": 1})
    result = imported(write(json.dumps(rows)), user="u")
    assert (result.songs, result.tally.left_out["without an artist"]) == (EXPECTED, 1)


@pytest.mark.parametrize("indent", [None, 2])
@pytest.mark.parametrize(
    "document", [LISTENS, {"payload": {"count": 5, "user_id": "ana", "listens": LISTENS}}]
)
def test_listenbrainz_as_an_array_or_a_payload(write, document, indent):
    result = imported(write(json.dumps(document, indent=indent)), user="u")
    assert (result.songs, result.of("play")[0].user) == (EXPECTED, "u")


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
    assert result.tally.left_out["without a date"] == 1


def test_a_rockbox_clock_in_local_time_needs_its_zone(write):
    log = write((SAMPLES / "rockbox.scrobbler.log").read_bytes().replace(b"/UTC", b"/UNKNOWN"))
    with pytest.raises(StreamrecError, match="--timezone"):
        imported(log, user="u")
    first = imported(log, user="u", zone=ZoneInfo("Europe/Oslo")).of("play")[0]
    assert first.time.isoformat() == "2024-03-05T19:30:00+01:00"


@pytest.mark.parametrize(
    "files",
    [
        {
            "u.data": "1\t7\t3\t881250949\n1\t8\t5\t881250000\n",
            "u.item": "7|Misérables, Les|01-Jan-1995||http://x" + "|0" * 8 + "|1" + "|0" * 10,
            "u.user": "1|24|M|writer|02139\n",
        },
        {
            "ratings.dat": "1::7::3::881250949\n1::8::5::881250000\n",
            "movies.dat": "7::Misérables, Les::Drama\n",
            "users.dat": "1::M::24::4::02139\n",
        },
    ],
)
@pytest.mark.parametrize("encoding", ["latin-1", "utf-8"])
def test_movielens(write, files, encoding):
    result = imported(*(write(text, name, encoding) for name, text in files.items()))
    assert [(r.track, r.rating) for r in result.of("rating")] == [("8", 5), ("7", 3)]
    assert [(t.title, t.tags) for t in result.of("track")] == [("Misérables, Les", ("Drama",))]
    assert result.of("user")[0].attributes.items() >= {"age": 24, "zip": "02139"}.items()


def test_movielens_tags_are_not_taken_for_plays(write):
    write("userId,movieId,tag,timestamp\n1,7,funny,1445714994\n", "tags.csv")
    ratings = write("userId,movieId,rating,timestamp\n1,7,4.0,964982703\n", "ratings.csv")
    assert [event.type for event in imported(ratings.parent).events] == ["rating"]


def test_an_export_that_names_nobody_needs_a_user():
    with pytest.raises(StreamrecError, match="--user"):
        imported(SAMPLES / "listenbrainz.jsonl")


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "is empty"),
        (b"PK\3\4 and no more", "damaged"),
        (gzip.compress(b"user,track\n" * 999)[:-12], "can't be read"),
        (b"\xfd7zXZ and no more", "can't be read"),
        (bytes(257) + b"ustar" + bytes(250), "can't be read"),
        (b"PAR1 and no more", "Parquet"),
        (b"\x89PNG\r\n\x1a\n" + bytes(range(256)), "not text, a table or audio"),
        (b'// mine\n[\n {\n  "a": 1\n }\n]', "line 1: the line is not valid JSON"),
        (b'[{"a": 1', "line 1: the JSON is not valid"),
        (b"Dear diary, nothing today.\n", "--map"),
    ],
)
def test_a_useless_file_is_refused_with_the_cause(write, content, cause):
    with pytest.raises(StreamrecError, match=cause):
        imported(write(content), user="u")
