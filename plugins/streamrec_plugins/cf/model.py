"""`cf`'s state: parts that are updated by each event, and parts that are refitted on a sample."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from streamrec import Batch
from streamrec.toolkit import CLEARED, FIRST_RATING, RATING, Array, Saved, State
from streamrec_plugins.cf.associations import AssociationRules
from streamrec_plugins.cf.attributes import AttributeTable, TrackAttributes, feature_weights
from streamrec_plugins.cf.audiences import Audiences
from streamrec_plugins.cf.baseline import Biases
from streamrec_plugins.cf.factors import PreferenceSVD, RatingALS
from streamrec_plugins.cf.keywords import KeywordClusters, keywords_of
from streamrec_plugins.cf.matrix import MEMORY_HALF_LIVES, NEUTRAL, MatrixReader, RatingMatrix
from streamrec_plugins.cf.options import CfConfig

SAMPLED_SPAN = 1000  # events of one listener
MAX_SAMPLED = 20_000  # listeners
PAIRS = 500
CLUSTERED = 2000  # tracks, besides the charted ones


class FittedParts(NamedTuple):
    """The result of a refit. It holds nothing about any one listener."""

    svd: PreferenceSVD
    als: RatingALS
    associations: AssociationRules
    keywords: KeywordClusters
    listener_weights: Array
    track_weights: Array


class CfModel(Saved):
    saved = (
        *("audiences", "baseline", "listeners", "tracks", "seen"),
        *("svd", "als", "associations", "keywords"),
    )
    saved_as = {"seen": "met", "svd": "taste", "als": "filling"}

    def __init__(self, state: State) -> None:
        self.state, self.memory = state, float(MEMORY_HALF_LIVES * state.taste_half_life)
        self.audiences, self.baseline = Audiences(), Biases(state)
        self.listeners, self.tracks = AttributeTable(), TrackAttributes(state.catalogue)
        self.svd, self.als = PreferenceSVD(), RatingALS()
        self.associations, self.keywords = AssociationRules(), KeywordClusters()
        # Refits sample only the listeners below this index. In a rebuild, later histories hold
        # ratings not yet learned from, and factors that had seen them would be overweighted.
        self.seen = 0

    def grow(self) -> None:
        tracks, listeners = len(self.state.catalogue), len(self.state.listeners)
        self.audiences.grow(tracks)
        self.baseline.grow(tracks, listeners)
        self.tracks.grow(tracks)
        self.listeners.grow(listeners)

    def learn(self, batch: Batch) -> None:
        for track in batch.described.tolist():
            self.tracks.describe(track)
        for listener in batch.attributed.tolist():
            self.listeners.assign(listener, self.state.listeners.attributes(listener))
        if len(batch):
            self.audiences.learn(batch.listeners, batch.rows)
            self.baseline.learn(batch.listeners, batch.rows, batch.previous)
            if self.seen < len(self.state.listeners):
                self.seen = max(self.seen, int(batch.listeners.max()) + 1)

    def forget(self, listener: int, rows: Array) -> None:
        """Withdraw each of the rows, as a `clear` withdraws a rating."""
        held = self.state.listeners
        self.listeners.assign(listener, held.attributes(listener))
        self.listeners.drop_unused()
        if not len(rows):
            return
        later = held.histories[listener]  # what they did after the erasure
        ratings = rows[np.isin(rows["kind"], (FIRST_RATING, RATING))]
        previous, ratings["kind"] = ratings["amount"].copy(), CLEARED
        self.baseline.learn(np.full(len(ratings), listener, np.int32), ratings, previous)
        self.baseline.listeners[listener] = 0
        # A history at its limit has lost plays that may still be in an audience.
        complete = len(rows) + len(later) < held.history_limit
        tracks = np.unique(rows["track"]) if complete else np.arange(len(self.state.catalogue))
        removals = np.zeros(len(tracks), rows.dtype)
        removals["track"], removals["kind"] = tracks, CLEARED
        for change in removals, later:
            self.audiences.learn(np.full(len(change), listener, np.int32), change)

    def reader(self, forgetting: bool = True, rated_only: bool = False) -> MatrixReader:
        return MatrixReader(self.state, self.memory if forgetting else np.inf, rated_only)

    def prepare_refit(self, config: CfConfig, seed: int) -> Callable[[], FittedParts]:
        """Copy what a refit needs, and return the rest of the work, which any thread may do."""
        random, catalogue = np.random.default_rng(seed), self.state.catalogue
        sample = self._sample(config.sample, random)
        ratings = sample.where(np.flatnonzero(sample.rated))
        residuals = self.baseline.residuals(ratings)[1]
        liked = np.flatnonzero(sample.stars > NEUTRAL)
        liked = random.choice(liked, PAIRS) if len(liked) else liked
        listener_pairs = _training_pairs(self.listeners, *self._fan_pairs(sample, liked, random))
        track_pairs = _training_pairs(self.tracks, *_track_pairs(sample, liked, random))
        drawn = random.choice(len(catalogue), min(CLUSTERED, len(catalogue)), replace=False)
        clustered = np.union1d(self.state.popularity.chart, drawn).astype(np.int32)
        words = keywords_of(catalogue, clustered)

        def compute() -> FittedParts:
            svd = PreferenceSVD(sample.tracks, config.rank).fit(sample, config.groups)
            return FittedParts(
                svd,
                RatingALS(ratings.tracks, config.rank).fit(ratings, residuals),
                AssociationRules().fit(sample, svd.groups(sample)),
                KeywordClusters().fit(clustered, *words, config.groups),
                feature_weights(*listener_pairs),
                feature_weights(*track_pairs),
            )

        return compute

    def install(self, fit: FittedParts) -> None:
        self.svd, self.als = fit.svd, fit.als
        self.associations, self.keywords = fit.associations, fit.keywords
        self.listeners.weights, self.tracks.weights = fit.listener_weights, fit.track_weights

    def _sample(self, events: int, random: np.random.Generator) -> RatingMatrix:
        listeners = random.choice(self.seen, min(self.seen, MAX_SAMPLED), replace=False)
        lengths = self.state.listeners.histories.lengths[listeners].clip(max=SAMPLED_SPAN)
        return self.reader().listeners(listeners[np.cumsum(lengths) <= events], SAMPLED_SPAN)

    def _fan_pairs(
        self, sample: RatingMatrix, liked: Array, random: np.random.Generator
    ) -> tuple[Array, Array]:
        """Pair the listener of each liked entry with another fan of its track."""
        fans = self.audiences.draw_fans(sample.tracks[liked], random)
        return sample.listeners[sample.rows[liked[fans >= 0]]], fans[fans >= 0]


def _track_pairs(
    sample: RatingMatrix, liked: Array, random: np.random.Generator
) -> tuple[Array, Array]:
    """Pair the track of each liked entry with another that its listener likes."""
    rows = sample.rows[liked]
    others = random.integers(sample.rows.searchsorted(rows), sample.rows.searchsorted(rows + 1))
    both = sample.stars[others] > NEUTRAL
    return sample.tracks[liked[both]], sample.tracks[others[both]]


def _training_pairs(attributes: AttributeTable, first: Array, second: Array) -> tuple[Array, Array]:
    """Return the features of these positive pairs, and of as many random negative ones."""
    first, second = first[first != second], second[first != second]
    attributes.measure_spreads(first)
    return attributes.features(first, second), attributes.features(first, np.roll(second, 1))
