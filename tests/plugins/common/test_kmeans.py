import numpy as np
from scipy.sparse import csr_array
from sklearn.cluster import KMeans
from sklearn.datasets import make_blobs
from sklearn.metrics import adjusted_rand_score

from streamrec_plugins.common.kmeans import k_means, k_means_plus_plus, nearest_centres


def test_it_finds_separate_blobs():
    points, truth = make_blobs(300, 8, centers=5, cluster_std=0.2, random_state=0)
    centres = k_means(points, k_means_plus_plus(points, 5))
    assert adjusted_rand_score(truth, nearest_centres(points, centres)) == 1


def test_its_rounds_match_scikit_learns():
    points = np.random.default_rng(0).normal(size=(400, 6)).astype(np.float32)
    expected = KMeans(7, init=points[:7], n_init=1, max_iter=4, tol=0).fit(points)
    centres = k_means(points, points[:7], rounds=4)
    assert centres.dtype == np.float32
    np.testing.assert_allclose(centres, expected.cluster_centers_, atol=1e-5)


def test_a_centre_without_points_is_dropped():
    points = np.array([[0.0], [2], [10]])
    assert k_means(points, np.array([[0.0], [99], [9], [-99]])).tolist() == [[1], [10]]


def test_spherical_centres_of_sparse_points_have_unit_length():
    points = csr_array([[3.0, 0, 0], [0, 4, 0], [0, 0, 2]])
    centres = k_means(points, np.array([[0.8, 0.6, 0], [0, 0, 1]]), spherical=True)
    np.testing.assert_allclose(centres, [[0.6, 0.8, 0], [0, 0, 1]])


def test_the_caller_can_assign_the_points():
    points = np.array([[0.0], [2], [10]])
    centres = k_means(points, points[:2], assign=lambda _: np.array([0, 1, 0]))
    assert centres.tolist() == [[5], [2]]


def test_starting_points_are_distinct_and_repeatable():
    points = np.repeat(np.eye(3), 10, axis=0)
    chosen = k_means_plus_plus(points, 8)
    assert sorted(chosen.tolist()) == sorted(np.eye(3).tolist())
    assert np.array_equal(chosen, k_means_plus_plus(points, 8))
