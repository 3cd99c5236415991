"""The recommender that labels tracks, shelves them, and browses the shelves for a listener."""

from functools import partial
from typing import Annotated, Any, Literal

import msgspec
import numpy as np

from streamrec import Batch, Config, Query, Recommender, Scores, Sound
from streamrec.toolkit import Array, Findings, grown
from streamrec_plugins.cluster import labels, overview, propagation, segments, strategies
from streamrec_plugins.cluster.genres import Ear
from streamrec_plugins.cluster.labels import FIRST_CIRCLE, FIRST_TAG
from streamrec_plugins.cluster.refitting import (
    DESCRIPTIONS,
    LISTENS,
    UPLOADS,
    Model,
    Refit,
    Schedule,
)
from streamrec_plugins.cluster.shelves import NOWHERE, Shelves
from streamrec_plugins.cluster.strategies import Taste

# In `blend`, then when asked by name: tracks offered, and tracks that make up a taste.
OFFERED, REMEMBERED = (20, 100), (100, 1000)
BROWSED = 4  # tracks looked at for each one offered
STRAY = 8  # a track that fits no shelf brings the next refit as near as this many that do
MOST_REHEARD = 20  # uploads, on the engine's thread
OVERALL_FROM = {"overall": 0.0, "auto": strategies.CONCENTRATED, "multi": 2.0}


class Settings(Config):
    threshold: Annotated[float, msgspec.Meta(ge=0, le=1)] = 0.2


class Options(Config):
    strategy: Literal["auto", "overall", "multi"] = "auto"
    validity: Literal["repaired", "printed"] = "repaired"


_DEFAULTS = Options()


class Cluster(Recommender):
    """Tracks from the clusters that a listener plays, by tags, sound and shared listeners.

    A refit teaches the classifier, propagates labels and clusters the catalogue. Between refits,
    a new track takes labels from its tags, sound, artist or first play, and a cluster at once.
    """

    name = "cluster"
    inline = True
    saved = ("rows", "tagged", "uploaded", "heard", "ear", "shelves", "schedule")
    signals = {"taste": 0.2, "lately": 0.2, "cluster share": 0.0}
    config: Settings

    def setup(self) -> None:
        self.rows = labels.empty(0)
        self.heard = labels.empty(0)  # reaches only as far as the last track with audio
        self.tagged, self.uploaded = np.zeros(0, np.bool_), np.zeros(0, np.bool_)
        self.ear, self.shelves, self.schedule = Ear(), Shelves(), Schedule()
        self._changed: list[Array] | None = None  # tracks, while a refit is under way

    def grow(self) -> None:
        size = len(self.state.catalogue)
        if size > len(self.rows):
            self.rows = grown(self.rows, size)
            self.tagged, self.uploaded = grown(self.tagged, size), grown(self.uploaded, size)
            self.shelves.grow(size)

    @classmethod
    def analyse(cls, sound: Sound, config: Any) -> Findings | None:
        found = segments.describe(sound)
        return None if found is None else {"segments": found}

    def learn_sound(self, track: int, findings: Findings | None) -> None:
        self.heard = grown(self.heard, track + 1)
        self.uploaded[track] = findings is not None
        self.schedule.counts[UPLOADS] += 1
        self._hear(track)
        self._relabel(np.array([track], np.int32))

    def learn(self, batch: Batch) -> None:
        counts = self.schedule.counts
        if len(described := batch.described):
            counts[DESCRIPTIONS] += len(described)
            counts[UPLOADS] += int(np.count_nonzero(self.uploaded[described]))
            self._describe(described)
        if len(batch):
            counts[LISTENS] += len(batch)
            if len(met := propagation.first_meetings(self.rows, batch.rows, batch.before)):
                rows = propagation.from_neighbours(
                    self.rows, self.tagged, batch.before[met], self._label_count
                )
                labels.normalise(rows)
                self.rows[batch.tracks[met]] = rows
                self._shelve(batch.tracks[met])
        self._refit_if_due()

    def forget(self, user: str, listener: int, rows: Array) -> None:
        """Nothing is held by listener, but tracks that only they played lose what that taught."""
        tracks = np.unique(rows["track"])
        self._relabel(tracks[~self.tagged[tracks] & (self.state.popularity.scores(tracks) <= 0)])

    def recommend(self, query: Query) -> Scores:
        direct, shelves = query.request.recommender == self.name, self.shelves
        options = self.read_options(query, Options) if direct else _DEFAULTS
        profile = query.profile
        if not len(profile.tracks) or not len(shelves):
            return Scores.none()
        clusters = shelves.clusters if options.validity == "repaired" else shelves.printed
        known = profile.tracks[: REMEMBERED[direct]], profile.weights[: REMEMBERED[direct]]
        index = self.rows, shelves.homes, shelves.columns
        space = len(shelves.labels), shelves.likeness, clusters
        overall_from = OVERALL_FROM[options.strategy]
        taste = Taste(*strategies.taste_of(*index, *space, *known, profile.recent, overall_from))
        count = query.width(OFFERED[direct])
        scores = self._choose(query, taste, count, BROWSED * count)
        if direct and len(scores) < count and query.rules.scope is None:
            scores = self._choose(query, taste, count, 64 * BROWSED * count)
        scores.signals = partial(strategies.measure, *taste[:2], clusters, *index)
        scores.reason = partial(self._reason, taste, *known)
        return scores

    def genres(self, track: int) -> dict[str, float]:
        """Return a track's tags, given or inferred, with shares that sum to 1, largest first."""
        names, shares = self.state.catalogue.tags.names, labels.shares_of(self.rows[track])
        tags = {names[label - FIRST_TAG]: s for label, s in shares.items() if label >= FIRST_TAG}
        return {tag: share / sum(tags.values()) for tag, share in tags.items()}

    def cluster_of(self, track: int) -> int | None:
        """Return the number of a track's cluster, which holds until the next refit."""
        shelf = self.shelves.shelf_of(track)
        return None if shelf == NOWHERE else int(self.shelves.clusters[shelf])

    def overview(self) -> dict[str, Any]:
        """Return the cluster tree. Each node has `label`, `size`, `examples` and `children`."""
        return overview.tree(self.shelves, self.state)

    def _choose(self, query: Query, taste: Taste, count: int, budget: int) -> Scores:
        shelves, tracks = self.shelves, query.rules.scope
        if tracks is None:
            stock = shelves.starts, shelves.stock, shelves.arrivals
            tracks = strategies.browse(*taste[2:], shelves.homes, *stock, budget)
        plays = query.rules.mask(tracks, self.state.popularity.scores(tracks))
        judges = taste.vectors, taste.row_of_shelf, taste.row_shares
        index = self.rows, shelves.homes, shelves.columns, self.uploaded
        return Scores(*strategies.rank(*judges, *index, tracks, plays, count))

    def _reason(self, taste: Taste, known: Array, weights: Array, track: int) -> str:
        catalogue, judge = self.state.catalogue, taste.row_of_shelf[self.shelves.shelf_of(track)]
        label = strategies.main_label(taste.vectors, judge, self.rows, track, self.shelves.columns)
        example = strategies.main_example(self.rows, label, known, weights, track)
        if example < 0:
            return "one that you have played"
        title = catalogue.title(example)
        by_ear = self.uploaded[track] and label in labels.shares_of(self.heard[track])
        if label < FIRST_TAG:
            alike = label < FIRST_CIRCLE and by_ear and self.uploaded[example]
            return f"sounds like {title}" if alike else f"in the same circles as {title}"
        genre = catalogue.tags.names[label - FIRST_TAG]
        if self.tagged[track]:
            return f"{genre}, like {title}"
        return f"{'sounds like' if by_ear else 'probably'} {genre}, like {title}"

    @property
    def _label_count(self) -> int:
        return FIRST_TAG + len(self.state.catalogue.tags)

    def _segments_of(self, track: int) -> Array | None:
        return (self.state.sounds.findings(track, self.name) or {}).get("segments")

    def _hear(self, track: int) -> None:
        found = self._segments_of(track)
        self.heard[track] = 0 if found is None else self.ear.hear(found, self.config.threshold)

    def _describe(self, tracks: Array) -> None:
        tags = self.state.catalogue.tags.of_track
        labels.copy_tags(self.rows, self.tagged, tracks, tags.spans, tags.data)
        # A new title is no reason to drop the labels that propagation has found.
        blank = self.rows["share"][tracks, 0] == 0
        self._relabel(tracks[blank])
        self._shelve(tracks[~blank])

    def _relabel(self, tracks: Array) -> None:
        """Label the untagged among these tracks by their sound and artist, and shelve them all."""
        if len(free := tracks[~self.tagged[tracks]]):
            own, sounded = labels.empty(len(free)), self.uploaded[free]
            own[sounded] = self.heard[free[sounded]]
            others = propagation.from_artists(self.rows, self.tagged, self.state.catalogue, free)
            self.rows[free] = propagation.mixed(own, others, self._label_count)
        self._shelve(tracks)

    def _shelve(self, tracks: Array) -> None:
        if len(tracks):
            self.schedule.counts[DESCRIPTIONS] += STRAY * self.shelves.place(self.rows, tracks)
            if self._changed is not None:
                self._changed.append(tracks)

    def _refit_if_due(self) -> None:
        schedule = self.schedule
        if self._changed is None and any(map(schedule.is_due, (LISTENS, DESCRIPTIONS, UPLOADS))):
            self._changed, reteach = [], schedule.is_due(UPLOADS)
            self.refit(
                partial(self._start_refit().run, self.config.threshold, reteach),
                partial(self._install, schedule.counts.copy(), reteach),
            )

    def _start_refit(self) -> Refit:
        model, seed = Model(self.ear, self.heard, self.rows, self.shelves), self.schedule.refits
        return Refit(self.state, model, self.tagged, self.uploaded, self._segments_of, seed)

    def _install(self, counts: list[int], retaught: bool, model: Model) -> None:
        changed = np.unique(np.concatenate([np.zeros(0, np.int32), *(self._changed or ())]))
        sounded, old_rows, old_heard = changed[changed < len(self.heard)], self.rows, self.heard
        self.ear, self.shelves, self._changed = model.ear, model.shelves, None
        self.rows, self.heard = grown(model.rows, len(old_rows)), grown(model.heard, len(old_heard))
        labels.whole(self.rows)[changed] = labels.whole(old_rows)[changed]
        self.heard[sounded] = old_heard[sounded]
        self.shelves.grow(len(self.rows))
        self.shelves.place(self.rows, changed)
        uploads = changed[self.uploaded[changed]]
        # The new ear has missed these. If they are many, it is left due for another refit.
        if all_heard := retaught and len(uploads) <= MOST_REHEARD:
            for track in uploads.tolist():
                self._hear(track)
            self._relabel(uploads)
        self.schedule.note_refit(counts, len(self.rows), all_heard)
        self._refit_if_due()
