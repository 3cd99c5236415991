import numpy as np

from streamrec.toolkit import keys_of
from streamrec_plugins.common.indexing import index_of, indices_in, most_common


def test_an_index_numbers_distinct_ids_in_their_order():
    index = index_of(np.array([70, 5, 70, 9], np.int32))
    assert keys_of(index).tolist() == [70, 5, 9]
    assert indices_in(index, np.array([9, 6, 70], np.int32)).tolist() == [2, -1, 0]


def test_the_commonest_ids_come_first_and_the_lowest_wins_a_tie():
    ids, counts = most_common(np.array([8, 3, 9, 9, 9, 8, 3, 1]), 3)
    assert (ids.tolist(), counts.tolist()) == ([9, 3, 8], [3, 2, 2])
