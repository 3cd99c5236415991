"""The plugin: enrolling tracks, naming a clip's track, and listing what sounds alike."""

from collections.abc import Callable
from functools import partial
from typing import Literal, NamedTuple

import numpy as np

from streamrec import Config, Query, Recommender, Scores, Sound
from streamrec.toolkit import Array, Findings, Match, top
from streamrec_plugins.gmm import analysis, matching, sketches
from streamrec_plugins.gmm.basis import VERSION
from streamrec_plugins.gmm.index import HashIndex, IndexView
from streamrec_plugins.gmm.mixture import log_likelihoods
from streamrec_plugins.gmm.peaks import TRACK, pair_hashes

LIST_LENGTH = 30
SHORTLIST = 60  # of the tracks whose sketches are like a clip's, those that mixtures rank
CLOSED_SET_SHORTLIST = 1000  # the same, for the methods that always name a track
LIKELIHOOD_SCALE = 4.0  # frames overlap, so a clip's are worth only a few independent ones


class GmmOptions(Config):
    method: Literal["hashes", "gmm", "wavelet"] = "hashes"


class ClipResult(NamedTuple):
    """The result of searching for a clip."""

    matches: tuple[tuple[int, int], ...] = ()  # copies of one recording, with offsets in ms
    confidence: float = 0.0
    similar: Scores | None = None  # if None, the list is of tracks like the match


class Gmm(Recommender):
    """Names the track in a clip, and finds music that sounds alike.

    Peaks and mixtures are read from the core's store of findings when a clip needs them.
    """

    name = "gmm"
    inline = True
    saved = ("index", "sketches")
    signals = {"likeness": 0.5}

    def setup(self) -> None:
        self.index, self.sketches = HashIndex(self.refit), sketches.Sketches()
        # Only sound reaches these kernels, and the first upload or clip must not wait for them.
        matching.warm_up()
        sketches.warm_up()

    @classmethod
    def analyse(cls, sound: Sound, config: Config) -> Findings | None:
        return analysis.analyse_track(sound)

    @classmethod
    def analyse_clip(cls, sound: Sound, config: Config) -> Findings | None:
        return analysis.analyse_clip(sound)

    def learn_sound(self, track: int, findings: Findings | None) -> None:
        self.index.remove(track)
        self.sketches.remove(track)
        if findings and findings["version"] == VERSION:
            frames, bins = findings["frames"], findings["bins"].astype(np.int32)
            self.index.add(track, pair_hashes(frames, bins, TRACK.fan_out))
            self.sketches.add(track, findings["sketch"])

    def forget(self, user: str, listener: int, rows: Array) -> None:
        """Nothing is held about listeners."""

    def recommend(self, query: Query) -> Scores | None:
        if query.request.clip:
            return self._similar_to_clip(query, self.searched(query))
        if query.request.options:
            self.read_options(query, GmmOptions)
        return self._similar_to_profile(query) if len(self.sketches) else None

    def search_clip(self, query: Query) -> Callable[[], ClipResult]:
        method, clip = self.read_options(query, GmmOptions).method, query.clip(self.name)
        if not clip or not len(self.sketches):
            return ClipResult
        direction = self.sketches.to_unit(clip["sketch"])
        if method == "hashes":
            near = self._nearest(query, direction, query.width(SHORTLIST))
            return partial(self._by_hashes, clip, self.index.view(), near)
        tracks = self.sketches.tracks[top(self.sketches.cosines(direction), CLOSED_SET_SHORTLIST)]
        return partial(self._by_mixtures, clip, method, tracks)

    def identify(self, query: Query) -> Match | None:
        result: ClipResult = self.searched(query)
        if not result.matches:
            return None
        track, offset_ms = self._best_copy(result)
        return Match(query.catalogue.ids.names[track], round(result.confidence, 3), offset_ms)

    def _similar_to_profile(self, query: Query) -> Scores | None:
        profile = query.profile
        if (direction := self.sketches.direction(profile.tracks, profile.weights)) is None:
            return None

        def reason(track: int) -> str:
            liked = profile.tracks[profile.weights > 0]
            liked = self.sketches.with_sketch(liked[liked != track])
            if not len(liked):
                return "your kind of sound"
            nearest = liked[self.sketches.cosines(self.sketches.of_track(track), liked).argmax()]
            return f"sounds like {query.catalogue.title(int(nearest))}"

        scores = self._nearest(query, direction, query.width(LIST_LENGTH))
        scores.reason = reason
        scores.signals = lambda tracks: self.sketches.cosines(direction, tracks)[None]
        return scores

    def _nearest(self, query: Query, direction: Array, count: int) -> Scores:
        if (scope := query.rules.scope) is not None:
            tracks = self.sketches.with_sketch(scope)
            return query.best(tracks, self.sketches.cosines(direction, tracks), count)
        return query.best(self.sketches.tracks, self.sketches.cosines(direction), count)

    def _similar_to_clip(self, query: Query, result: ClipResult) -> Scores | None:
        count = query.width(SHORTLIST)
        if result.similar is not None:
            scores = query.best(result.similar.tracks, result.similar.values, count)
            scores.reason = lambda _: "sounds like the clip"
            return scores
        if not result.matches:
            return None
        # The whole track, with no talking over it, says more than the clip does.
        best, copies = self._best_copy(result)[0], [track for track, _ in result.matches]
        scores = self._nearest(query, self.sketches.of_track(best), count + len(copies))
        if query.candidates is None:
            others = ~np.isin(scores.tracks, copies)
            scores = Scores(scores.tracks[others], scores.values[others])
        scores.reason = lambda _: f"sounds like {query.catalogue.title(best)}"
        return scores

    def _best_copy(self, result: ClipResult) -> tuple[int, int]:
        return min(result.matches, key=lambda copy: bool(self.state.catalogue.withdrawn[copy[0]]))

    def _by_hashes(self, clip: Findings, index: IndexView, near: Scores) -> ClipResult:
        """With no match, sketches and wavelet mixtures share the ranking of the `near` tracks."""
        if found := matching.recognise(clip["windows"], index, self._peaks):
            return ClipResult(tuple((c.track, c.offset_ms) for c in found.copies), found.confidence)
        values = near.values.copy()
        if len(head := near.tracks[:CLOSED_SET_SHORTLIST]) > 1:
            ranks = self._likelihoods(head, clip, "wavelet").argsort().argsort()
            values[: len(head)] += 2 * values.std() * ranks / len(head)
        return ClipResult(similar=Scores(near.tracks, values))

    def _by_mixtures(self, clip: Findings, method: str, tracks: Array) -> ClipResult:
        """The paper's closed-set answer: the likeliest track, however unlikely."""
        likelihoods = self._likelihoods(tracks, clip, method)
        odds = np.exp(LIKELIHOOD_SCALE * (likelihoods - likelihoods.max()), dtype=float)
        matches = ((int(tracks[odds.argmax()]), 0),)
        return ClipResult(matches, float(1 / odds.sum()), Scores(tracks, likelihoods))

    def _likelihoods(self, tracks: Array, clip: Findings, method: str) -> Array:
        return log_likelihoods((self._findings(t)[method] for t in tracks.tolist()), clip[method])

    def _peaks(self, track: int) -> tuple[Array, Array]:
        findings = self._findings(track)
        return findings["frames"], findings["bins"]

    def _findings(self, track: int) -> Findings:
        """Any thread may read these, since an upload's findings are replaced whole."""
        if findings := self.state.sounds.findings(track, self.name):
            return findings
        raise LookupError("silence has replaced the track's sound since the search began")
