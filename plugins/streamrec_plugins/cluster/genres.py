"""From an upload's segments to its labels: a classifier, Viterbi decoding and a threshold."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from streamrec.toolkit import Array, Saved, kernel
from streamrec_plugins.cluster.labels import FIRST_TAG, MAX_TIMBRES, vector_of
from streamrec_plugins.common.kmeans import k_means

MAX_GENRES = 32
MAX_EXAMPLES = 12_000  # segments that train the classifier
L2_PENALTY = 100.0  # high, since a track's segments are far from independent
STAY_PROBABILITY = 0.99  # P(W): the chance that a segment has the genre of the one before
NEAREST_TIMBRES = 3
TIMBRE_SHARE = 0.4  # of the nearest timbre, beside genres whose shares sum to 1
MIN_GENRE_COVERAGE = 0.5  # the share of uploads with a known genre from which timbres aren't needed


class GenreClassifier(Saved):
    """Predicts the genres of tagged uploads and, while those are few, k-means timbres as well."""

    saved_as = {"std": "spread", "bandwidth": "reach"}
    saved = ("mean", "genres", "weights", "biases", "timbres", *saved_as)

    def __init__(self) -> None:
        self.mean = self.std = self.weights = self.biases = self.timbres = np.zeros(0)
        self.genres = np.zeros(0, np.int32)  # labels
        self.bandwidth = 1.0  # the squared distance over which a timbre's share falls by e

    def fit(self, sounds: Sequence[Array], tags: Sequence[Sequence[int]]) -> GenreClassifier:
        """Learn from uploads' segments and the labels of their tags, of which many have none."""
        per_track = max(MAX_EXAMPLES // len(sounds), 2)
        examples = [sound[:: -(-len(sound) // per_track)].astype(np.float32) for sound in sounds]
        pooled: Array = np.concatenate(examples)
        self.mean, self.std = pooled.mean(axis=0), pooled.std(axis=0) + 0.01
        self._fit_genres(list(map(self._standardise, examples)), tags)
        known = set(self.genres.tolist())
        if sum(not known.isdisjoint(own) for own in tags) < MIN_GENRE_COVERAGE * len(tags):
            self._fit_timbres(np.array([self._standardise(s).mean(axis=0) for s in sounds]))
        return self

    def predict(self, segments: Array, threshold: float) -> Array:
        """Return the multi-label vector of a sound."""
        return vector_of(self._genre_shares(segments, threshold) | self._timbre_shares(segments))

    def _genre_shares(self, segments: Array, threshold: float) -> dict[int, float]:
        if not len(self.genres):
            return {}
        # The genres were fitted with equal priors, so these are log P(o|w) but for a constant.
        likelihoods = self._standardise(segments) @ self.weights + self.biases
        path = viterbi(likelihoods.astype(np.float64), STAY_PROBABILITY)
        return shares_above(self.genres[path], threshold)

    def _timbre_shares(self, segments: Array) -> dict[int, float]:
        if not len(self.timbres):
            return {}
        distances = ((self.timbres - self._standardise(segments).mean(axis=0)) ** 2).sum(axis=1)
        nearest = np.argsort(distances)[:NEAREST_TIMBRES]
        shares = TIMBRE_SHARE * np.exp((distances.min() - distances[nearest]) / self.bandwidth)
        return dict(zip(nearest.tolist(), shares.tolist(), strict=True))

    def _standardise(self, segments: Array) -> Array:
        scaled: Array = (segments.astype(np.float32) - self.mean) / self.std
        return scaled

    def _fit_timbres(self, means: Array) -> None:
        from sklearn.cluster import kmeans_plusplus

        distinct = len(np.unique(means, axis=0))
        count = min(round(1.5 * distinct**0.5), max(distinct // 2, 1), MAX_TIMBRES)
        self.timbres = k_means(means, kmeans_plusplus(means, count, random_state=0)[0], rounds=30)
        two_nearest = np.sort([((self.timbres - mean) ** 2).sum(axis=1) for mean in means])[:, :2]
        self.bandwidth = max(float(np.median(np.ptp(two_nearest, axis=1))), 1.0)

    def _fit_genres(self, sounds: Sequence[Array], tags: Sequence[Sequence[int]]) -> None:
        from sklearn.linear_model import LogisticRegression

        counts = Counter(tag for of_track in tags for tag in of_track if tag >= FIRST_TAG)
        genres = dict(counts.most_common(MAX_GENRES))
        if len(genres) < 2:
            return
        examples, targets = [], []
        for sound, of_track in zip(sounds, tags, strict=True):
            known = [tag for tag in of_track if tag in genres]
            for turn, tag in enumerate(known):  # a track's tags take its segments in turn
                examples.append(sound[turn % len(sound) :: len(known)])
                targets += [tag] * len(examples[-1])
        model = LogisticRegression(class_weight="balanced", max_iter=300, tol=1e-3)
        # Sample weights set the penalty, since scikit-learn's own parameter varies by version.
        model.fit(np.concatenate(examples), targets, np.full(len(targets), 1 / L2_PENALTY))
        self.genres, self.weights, self.biases = model.classes_, model.coef_.T, model.intercept_
        if len(genres) == 2:  # scikit-learn then gives only the second's odds against the first
            self.weights, self.biases = self.weights * [0, 1], self.biases * [0, 1]


@kernel
def viterbi(likelihoods: Array, stay: float) -> Array:
    """Return the labels W that maximise P(O|W) P(W), given log P(o|w) for each segment.

    P(W) is a Markov chain that keeps a label with the chance `stay`, and else draws one evenly.
    """
    length, labels = likelihoods.shape
    change = np.log((1 - stay) / labels)
    keep = np.log(stay + (1 - stay) / labels)
    best, backpointers, leader = np.zeros(labels), np.empty((length, labels), np.int64), 0
    for t in range(length):
        changing, before = best[leader] + change, leader
        for w in range(labels):
            backpointers[t, w] = w if best[w] + keep >= changing else before
            best[w] = max(best[w] + keep, changing) + likelihoods[t, w]
        for w in range(labels):
            leader = w if best[w] > best[leader] else leader
    path = np.empty(length, np.int64)
    for t in range(length - 1, -1, -1):
        path[t], leader = leader, backpointers[t, leader]
    return path


def shares_above(path: Array, threshold: float) -> dict[int, float]:
    """Return each label's share of the segments, less those under the threshold but the first."""
    counts = Counter(path.tolist()).most_common()
    kept = counts[:1] + [(label, n) for label, n in counts[1:] if n / len(path) >= threshold]
    return {label: n / sum(n for _, n in kept) for label, n in kept}
