"""User-based and item-based neighbourhoods of one listener."""

from functools import cached_property

import numpy as np

from streamrec.toolkit import SPAN, Array, keys_of, top
from streamrec_plugins.cf.audiences import FANS, RATERS
from streamrec_plugins.cf.matrix import DISLIKED, NEUTRAL, RatingMatrix, retention
from streamrec_plugins.cf.model import CfModel
from streamrec_plugins.cf.options import CfOptions
from streamrec_plugins.cf.similarity import similarities, with_attributes
from streamrec_plugins.common.indexing import index_of, indices_in

PEERS = 400  # listeners among whom neighbours are sought
PEER_SEEDS = 200  # the listener's tracks whose audiences they come from
PEER_SPAN = 1000  # events read of each
AUDIENCE_SPAN = 300  # and of each listener in one track's audience


class CentredMatrix:
    """A matrix with its residuals, and its values centred as the similarity measure needs."""

    def __init__(self, matrix: RatingMatrix, model: CfModel, options: CfOptions) -> None:
        self.matrix = matrix
        self.biases, self.residuals = model.baseline.residuals(matrix)
        if options.similarity == "adjusted_cosine":
            self.compared = matrix.stars - self.means[matrix.rows]
        elif options.similarity == "baseline":
            # Plays have no baseline: that two listeners both played a track is the evidence.
            self.compared = np.where(matrix.rated, self.residuals, matrix.stars - NEUTRAL)
        else:
            self.compared = matrix.stars

    @cached_property
    def means(self) -> Array:
        return self.matrix.means(self.matrix.stars)


class Neighbourhood:
    """The active listener's opinions, and the similarities of other listeners and of tracks."""

    def __init__(
        self, model: CfModel, options: CfOptions, listener: int, history: Array, rated_only: bool
    ) -> None:
        self.model, self.options, self.listener = model, options, listener
        self.role = RATERS if rated_only else FANS
        self.reader = model.reader(options.forgetting, rated_only)
        self.time = float(history[-1]["time"]) if len(history) else 0.0
        # Ratings are few and deliberate, so they are read however many plays have followed.
        self.opinions = self.reader.history(listener, history if rated_only else history[-SPAN:])
        self.own = self.centred(self.opinions.where(slice(SPAN)))
        self.tracks = self.own.matrix.tracks
        self.index = index_of(self.tracks)

    def centred(self, matrix: RatingMatrix) -> CentredMatrix:
        return CentredMatrix(matrix, self.model, self.options)

    def time_weights(self, times: Array) -> Array:
        """Return the `retention` of others' opinions, as of the listener's last event."""
        return retention(abs(times - self.time), self.reader.memory)

    @cached_property
    def group(self) -> int:
        return int(self.model.svd.groups(self.own.matrix)[0])

    @cached_property
    def vector(self) -> Array:
        """The listener's ALS factors."""
        vector: Array = self.model.als.listeners(self.own.matrix, self.own.residuals)[0]
        return vector

    def peers(self) -> Array:
        """Return the listeners who share most tracks with this one, rare ones counting more."""
        shared = (self.own.matrix.stars > DISLIKED) | (self.role == RATERS)
        audiences, tracks = self.model.audiences, self.tracks[shared][:PEER_SEEDS]
        members, sources = audiences.members.gather(2 * tracks + self.role)
        listeners, indices = np.unique(members["listener"], return_inverse=True)
        votes = np.bincount(indices, 1 / np.log(2 + audiences.size(tracks, self.role))[sources])
        return listeners[top(np.where(listeners == self.listener, -np.inf, votes), PEERS)]

    def audience(self, track: int) -> tuple[CentredMatrix, Array]:
        """Return the others' rows in a track's audience, and their entries for that track."""
        members = self.model.audiences.of(track, self.role)
        members = members[members["listener"] != self.listener]
        matrix = self.reader.listeners(members["listener"], AUDIENCE_SPAN, members["time"])
        return self.centred(matrix), np.flatnonzero(matrix.tracks == track)

    def listener_similarities(self, others: CentredMatrix) -> Array:
        """Return each row's similarity to the listener; with `within_group`, 0 outside it."""
        model, options, matrix = self.model, self.options, others.matrix
        if options.filled:
            vectors = model.als.listeners(matrix, others.residuals)
            lengths = np.linalg.norm(vectors, axis=1) * np.linalg.norm(self.vector)
            similarity: Array = vectors @ self.vector / (lengths.astype(float) + 1e-12)
        else:
            indices = indices_in(self.index, matrix.tracks)
            theirs = np.flatnonzero(indices >= 0)
            own = indices[theirs]
            sizes = np.bincount(matrix.rows, minlength=len(matrix.listeners)) + len(self.tracks)
            compared = self.own.compared[own], others.compared[theirs]
            weights = self.own.matrix.weights[own] * matrix.weights[theirs]
            pairs = matrix.rows[theirs]
            similarity = similarities(options.similarity, pairs, *compared, weights, sizes)
        if options.attributes:
            by_attributes = model.listeners.similarity(self.listener, matrix.listeners)
            similarity = with_attributes(similarity, by_attributes)
        if options.within_group:
            similarity[model.svd.groups(matrix) != self.group] = 0
        return similarity

    def track_similarities(
        self, track: int, audience: CentredMatrix, entries: Array, index: Array
    ) -> Array:
        """Return the similarity to `track`, among its audience, of each track in a tally."""
        model, matrix, tracks = self.model, audience.matrix, keys_of(index)
        of_row = np.full(len(matrix.listeners), -1)
        of_row[matrix.rows[entries]] = entries
        indices = indices_in(index, matrix.tracks)
        other = np.flatnonzero(indices >= 0)
        other = other[of_row[matrix.rows[other]] >= 0]
        this = of_row[matrix.rows[other]]
        # The members are a sample of the audience, so the sizes are scaled to match.
        total = model.audiences.size(np.array([track]), self.role)[0]
        sampled_share = len(model.audiences.of(track, self.role)) / max(total, 1)
        sizes = (total + model.audiences.size(tracks, self.role)) * sampled_share
        compared = audience.compared[this], audience.compared[other]
        pairs, weights = indices[other], matrix.weights[other]
        similarity = similarities(self.options.similarity, pairs, *compared, weights, sizes)
        if self.options.attributes:
            similarity = with_attributes(similarity, model.tracks.similarity(track, tracks))
        similarity[tracks == track] = 0
        return similarity

    def nearest_listeners(self) -> tuple[CentredMatrix, Array]:
        """Return the rows of the listener's nearest neighbours, and their similarities."""
        peers = self.reader.listeners(self.peers(), PEER_SPAN)
        similarity = self.listener_similarities(self.centred(peers))
        nearest = top(np.where(similarity > 0, similarity, -np.inf), self.options.neighbours)
        neighbours = self.reader.listeners(peers.listeners[nearest], PEER_SPAN)
        return self.centred(neighbours), similarity[nearest]
