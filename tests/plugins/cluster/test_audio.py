"""`cluster` on synthesised music."""

from functools import cache
from itertools import count

import numpy as np
import pytest

from streamrec import Sound
from streamrec.arrays import codec
from streamrec.messages.analyses import FORMAT, Analysis
from streamrec_plugins.cluster import segments
from streamrec_plugins.cluster.recommender import Cluster
from support.bench import Bench

STYLES = ("drone", "drums", "bells")
_offsets = count()


def music(style, seed, seconds=8.0):
    random, t = np.random.default_rng(seed), np.arange(int(seconds * Sound.rate)) / Sound.rate
    pitch, beat = random.uniform(0.8, 1.25), t * random.uniform(3, 4)
    noise = random.normal(size=len(t))
    if style == "drone":
        wave = sum(np.sin(2 * np.pi * 110 * pitch * n * t) / n for n in range(1, 6))
    elif style == "drums":
        wave = noise * np.exp(-12 * (beat % 1))
    else:
        notes = 1500 * pitch * 2 ** (random.integers(12, size=int(beat[-1]) + 1) / 12)
        wave = np.sin(2 * np.pi * notes[beat.astype(int)] * t) * np.exp(-3 * (beat % 1))
    return (0.2 * wave + 0.002 * noise).astype(np.float32)


def analysed(samples):
    findings = Cluster.analyse(Sound(samples), None)
    return {} if findings is None else {"cluster": codec.encode(findings)}


@cache
def piece(style, seed):
    return analysed(music(style, seed))


def upload(bench, track, results):
    bench.send(Analysis(format=FORMAT, track=track, upload=(0, 0, next(_offsets)), results=results))


def library(tagged, styles=STYLES, each=6, **settings):
    bench = Bench("cluster", **settings)
    for seed in range(each):
        for style in styles:
            upload(bench, f"{style}{seed}", piece(style, seed))
            if tagged:
                bench.describe(f"{style}{seed}", tags=[style])
    return bench


def genres_and_cluster(bench, track):
    cluster = bench.engine.host.runners["cluster"].recommender
    index = bench.engine.state.catalogue.ids.find(track)
    return cluster.genres(index), cluster.cluster_of(index)


def test_a_segment_is_a_128_by_128_image_with_its_chroma():
    a4 = np.sin(2 * np.pi * 440 * np.arange(6 * Sound.rate) / Sound.rate).astype(np.float32)
    cut = segments.cut(a4)
    images, chroma, _ = segments.spectra(cut, Sound.rate)
    assert cut.shape[1] / Sound.rate == 2.56 and images.shape == (2, 128, 128)
    assert chroma.mean(axis=2).argmax(axis=1).tolist() == [9, 9]  # counted from C
    # 440 Hz is 6.6 mel, and band n is centred on (n + 1) / 129 of the 49.9 mel up to 11,025 Hz.
    assert images.mean(axis=2).argmax(axis=1).tolist() == [16, 16]


def test_volume_and_pauses_change_nothing():
    loud = music("bells", 0)
    quiet = np.concatenate([np.zeros(2 * segments.SIZE, np.float32), loud / 16])
    assert segments.describe(Sound(quiet)) == pytest.approx(
        segments.describe(Sound(loud)), abs=0.05
    )


def test_an_hour_is_analysed_from_end_to_end_in_under_20_kb():
    hour = np.concatenate([np.resize(music(s, 0), 1200 * Sound.rate) for s in STYLES])
    results, bench = analysed(hour), library(tagged=True)
    assert len(results["cluster"]) < 20_000
    upload(bench, "mix", results)
    assert genres_and_cluster(bench, "mix")[0] == pytest.approx(
        dict.fromkeys(STYLES, 1 / 3), abs=0.1
    )


@pytest.mark.parametrize("styles", [STYLES, STYLES[:2]])
def test_an_untagged_upload_gets_a_genre_and_a_cluster_and_is_recommended_unplayed(styles):
    bench = library(tagged=True, styles=styles)
    for style in styles:
        bench.play(f"{style} fan", f"{style}0", f"{style}1")
        upload(bench, f"new {style}", piece(style, 99))
        assert genres_and_cluster(bench, f"new {style}") == genres_and_cluster(bench, f"{style}0")
        items = bench.ask(f"{style} fan", recommender="cluster", count=5)["items"]
        reasons = {item["track"]: item["reason"] for item in items}
        assert reasons[f"new {style}"] == f"sounds like {style}, like {style}1"


def test_an_upload_is_offered_among_hundreds_of_played_tracks_even_after_a_refit():
    bench = library(tagged=True)
    old = [f"old{n}" for n in range(300)]
    bench.send(*({"type": "track", "track": track, "tags": ["bells"]} for track in old))
    bench.play("crowd", *old, *(f"bells{n}" for n in range(6)), *old[:50])
    bench.play("fan", "bells0")
    upload(bench, "new", piece("bells", 99))
    assert "new" in bench.tracks("fan", recommender="cluster")
    bench.play("crowd", *old * 5)
    assert "new" in bench.tracks("fan", recommender="cluster")


@pytest.mark.parametrize(("threshold", "kept"), [(0.2, {"drone"}), (0.05, {"drone", "drums"})])
def test_a_short_passage_counts_only_above_the_threshold(threshold, kept):
    bench = library(tagged=True, config={"cluster": {"threshold": threshold}})
    parts = music("drone", 50, 14 * 2.56), music("drums", 50, 3 * 2.56)
    upload(bench, "new", analysed(np.concatenate(parts)))
    assert set(genres_and_cluster(bench, "new")[0]) == kept


def test_audio_alone_recommends_what_sounds_alike():
    bench = library(tagged=False)
    for style in STYLES:
        items = bench.ask(seeds=[f"{style}0"], recommender="cluster", count=3)["items"]
        assert {(item["track"][:-1], item["reason"]) for item in items} == {
            (style, f"sounds like {style}0")
        }


def test_a_single_tag_spreads_by_sound():
    bench = Bench("cluster")
    bench.describe("drone0", tags=["ambient"])
    for style, seed in [(style, seed) for seed in range(2) for style in STYLES]:
        upload(bench, f"{style}{seed}", piece(style, seed))
    assert genres_and_cluster(bench, "drone1")[0] == {"ambient": 1}
    assert genres_and_cluster(bench, "drums1")[0] == {}


@pytest.mark.parametrize("meanwhile", [2, 30])
def test_uploads_that_arrive_during_a_refit_are_labelled_by_the_new_classifier(meanwhile):
    pending = []

    class Slow(Cluster):
        def refit(self, compute, install):
            pending.append((compute, install))
            return True

    def finish_refit():
        compute, install = pending.pop()
        install(compute())

    bench = Bench(Slow)
    for n in range(400):
        upload(bench, f"old{n}", piece(STYLES[n % 2], n % 6))
        bench.describe(f"old{n}", tags=[STYLES[n % 2]])
    finish_refit()
    for n in range(meanwhile):
        upload(bench, f"new{n}", piece("drums", 99))
    while pending:
        finish_refit()
    assert all(genres_and_cluster(bench, f"new{n}")[0] == {"drums": 1} for n in range(meanwhile))


def test_a_new_upload_replaces_the_old_and_silence_has_no_genre():
    bench = library(tagged=True)
    upload(bench, "new", piece("drone", 99))
    bench.restart()
    upload(bench, "new", analysed(music("drums", 99, seconds=1.0)))
    assert genres_and_cluster(bench, "new") == genres_and_cluster(bench, "drums0")
    upload(bench, "new", analysed(np.zeros(5 * Sound.rate, np.float32)))
    assert genres_and_cluster(bench, "new") == ({}, None)
