"""Telling which column holds which field."""

import pytest

from streamrec.errors import StreamrecError
from support.importing import (
    imported,
)


def test_unknown_actions_are_not_all_taken_for_plays(write):
    path = write("user,track,event\nu,a,track_played\nu,b,track_hidden\n")
    with pytest.raises(StreamrecError, match=r"track_hidden.*--map action="):
        imported(path)
    assert len(imported(path, columns={"action": ""}).of("play")) == 2


def test_a_position_on_an_album_is_no_id(write):
    rows = "Artist,Album,Track,Title,Played At\nA,X,1,One,2024-03-05\nB,Y,1,Uno,2024-03-06\n"
    assert [p.track for p in imported(write(rows), user="u").of("play")] == ["a - one", "b - uno"]
    plays = imported(write(rows.replace("1,Uno", "2,Uno")), user="u").of("play")
    assert [play.track for play in plays] == ["1", "2"]


@pytest.mark.parametrize("header", ["id,title,created_at", "track_id,title,score"])
def test_a_catalogue_is_not_taken_for_plays(write, header):
    (track,) = imported(write(f"{header}\n1,A,4\n"), user="u").events
    assert (track.track, list(track.attributes.values())) == ("1", [4])


@pytest.mark.parametrize("header", ["id,name,email", "user_id,first_name,mobile,age"])
def test_what_identifies_a_person_is_not_published(write, header):
    (user,) = imported(write(f"{header}\n7,Ana,+4712345\n")).events
    assert (user.type, user.user, user.attributes) == ("user", "7", None)


def test_a_tracks_attributes_may_sound_private(write):
    (track,) = imported(write("id,title,saxophone,type\n1,A,true,single\n")).events
    assert track.attributes == {"saxophone": True, "type": "single"}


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
    assert result.output[0].endswith(
        "a table, with user, track, rating and no time; unused: updated"
    )
