"""Content-based recommendation."""

from functools import partial
from typing import Annotated

import numpy as np
from msgspec import Meta

from streamrec import Batch, Config, Query, Recommender, Scores, Sound
from streamrec.toolkit import Findings
from streamrec_plugins.cb import taste
from streamrec_plugins.cb.descriptors import describe
from streamrec_plugins.cb.terms import TermIndex, terms_of

# How many tracks to offer, to take the taste from, and to consider as candidates.
IN_BLEND, ALONE = (30, 40, 200), (200, 500, 6000)


class CbOptions(Config):
    # The share of the last few events in the taste. At 0 it is the decayed profile alone.
    mood: Annotated[float, Meta(ge=0, le=1)] = 0.5


class ContentBased(Recommender):
    """Tracks described like those the listener likes, played or not.

    A track is a TF-IDF vector over its tags, artist, album, title words and sound. Taste is the
    decayed, signed sum of the vectors of what was played, skipped and rated. Scores are cosines.
    """

    name = "cb"
    version = 2
    inline = True
    saved = ("terms",)
    signals = taste.SIGNALS

    def setup(self) -> None:
        self.terms = TermIndex()

    def grow(self) -> None:
        self.terms.index.of_track.grow(len(self.state.catalogue))

    @classmethod
    def analyse(cls, sound: Sound, config: Config) -> Findings | None:
        return describe(sound)

    def learn(self, batch: Batch) -> None:
        if len(batch.described) or batch.sounded:
            catalogue, sounds = self.state.catalogue, self.state.sounds
            tracks = (*batch.described.tolist(), *batch.sounded)
            self.terms.assign(
                {t: terms_of(catalogue[t], sounds.findings(t, self.name)) for t in tracks}
            )

    def recommend(self, query: Query) -> Scores:
        mood = self.read_options(query, CbOptions).mood
        terms, profile = self.terms, query.profile
        if not (terms.described and len(profile.tracks)):
            return Scores.none()
        width, sources, budget = IN_BLEND if query.blended else ALONE
        width, index, idf = query.width(width), terms.index, terms.idf
        of_track = index.of_track.spans, index.of_track.data
        weighted = profile.tracks, profile.weights
        vectors = taste.taste_vectors(of_track, idf, *weighted, sources, query.history)
        cosines = partial(taste.cosines, vectors, of_track, idf)
        if (tracks := query.rules.scope) is None:
            by_term = index.tracks.spans, index.tracks.data
            found = taste.candidates(vectors, mood, by_term, idf, max(budget, 4 * width))
            tracks = query.best(*found, 2 * width).tracks if query.blended else found[0]
        similarities = cosines(tracks)
        values = (1 - mood) * similarities[taste.ROW.taste] + mood * similarities[taste.ROW.lately]
        scores = query.best(tracks, np.where(values > 0, values, -np.inf), width)
        scores.signals = lambda tracks: 3 * cosines(tracks)
        scores.reason = partial(self._reason, query, vectors, mood)
        return scores

    def _reason(self, query: Query, vectors: taste.Vectors, mood: float, track: int) -> str:
        """Name the term that adds most to the track's score."""
        index = self.terms.index
        term = taste.strongest_term(vectors, mood, self.terms.idf, index.of_track[track])
        kind, _, text = index.names[term].partition(" ")
        theirs = "where you started" if query.seeded else "music you enjoy"
        return {
            "tag": f"{text}, like {theirs}",
            "artist": f"more from {text}",
            "album": f"more from the album {query.catalogue[track].album}",
            "word": f"has “{text}” in its title, like {theirs}",
            "sound": f"sounds like {theirs}",
        }[kind]
