"""Decayed play counts."""

import numpy as np
import pytest

from streamrec.arrays.tally import top
from streamrec.state.history import PLAY, ROW
from streamrec.state.popularity import CHART_SIZE, MAIN, Popularity


def plays(tracks, times):
    rows = np.zeros(len(tracks), ROW)
    rows["track"], rows["time"], rows["kind"], rows["liking"] = tracks, times, PLAY, 1000
    return rows


def test_a_play_halves_with_each_half_life():
    popularity = Popularity(half_life=100)
    popularity.grow(2)
    popularity.count(plays([0, 0, 1], [100, 0, 200]))
    assert popularity.decayed(np.array([0, 1], np.int32))[MAIN] == pytest.approx([0.75, 1])


def test_decades_neither_overflow_nor_zero_a_count():
    popularity, tracks = Popularity(half_life=3600), np.arange(4, dtype=np.int32)
    popularity.grow(4)
    popularity.count(plays([0, 1, 1, 2], [1e6, 1e6, 1e6, 3e9]))
    never, once, twice, today = popularity.scores(tracks)[[3, 0, 1, 2]]
    assert 0 == never < once < twice < today == pytest.approx(1)


def test_the_chart_holds_the_true_leaders():
    random, popularity = np.random.default_rng(0), Popularity(half_life=2000)
    popularity.grow(5000)
    rows = plays((5000 * random.random(30_000) ** 2).astype(int), random.uniform(0, 1e4, 30_000))
    for piece in np.array_split(rows, 50):
        popularity.count(piece)
    popularity.count(rows[:3000], -1.0)
    truth = np.bincount(rows["track"][3000:], 2 ** (rows["time"][3000:] / 2000))
    tracks, levels = popularity.leaders()
    leaders = tracks[top(levels, CHART_SIZE)].tolist()
    assert len(leaders) > CHART_SIZE / 2
    assert leaders == np.argsort(-truth)[: len(leaders)].tolist()
