"""The plugin: enrolling tracks, naming a clip's track, and listing what sounds alike."""

from collections.abc import Callable
from functools import partial
from typing import Literal, NamedTuple

import numpy as np

from streamrec import Config, Query, Recommender, Scores, Sound
from streamrec.toolkit import Array, Findings, Match, top
from streamrec_plugins.gmm import analysis, matching, sketches
from streamrec_plugins.gmm.basis import VERSION
from streamrec_plugins.gmm.index import Index, View
from streamrec_plugins.gmm.mixture import log_likelihoods
from streamrec_plugins.gmm.peaks import TRACK, pair_hashes

WIDTH = 30
RESCORED = 60  # of the tracks whose sketches are like a clip's, those that mixtures rank
CLOSED_SET = 1000  # the same for the methods that name the likeliest track
LIKELIHOOD_SCALE = 4.0  # frames overlap, so a clip's are worth only a few independent ones


class Options(Config):
    method: Literal["hashes", "gmm", "wavelet"] = "hashes"


class Hearing(NamedTuple):
    """What was made of a clip."""

    named: tuple[tuple[int, int], ...] = ()  # copies of one recording, with offsets in ms
    confidence: float = 0.0
    alike: Scores | None = None  # or none, if the list is to be of tracks like the one named


class Gmm(Recommender):
    """Names the track in a clip, and finds music that sounds alike.

    Peaks and mixtures are read from the core's store of findings when a clip needs them.
    """

    name = "gmm"
    inline = True
    saved = ("index", "sketches")
    signals = {"likeness": 0.5}

    def setup(self) -> None:
        self.index, self.sketches = Index(self.refit), sketches.Sketches()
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
            self.index.add(track, pair_hashes(frames, bins, TRACK.partners))
            self.sketches.add(track, findings["sketch"])

    def forget(self, user: str, listener: int, rows: Array) -> None:
        """Nothing is held about listeners."""

    def recommend(self, query: Query) -> Scores | None:
        if query.request.clip:
            return self._like_clip(query, self.searched(query))
        if query.request.options:
            self.read_options(query, Options)
        return self._like_profile(query) if len(self.sketches) else None

    def search_clip(self, query: Query) -> Callable[[], Hearing]:
        method, clip = self.read_options(query, Options).method, query.clip(self.name)
        if not clip or not len(self.sketches):
            return Hearing
        direction = self.sketches.unit(clip["sketch"])
        if method == "hashes":
            near = self._nearest(query, direction, query.width(RESCORED))
            return partial(self._by_hashes, clip, self.index.view(), near)
        tracks = self.sketches.tracks[top(self.sketches.cosines(direction), CLOSED_SET)]
        return partial(self._by_mixtures, clip, method, tracks)

    def identify(self, query: Query) -> Match | None:
        hearing: Hearing = self.searched(query)
        if not hearing.named:
            return None
        track, offset_ms = self._best_copy(hearing)
        return Match(query.catalogue.ids.names[track], round(hearing.confidence, 3), offset_ms)

    def _like_profile(self, query: Query) -> Scores | None:
        profile, known = query.profile, self.sketches
        if (direction := known.direction(profile.tracks, profile.weights)) is None:
            return None

        def reason(track: int) -> str:
            liked = profile.tracks[profile.weights > 0]
            liked = known.among(liked[liked != track])
            if not len(liked):
                return "your kind of sound"
            nearest = liked[known.cosines(known.of(track), liked).argmax()]
            return f"sounds like {query.catalogue.title(int(nearest))}"

        scores = self._nearest(query, direction, query.width(WIDTH))
        scores.reason = reason
        scores.signals = lambda tracks: known.cosines(direction, tracks)[None]
        return scores

    def _nearest(self, query: Query, direction: Array, count: int) -> Scores:
        scope = query.rules.scope
        if scope is not None:
            tracks = self.sketches.among(scope)
            return query.best(tracks, self.sketches.cosines(direction, tracks), count)
        return query.best(self.sketches.tracks, self.sketches.cosines(direction), count)

    def _like_clip(self, query: Query, hearing: Hearing) -> Scores | None:
        count = query.width(RESCORED)
        if hearing.alike is not None:
            scores = query.best(hearing.alike.tracks, hearing.alike.values, count)
            scores.reason = lambda _: "sounds like the clip"
            return scores
        if not hearing.named:
            return None
        # The whole track, with no talking over it, says more than the clip does.
        best, copies = self._best_copy(hearing)[0], [track for track, _ in hearing.named]
        scores = self._nearest(query, self.sketches.of(best), count + len(copies))
        if query.candidates is None:
            others = ~np.isin(scores.tracks, copies)
            scores = Scores(scores.tracks[others], scores.values[others])
        scores.reason = lambda _: f"sounds like {query.catalogue.title(best)}"
        return scores

    def _best_copy(self, hearing: Hearing) -> tuple[int, int]:
        return min(hearing.named, key=lambda copy: bool(self.state.catalogue.withdrawn[copy[0]]))

    def _by_hashes(self, clip: Findings, index: View, near: Scores) -> Hearing:
        """With no match, sketches and wavelet mixtures share the ranking of the `near` tracks."""
        if found := matching.recognise(clip["windows"], index, self._peaks):
            return Hearing(tuple((c.track, c.offset_ms) for c in found.copies), found.confidence)
        values = near.values.copy()
        if len(head := near.tracks[:CLOSED_SET]) > 1:
            ranks = self._likelihoods(head, clip, "wavelet").argsort().argsort()
            values[: len(head)] += 2 * values.std() * ranks / len(head)
        return Hearing(alike=Scores(near.tracks, values))

    def _by_mixtures(self, clip: Findings, method: str, tracks: Array) -> Hearing:
        """The paper's closed-set answer: the likeliest track, however unlikely."""
        likelihoods = self._likelihoods(tracks, clip, method)
        odds = np.exp(LIKELIHOOD_SCALE * (likelihoods - likelihoods.max()), dtype=float)
        named = ((int(tracks[odds.argmax()]), 0),)
        return Hearing(named, float(1 / odds.sum()), Scores(tracks, likelihoods))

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
