"""Decoding and encoding files, good and bad."""

import os
import re
import struct
from functools import partial

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from streamrec.audio import decoding
from streamrec.audio.decoding import decode
from streamrec.audio.encoding import excerpt, fit_to_record, read_tags
from streamrec.demo.synthesis import STYLES, as_wav, compose
from streamrec.messages.replies import RequestError
from streamrec.plugin.sound import RATE
from support.sounds import PICTURE, ffmpeg, part, write

MUSIC = compose(2, 4)
ENDINGS = ("wav", "flac", "mp3", "ogg", "opus", "m4a")
VIDEO = ["-f", "lavfi", "-i", "color=size=32x32:duration=6"]  # it outlasts the sound


def likeness(heard, music=MUSIC):
    """The best correlation of the music's second second with anything near it."""
    wanted = part(music, 1, 1)
    near = part(heard, 0.9, 1.2)
    found = near[np.correlate(near, wanted).argmax() :][: len(wanted)]
    return np.corrcoef(found, wanted)[0, 1]


def refusal(data, clip=False):
    with pytest.raises(RequestError) as caught:
        decode(data, clip)
    return f"{caught.value.code}: {caught.value.message}"


@pytest.mark.parametrize(
    ("ending", "rate", "channels", "arguments"),
    [
        *((ending, 48_000, 2, []) for ending in (*ENDINGS, "aiff", "aac", "wma")),
        *((ending, 48_000, 2, PICTURE) for ending in ("mp4", "mov", "webm", "mkv")),
        *((ending, 44_100, 2, VIDEO) for ending in ("avi", "flv", "mpg", "ts")),
        ("wav", 8000, 1, ["-c:a", "pcm_u8"]),
        ("wav", 11_025, 3, ["-c:a", "pcm_f64le"]),
        ("wav", 192_000, 8, ["-c:a", "pcm_s24le"]),
        ("wav", 37_001, 1, []),
        ("flac", 96_000, 6, []),
        ("mp3", 16_000, 1, []),
        ("m4a", 44_100, 6, []),
        ("opus", 48_000, 6, []),
    ],
)
def test_any_format_rate_and_channel_count(tmp_path, ending, rate, channels, arguments):
    path = write(tmp_path / f"a.{ending}", MUSIC, *arguments, "-ar", rate, "-ac", channels)
    sound = decode(path.read_bytes())
    assert sound.seconds == pytest.approx(4, abs=0.15) and likeness(sound.samples) > 0.9
    assert read_tags(path).video == (arguments in (PICTURE, VIDEO))


@pytest.mark.parametrize("channels", [9, 16, 32])
def test_channels_with_no_known_layout(channels):
    samples = (20_000 * np.repeat(MUSIC, channels)).astype("<i2").tobytes()
    layout = struct.pack("<IHHIIHH", 16, 1, channels, RATE, 2 * RATE * channels, 2 * channels, 16)
    body = b"WAVEfmt " + layout + b"data" + struct.pack("<I", len(samples)) + samples
    assert likeness(decode(b"RIFF" + struct.pack("<I", len(body)) + body).samples) > 0.99


@pytest.mark.parametrize("container", ["wav", "webm", "flac", "mp3"])
def test_a_file_written_to_a_pipe_has_no_length_and_is_consistent(container):
    data = ffmpeg("-i", "-", "-f", container, "-", feed=as_wav(MUSIC))
    assert decode(data).seconds == pytest.approx(4, abs=0.15)


def test_an_ogg_file_with_its_headers_twice(tmp_path):
    path = write(tmp_path / "a.ogg", MUSIC, "-metadata", "title=Twice")
    first, second, *rest = re.split(b"(?=OggS\0)", path.read_bytes())[1:]
    path.write_bytes(b"".join([first, second, first[:5] + b"\0" + first[6:], *rest]))
    assert likeness(decode(path.read_bytes()).samples) > 0.9 and read_tags(path).title == "Twice"


@pytest.mark.parametrize("ending", [*ENDINGS, "webm", "aiff"])
def test_a_truncated_upload_is_refused(tmp_path, ending):
    data = write(tmp_path / f"a.{ending}", MUSIC).read_bytes()
    assert re.match("bad_audio: .*(cut short|not whole)", refusal(data[: len(data) * 2 // 3]))


def covered(path, samples, *arguments):
    ffmpeg(*PICTURE[:4], "-frames:v", 1, cover := path.with_name("cover.png"))
    art = "-i", cover, "-map", 0, "-map", 1, "-c:v", "copy", "-disposition:v", "attached_pic"
    return write(path, samples, *art, *arguments)


@pytest.mark.parametrize("ending", ["flac", "mp3", "m4a", "mp4"])
def test_truncation_is_seen_behind_a_picture_and_before_encoding_again(tmp_path, ending):
    path = tmp_path / f"a.{ending}"
    make = partial(write, path, MUSIC, *VIDEO) if ending == "mp4" else partial(covered, path, MUSIC)
    data = make("-movflags", "faststart").read_bytes()
    assert decode(data).seconds == pytest.approx(4, abs=0.15)
    path.write_bytes(data := data[: len(data) * 2 // 3])
    assert "cut short" in refusal(data) and decode(data, clip=True).seconds > 1.5
    with pytest.raises(RequestError, match="cut short"):
        fit_to_record(path, len(data) - 1)


@pytest.mark.parametrize(
    ("ending", "arguments"),
    [("aac", []), ("mp3", ["-q:a", 0, "-write_xing", 0]), ("webm", ["-output_ts_offset", 3000])],
)
def test_the_length_is_right_after_silence_and_a_late_start(tmp_path, ending, arguments):
    samples = np.concatenate([np.zeros(30 * RATE, MUSIC.dtype), MUSIC])
    path = write(tmp_path / f"a.{ending}", samples, *arguments)
    assert decode(path.read_bytes()).seconds == pytest.approx(34, abs=0.15)
    assert read_tags(path).duration_ms == pytest.approx(34_000, abs=150)


def empty_ogg_page(previous):
    page, checksum = previous[:22] + bytes(4) + b"\1\0", 0
    for byte in page:
        checksum ^= byte << 24
        for _ in range(8):
            checksum = checksum << 1 ^ (0x104C11DB7 if checksum >> 31 else 0)
    return page[:22] + struct.pack("<I", checksum) + page[26:]


@pytest.mark.parametrize("ending", ["ogg", "opus"])
def test_an_ogg_file_that_ends_in_an_empty_packet_as_vlc_writes_it(tmp_path, ending):
    data = write(tmp_path / f"a.{ending}", MUSIC).read_bytes()
    data += empty_ogg_page(data[data.rindex(b"OggS\0") :])
    assert likeness(decode(data).samples) > 0.9


def test_the_sound_after_an_empty_ogg_packet_is_kept(tmp_path, monkeypatch):
    whole = write(tmp_path / "a.ogg", MUSIC).read_bytes()
    pages = re.split(b"(?=OggS\0)", whole)[1:]
    data = b"".join([*pages[:4], 3 * empty_ogg_page(pages[3]), *pages[4:]])
    assert np.array_equal(decode(data).samples, decode(whole).samples)
    monkeypatch.setattr(decoding, "MAX_BAD_OGG_PACKETS", 2)
    assert "can't be decoded" in refusal(data)


@pytest.mark.parametrize("clip", [False, True])
def test_what_is_not_sound_is_refused(tmp_path, clip):
    (tmp_path / "a.wav").write_bytes(as_wav(MUSIC))
    ffmpeg(*PICTURE[:4], "-t", 2, tmp_path / "mute.mp4")
    assert "empty" in refusal(b"", clip)
    assert "no sound" in refusal((tmp_path / "mute.mp4").read_bytes(), clip)
    assert "at least a second" in refusal(as_wav(part(MUSIC, 0, 0.9)), clip)
    for text in (
        "not music\n" * 500,
        f"#EXTM3U\n#EXT-X-TARGETDURATION:4\n#EXTINF:4,\n{tmp_path}/a.wav\n#EXT-X-ENDLIST\n",
        f"ffconcat version 1.0\nfile {tmp_path}/a.wav\n",
    ):
        assert "can't be decoded" in refusal(text.encode(), clip)


@given(st.lists(st.tuples(st.integers(0, 60), st.integers(0, 255)), min_size=1, max_size=4))
def test_a_damaged_header_gives_sound_or_a_refusal(changes):
    data = bytearray(as_wav(part(MUSIC, 0, 1.5)))
    for place, byte in changes:
        data[place] = byte
    try:
        assert np.isfinite(decode(bytes(data), clip=True).samples).all()
    except RequestError as error:
        assert error.code == "bad_audio"


def test_a_long_upload_is_refused_and_a_long_clip_is_cut(monkeypatch):
    assert decode(as_wav(np.tile(MUSIC, 9)), clip=True).seconds == 30
    monkeypatch.setattr(decoding, "MAX_SECONDS", 3)
    assert refusal(as_wav(MUSIC)).startswith("too_large")


@pytest.mark.parametrize("ending", ENDINGS)
def test_tags(tmp_path, ending):
    tags = {"title": " Salt Road ", "artist": "Björk", "genre": "Folk", "date": "1999"}
    arguments = [word for key, value in tags.items() for word in ("-metadata", f"{key}={value}")]
    read = read_tags(write(tmp_path / f"a.{ending}", MUSIC, *arguments))
    assert (read.title, read.artist, read.album) == ("Salt Road", "Björk", None)
    assert (read.genre, read.date) == ("Folk", "1999") and abs(read.duration_ms - 4000) < 150


@pytest.mark.parametrize("ending", [*ENDINGS, "id3v1.mp3"])
def test_tags_that_are_not_utf_8_are_read_with_replacement_characters(tmp_path, ending):
    """An imported track's id is made of its tags, so this must not change with the decoder."""
    path, title, artist = tmp_path / f"a.{ending}", b"J\xf3ga", b"Bj\xf6rk"
    if ending == "id3v1.mp3":
        tag = struct.pack("3s30s30s65x", b"TAG", title, artist)
        path.write_bytes(write(path, MUSIC, "-id3v2_version", 0).read_bytes() + tag)
    else:
        tags = "-metadata", b"title=" + title, "-metadata", b"artist=" + artist
        write(path, MUSIC, *map(os.fsdecode, tags), "-metadata", os.fsdecode(b"k\xe9y=1"))
    read = read_tags(path)
    assert (read.title, read.artist) == ("J\ufffdga", "Bj\ufffdrk")
    assert likeness(decode(path.read_bytes()).samples) > 0.9
    assert likeness(decode(excerpt(path)).samples) > 0.9


def test_cover_art_is_not_video(tmp_path):
    path = covered(tmp_path / "a.mp3", MUSIC)
    assert b"PNG" in path.read_bytes() and not read_tags(path).video


def test_a_file_is_encoded_again_only_if_it_does_not_fit(tmp_path):
    (path := tmp_path / "a.wav").write_bytes(data := as_wav(MUSIC))
    assert fit_to_record(path, len(data)) == data
    assert (
        len(small := fit_to_record(path, 20_000)) <= 20_000
        and likeness(decode(small).samples) > 0.9
    )
    with pytest.raises(RequestError, match="too long to fit"):
        fit_to_record(path, 2000)
    path.write_bytes(data[:-50_000])
    with pytest.raises(RequestError, match="cut short"):
        fit_to_record(path, 20_000)


def test_an_excerpt_is_thirty_seconds_from_its_start(tmp_path):
    (path := tmp_path / "a.wav").write_bytes(as_wav(music := compose(3, 40)))
    sound = decode(excerpt(path, 6))
    assert sound.seconds == pytest.approx(30, abs=0.05)
    assert likeness(sound.samples, part(music, 6)) > 0.9
    with pytest.raises(RequestError, match="lasts only 40"):
        excerpt(path, 41)


@pytest.mark.parametrize("genre", STYLES)
def test_synthetic_music_depends_on_its_seed_alone(genre):
    one, again, other = (compose(seed, 3, genre) for seed in (1, 1, 2))
    assert np.array_equal(one, again) and likeness(other, one) < 0.8
    assert len(one) == 3 * RATE and abs(one).max() == pytest.approx(0.8)
