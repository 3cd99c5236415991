"""User-based and item-based neighbourhoods of one listener."""

from functools import cached_property

import numpy as np

from streamrec.toolkit import SPAN, Array, keys_of, top
from streamrec_plugins.cf.audiences import FANS, RATERS
from streamrec_plugins.cf.matrix import DISLIKED, NEUTRAL, Matrix, index_of, places_in, retention
from streamrec_plugins.cf.model import Model
from streamrec_plugins.cf.options import Options
from streamrec_plugins.cf.similarity import similarities, with_attributes

PEERS = 400  # listeners among whom neighbours are sought
PEER_SOURCES = 200  # the asker's tracks whose audiences they come from
PEER_SPAN = 1000  # events read of each
AUDIENCE_SPAN = 300  # and of each listener in one track's audience


class Opinions:
    """A matrix with the forms of it that the measures compare."""

    def __init__(self, matrix: Matrix, model: Model, options: Options) -> None:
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


class Asker:
    """One listener's opinions, and how near other listeners and tracks are to them."""

    def __init__(
        self, model: Model, options: Options, listener: int, history: Array, rated_only: bool
    ) -> None:
        self.model, self.options, self.listener = model, options, listener
        self.role = RATERS if rated_only else FANS
        self.reader = model.reader(options.forgetting, rated_only)
        self.time = float(history[-1]["time"]) if len(history) else 0.0
        # Ratings are few and deliberate, so no number of later plays puts them out of reach.
        self.given = self.reader.history(listener, history if rated_only else history[-SPAN:])
        self.own = self.opinions(self.given.where(slice(SPAN)))
        self.tracks = self.own.matrix.tracks
        self.index = index_of(self.tracks)

    def opinions(self, matrix: Matrix) -> Opinions:
        return Opinions(matrix, self.model, self.options)

    def freshness(self, times: Array) -> Array:
        """Return what forgetting leaves of others' opinions, as of the asker's last event."""
        left: Array = retention(abs(times - self.time), self.reader.memory)
        return left

    @cached_property
    def group(self) -> int:
        return int(self.model.taste.groups(self.own.matrix)[0])

    @cached_property
    def vector(self) -> Array:
        """The listener's side of the factors that fill the matrix."""
        vector: Array = self.model.filling.listeners(self.own.matrix, self.own.residuals)[0]
        return vector

    def peers(self) -> Array:
        """Return the listeners who share most tracks with the asker, rare ones counting more."""
        shared = (self.own.matrix.stars > DISLIKED) | (self.role == RATERS)
        audiences, tracks = self.model.audiences, self.tracks[shared][:PEER_SOURCES]
        seats, sources = audiences.seats.gather(2 * tracks + self.role)
        listeners, places = np.unique(seats["listener"], return_inverse=True)
        votes = np.bincount(places, 1 / np.log(2 + audiences.size(tracks, self.role))[sources])
        peers: Array = listeners[top(np.where(listeners == self.listener, -np.inf, votes), PEERS)]
        return peers

    def audience(self, track: int) -> tuple[Opinions, Array]:
        """Return the opinions of the others in a track's audience, and the places of those that
        are about the track."""
        seats = self.model.audiences.of(track, self.role)
        seats = seats[seats["listener"] != self.listener]
        matrix = self.reader.listeners(seats["listener"], AUDIENCE_SPAN, seats["time"])
        return self.opinions(matrix), np.flatnonzero(matrix.tracks == track)

    def likeness_of_listeners(self, others: Opinions) -> Array:
        """Return each row's similarity to the asker; 0 outside their group, if that is asked."""
        model, options, matrix = self.model, self.options, others.matrix
        if options.filled:
            vectors = model.filling.listeners(matrix, others.residuals)
            lengths = np.linalg.norm(vectors, axis=1) * np.linalg.norm(self.vector)
            likeness: Array = vectors @ self.vector / (lengths.astype(float) + 1e-12)
        else:
            places = places_in(self.index, matrix.tracks)
            theirs = np.flatnonzero(places >= 0)
            own = places[theirs]
            sizes = np.bincount(matrix.rows, minlength=len(matrix.listeners)) + len(self.tracks)
            compared = self.own.compared[own], others.compared[theirs]
            weights = self.own.matrix.weights[own] * matrix.weights[theirs]
            likeness = similarities(
                options.similarity, matrix.rows[theirs], *compared, weights, sizes
            )
        if options.attributes:
            alike = model.listeners.likeness(self.listener, matrix.listeners)
            likeness = with_attributes(likeness, alike)
        if options.within_group:
            likeness[model.taste.groups(matrix) != self.group] = 0
        return likeness

    def likeness_of_tracks(
        self, track: int, audience: Opinions, about: Array, index: Array
    ) -> Array:
        """Return the similarity to `track`, among its audience, of each track in a tally."""
        model, matrix, tracks = self.model, audience.matrix, keys_of(index)
        of_row = np.full(len(matrix.listeners), -1)
        of_row[matrix.rows[about]] = about
        places = places_in(index, matrix.tracks)
        other = np.flatnonzero(places >= 0)
        other = other[of_row[matrix.rows[other]] >= 0]
        this = of_row[matrix.rows[other]]
        # The seats hold a sample of the audience, so the other tracks' are scaled to match.
        whole = model.audiences.size(np.array([track]), self.role)[0]
        seated = len(model.audiences.of(track, self.role)) / max(whole, 1)
        sizes = (whole + model.audiences.size(tracks, self.role)) * seated
        compared = audience.compared[this], audience.compared[other]
        likeness = similarities(
            self.options.similarity, places[other], *compared, matrix.weights[other], sizes
        )
        if self.options.attributes:
            likeness = with_attributes(likeness, model.tracks.likeness(track, tracks))
        likeness[tracks == track] = 0
        return likeness

    def nearest_listeners(self) -> tuple[Opinions, Array]:
        """Return the opinions of the asker's nearest neighbours, and how near each is."""
        peers = self.reader.listeners(self.peers(), PEER_SPAN)
        likeness = self.likeness_of_listeners(self.opinions(peers))
        nearest = top(np.where(likeness > 0, likeness, -np.inf), self.options.neighbours)
        neighbours = self.reader.listeners(peers.listeners[nearest], PEER_SPAN)
        return self.opinions(neighbours), likeness[nearest]
