"""Growing arrays, tallies and ids."""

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
