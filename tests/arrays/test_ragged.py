"""Lists that grow in one array."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from streamrec.arrays.ragged import Ragged

KEYS = 40
STEPS = st.tuples(
    st.sampled_from(["append", "append", "replace", "reload"]),
    st.lists(st.integers(0, KEYS - 1), min_size=1, max_size=40),
)


def empty(count):
    ragged = Ragged(np.int32)
    ragged.grow(count)
    return ragged


@given(st.lists(STEPS, max_size=60))
def test_it_acts_as_lists_do(steps):
    ragged, lists = empty(KEYS), [[] for _ in range(KEYS)]
    for number, (action, keys) in enumerate(steps, 1):
        if action == "replace":
            ragged[keys[0]] = lists[keys[0]] = [key + 1 for key in keys[1:]]
        elif action == "reload":
            saved, ragged = ragged.save(), Ragged(np.int32)
            ragged.load(saved)
        else:
            ragged.append(np.array(keys, np.int32), [number] * len(keys))
            for key in keys:
                lists[key].append(number)
        assert [ragged[key].tolist() for key in range(KEYS)] == lists
    assert np.count_nonzero(ragged.data) == sum(map(len, lists)), "old copies must be wiped"
    values, owners = ragged.gather(np.array([4, 1], np.int32))
    assert values.tolist() == lists[4] + lists[1]
    assert owners.tolist() == [0] * len(lists[4]) + [1] * len(lists[1])


def test_gaps_stay_small_and_no_call_moves_much():
    ragged, random = empty(2000), np.random.default_rng(0)
    for batch in range(1, 4001):
        starts = ragged.spans[:, 0].copy()
        ragged.append((2000 * random.random(50) ** 1.5).astype(np.int32), np.full(50, batch))
        if batch > 2000:
            assert len(ragged.data) < 1.9 * 50 * batch
            assert np.count_nonzero(ragged.spans[:, 0] != starts) < 1000
    assert np.bincount(ragged.gather(np.arange(2000))[0])[1:].tolist() == [50] * 4000


def test_what_another_thread_has_read_stays_as_it_was():
    ragged = empty(2)
    ragged[0], ragged[1] = [1, 2], [3, 4]
    with ThreadPoolExecutor(1) as thread:
        read = thread.submit(ragged.__getitem__, 0).result()
    ragged[0] = range(5, 20)
    assert read.tolist() == [1, 2]


def test_the_main_thread_gets_views_of_what_another_has_restored():
    ragged = empty(1)
    ragged[0] = [1, 2]
    with ThreadPoolExecutor(1) as thread:
        thread.submit(ragged.load, ragged.save()).result()
    assert np.shares_memory(ragged[0], ragged.data)
