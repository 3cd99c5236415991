"""Spotify's exports, as they are downloaded."""

import json

import pytest

from streamrec.errors import StreamrecError
from support.importing import (
    EXPECTED,
    SAMPLES,
    imported,
    zipped,
)

EXTENDED = json.loads((SAMPLES / "Streaming_History_Audio_2024.json").read_bytes())


def test_nothing_private_leaves_a_spotify_download(tmp_path):
    secret = EXTENDED[0] | {"master_metadata_track_name": "Secret", "incognito_mode": True}
    account = {"username": "ana", "email": "ana@example.org", "country": "NO", "gender": "f"}
    members = {"a.json": json.dumps([*EXTENDED, secret]), "Userdata.json": json.dumps(account)}
    result = imported(zipped(tmp_path / "my.zip", members | {"Read.pdf": b"%PDF-\0\1"}), user="u")
    assert result.songs == EXPECTED
    assert result.report.left_out["incognito"] == 1
    assert not any(word in repr(result.events) for word in ("ecret", "192.0", "example", "'NO'"))


def test_spotifys_account_details_are_refused_even_when_named(write):
    account = {"username": "ana", "country": "NO", "createdFromFacebook": False}
    with pytest.raises(StreamrecError, match="account's details"):
        imported(write(json.dumps(account)))


def test_the_listeners_of_joined_exports_stay_apart(write):
    def joined(column):
        return write(json.dumps([EXTENDED[0] | {column: name} for name in ("ana", "bo")]))

    assert [play.user for play in imported(joined("user"), user="u").of("play")] == ["ana", "bo"]
    with pytest.raises(StreamrecError, match="several listeners"):
        imported(joined("username"), user="u")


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
    assert (result.songs, result.report.left_out["without an artist"]) == (EXPECTED, 1)
