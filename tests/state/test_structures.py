import io
import math
import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from streamrec.arrays.growth import grown
from streamrec.arrays.ids import Ids
from streamrec.arrays.kernels import rough_log
from streamrec.arrays.tally import keys_of, look_up, new_tally, place, top
from streamrec.errors import StreamrecError
from streamrec.snapshots import format as snapshot_format
from streamrec.snapshots.format import DamagedSnapshot, read_snapshot, write_snapshot
from streamrec.state.history import PLAY, ROW
from streamrec.state.popularity import CHART_SIZE, MAIN, Popularity


def test_growing_keeps_the_rows_and_zeroes_the_rest():
    array = np.zeros((0, 2))
    for length in range(1, 200):
        array = grown(array, length)
        assert not array[-1].any()
        array[-1] = length
    assert array[:, 0].tolist() == list(range(1, 200))


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux lends the address space")
def test_a_large_array_grows_where_it_is():
    array = grown(np.zeros(0), 2_000_000)
    assert np.shares_memory(array, grown(array, 8_000_000))


@given(st.lists(st.integers(0, 2**31 - 1) | st.integers(0, 20)))
def test_a_tally_numbers_keys_as_a_dict_does(keys):
    tally, numbers = new_tally(len(keys)), {}
    for key in keys:
        assert place(tally, key) == numbers.setdefault(key, len(numbers))
    assert keys_of(tally).tolist() == list(numbers)
    assert [look_up(tally, key) for key in range(30)] == [numbers.get(k, -1) for k in range(30)]


@given(st.integers(0, 3000), st.integers(0, 300), st.integers(2, 5000))
def test_top_is_a_stable_sort(size, count, spread):
    random = np.random.default_rng(size)
    values = random.integers(0, spread, size).astype(float)
    values[random.random(size) < 0.2] = -np.inf
    values[random.random(size) < 0.05] = np.nan
    wanted = [i for i in np.argsort(-values, kind="stable") if values[i] > -np.inf]
    assert top(values, count).tolist() == wanted[:count]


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


def written(state):
    write_snapshot(file := io.BytesIO(), state)
    return file.getvalue()


def test_a_snapshot_gives_back_arrays_and_plain_values():
    nested = np.zeros(2, [("a", "i4"), ("b", "f4", (3,))])
    state = {"rows": plays([3], [4.5]), "nested": nested, "none": np.zeros((0, 4)), 7: [-math.inf]}
    loaded = read_snapshot(io.BytesIO(written(state)))
    assert loaded.pop(7) == [-math.inf]
    for name, array in loaded.items():
        assert (array.dtype, array.shape) == (state[name].dtype, state[name].shape)
        assert array.tobytes() == state[name].tobytes()


def test_no_damage_to_a_snapshot_changes_what_is_read():
    data = written({"numbers": np.arange(40), "name": "a name"})
    for at in range(len(data)):
        for damaged in (data[:at], data[:at] + bytes([data[at] ^ 0x55]) + data[at + 1 :]):
            try:
                state = read_snapshot(io.BytesIO(damaged))
            except DamagedSnapshot:
                continue
            assert (state["numbers"].tolist(), state["name"]) == (list(range(40)), "a name")


def test_a_newer_snapshot_is_refused_and_not_taken_for_damaged(monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(snapshot_format, "VERSION", snapshot_format.VERSION + 1)
        data = written({})
    with pytest.raises(StreamrecError, match="Upgrade") as caught:
        read_snapshot(io.BytesIO(data))
    assert not isinstance(caught.value, DamagedSnapshot)


@given(st.floats(1e-20, 1e20))
def test_the_rough_logarithm_is_close(value):
    assert rough_log(value) == pytest.approx(math.log(value), abs=0.006)
    assert rough_log(1.0) == 0


def test_ids_are_numbered_alike_one_by_one_and_in_batches():
    random, ids, numbers = np.random.default_rng(0), Ids(), {}
    for _ in range(30):
        names = [f"é{n}" for n in random.integers(5000, size=400)]
        wanted = [numbers.setdefault(name, len(numbers)) for name in names]
        assert ids.add_all(names).tolist() == list(map(ids.find, names)) == wanted
    ids.remove(wanted[0])
    assert ids.find(names[0]) == -1
    assert ids.add_all(names[:1]).tolist() == [len(numbers)]
