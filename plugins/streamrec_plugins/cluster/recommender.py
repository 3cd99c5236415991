"""The recommender: it labels tracks, keeps them indexed by prototype, and answers requests."""

from functools import partial
from typing import Annotated, Any, Literal

import msgspec
import numpy as np

from streamrec import Batch, Config, Query, Recommender, Scores, Sound
from streamrec.toolkit import Array, Findings, grown
from streamrec_plugins.cluster import labels, overview, propagation, refitting, segments, strategies
from streamrec_plugins.cluster.genres import GenreClassifier
from streamrec_plugins.cluster.labels import FIRST_CIRCLE, FIRST_TAG
from streamrec_plugins.cluster.prototypes import UNASSIGNED, PrototypeIndex
from streamrec_plugins.cluster.refitting import DESCRIPTIONS, LISTENS, UPLOADS, ClusterModel
from streamrec_plugins.cluster.strategies import IndexedTracks, ListenerTaste

# In `blend`, then when asked by name: tracks offered, and tracks that make up a taste.
LIST_LENGTH, TASTE_LENGTH = (20, 100), (100, 1000)
CANDIDATES_PER_ITEM = 4
UNASSIGNED_WEIGHT = 8  # a track that fits no prototype counts as this many towards a refit
MAX_RECLASSIFIED = 20  # uploads, on the engine's thread when a refit is installed
OVERALL_FROM = {"overall": 0.0, "auto": strategies.SINGLE_CATEGORY_SHARE, "multi": 2.0}


class ClusterConfig(Config):
    threshold: Annotated[float, msgspec.Meta(ge=0, le=1)] = 0.2


class ClusterOptions(Config):
    strategy: Literal["auto", "overall", "multi"] = "auto"
    validity: Literal["repaired", "printed"] = "repaired"


class Cluster(Recommender):
    """Tracks from the clusters that a listener plays, by tags, sound and shared listeners.

    A refit trains the classifier, propagates labels and clusters the catalogue. Between refits,
    a new track takes labels from its tags, sound, artist or first play, and a cluster at once.
    """

    name = "cluster"
    inline = True
    saved_as = {
        "vectors": "rows",
        "has_audio": "uploaded",
        "audio_vectors": "heard",
        "classifier": "ear",
        "prototypes": "shelves",
    }
    saved = ("tagged", "schedule", *saved_as)
    signals = strategies.SIGNALS
    config: ClusterConfig

    def setup(self) -> None:
        self.vectors = labels.empty(0)  # each track's labels
        self.audio_vectors = labels.empty(0)  # the classifier's, up to the last track with audio
        self.tagged, self.has_audio = np.zeros(0, np.bool_), np.zeros(0, np.bool_)
        self.classifier, self.prototypes = GenreClassifier(), PrototypeIndex()
        self.schedule = refitting.RefitCounters()
        self._changed: list[Array] | None = None  # tracks, while a refit is under way

    def grow(self) -> None:
        if (size := len(self.state.catalogue)) > len(self.vectors):
            self.vectors = grown(self.vectors, size)
            self.tagged, self.has_audio = grown(self.tagged, size), grown(self.has_audio, size)
            self.prototypes.grow(size)

    @classmethod
    def analyse(cls, sound: Sound, config: Any) -> Findings | None:
        found = segments.describe(sound)
        return None if found is None else {"segments": found}

    def learn_sound(self, track: int, findings: Findings | None) -> None:
        self.audio_vectors = grown(self.audio_vectors, track + 1)
        self.has_audio[track] = findings is not None
        self.schedule.counts[UPLOADS] += 1
        self._classify(track)
        self._relabel(np.array([track], np.int32))

    def learn(self, batch: Batch) -> None:
        counts = self.schedule.counts
        if len(described := batch.described):
            counts[DESCRIPTIONS] += len(described)
            counts[UPLOADS] += int(np.count_nonzero(self.has_audio[described]))
            self._learn_tags(described)
        if len(batch):
            counts[LISTENS] += len(batch)
            new = propagation.unlabelled_after_labelled(self.vectors, batch.rows, batch.before)
            if len(new):
                vectors = self._mean_labels(batch.before[new])
                labels.normalise(vectors)
                self.vectors[batch.tracks[new]] = vectors
                self._assign(batch.tracks[new])
        self._refit_if_due()

    def forget(self, user: str, listener: int, rows: Array) -> None:
        """Nothing is held by listener, but tracks that only they played lose those labels."""
        tracks = np.unique(rows["track"])
        self._relabel(tracks[~self.tagged[tracks] & (self.state.popularity.scores(tracks) <= 0)])

    def recommend(self, query: Query) -> Scores:
        direct, prototypes = query.request.recommender == self.name, self.prototypes
        options = self.read_options(query, ClusterOptions) if direct else ClusterOptions()
        profile, overall_from = query.profile, OVERALL_FROM[options.strategy]
        if not len(profile.tracks) or not len(prototypes):
            return Scores.none()
        played = profile.tracks[: TASTE_LENGTH[direct]], profile.weights[: TASTE_LENGTH[direct]]
        index = IndexedTracks(self.vectors, self.has_audio, *prototypes.arrays(options.validity))
        taste = strategies.taste_of(index, *played, profile.recent, overall_from)
        count = query.width(LIST_LENGTH[direct])

        def best_of(budget: int) -> Scores:
            if (tracks := query.rules.scope) is None:
                lists = prototypes.starts, prototypes.members, prototypes.newest
                tracks = strategies.candidates(taste, index.assigned, *lists, budget)
            plays = query.rules.mask(tracks, self.state.popularity.scores(tracks))
            return Scores(*strategies.rank(taste, index, tracks, plays, count))

        scores = best_of(CANDIDATES_PER_ITEM * count)
        if direct and len(scores) < count and query.rules.scope is None:
            scores = best_of(64 * CANDIDATES_PER_ITEM * count)
        scores.signals = partial(strategies.signals, taste, index)
        scores.reason = partial(self._reason, taste, index, *played)
        return scores

    def genres(self, track: int) -> dict[str, float]:
        """Return a track's tags, given or inferred, with shares that sum to 1, largest first."""
        names, shares = self.state.catalogue.tags.names, labels.shares_of(self.vectors[track])
        tags = {names[label - FIRST_TAG]: s for label, s in shares.items() if label >= FIRST_TAG}
        return {tag: share / sum(tags.values()) for tag, share in tags.items()}

    def cluster_of(self, track: int) -> int | None:
        """Return the number of a track's cluster, which holds until the next refit."""
        prototype = self.prototypes.assigned[track] - 1
        return None if prototype == UNASSIGNED else int(self.prototypes.clusters[prototype])

    def overview(self) -> dict[str, Any]:
        """Return the cluster tree. Each node has `label`, `size`, `examples` and `children`."""
        return overview.tree(self.prototypes, self.state)

    def _reason(
        self, taste: ListenerTaste, index: IndexedTracks, played: Array, weights: Array, track: int
    ) -> str:
        category = taste.vectors[taste.category_of[index.assigned[track] - 1]]
        label = strategies.main_label(category, index.vectors, index.columns, track)
        example = strategies.main_example(self.vectors, label, played, weights, track)
        if example < 0:
            return "one that you have played"
        title = self.state.catalogue.title(example)
        by_audio = self.has_audio[track] and label in labels.shares_of(self.audio_vectors[track])
        if label < FIRST_TAG:
            alike = label < FIRST_CIRCLE and by_audio and self.has_audio[example]
            return f"sounds like {title}" if alike else f"in the same circles as {title}"
        genre = self.state.catalogue.tags.names[label - FIRST_TAG]
        if self.tagged[track]:
            return f"{genre}, like {title}"
        return f"{'sounds like' if by_audio else 'probably'} {genre}, like {title}"

    @property
    def _label_count(self) -> int:
        return FIRST_TAG + len(self.state.catalogue.tags)

    def _mean_labels(self, tracks: Array) -> Array:
        return propagation.mean_of_neighbours(self.vectors, self.tagged, tracks, self._label_count)

    def _segments_of(self, track: int) -> Array | None:
        return (self.state.sounds.findings(track, self.name) or {}).get("segments")

    def _classify(self, track: int) -> None:
        found, cutoff = self._segments_of(track), self.config.threshold
        self.audio_vectors[track] = 0 if found is None else self.classifier.predict(found, cutoff)

    def _learn_tags(self, tracks: Array) -> None:
        tags = self.state.catalogue.tags.of_track
        labels.copy_tags(self.vectors, self.tagged, tracks, tags.spans, tags.data)
        # A new title is no reason to drop the labels that propagation has found.
        unlabelled = self.vectors["share"][tracks, 0] == 0
        self._relabel(tracks[unlabelled])
        self._assign(tracks[~unlabelled])

    def _relabel(self, tracks: Array) -> None:
        """Label the untagged among these tracks by their audio and artist, and assign them all."""
        if len(untagged := tracks[~self.tagged[tracks]]):
            audio, has_audio = labels.empty(len(untagged)), self.has_audio[untagged]
            audio[has_audio] = self.audio_vectors[untagged[has_audio]]
            by_artist, leads = self.state.catalogue.artists.tracks, self.state.catalogue.lead_artist
            others = propagation.same_artist(by_artist.spans, by_artist.data, leads, untagged)
            artist = self._mean_labels(others)
            self.vectors[untagged] = propagation.normalised_sum(audio, artist, self._label_count)
        self._assign(tracks)

    def _assign(self, tracks: Array) -> None:
        if len(tracks):
            unassigned = self.prototypes.assign(self.vectors, tracks)
            self.schedule.counts[DESCRIPTIONS] += UNASSIGNED_WEIGHT * unassigned
            if self._changed is not None:
                self._changed.append(tracks)

    def _refit_if_due(self) -> None:
        if self._changed is None and any(map(self.schedule.is_due, refitting.SCHEDULES)):
            self._changed, retrain = [], self.schedule.is_due(UPLOADS)
            self.refit(
                partial(self._start_refit().run, self._segments_of, self.config.threshold, retrain),
                partial(self._install, self.schedule.counts.copy(), retrain),
            )

    def _start_refit(self) -> refitting.ClusterRefit:
        model = ClusterModel(self.classifier, self.audio_vectors, self.vectors, self.prototypes)
        seed = self.schedule.refits
        return refitting.ClusterRefit(self.state, model, self.tagged, self.has_audio, seed)

    def _install(self, counts: list[int], retrained: bool, model: ClusterModel) -> None:
        """Take the refit's result, but keep the labels of the tracks that changed while it ran."""
        changed = np.unique(np.concatenate([np.zeros(0, np.int32), *(self._changed or ())]))
        old, old_audio = self.vectors, self.audio_vectors
        self.classifier, self.prototypes, self._changed = model.classifier, model.prototypes, None
        self.vectors = grown(model.vectors, len(old))
        self.audio_vectors = grown(model.audio_vectors, len(old_audio))
        labels.as_bytes(self.vectors)[changed] = labels.as_bytes(old)[changed]
        in_range = changed[changed < len(old_audio)]
        self.audio_vectors[in_range] = old_audio[in_range]
        self.prototypes.grow(len(self.vectors))
        self.prototypes.assign(self.vectors, changed)
        uploads = changed[self.has_audio[changed]]
        # The new classifier has missed these. If they are many, another refit stays due.
        if all_classified := retrained and len(uploads) <= MAX_RECLASSIFIED:
            for track in uploads.tolist():
                self._classify(track)
            self._relabel(uploads)
        self.schedule.note_refit(counts, len(self.vectors), all_classified)
        self._refit_if_due()
