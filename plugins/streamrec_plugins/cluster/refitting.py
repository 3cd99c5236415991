"""When the model is refitted, and the work that does it."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from streamrec.toolkit import Array, Saved, State, grown
from streamrec_plugins.cluster import labels, propagation
from streamrec_plugins.cluster.genres import GenreClassifier
from streamrec_plugins.cluster.labels import CHUNK, MAX_TIMBRES
from streamrec_plugins.cluster.prototypes import PrototypeIndex
from streamrec_plugins.common.schedule import RefitSchedule

type SegmentsOf = Callable[[int], Array | None]

MAX_TRAINING_TRACKS = 1500  # tagged uploads that train the classifier, plus half as many untagged
MAX_GAP, GAP_PER_TRACK = 2_000_000, 10  # events; a refit passes over the whole catalogue
LISTENS, DESCRIPTIONS, UPLOADS = range(3)
SCHEDULES = {
    LISTENS: RefitSchedule(growth=1.0, max_gap=MAX_GAP, first=8),
    DESCRIPTIONS: RefitSchedule(growth=0.5, max_gap=MAX_GAP),
    UPLOADS: RefitSchedule(growth=0.1, max_gap=MAX_GAP),
}


class RefitCounters(Saved):
    """The count of each kind of event, and the count past which it causes a refit."""

    saved = ("counts", "limits", "refits")

    def __init__(self) -> None:
        self.counts, self.limits, self.refits = [0, 0, 0], [s.first for s in SCHEDULES.values()], 0

    def is_due(self, kind: int) -> bool:
        return self.counts[kind] > self.limits[kind]

    def note_refit(self, counts: list[int], tracks: int, retrained: bool) -> None:
        """Set the next limits, after a refit that began at these counts."""
        max_gap = max(MAX_GAP, GAP_PER_TRACK * tracks)
        for kind in SCHEDULES if retrained else (LISTENS, DESCRIPTIONS):
            self.limits[kind] = SCHEDULES[kind].next_refit(counts[kind], max_gap)
        self.refits += 1


class ClusterModel(NamedTuple):
    classifier: GenreClassifier
    audio_vectors: Array
    vectors: Array
    prototypes: PrototypeIndex


class ClusterRefit:
    """Made on the engine's thread, where it copies only a bounded sample of the histories.

    Copying a large catalogue there would stall the stream, so `run` takes those copies itself.
    A track that changes meanwhile may be read half-written: the recommender notes such tracks,
    and redoes them when it installs the result.
    """

    def __init__(
        self, state: State, model: ClusterModel, tagged: Array, has_audio: Array, seed: int
    ) -> None:
        self.state, self.model = state, model
        self.tagged, self.has_audio = tagged.copy(), has_audio.copy()
        self.artists = state.catalogue.lead_artist[: len(tagged)]
        self.random = np.random.default_rng(seed)
        self.by_listener = None if tagged.all() else propagation.listener_edges(state, self.random)

    def run(self, segments_of: SegmentsOf, threshold: float, retrain: bool) -> ClusterModel:
        classifier = self.model.classifier
        audio, vectors = _copy(self.model.audio_vectors), _copy(self.model.vectors)
        uploads = np.flatnonzero(self.has_audio).astype(np.int32)
        if retrain and len(uploads):
            classifier = self._train(segments_of, vectors, uploads)
            for track in uploads.tolist():
                if (segments := segments_of(track)) is not None:
                    audio[track] = classifier.predict(segments, threshold)
            # Timbres are numbered afresh, so the tracks that had an old one start again.
            vectors[((vectors["label"] < MAX_TIMBRES) & (vectors["share"] > 0)).any(axis=1)] = 0
            untagged = uploads[~self.tagged[uploads]]
            vectors[untagged] = audio[untagged]
        if self.by_listener is not None:
            timbres = np.full(len(vectors), -1)
            timbres[uploads] = _main_timbres(audio[uploads])
            by_artist = propagation.edges_by(self.artists.copy(), self.tagged, self.random)
            by_timbre = propagation.edges_by(timbres, self.tagged, self.random)
            graph = [self.by_listener, by_artist, by_timbre]
            propagation.propagate(vectors, self.tagged, audio, graph)
        plays, prototypes = self._plays(), PrototypeIndex()
        prototypes.fit(vectors, plays, uploads[plays[uploads] == 0], self.random)
        return ClusterModel(classifier, audio, vectors, prototypes)

    def _train(self, segments_of: SegmentsOf, vectors: Array, uploads: Array) -> GenreClassifier:
        shuffled = self.random.permutation(uploads)
        tagged = shuffled[self.tagged[shuffled]][:MAX_TRAINING_TRACKS]
        untagged = shuffled[~self.tagged[shuffled]][: MAX_TRAINING_TRACKS // 2]
        sounds, tags = [], []
        for track in [*tagged.tolist(), *untagged.tolist()]:
            if (segments := segments_of(track)) is not None:
                sounds.append(segments)
                tags.append(list(labels.shares_of(vectors[track])) if self.tagged[track] else [])
        return GenreClassifier().fit(sounds, tags) if sounds else GenreClassifier()

    def _plays(self) -> Array:
        tracks = np.arange(len(self.tagged), dtype=np.int32)
        chunks = np.array_split(tracks, len(tracks) // (8 * CHUNK) + 1)
        return np.concatenate([self.state.popularity.scores(chunk) for chunk in chunks])


def _copy(vectors: Array) -> Array:
    """Return a copy with room to grow, so that installing it copies nothing."""
    copy = grown(labels.empty(0), len(vectors))
    labels.as_bytes(copy)[:] = labels.as_bytes(vectors)
    return copy


def _main_timbres(vectors: Array) -> Array:
    shares = np.where(vectors["label"] < MAX_TIMBRES, vectors["share"], 0)
    strongest = vectors["label"][np.arange(len(vectors)), shares.argmax(axis=1)]
    return np.where(shares.any(axis=1), strongest, -1)
