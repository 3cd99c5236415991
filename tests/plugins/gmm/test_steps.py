"""Each step of `gmm` against a plain version or a worked answer."""

import runpy
from collections import Counter
from pathlib import Path

import numpy as np
import pytest
import pywt
from hypothesis import given
from hypothesis import strategies as st
from scipy.ndimage import maximum_filter
from scipy.special import logsumexp
from scipy.stats import norm

from streamrec import Sound
from streamrec.demo.synthesis import compose
from streamrec_plugins.common.spectra import normalise_volume
from streamrec_plugins.gmm import matching, mixture, peaks, tones, wavelets
from streamrec_plugins.gmm.basis import RATE
from streamrec_plugins.gmm.index import HashIndex
from streamrec_plugins.gmm.sketches import SIZE, Sketches

FIT_BASES = Path(__file__).parents[3] / "plugins/fit_gmm_bases.py"
seeds = st.integers(0, 1000).map(np.random.default_rng)


def random_peaks(rng, count=300, frames=600, bins=300):
    places = np.sort(rng.choice(frames * bins, count, replace=False))
    return [column.astype(np.int32) for column in np.divmod(places, bins)]


def test_wavelet_statistics():
    samples = np.random.default_rng(0).standard_normal(wavelets.SIZE).astype(np.float32)
    bands = pywt.wavedec(samples, "db4", level=8)
    levels, crests, *lags = wavelets.wavelet_features(100 * samples).reshape(-1, len(bands))
    deviations = np.log([np.sqrt(np.mean(band**2)) for band in bands])
    assert levels == pytest.approx(deviations - deviations.mean(), abs=1e-4)
    assert crests == pytest.approx(deviations - np.log([abs(b).mean() for b in bands]), abs=1e-4)
    assert lags[1] == pytest.approx([b[2:] @ b[:-2] / (b @ b) for b in bands], abs=1e-4)


def test_a_sustained_note_stands_out_and_a_glide_does_not():
    time = np.arange(3 * RATE) / RATE
    sound = np.sin(2 * np.pi * 440 * time) + 3 * np.sin(2 * np.pi * 800 * 1.6**time / np.log(1.6))
    sound += 0.1 * np.random.default_rng(0).standard_normal(len(time))
    features = tones.tonal_features(tones.band_powers(sound.astype(np.float32)))
    assert set(features.argmax(axis=1)) == {3 * tones.PER_OCTAVE}  # three octaves over 55 Hz


def test_a_basis_whitens_the_principal_components():
    rows = np.random.default_rng(0).normal([5, 0, -2], [1, 0.1, 10], (5000, 3))
    mean, *directions = runpy.run_path(str(FIT_BASES))["fit_basis"](rows, 2)
    assert mean == pytest.approx([5, 0, -2], abs=0.3)
    assert np.array(directions) == pytest.approx(np.array([[0, 0, 0.1], [1, 0, 0]]), abs=0.03)


def test_em_finds_two_gaussians():
    rng = np.random.default_rng(0)
    frames = np.concatenate([rng.normal(-3, 1, (1500, 2)), rng.normal(3, 0.5, (500, 2))])
    fitted = mixture.fit(frames.astype(np.float32), lambda rows: rows, 2, 0.0) * mixture.QUANTUM
    wanted = [[-3, -3, 0, 0, np.log(0.75)], [3, 3, *np.log([0.25, 0.25, 0.25])]]
    assert fitted[fitted[:, 0].argsort()] == pytest.approx(np.array(wanted), abs=0.15)


@given(seeds)
def test_log_likelihoods(rng):
    mixtures, frames = rng.integers(-30, 30, (20, 3, 9), np.int8), rng.normal(size=(5, 4))
    plain = []
    for rows in mixtures * mixture.QUANTUM:
        densities = norm.logpdf(frames[:, None], rows[:, :4], np.exp(rows[:, 4:8] / 2)).sum(axis=2)
        plain.append(logsumexp(densities + rows[:, 8], axis=1).mean())
    found = mixture.log_likelihoods(mixtures, frames.astype(np.float32))
    assert found == pytest.approx(plain, abs=1e-3)


@given(seeds, st.sampled_from([2, 5]))
def test_local_maxima(rng, radius):
    contrast = rng.standard_normal((30, 60), np.float32)
    plain = (contrast == maximum_filter(contrast, 2 * radius + 1)) & (contrast > 0.5)
    plain[:, : peaks.LOWEST_BIN] = plain[:, -1] = False
    assert np.array_equal(peaks._local_maxima(contrast, radius), plain)


def test_peaks_found_in_chunks_are_those_of_the_whole():
    samples = normalise_volume(Sound(compose(0, 70)).at(RATE))
    level = peaks.log_spectrogram(samples)
    whole = peaks.find_peaks(level, peaks.contrast_of(level), peaks.TRACK)
    assert np.array_equal(peaks.track_peaks(samples), whole) and len(whole[0]) > 23 * 70


@given(seeds)
def test_pairs_share_a_hash_exactly_when_they_have_the_same_bins_and_gap(rng):
    frames, bins = random_peaks(rng, bins=rng.choice([6, 700]))
    points, plain = list(zip(frames.tolist(), bins.tolist(), strict=True)), []
    for t, f in points:
        later = [(u - t, g - f) for u, g in points if 2 <= u - t <= 47 and abs(g - f) < 192]
        plain += [(t, (f, bin_gap, gap // 2)) for gap, bin_gap in later[:4]]
    keys = peaks.pair_hashes(frames, bins, 4)
    assert (keys & 0xFFFFFFFF).tolist() == [t for t, _ in plain]
    shapes, codes = [shape for _, shape in plain], (keys >> 32).tolist()
    assert len(set(shapes)) == len(set(codes)) == len(set(zip(shapes, codes, strict=True)))


@given(seeds, st.booleans())
def test_the_index_votes_as_a_plain_count_whenever_its_merges_end(rng, late):
    pending, live = [], {}

    def refit(compute, install):
        if not pending:
            pending.append(lambda: install(compute()))

    index = HashIndex(refit)
    for track in rng.integers(12, size=40).tolist():
        live[track] = peaks.pair_hashes(*random_peaks(rng, 100, bins=8), 4)
        index.remove(track)
        index.add(track, live[track].copy())
        while pending and not (late and rng.random() < 0.7):
            pending.pop()()
    clip, plain = peaks.pair_hashes(*random_peaks(rng, 60, 200, 8), 8), {}
    for track, keys in live.items():
        stored, asked = np.nonzero(keys[:, None] >> 32 == clip >> 32)
        plain[track] = Counter((keys[stored] - clip[asked]) // 4 * 4)
    voted = index.view().most_voted([clip[:0], clip], 9999, 99)
    assert {track for track, *_ in voted} == {t for t, c in plain.items() if max(c.values()) > 1}
    for track, votes, offset, trial in voted:
        assert votes == plain[track][offset] == max(plain[track].values()) and trial == 1
    assert late or sum(len(segment.uploads) for segment in index.segments) < 2 * len(live)


@given(seeds)
def test_verifying_sums_the_salience_at_a_tracks_peaks(rng):
    salience = rng.integers(-20, 20, (100, peaks.BINS), np.int8)
    frames, bins = random_peaks(rng)
    seen = (frames >= 203) & (frames < 303)
    salience[frames[seen] - 203, bins[seen]] = 100
    fit, offset, points = matching._verify(salience, frames, bins.astype(np.int16), 200, 1.0)
    commonest_pitch = np.convolve(np.bincount(bins[seen]), [1, 1, 1]).max()
    assert offset == 203 and set(salience.ravel()[points]) == {100}
    assert fit == pytest.approx(100 * (seen.sum() - commonest_pitch) / np.sqrt(seen.sum() + 10))


@given(seeds)
def test_sketch_cosines(rng):
    sketches, held = Sketches(), {}
    for track in rng.integers(12, size=30).tolist():
        sketches.remove(track)
        sketches.add(track, held.setdefault(track, rng.normal(size=SIZE).astype(np.float32)))
    tracks, raw = np.array(list(held), np.int32), np.array(list(held.values()))
    units = (raw - raw.mean(axis=0)) / (raw.std(axis=0) + 0.02)
    units /= np.linalg.norm(units, axis=1, keepdims=True)
    taste = 2 * units[0] - units[1]
    plain = units @ taste / np.linalg.norm(taste)
    direction = sketches.direction(tracks[:2], np.array([2, -1], np.float32))
    asked = np.array([*tracks, 99], np.int32)
    assert sketches.cosines(direction, asked) == pytest.approx([*plain, 0], abs=0.02)
    assert np.array_equal(sketches.cosines(direction), sketches.cosines(direction, sketches.tracks))
