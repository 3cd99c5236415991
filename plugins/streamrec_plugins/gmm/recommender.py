"""The plugin: enrolling tracks, naming a clip's track, and listing what sounds alike."""

from typing import Literal, NamedTuple

import numpy as np

from streamrec import Config, Query, Recommender, Scores, Sound
from streamrec.toolkit import Array, Findings, Match, top
from streamrec_plugins.gmm import analysis, matching, sketches
from streamrec_plugins.gmm.basis import VERSION
from streamrec_plugins.gmm.index import Index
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

    match: Match | None
    scores: Scores | None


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
            return self._hear(query).scores
        if query.request.options:
            self.read_options(query, Options)
        return self._like_profile(query) if len(self.sketches) else None

    def identify(self, query: Query) -> Match | None:
        return self._hear(query).match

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
            return f"sounds like {self._title(int(nearest))}"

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

    def _hear(self, query: Query) -> Hearing:
        if self.name not in query.memo:
            method, clip = self.read_options(query, Options).method, query.clip(self.name)
            if not clip or not len(self.sketches):
                query.memo[self.name] = Hearing(None, None)
            elif method == "hashes":
                query.memo[self.name] = self._by_hashes(query, clip)
            else:
                query.memo[self.name] = self._by_mixtures(query, clip, method)
        hearing: Hearing = query.memo[self.name]
        return hearing

    def _by_hashes(self, query: Query, clip: Findings) -> Hearing:
        found = matching.recognise(clip["windows"], self.index, self._peaks)
        if found is None:
            return Hearing(None, self._like_clip(query, clip))
        best = min(found.copies, key=lambda copy: bool(query.catalogue.withdrawn[copy.track]))
        name = query.catalogue.ids.names[best.track]
        # The whole track, with no talking over it, says more than the clip does.
        scores = self._nearest(
            query, self.sketches.of(best.track), query.width(RESCORED) + len(found.copies)
        )
        if query.candidates is None:
            others = ~np.isin(scores.tracks, [copy.track for copy in found.copies])
            scores = Scores(scores.tracks[others], scores.values[others])
        scores.reason = lambda _: f"sounds like {self._title(best.track)}"
        return Hearing(Match(name, round(found.confidence, 3), best.offset_ms), scores)

    def _like_clip(self, query: Query, clip: Findings) -> Scores:
        """Sketches choose the tracks, and share the ranking with the wavelet mixtures."""
        near = self._nearest(query, self.sketches.unit(clip["sketch"]), query.width(RESCORED))
        values = near.values.copy()
        if len(head := near.tracks[:CLOSED_SET]) > 1:
            ranks = self._likelihoods(head, clip, "wavelet").argsort().argsort()
            values[: len(head)] += 2 * values.std() * ranks / len(head)
        return _of_clip(query.best(near.tracks, values, len(values)))

    def _by_mixtures(self, query: Query, clip: Findings, method: str) -> Hearing:
        """The paper's closed-set answer: the likeliest track, however unlikely."""
        cosines = self.sketches.cosines(self.sketches.unit(clip["sketch"]))
        tracks = self.sketches.tracks[top(cosines, CLOSED_SET)]
        likelihoods = self._likelihoods(tracks, clip, method)
        odds = np.exp(LIKELIHOOD_SCALE * (likelihoods - likelihoods.max()), dtype=float)
        name = query.catalogue.ids.names[tracks[odds.argmax()]]
        scores = _of_clip(query.best(tracks, likelihoods, query.width(RESCORED)))
        return Hearing(Match(name, round(float(1 / odds.sum()), 3), 0), scores)

    def _likelihoods(self, tracks: Array, clip: Findings, method: str) -> Array:
        return log_likelihoods((self._findings(t)[method] for t in tracks.tolist()), clip[method])

    def _peaks(self, track: int) -> tuple[Array, Array]:
        findings = self._findings(track)
        return findings["frames"], findings["bins"]

    def _findings(self, track: int) -> Findings:
        findings = self.state.sounds.findings(track, self.name)
        assert findings, "only enrolled tracks are asked for"
        return findings

    def _title(self, track: int) -> str:
        catalogue = self.state.catalogue
        return catalogue[track].title or catalogue.ids.names[track]


def _of_clip(scores: Scores) -> Scores:
    scores.reason = lambda _: "sounds like the clip"
    return scores
