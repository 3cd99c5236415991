"""All that `cf` knows: parts that follow each event, and parts that are refitted on a sample."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from streamrec import Batch
from streamrec.toolkit import CLEARED, FIRST_RATING, RATING, Array, Saved, State
from streamrec_plugins.cf.associations import Associations
from streamrec_plugins.cf.attributes import Attributes, TrackAttributes, feature_weights
from streamrec_plugins.cf.audiences import Audiences
from streamrec_plugins.cf.baseline import Baseline
from streamrec_plugins.cf.factors import Filling, Taste
from streamrec_plugins.cf.keywords import Keywords, keywords_of
from streamrec_plugins.cf.matrix import MEMORY, NEUTRAL, Matrix, Reader
from streamrec_plugins.cf.options import Sizes

SAMPLED_SPAN = 1000  # events of one listener
MOST_SAMPLED = 20_000  # listeners
PAIRS = 500
CLUSTERED = 2000  # tracks, besides the charted ones


class Fit(NamedTuple):
    """The result of a refit. It holds nothing about any one listener."""

    taste: Taste
    filling: Filling
    associations: Associations
    keywords: Keywords
    listener_weights: Array
    track_weights: Array


class Model(Saved):
    saved = (
        *("audiences", "baseline", "listeners", "tracks", "met"),
        *("taste", "filling", "associations", "keywords"),
    )

    def __init__(self, state: State) -> None:
        self.state, self.memory = state, float(MEMORY * state.taste_half_life)
        self.audiences, self.baseline = Audiences(), Baseline(state)
        self.listeners, self.tracks = Attributes(), TrackAttributes(state.catalogue)
        self.taste, self.filling = Taste(), Filling()
        self.associations, self.keywords = Associations(), Keywords()
        # During a rebuild, the histories of later listeners hold ratings that are yet to be
        # learned from. Factors that had seen them would get too much weight.
        self.met = 0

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
            if self.met < len(self.state.listeners):
                self.met = max(self.met, int(batch.listeners.max()) + 1)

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
        # A history at its limit has lost plays that may still have seats.
        whole = len(rows) + len(later) < held.history_limit
        tracks = np.unique(rows["track"]) if whole else np.arange(len(self.state.catalogue))
        leaving = np.zeros(len(tracks), rows.dtype)
        leaving["track"], leaving["kind"] = tracks, CLEARED
        for change in leaving, later:
            self.audiences.learn(np.full(len(change), listener, np.int32), change)

    def reader(self, forgetting: bool = True, rated_only: bool = False) -> Reader:
        return Reader(self.state, self.memory if forgetting else np.inf, rated_only)

    def prepare_refit(self, sizes: Sizes, seed: int) -> Callable[[], Fit]:
        """Copy what a refit needs, and return the rest of the work, which any thread may do."""
        random, catalogue = np.random.default_rng(seed), self.state.catalogue
        sample = self._sample(sizes.sample, random)
        ratings = sample.where(np.flatnonzero(sample.rated))
        residuals = self.baseline.residuals(ratings)[1]
        liked = np.flatnonzero(sample.stars > NEUTRAL)
        liked = random.choice(liked, PAIRS) if len(liked) else liked
        listener_pairs = _examples(self.listeners, *self._fellow_fans(sample, liked, random))
        track_pairs = _examples(self.tracks, *_liked_together(sample, liked, random))
        drawn = random.choice(len(catalogue), min(CLUSTERED, len(catalogue)), replace=False)
        clustered = np.union1d(self.state.popularity.chart, drawn).astype(np.int32)
        words = keywords_of(catalogue, clustered)

        def compute() -> Fit:
            taste = Taste(sample.tracks, sizes.rank).fit(sample, sizes.groups)
            return Fit(
                taste,
                Filling(ratings.tracks, sizes.rank).fit(ratings, residuals),
                Associations().fit(sample, taste.groups(sample)),
                Keywords().fit(clustered, *words, sizes.groups),
                feature_weights(*listener_pairs),
                feature_weights(*track_pairs),
            )

        return compute

    def install(self, fit: Fit) -> None:
        self.taste, self.filling, self.associations, self.keywords = fit[:4]
        self.listeners.weights, self.tracks.weights = fit.listener_weights, fit.track_weights

    def _sample(self, events: int, random: np.random.Generator) -> Matrix:
        listeners = random.choice(self.met, min(self.met, MOST_SAMPLED), replace=False)
        lengths = self.state.listeners.histories.lengths[listeners].clip(max=SAMPLED_SPAN)
        return self.reader().listeners(listeners[np.cumsum(lengths) <= events], SAMPLED_SPAN)

    def _fellow_fans(
        self, sample: Matrix, liked: Array, random: np.random.Generator
    ) -> tuple[Array, Array]:
        """Pair the listener of each liked entry with another fan of its track."""
        fans = self.audiences.draw_fans(sample.tracks[liked], random)
        return sample.listeners[sample.rows[liked[fans >= 0]]], fans[fans >= 0]


def _liked_together(
    sample: Matrix, liked: Array, random: np.random.Generator
) -> tuple[Array, Array]:
    """Pair the track of each liked entry with another that its listener likes."""
    rows = sample.rows[liked]
    others = random.integers(sample.rows.searchsorted(rows), sample.rows.searchsorted(rows + 1))
    both = sample.stars[others] > NEUTRAL
    return sample.tracks[liked[both]], sample.tracks[others[both]]


def _examples(attributes: Attributes, first: Array, second: Array) -> tuple[Array, Array]:
    """Return the features of these pairs, and of as many that chance has put together."""
    first, second = first[first != second], second[first != second]
    attributes.measure_spreads(first)
    return attributes.features(first, second), attributes.features(first, np.roll(second, 1))
