"""From an upload's segments to its labels: a classifier, Viterbi decoding and a threshold."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from streamrec.toolkit import Array, Saved, kernel
from streamrec_plugins.cluster.labels import FIRST_TAG, TIMBRES, row_of

MOST_GENRES = 32
MOST_EXAMPLES = 12_000  # segments that teach the classifier
PENALTY = 100.0  # on large weights: a track's segments are far from independent
STAY = 0.99  # P(W): the chance that a segment has the genre of the one before
NEAREST_TIMBRES = 3
TIMBRE_WEIGHT = 0.4  # beside genres, whose shares sum to 1
WELL_TAUGHT = 0.5  # the share of uploads with a known genre from which timbres aren't needed


class Ear(Saved):
    """Hears the genres that tagged uploads have taught it and, while those are few, timbres."""

    saved = ("mean", "spread", "genres", "weights", "biases", "timbres", "reach")

    def __init__(self) -> None:
        self.mean = self.spread = self.weights = self.biases = self.timbres = np.zeros(0)
        self.genres = np.zeros(0, np.int32)  # labels
        self.reach = 1.0  # the squared distance over which a timbre's share falls by e

    @classmethod
    def taught(cls, sounds: Sequence[Array], tags: Sequence[Sequence[int]]) -> Ear:
        """Learn from uploads' segments and the labels of their tags, of which many have none."""
        ear = cls()
        each = max(MOST_EXAMPLES // len(sounds), 2)
        examples = [sound[:: -(-len(sound) // each)].astype(np.float32) for sound in sounds]
        pooled: Array = np.concatenate(examples)
        ear.mean, ear.spread = pooled.mean(axis=0), pooled.std(axis=0) + 0.01
        ear._learn_genres(list(map(ear._standard, examples)), tags)
        known = set(ear.genres.tolist())
        if sum(not known.isdisjoint(of_track) for of_track in tags) < WELL_TAUGHT * len(tags):
            ear._learn_timbres(np.array([ear._standard(sound).mean(axis=0) for sound in sounds]))
        return ear

    def hear(self, segments: Array, threshold: float) -> Array:
        """Return the multi-label vector of a sound."""
        return row_of(self.genre_shares(segments, threshold) | self._timbre_shares(segments))

    def genre_shares(self, segments: Array, threshold: float) -> dict[int, float]:
        if not len(self.genres):
            return {}
        # The genres were taught with equal priors, so these are log P(o|w) but for a constant.
        likelihoods = self._standard(segments) @ self.weights + self.biases
        path = viterbi(likelihoods.astype(np.float64), STAY)
        return shares_above(self.genres[path], threshold)

    def _timbre_shares(self, segments: Array) -> dict[int, float]:
        if not len(self.timbres):
            return {}
        distances = ((self.timbres - self._standard(segments).mean(axis=0)) ** 2).sum(axis=1)
        nearest = np.argsort(distances)[:NEAREST_TIMBRES]
        shares = TIMBRE_WEIGHT * np.exp((distances.min() - distances[nearest]) / self.reach)
        return dict(zip(nearest.tolist(), shares.tolist(), strict=True))

    def _standard(self, segments: Array) -> Array:
        standard: Array = (segments.astype(np.float32) - self.mean) / self.spread
        return standard

    def _learn_timbres(self, means: Array) -> None:
        from sklearn.cluster import KMeans

        distinct = len(np.unique(means, axis=0))
        count = min(round(1.5 * distinct**0.5), max(distinct // 2, 1), TIMBRES)
        fitted = KMeans(count, n_init=1, random_state=0).fit(means)
        self.timbres = fitted.cluster_centers_
        two_nearest = np.sort(fitted.transform(means) ** 2)[:, :2]
        self.reach = max(float(np.median(np.ptp(two_nearest, axis=1))), 1.0)

    def _learn_genres(self, sounds: Sequence[Array], tags: Sequence[Sequence[int]]) -> None:
        from sklearn.linear_model import LogisticRegression

        counts = Counter(tag for of_track in tags for tag in of_track if tag >= FIRST_TAG)
        genres = dict(counts.most_common(MOST_GENRES))
        if len(genres) < 2:
            return
        examples, answers = [], []
        for sound, of_track in zip(sounds, tags, strict=True):
            known = [tag for tag in of_track if tag in genres]
            for turn, tag in enumerate(known):  # a track's tags take its segments in turn
                examples.append(sound[turn % len(sound) :: len(known)])
                answers += [tag] * len(examples[-1])
        model = LogisticRegression(class_weight="balanced", max_iter=300, tol=1e-3)
        # Lighter examples are a heavier penalty, whatever scikit-learn calls that parameter.
        model.fit(np.concatenate(examples), answers, np.full(len(answers), 1 / PENALTY))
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
    best, came_from, leader = np.zeros(labels), np.empty((length, labels), np.int64), 0
    for t in range(length):
        changing, before = best[leader] + change, leader
        for w in range(labels):
            came_from[t, w] = w if best[w] + keep >= changing else before
            best[w] = max(best[w] + keep, changing) + likelihoods[t, w]
        for w in range(labels):
            leader = w if best[w] > best[leader] else leader
    path = np.empty(length, np.int64)
    for t in range(length - 1, -1, -1):
        path[t], leader = leader, came_from[t, leader]
    return path


def shares_above(path: Array, threshold: float) -> dict[int, float]:
    """Return each label's share of the segments, less those under the threshold but the first."""
    counts = Counter(path.tolist()).most_common()
    kept = counts[:1] + [(label, n) for label, n in counts[1:] if n / len(path) >= threshold]
    return {label: n / sum(n for _, n in kept) for label, n in kept}
