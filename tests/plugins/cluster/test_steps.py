"""Each step of the method on a worked case, and each kernel against a plain version."""

from collections import Counter
from itertools import pairwise, product

import numpy as np
import pytest
from pytest import approx
from scipy.cluster.hierarchy import fcluster, linkage
from sklearn.datasets import make_blobs
from sklearn.metrics import adjusted_rand_score

from streamrec_plugins.cluster import genres, labels, propagation
from streamrec_plugins.cluster.hierarchy import Dendrogram, scatter, spectral_embedding
from streamrec_plugins.cluster.labels import FIRST_TAG, WeightedGroups, shares_of, vector_of
from streamrec_plugins.cluster.propagation import Hyperedges
from streamrec_plugins.cluster.prototypes import MAX_PROTOTYPES, PrototypeIndex
from streamrec_plugins.cluster.refitting import LISTENS, RefitCounters

JAZZ, ROCK = FIRST_TAG, FIRST_TAG + 1
SEEDS = range(5)


def random_vectors(random, count, kinds):
    def shares():
        chosen = random.choice(kinds, random.integers(1, 6), replace=False)
        return {FIRST_TAG + int(label): random.random() for label in chosen}

    return np.array([vector_of(shares()) for _ in range(count)])


def dense(vectors, width):
    matrix = np.zeros((len(vectors), width))
    np.add.at(matrix, (np.arange(len(vectors))[:, None], vectors["label"]), vectors["share"])
    return matrix


def test_viterbi_ignores_one_odd_segment_but_follows_a_lasting_change():
    # With a stay of 0.8, keeping a label has the chance 0.9 and changing 0.1. Leaving and coming
    # back costs 81 to 1, against evidence of 4 to 1. Three segments give 64 to 1 against 9 to 1.
    first = np.array([0.8, 0.8, 0.2, 0.8, 0.8, 0.2, 0.2, 0.2])
    path = genres.viterbi(np.log(np.stack([first, 1 - first], axis=1)), 0.8)
    assert path.tolist() == [0, 0, 0, 0, 0, 1, 1, 1]


@pytest.mark.parametrize("seed", SEEDS)
def test_viterbi_finds_the_best_of_all_paths(seed):
    likelihoods = np.random.default_rng(seed).normal(0, 2, (6, 3))

    def score(path):
        moves = [0.7 * (a == b) + 0.3 / 3 for a, b in pairwise(path)]
        return likelihoods[range(6), path].sum() + np.log(moves).sum()

    assert tuple(genres.viterbi(likelihoods, 0.7)) == max(product(range(3), repeat=6), key=score)


def test_the_threshold_drops_small_shares_but_never_the_largest():
    path = np.array([7] * 7 + [8] * 2 + [9])
    assert genres.shares_above(path, 0.2) == approx({7: 7 / 9, 8: 2 / 9})
    assert genres.shares_above(path, 0.0) == approx({7: 0.7, 8: 0.2, 9: 0.1})
    assert genres.shares_above(np.arange(10), 0.2) == {0: 1.0}


def test_a_vector_has_unit_length_and_no_weak_labels():
    assert shares_of(vector_of({1: 3.0, 2: 4.0, 3: 0.7})) == approx({2: 0.8, 1: 0.6})


@pytest.mark.parametrize("seed", SEEDS)
def test_a_group_keeps_the_strongest_labels_of_a_weighted_sum(seed):
    random = np.random.default_rng(seed)
    vectors, scale = random_vectors(random, 40, 12), random.random(FIRST_TAG + 12, np.float32)
    groups, members, weights = (
        random.integers(9, size=60),
        random.integers(40, size=60),
        random.random(60),
    )
    sums = np.zeros((10, len(scale)))
    np.add.at(sums, groups, weights[:, None] * dense(vectors, len(scale))[members] * scale)
    sums[sums < np.sort(sums)[:, [-labels.WIDTH]]] = 0
    found = labels.sum_groups(vectors, WeightedGroups.of(groups, members, weights, 10), scale)
    assert dense(found, len(scale)) == approx(sums, abs=1e-5)


def propagated(given, listeners):
    vectors = np.array([vector_of(shares) for shares in given])
    edges = np.repeat(range(len(listeners)), list(map(len, listeners)))
    none = Hyperedges(edges[:0], edges[:0])
    graph = [Hyperedges(edges, np.concatenate(listeners)), none, none]
    propagation.propagate(vectors, np.array(list(map(bool, given))), labels.empty(0), graph)
    return list(map(shares_of, vectors))


def test_labels_pass_along_a_chain_of_listeners_and_tags_stay_as_given():
    found = propagated([{JAZZ: 1}, {}, {}, {ROCK: 1}, {}, {}], [[0, 1], [1, 2], [3, 4]])
    assert [next(iter(shares), None) for shares in found] == [JAZZ, JAZZ, JAZZ, ROCK, ROCK, None]
    assert (found[0], found[3]) == ({JAZZ: 1}, {ROCK: 1})


def test_a_track_between_two_genres_gets_both():
    found = propagated([{JAZZ: 1}, {ROCK: 1}, {}], [[0, 2], [1, 2]])
    assert found[2] == approx({JAZZ: 0.5**0.5, ROCK: 0.5**0.5})


def test_equations_6_and_7_on_three_samples():
    # The first two rows differ by (0.2, -0.2, 0), so each is 0.02 from their mean, (0.9, 0.9, 0).
    # The mean of all is (0.6, 0.6, 1/3), which is 0.18 + 1/9 from that mean
    # and 0.72 + 4/9 from the third row. All these distances are squared.
    similarity = np.array([[1, 0.8, 0], [0.8, 1, 0], [0, 0, 1]])
    within, between = scatter(similarity, np.array([[0, 1], [2, 3]]))
    assert within[2] == approx(0.02)
    assert between[2] == approx((2 * (0.18 + 1 / 9) + 0.72 + 4 / 9) / 3)


@pytest.mark.parametrize("seed", SEEDS)
def test_every_cut_agrees_with_the_equations_written_out(seed):
    points = np.random.default_rng(seed).normal(size=(20, 3))
    tree, distances = Dendrogram.of(points), np.linalg.norm(points[:, None] - points, axis=2)
    similarity = np.exp(-((distances / np.median(distances[np.triu_indices(20, 1)])) ** 2))
    for count in range(1, 20):
        cut = tree.cut(count)
        assert adjusted_rand_score(cut, fcluster(linkage(points, "ward"), count, "maxclust")) == 1
        groups = [similarity[cut == cluster] for cluster in range(count)]
        gaps = [len(g) * ((g.mean(axis=0) - similarity.mean(axis=0)) ** 2).sum() for g in groups]
        assert tree.within[count] == approx(sum(g.var(axis=0).sum() for g in groups))
        assert tree.between[count] == approx(sum(gaps) / 20)


def test_the_repaired_index_counts_blobs_and_the_printed_one_counts_points():
    counts = range(3, 21)
    trees = [Dendrogram.of(make_blobs(20 * k, 10, centers=k, random_state=k)[0]) for k in counts]
    assert np.mean(np.equal([tree.best_count() for tree in trees], counts)) >= 0.8
    assert [tree.printed_count() for tree in trees] == [20 * k for k in counts]


def test_with_few_points_a_cluster_the_cut_is_at_the_elbow():
    tree = Dendrogram.of(np.hstack([2 * np.eye(3).repeat(4, axis=0), np.eye(12)]))
    assert adjusted_rand_score(tree.cut(tree.best_count()), np.arange(12) // 4) == 1


@pytest.mark.parametrize("share", [0.01, 0.2, 0.35, 1])
def test_the_balanced_count_is_the_first_with_no_large_cluster(share):
    tree = Dendrogram.of(np.random.default_rng(0).normal(size=(40, 3)))
    even = [k for k in range(1, 41) if np.bincount(tree.cut(k)).max() <= max(40 * share, 1)]
    assert tree.balanced_count(share) == even[0]


def test_the_spectral_embedding_joins_points_that_only_have_neighbours_in_common():
    rings = np.kron(np.eye(2), np.eye(30) + sum(np.roll(np.eye(30), n, 0) for n in (1, -1)) / 2)
    points = spectral_embedding(rings)
    cosines = points @ points.T
    assert rings[0, 2] == 0 and cosines[0, 2] > 0.5 and cosines[:30, 30:] == approx(0, abs=1e-3)


@pytest.mark.parametrize("points", [[[0.0]], [[0.0], [1.0]], [[1.0]] * 5])
def test_too_few_distinct_points_are_still_cut(points):
    tree = Dendrogram.of(np.array(points))
    assert len(set(tree.cut(tree.best_count()))) == min(len(points), 2)


@pytest.mark.parametrize("seed", SEEDS)
def test_each_track_is_listed_under_its_nearest_prototype_most_played_first(seed):
    random = np.random.default_rng(seed)
    vectors, plays = random_vectors(random, 900, 30), random.integers(50, size=900).astype(float)
    index = PrototypeIndex()
    index.fit(vectors, plays, np.zeros(0, np.int32), random)
    assert len(index) <= MAX_PROTOTYPES
    for prototype, (start, end) in enumerate(pairwise(index.starts)):
        members = np.flatnonzero(index.assigned == prototype + 1)
        assert index.members[start:end].tolist() == sorted(members, key=lambda track: -plays[track])
    vectors[:100] = random_vectors(random, 100, 30)
    index.assign(vectors, np.arange(100, dtype=np.int32))
    cosines = dense(vectors, FIRST_TAG + 30)[:, index.labels] @ index.centres
    assert cosines[range(900), index.assigned - 1] == approx(cosines.max(axis=1), abs=1e-4)
    assert +Counter(dict(enumerate(index.sizes))) == Counter(index.assigned - 1)


def test_refits_come_at_widening_intervals():
    schedule, refits = RefitCounters(), []
    for count in range(0, 8_000_000, 1000):
        schedule.counts[LISTENS] = count
        if schedule.is_due(LISTENS):
            schedule.note_refit(schedule.counts, 1000, False)
            refits.append(count)
    gaps = np.diff(refits)
    assert len(refits) < 16 and (np.diff(gaps) >= 0).all() and gaps[-1] == 2_001_000
