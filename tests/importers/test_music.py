"""Folders of music, and sound named by a `uri`."""

import json

import av
import numpy as np
import pytest

from streamrec.settings import Settings
from support.importing import SAMPLES, imported
from support.live import run


def record(path, seconds=3, video=False, **tags):
    """Write noise, with these tags, in the format that the name says."""
    path.parent.mkdir(parents=True, exist_ok=True)
    noise = np.random.default_rng(list(bytes(path))).integers(-9000, 9000, (1, 22_050 * seconds))
    codec = {".wav": "pcm_s16le", ".flac": "flac", ".mp3": "mp3", ".mp4": "aac"}[path.suffix]
    with av.open(path, "w") as file:
        file.metadata.update(tags)
        sound = file.add_stream(codec, 22_050, layout="mono")
        if video:
            film = file.add_stream("mpeg4", 1, width=16, height=16)
            file.mux([*film.encode(av.VideoFrame(16, 16, "yuv420p")), *film.encode(None)])
        frame = av.AudioFrame.from_ndarray(noise.astype(np.int16), "s16", "mono")
        frame.sample_rate = 22_050
        file.mux([*sound.encode(frame), *sound.encode(None)])
    return path


@pytest.fixture
def music(tmp_path):
    folder = tmp_path / "music"
    record(folder / "a.mp3", title="LOW TIDE", artist="Marrow Lane", genre="Folk; Pop", date="2019")
    record(folder / "b.flac", title="Low Tide", artist="Marrow Lane")
    record(folder / "one/01.wav")
    record(folder / "two/01.wav")
    record(folder / "film.mp4", video=True)
    (folder / "broken.mp3").write_text("not sound")
    (folder / "cover.jpg").write_bytes(b"\xff\xd8\xff\xe0" + bytes(99))
    (folder / "list.m3u").write_text("#EXTM3U\na.mp3\n")
    (folder / "rip.log").write_text("Track | Start | Length\n1 | 0:00.00 | 3:45.10\n")
    return folder


def test_a_folder_is_enrolled_with_its_tags_and_its_bytes(music):
    result = imported(music)
    tagged, *untagged = result.of("track")
    assert (tagged.title, tagged.tags, tagged.released) == ("LOW TIDE", ("Folk", "Pop"), "2019")
    assert tagged.track == imported(SAMPLES / "listenbrainz.jsonl", user="u").of("play")[0].track
    assert [track.title for track in untagged] == ["01", "01"]
    assert len({sound.track for sound in result.of("audio")}) == 3
    assert result.of("audio")[0].audio.data == (music / "a.mp3").read_bytes()
    assert result.report.summary("published") == (
        "6 read: 3 published, 2 left out (1 duplicates, 1 videos), 1 rejected"
    )
    assert any("broken.mp3: " in line for line in result.output)


def test_other_recordings_of_one_name_are_all_enrolled(tmp_path):
    for number, seconds in enumerate([3, 9, 10]):
        record(tmp_path / f"{number}.flac", seconds, title="Allegro", artist="Oda")
        record(tmp_path / f"rip{number}.flac", title="Track 1", artist="Unknown artist")
    ids = [sound.track for sound in imported(tmp_path).of("audio")]
    assert ids[:2] == ["oda - allegro", "oda - allegro (0:09)"] and len(set(ids[2:])) == 3
    assert all(name.startswith("unknown artist - track 1 ") for name in ids[2:])


def test_a_truncated_copy_is_reported_and_does_not_hide_the_whole_one(tmp_path):
    whole = record(tmp_path / "b.flac", title="Low Tide", artist="Oda").read_bytes()
    (tmp_path / "a.flac").write_bytes(whole[: len(whole) // 2])
    result = imported(tmp_path)
    assert [sound.audio.data for sound in result.of("audio")] == [whole]
    assert any("a.flac: the file is cut short" in line for line in result.output)


def test_a_video_is_enrolled_if_named(music):
    assert len(imported(music / "film.mp4").of("audio")) == 1


def test_a_large_file_is_made_to_fit_a_record(tmp_path):
    path = record(tmp_path / "long.wav", seconds=30)
    (sound,) = imported(path, settings=Settings(max_audio_mb=1)).of("audio")
    assert sound.audio.data.startswith(b"OggS") and len(sound.audio.data) * 4 / 3 < 1 << 20


def test_a_relative_uri_is_read_from_beside_its_file_and_nowhere_else(music, write):
    record(music.parent / "outside.wav")
    uris = ["one/01.wav", "../outside.wav", "missing.wav", "list.m3u"]
    lines = [json.dumps({"type": "audio", "track": "t", "audio": {"uri": uri}}) for uri in uris]
    result = imported(write("\n".join(lines), "music/sounds.jsonl"))
    assert [event.audio.data for event in result.events] == [(music / "one/01.wav").read_bytes()]
    assert [report[:8] for report in result.errors] == ["2: `uri`", "3: `uri`", "4: `uri`"]


def test_a_worker_with_no_audio_root_learns_a_folder(site, music):
    worker = site.worker()
    assert run("import", music, *site.options).returncode == 0
    assert worker.wait_for(audio=3, track=3)["sounds"] == 3
