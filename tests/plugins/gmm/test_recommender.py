"""`gmm` on synthetic music."""

import subprocess
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from itertools import count

import msgspec
import numpy as np
import pytest
import soxr

from streamrec import Sound
from streamrec.arrays import codec
from streamrec.audio.decoding import decode
from streamrec.demo.synthesis import STYLES, compose
from streamrec.messages.requests import Request
from streamrec.plugin.sound import RATE
from streamrec.testing.sandbox import Sandbox
from streamrec_plugins.gmm import Gmm, matching
from support.live import need
from support.sounds import part

SEEDS, SECONDS = range(24), 20
TIME = np.arange(5 * RATE) / RATE
_offsets = count()


@cache
def song(seed):
    """Seeds that differ by six share a genre."""
    return compose(seed, SECONDS)


@cache
def analysis(seed):
    return Sandbox(Gmm).analyse("", song(seed))


def enrol(box, track, seed, **changes):
    changes |= {"track": track, "upload": (1, 0, next(_offsets))}
    box.send(msgspec.structs.replace(analysis(seed), **changes))


def library(seeds=SEEDS):
    box = Sandbox(Gmm)
    for seed in seeds:
        enrol(box, f"t{seed}", seed)
    return box


def named(box, clip, **fields):
    match = box.ask(clip=clip, **fields).match
    return match and match.track


def mixed(music, other, decibels):
    return (music / music.std() + other / other.std() * 10 ** (decibels / 20)) / 30


def genres(tracks):
    return {int(track[1:]) % len(STYLES) for track in tracks}


def noise(seed=0):
    return np.random.default_rng(seed).standard_normal(len(TIME))


@pytest.fixture(scope="module")
def box():
    return library()


@pytest.fixture(scope="module")
def speech():
    words = "Welcome back. This morning we walk along the river and look for a place to eat. " * 3
    wav = subprocess.check_output([need("espeak-ng"), "--stdout", words])
    return decode(wav).samples


@pytest.mark.parametrize("seed", range(6))
def test_a_clip_is_named_with_its_offset(box, seed):
    match = box.ask(clip=0.01 * part(song(seed), 7.3), recommender="blend").match
    assert match.track == f"t{seed}" and match.confidence > 0.9
    assert abs(match.offset_ms - 7300) < 30


@pytest.mark.parametrize("seed", range(6))
def test_under_noise_and_speech(box, speech, seed):
    clip = part(song(seed), 4)
    assert named(box, mixed(clip, noise(), 3)) == f"t{seed}"
    # Slow, plain tones have too few peaks to be sure of under speech, but mustn't be misnamed.
    allowed = {f"t{seed}", None} if list(STYLES)[seed] == "ambient" else {f"t{seed}"}
    assert named(box, mixed(clip, part(speech, 1), 10)) in allowed
    assert named(box, mixed(clip, noise(), 0), options={"method": "gmm"}) == f"t{seed}"


@pytest.mark.parametrize("speed", [0.96, 0.987, 1.03, 25 / 24])
@pytest.mark.parametrize("large_index", [0, matching.LARGE_INDEX])
def test_at_another_speed(box, speed, large_index, monkeypatch):
    monkeypatch.setattr(matching, "LARGE_INDEX", large_index)
    match = box.ask(clip=soxr.resample(part(song(8), 6), RATE * speed, RATE)).match
    assert match.track == "t8" and abs(match.offset_ms - 6000) < 60


def test_a_short_clip_and_music_late_in_a_long_one(box):
    assert named(box, part(song(2), 5, 1.5)) == "t2"
    match = box.ask(clip=np.concatenate([part(song(40), 0, 10), part(song(2), 12, 8)])).match
    assert match.track == "t2" and abs(match.offset_ms - 2000) < 30


@pytest.mark.parametrize("method", ["gmm", "wavelet"])
def test_the_closed_set_methods_name_the_likeliest_track(box, method):
    options = {"method": method}
    for seed in range(8):
        reply = box.ask(clip=0.3 * part(song(seed), 9), options=options)
        assert reply.match.track == reply.items[0].track == f"t{seed}"
    assert named(box, part(song(40), 3), options=options) is not None


@pytest.mark.parametrize("size", [1, 2, 5, len(SEEDS)])
def test_what_is_not_enrolled_music_matches_nothing(speech, size):
    box = library(range(size))
    tones = [np.sin(2 * np.pi * hertz * TIME) for hertz in (110, 261.6, 440, 1000)]
    others = [part(song(seed), 5) for seed in range(40, 46)]
    beeps = tones[2] * (TIME % 1 < 0.5)
    for clip in (0 * TIME, 0 * TIME + 0.5, noise() / 9, *tones, beeps, part(speech, 0), *others):
        assert named(box, clip) is None


@pytest.mark.parametrize("copies", [3, 30])
def test_a_recording_enrolled_many_times_is_still_matched(copies):
    box = library(range(1, 6))
    for number in range(copies - 1):
        enrol(box, f"copy{number}", 0)
    box.send(box.analyse("copy-shifted", mixed(song(0)[777:], np.resize(noise(), 440_223), -30)))
    assert named(box, mixed(part(song(0), 5), noise(1), 0)).startswith("copy")


def test_of_two_copies_the_available_one_is_named():
    box = library([0])
    enrol(box, "reissue", 0)
    box.send({"type": "track", "track": "t0", "available": False})
    assert named(box, part(song(0), 5)) == "reissue"


def test_a_new_upload_replaces_the_old_through_a_restart_and_a_rebuild():
    box = library(range(12))
    enrol(box, "t1", 13)
    box.send(msgspec.structs.replace(box.analyse("t2", 0 * TIME), upload=(2, 0, 0)))
    for rebuild in (None, False, True):
        if rebuild is not None:
            box.restart(rebuild=rebuild)
        names = [named(box, part(song(seed), 5)) for seed in (1, 13, 2, 11)]
        assert names == [None, "t1", None, "t11"]
        assert "t2" not in box.tracks(seeds=["t8"], count=20)


@pytest.mark.parametrize("method", ["hashes", "gmm", "wavelet"])
def test_a_search_on_another_thread_survives_uploads_and_is_not_repeated(method, monkeypatch):
    box, fields = library(range(6)), {"recommender": "gmm", "options": {"method": method}}
    request, samples = Request("r", clip={"data": b""}, **fields), part(song(2), 5)
    clip = {"gmm": codec.encode(Gmm.analyse_clip(Sound(samples), None))}
    searches = box.engine.searches(request, 0, clip)
    for seed in range(6, 18):  # enough to merge every segment that the search holds
        enrol(box, f"t{seed}", seed)
    with ThreadPoolExecutor(1) as thread:
        searched = {name: thread.submit(search).result() for name, search in searches.items()}
    box.send({"type": "track", "track": "t3", "available": False})
    wanted = box.ask(clip=samples, **fields).match
    monkeypatch.delattr(Gmm, "search_clip")
    reply = box.engine.answer(request, 0, clip, searched)
    assert (reply.status, reply.match.track) == ("ok", "t2")
    assert reply.match.offset_ms == wanted.offset_ms
    assert "t3" not in [item.track for item in reply.items]


def test_findings_of_another_basis_are_not_used():
    box, findings = library([1]), codec.decode(analysis(0).results["gmm"])
    enrol(box, "t0", 0, results={"gmm": codec.encode(findings | {"version": 0})})
    assert named(box, part(song(0), 5)) is None


@pytest.mark.parametrize("seed", [1, 3, 4])
def test_lists_sound_like_the_clip_the_seed_or_the_listener(box, seed):
    matched = box.tracks(clip=part(song(seed), 5), count=2)
    assert f"t{seed}" not in matched and genres(matched) == {seed}
    assert genres(box.tracks(clip=part(song(seed + 42), 5), count=1)) == {seed}
    assert genres(box.tracks(seeds=[f"t{seed}"], count=2)) == {seed}


def test_a_listeners_list_follows_plays_and_not_skips():
    box = library()
    box.send(
        {"type": "track", "track": "t3", "title": "Salt Road"},
        {"type": "play", "user": "ana", "track": "t3", "time": 1},
        {"type": "play", "user": "ana", "track": "t4", "time": 2, "skipped": True},
        {"type": "play", "user": "ana", "track": "unheard of", "time": 3},
        {"type": "play", "user": "bo", "track": "t4", "time": 2, "skipped": True},
    )
    items = box.ask("ana", count=3).items
    assert genres(item.track for item in items) == {3}
    assert items[0].reason == "sounds like Salt Road"
    assert box.tracks("ana", candidates=["t10", "unheard of", "t9"]) == ["t9", "t10"]
    assert genres(box.tracks("ana", count=2, recommender="blend")) == {3}
    assert box.tracks("bo") == []


def test_with_nothing_enrolled_and_with_a_bad_option():
    box = Sandbox(Gmm)
    assert named(box, part(song(0), 0)) is None and box.tracks("ana") == []
    assert "method" in box.ask(options={"method": "magic"}).error.message
