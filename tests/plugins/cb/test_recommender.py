import math

import numpy as np
import pytest

from streamrec import Sound
from streamrec.toolkit import Description
from streamrec_plugins.cb.descriptors import describe, sound_terms
from streamrec_plugins.cb.terms import terms_of
from support.bench import DAY, START, Bench


@pytest.fixture
def bench():
    bench = Bench("cb")
    for genre in ("rock", "jazz", "folk"):
        for n in range(20):
            bench.describe(f"{genre}{n}", tags=[genre])
    return bench


def genres(bench, user, **fields):
    return {track[:4] for track in bench.tracks(user, recommender="cb", count=5, **fields)}


def test_scores_are_tf_idf_cosines():
    bench = Bench("cb")
    for track, tags in {"a": ["x", "y"], "b": ["x"], "c": ["y", "z"], "d": ["x", "w"]}.items():
        bench.describe(track, tags=tags)
    x, y, rare = (math.log(6 / tracks) for tracks in (3, 2, 1))
    size = math.hypot(x, y)
    wanted = {
        "b": x / size,
        "c": y * y / size / math.hypot(y, rare),
        "d": x * x / size / math.hypot(x, rare),
    }
    items = bench.ask(recommender="cb", seeds=["a"])["items"]
    assert {item["track"]: item["score"] for item in items} == pytest.approx(wanted, rel=1e-4)


def test_a_new_track_is_recommended_from_its_description_alone(bench):
    bench.describe("known", artist="Rex", tags=["rock"], title="Salt Road")
    bench.play("ana", "known")
    bench.describe("new", artist="Rex", tags=["rock"])
    first = bench.ask("ana", recommender="cb")["items"][0]
    assert (first["track"], first["reason"]) == ("new", "more from Rex")


def test_a_changed_description_counts_at_once(bench):
    bench.describe("rock0", tags=["polka"])
    bench.describe("jazz0", tags=["polka"])
    first = bench.ask(recommender="cb", seeds=["rock0"])["items"][0]
    assert (first["track"], first["reason"]) == ("jazz0", "polka, like where you started")
    assert "rock0" not in bench.tracks(recommender="cb", seeds=["rock1"], count=18)


def test_three_skips_turn_the_list_to_another_genre(bench):
    bench.play("ana", *(f"jazz{n}" for n in range(4)), *(f"rock{n}" for n in range(10)))
    assert genres(bench, "ana") == {"rock"}
    bench.play("ana", "rock10", "rock11", "rock12", played_ms=3000)
    assert genres(bench, "ana") == {"jazz"}


def test_this_months_taste_outweighs_last_years(bench):
    for n in range(100):
        bench.play("ana", f"rock{n % 10}", time=START - 365 * DAY + n * 300)
    assert genres(bench, "ana", options={"mood": 0}) == {"rock"}
    bench.play("ana", "folk0", "folk1")
    assert genres(bench, "ana", options={"mood": 0}) == genres(bench, "ana") == {"folk"}


def test_a_dislike_counts_against_its_terms(bench):
    bench.play("ana", "rock0", "jazz0")
    bench.rate("ana", "jazz1", liked=False)
    assert genres(bench, "ana") == {"rock"}


@pytest.mark.parametrize(
    ("title", "alike", "unlike", "word"),
    [
        ("दिल से", "मेरा दिल", "मेरा देश", "दिल"),
        ("夜空の花火", "花火大会", "火曜日", "花火"),
        ("雨", "雨 (Live)", "雪", "雨"),
        ("봄 노래", "봄", "겨울", "봄"),
        ("Ночь и день", "БЕЛАЯ НОЧЬ", "Ты и я", "Ночь"),
        ("Cafe\u0301 noir", "Caf\xe9", "Cafe", "Caf\xe9"),
        ("I'll wait", "I\u2019ll go", "We'll see", "I'll"),
    ],
)
def test_titles_share_words_in_any_script(title, alike, unlike, word):
    bench = Bench("cb")
    for track, text in {"seed": title, "alike": alike, "unlike": unlike}.items():
        bench.describe(track, title=text)
    items = bench.ask(recommender="cb", seeds=["seed"])["items"]
    assert [(item["track"], item["reason"]) for item in items if item["source"] == "cb"] == [
        ("alike", f"has “{word}” in its title, like where you started")
    ]


def test_a_blank_album_is_no_album():
    assert terms_of(Description(artist="Rex", album=" "), None) == ["artist Rex"]


def test_the_long_term_taste_matches_plain_numpy():
    random, bench = np.random.default_rng(0), Bench("cb")
    tagged = random.random((40, 12)) < 0.3
    tagged[:, 0] = True
    for track, row in enumerate(tagged):
        bench.describe(str(track), tags=list(map(str, np.flatnonzero(row))))
    weights = np.zeros(40)
    for day, track in enumerate(random.integers(40, size=30).tolist()):
        bench.play("ana", str(track), skipped=day % 4 == 0, time=START + day * DAY)
        weights[track] += (1 if day % 4 else -0.5) * 2 ** (
            day / bench.settings.taste_half_life_days
        )
    vectors = tagged * np.log(42 / tagged.sum(axis=0))
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
    wanted = vectors @ (weights @ vectors) / np.linalg.norm(weights @ vectors)
    items = bench.ask("ana", recommender="cb", heard="allow", options={"mood": 0})["items"]
    assert [item["score"] for item in items] == pytest.approx(np.sort(wanted)[:-11:-1], rel=1e-4)


def beats(per_minute, pitch, volume=0.5):
    time = np.arange(10 * Sound.rate) / Sound.rate
    pulses = np.exp(-20 * (time % (60 / per_minute)))
    return Sound((volume * pulses * np.sin(2 * np.pi * pitch * time)).astype(np.float32))


def test_tracks_that_sound_alike_share_terms():
    assert describe(beats(120, 100))["tempo"] == pytest.approx(120, rel=0.04)
    low, quiet, near, far = (
        set(sound_terms(describe(sound)))
        for sound in (beats(120, 100), beats(120, 100, 0.01), beats(123, 105), beats(90, 3000))
    )
    assert low == quiet
    assert len(low & near) > len(low & far) + 3
    assert describe(Sound(np.zeros(50_000, np.float32))) is None
