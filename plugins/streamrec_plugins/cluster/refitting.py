"""When the model is made afresh, and the work that does it."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from streamrec.toolkit import Array, Saved, State, grown
from streamrec_plugins.cluster import labels, propagation
from streamrec_plugins.cluster.genres import Ear
from streamrec_plugins.cluster.labels import PIECE, TIMBRES
from streamrec_plugins.cluster.shelves import Shelves

MOST_LESSONS = 1500  # uploads that teach the ear
LISTENS, DESCRIPTIONS, UPLOADS = range(3)
GROWTH = (1.0, 0.5, 0.1)  # by how much each of those counts grows between refits
FIRST_LISTENS = 8
LONGEST_WAIT, LISTENS_PER_TRACK = 2_000_000, 10  # a refit passes over the whole catalogue


class Schedule(Saved):
    """Counts events of each sort, and calls for refits at widening intervals."""

    saved = ("counts", "limits", "refits")

    def __init__(self) -> None:
        self.counts, self.limits, self.refits = [0, 0, 0], [FIRST_LISTENS, 0, 0], 0

    def is_due(self, sort: int) -> bool:
        return self.counts[sort] > self.limits[sort]

    def note_refit(self, counts: list[int], tracks: int, retaught: bool) -> None:
        """Set the next limits, after a refit that began at these counts."""
        longest = max(LONGEST_WAIT, LISTENS_PER_TRACK * tracks)
        for sort in (LISTENS, DESCRIPTIONS, UPLOADS) if retaught else (LISTENS, DESCRIPTIONS):
            self.limits[sort] = counts[sort] + int(min(GROWTH[sort] * counts[sort], longest))
        self.limits[LISTENS] = max(self.limits[LISTENS], FIRST_LISTENS)
        self.refits += 1


class Model(NamedTuple):
    ear: Ear
    heard: Array  # the labels of each upload's own sound
    rows: Array
    shelves: Shelves


class Refit:
    """Made on the engine's thread, where it copies only a bounded sample of the histories.

    Copying a large catalogue there would stall the stream, so `run` takes those copies itself.
    A track that changes meanwhile may be read half-written: the recommender notes such tracks,
    and redoes them when it installs the result.
    """

    def __init__(
        self,
        state: State,
        model: Model,
        tagged: Array,
        uploaded: Array,
        segments_of: Callable[[int], Array | None],
        seed: int,
    ) -> None:
        self.state, self.model, self.segments_of = state, model, segments_of
        self.tagged, self.uploaded = tagged.copy(), uploaded.copy()
        self.artists = state.catalogue.lead_artist[: len(tagged)]
        self.random = np.random.default_rng(seed)
        self.listeners = propagation.Hubs.none()
        if not tagged.all():
            self.listeners = propagation.listener_hubs(state, self.random)

    def run(self, threshold: float, reteach: bool) -> Model:
        ear, heard, rows = self.model.ear, _copy(self.model.heard), _copy(self.model.rows)
        uploads = np.flatnonzero(self.uploaded).astype(np.int32)
        if reteach and len(uploads):
            ear = self._teach(rows, uploads)
            for track in uploads.tolist():
                if (segments := self.segments_of(track)) is not None:
                    heard[track] = ear.hear(segments, threshold)
            _forget_timbres(rows)
        untagged = uploads[~self.tagged[uploads]]
        if reteach:
            rows[untagged] = heard[untagged]
        if not self.tagged.all():
            timbres = np.full(len(rows), -1)
            timbres[uploads] = _main_timbres(heard[uploads])
            by_artist, by_timbre = (
                propagation.hubs_by(keys, self.tagged, self.random)
                for keys in (self.artists.copy(), timbres)
            )
            propagation.propagate(rows, self.tagged, heard, self.listeners, by_artist, by_timbre)
        plays = self._plays()
        shelves = Shelves.of(rows, plays, uploads[plays[uploads] == 0], self.random)
        return Model(ear, heard, rows, shelves)

    def _teach(self, rows: Array, uploads: Array) -> Ear:
        shuffled = self.random.permutation(uploads)
        tagged, untagged = shuffled[self.tagged[shuffled]], shuffled[~self.tagged[shuffled]]
        sounds, tags = [], []
        for track in [*tagged[:MOST_LESSONS].tolist(), *untagged[: MOST_LESSONS // 2].tolist()]:
            if (segments := self.segments_of(track)) is not None:
                sounds.append(segments)
                tags.append(list(labels.shares_of(rows[track])) if self.tagged[track] else [])
        return Ear.taught(sounds, tags) if sounds else Ear()

    def _plays(self) -> Array:
        tracks = np.arange(len(self.tagged), dtype=np.int32)
        pieces = np.array_split(tracks, len(tracks) // (8 * PIECE) + 1)
        return np.concatenate([self.state.popularity.scores(piece) for piece in pieces])


def _copy(rows: Array) -> Array:
    """Return a copy with room to grow, so that installing it copies nothing."""
    copy = grown(labels.empty(0), len(rows))
    labels.whole(copy)[:] = labels.whole(rows)
    return copy


def _main_timbres(heard: Array) -> Array:
    shares = np.where(heard["label"] < TIMBRES, heard["share"], 0)
    strongest = heard["label"][np.arange(len(heard)), shares.argmax(axis=1)]
    return np.where(shares.any(axis=1), strongest, -1)


def _forget_timbres(rows: Array) -> None:
    """A new ear numbers its timbres afresh, so the tracks that old ones reached start again."""
    rows[((rows["label"] < TIMBRES) & (rows["share"] > 0)).any(axis=1)] = 0
