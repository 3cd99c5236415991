"""Each part of `cf` on a case that can be worked by hand, and its kernels against plain numpy."""

import numpy as np
import pytest
from pytest import approx

from streamrec_plugins.cf import session_knn
from streamrec_plugins.cf.associations import AssociationRules
from streamrec_plugins.cf.attributes import AttributeTable, feature_weights
from streamrec_plugins.cf.audiences import FANS, MAX_MEMBERS, RATERS
from streamrec_plugins.cf.factors import RIDGE, PreferenceSVD, RatingALS, cluster_points
from streamrec_plugins.cf.matrix import RatingMatrix, retention
from streamrec_plugins.cf.ratings import TERMS, RatingRegression
from streamrec_plugins.cf.similarity import neighbours_mean, similarities
from streamrec_plugins.common.indexing import index_of
from support.bench import DAY, START, Bench


@pytest.fixture
def bench():
    return Bench("cf", rating_min=1)


def model_of(bench):
    return bench.engine.host.runners["cf"].recommender.model


def matrix_of(stars):
    """Zero stands for no opinion."""
    stars = np.array(stars, float)
    rows, tracks = (places.astype(np.int32) for places in np.nonzero(stars))
    ones = np.ones(len(rows))
    return RatingMatrix(
        np.arange(len(stars)), rows, tracks, stars[rows, tracks], ones > 0, ones, ones
    )


def similarity(measure, x, y, size=0, weights=None):
    x, y = np.array(x, float), np.array(y, float)
    weights = np.ones(len(x)) if weights is None else np.array(weights, float)
    return similarities(measure, np.zeros(len(x), np.int32), x, y, weights, np.array([size]))[0]


def test_an_opinion_counts_half_after_one_memory_and_a_quarter_after_three(bench):
    assert [retention(age, 10.0) for age in (0.0, 10.0, 30.0)] == [1, 0.5, 0.25]
    for track, days in ("a", 0), ("b", 360), ("c", 540):
        bench.rate("ana", track, 5, time=START + days * DAY)
    ana, model = np.array([0]), model_of(bench)
    assert model.reader().listeners(ana, 10).weights == approx([1, 0.5, 0.25])
    assert model.reader(forgetting=False).listeners(ana, 10).weights == approx([1, 1, 1])


def test_plays_and_skips_become_stars_and_a_rating_overrules_them():
    bench = Bench("cf", rating_min=0, rating_max=10)
    bench.play("ana", "once", "thrice", "thrice", "thrice", "rated")
    bench.play("ana", "skipped", "skipped", skipped=True)
    bench.rate("ana", "rated", 2.5)
    bench.play("ana", "rated")
    matrix = model_of(bench).reader().listeners(np.array([0]), 100)
    names = [bench.engine.state.catalogue.ids.names[track] for track in matrix.tracks]
    stars = dict(zip(names, matrix.stars, strict=True))
    assert stars == {"once": 4, "thrice": 4.5, "skipped": 2, "rated": 2}


def test_a_long_history_is_read_around_the_time_asked_for(bench):
    bench.play("ana", *map(str, range(100)))
    reader, ana = model_of(bench).reader(), np.array([0])
    assert reader.listeners(ana, 4).tracks.tolist() == [99, 98, 97, 96]
    at_track_49 = np.array([START + 200 * 50])
    assert reader.listeners(ana, 4, at_track_49).tracks.tolist() == [51, 50, 49, 48]


def test_the_similarities_of_two_short_rows():
    x, y = [5, 3, 1], [4, 5, 3]
    assert similarity("pearson", x, y) == approx(2 / (8 * 2) ** 0.5)
    assert similarity("cosine", x, y) == approx(38 / (35 * 50) ** 0.5)
    assert similarity("jaccard", x, y, size=4 + 5) == approx(3 / 6)
    assert similarity("baseline", x, x) == approx(3 / 28)
    assert similarity("pearson", [3, 3, 3], y) == similarity("cosine", [], []) == 0


def test_weighted_pearson_matches_numpy():
    random = np.random.default_rng(0)
    for size in range(3, 30):
        x, y, weights = random.random((3, size))
        spread = np.cov(x, y, aweights=weights)
        expected = spread[0, 1] / (spread[0, 0] * spread[1, 1]) ** 0.5
        assert similarity("pearson", x, y, weights=weights) == approx(expected)


def test_only_the_nearest_neighbours_with_a_positive_similarity_count():
    weights, values, ones = np.array([0.2, 0.6, -0.9, 0.1]), np.array([1.0, 2, 9, 9]), np.ones(4)
    assert neighbours_mean(weights, values, ones, 2, 0.0) == approx(1.4 / 0.8)
    assert neighbours_mean(weights, values, ones, 4, 0.1) == approx(2.3 / 1.0)
    assert neighbours_mean(-ones, values, ones, 4, 0.0) == 0


def test_text_agrees_when_it_is_the_same_and_numbers_when_they_are_near():
    attributes = AttributeTable()
    attributes.grow(4)
    attributes.assign(0, {"age": 20, "city": "Oslo"})
    attributes.assign(1, {"age": "20", "city": " oslo"})
    attributes.assign(2, {"age": 40, "city": "Lima"})
    attributes.measure_spreads(np.array([0, 2]))  # half their deviation of 10
    features = attributes.features(np.array([0, 0, 3], np.int32), np.array([1, 2, 3], np.int32))
    assert features == approx(np.array([[1, 1], [np.exp(-4), 0], [0, 0]]))


def test_lists_agree_in_any_order_and_spelling():
    attributes = AttributeTable()
    attributes.grow(4)
    for owner, value in enumerate([("Caf\xe9", "b"), ["b", "cafe\u0301"], (), ()]):
        attributes.assign(owner, {"likes": value})
    features = attributes.features(np.array([0, 2], np.int32), np.array([1, 3], np.int32))
    assert features.tolist() == [[1], [0]]


def test_tracks_agree_by_the_overlap_of_their_labels_and_by_their_year(bench):
    bench.describe("a", artist="Oda", tags=["jazz", "live"], released="1999-04-01")
    bench.describe("b", artist="Oda", tags=["jazz", "piano"], released=1999)
    features = model_of(bench).tracks.features(np.array([0], np.int32), np.array([1], np.int32))
    assert features[0] == approx([1, 0, 1 / 3, 1])


def test_logistic_regression_weights_the_feature_that_tells_pairs_apart():
    random = np.random.default_rng(0)
    positives = (random.random((500, 3)) < [0.9, 0.5, 0.1]).astype(float)
    negatives = (random.random((500, 3)) < [0.1, 0.5, 0.9]).astype(float)
    assert feature_weights(positives, negatives) == approx([1, 0, 0], abs=0.15)


def test_the_biases_of_two_ratings_and_of_a_change_of_mind(bench):
    baseline, track = model_of(bench).baseline, np.array([0, -1], np.int32)
    bench.rate("ana", "t", 5)  # the mean is (3 + 5) / 2, which leaves 1 star, shrunk by 1 + 5
    assert baseline.of_tracks(track) == approx([4 + 1 / 6, 4])
    bench.rate("ana", "t", 3)
    assert baseline.of_tracks(track) == approx([3 - 1 / 6, 3])
    bench.rate("ana", "t", clear=True)
    assert baseline.of_tracks(track) == approx([3, 3])


def test_the_truncated_svd_spans_what_the_exact_one_does():
    random = np.random.default_rng(0)
    liked = np.kron(np.eye(3), np.ones((20, 10))) * (random.random((60, 30)) < 0.8)
    sample = matrix_of(4 * liked)
    svd = PreferenceSVD(sample.tracks, rank=3).fit(sample, groups=3)
    scaled = 1.5 * liked / np.sqrt(2.25 * liked.sum(axis=1, keepdims=True) + 1)
    exact = np.linalg.svd(scaled[:, svd.tracks])[2][:3]
    assert svd.vectors @ svd.vectors.T == approx(exact.T @ exact, abs=0.01)
    groups = svd.groups(sample).reshape(3, 20)
    assert (groups == groups[:, :1]).all() and len(set(groups[:, 0])) == 3


def test_the_factors_fill_the_gaps_of_a_matrix_of_rank_one():
    random = np.random.default_rng(0)
    whole = np.outer(random.choice([-1, 1], 200), random.choice([-1.5, 1.5], 100))
    sample = matrix_of(whole * (random.random(whole.shape) < 0.6))
    als = RatingALS(sample.tracks, rank=2).fit(sample, sample.stars)
    vectors, tracks = als.listeners(sample, sample.stars), np.arange(100, dtype=np.int32)
    filled = np.array([als.scores(vector, tracks) for vector in vectors])
    assert abs(filled - whole).mean() < 0.2
    own = sample.where(sample.rows == 0)
    known = als.vectors[np.argsort(als.tracks)][own.tracks]
    plain = np.linalg.solve(known.T @ known + RIDGE * np.eye(2), known.T @ own.stars)
    assert vectors[0] == approx(plain, abs=1e-4)


def test_k_means_finds_the_centres_and_copes_with_few_points():
    points = np.array([[1, 0], [1, 2], [9, 0], [9, 4]], np.float32)
    centres, nearest = cluster_points(points, 2)
    assert centres[nearest].tolist() == [[1, 1], [1, 1], [9, 2], [9, 2]]
    assert len(cluster_points(points, 18)[0]) == 4
    assert cluster_points(0 * points, 18)[1].tolist() == [0] * 4


def test_rules_are_mined_inside_each_group():
    sample = matrix_of([[5, 5, 0]] * 3 + [[5, 1, 0]] + [[5, 0, 5]] * 4)
    rules = AssociationRules().fit(sample, np.repeat([0, 1], 4))
    assert rules.matching(0, np.array([0])).tolist() == [(0, 0, 1, 0.75)]
    assert rules.matching(1, np.array([0])).tolist() == [(1, 0, 2, 1.0)]
    together = AssociationRules().fit(sample, np.zeros(8, int))
    assert together.matching(0, np.array([0])).tolist() == [(0, 0, 2, 0.5)]


def test_river_learns_the_weights_of_the_terms():
    random, regression = np.random.default_rng(0), RatingRegression()
    true = np.linspace(-0.5, 1.5, len(TERMS))
    for terms in random.normal(0, 0.5, (4000, len(TERMS))):
        regression.learn(terms, terms @ true + random.normal(0, 0.1))
    assert regression.weights == approx(true, abs=0.05)


@pytest.mark.parametrize("seed", range(3))
def test_audiences_hold_the_latest_listeners_in_any_order_of_arrival(bench, seed):
    random, fans, raters = np.random.default_rng(seed), {}, {}
    times = START + random.permutation(300)
    for user, time in zip(random.integers(80, size=300).tolist(), times.tolist(), strict=True):
        bench.play(str(user), "t", time=time)
        fans[str(user)] = max(time, fans.get(str(user), 0))
    for user, rating in ("fond", 5), ("cross", 1):
        bench.rate(user, "t", rating, time=START + 500)
        raters[user] = START + 500
    bench.play("skipper", "t", skipped=True, time=START + 600)
    fans["fond"] = START + 500
    latest = dict(sorted(fans.items(), key=lambda member: -member[1])[: MAX_MEMBERS[FANS]])
    names, audiences = bench.engine.state.listeners.ids.names, model_of(bench).audiences
    for role, expected in (FANS, latest), (RATERS, raters):
        assert {names[who]: time for who, time in audiences.of(0, role).tolist()} == expected


def test_the_votes_of_one_window(bench):
    bench.play("bo", "before", "shared", "next", "later")
    bench.play("ana", "shared")
    state, model = bench.engine.state, model_of(bench)
    members, histories = model.audiences.members, state.listeners.histories
    tracks = np.array([1], "i4")
    interest = session_knn.recent_weights(np.array([3], "f4"), np.zeros(1, "f4"), np.zeros(1, "i4"))
    audiences = members.spans, members.data
    windows = session_knn.find_windows(audiences, model.audiences.sizes, 1, tracks, interest)
    assert windows.tolist() == [[0, START + 400, 1]]
    lists = histories.spans, histories.data
    _, features, _ = session_knn.collect(lists, windows, index_of(tracks), interest, 0.0, np.inf)
    share = 0.5 / 0.55  # a similarity of 1 over the root of 4 rows, and the prior
    around, ahead = features[:, session_knn.ROW.around], features[:, session_knn.ROW.ahead]
    assert around == approx(share * np.array([1 / 1.25, 0, 1 / 1.25, 1 / 1.5]))
    assert ahead == approx(share * np.array([0, 0, 1 / 2, 1 / 3]))
