"""Content-based recommendation."""

from functools import partial
from typing import Annotated

import numpy as np
from msgspec import Meta

from streamrec import Batch, Config, Query, Recommender, Scores, Sound
from streamrec.toolkit import Array, Findings
from streamrec_plugins.cb.descriptors import describe
from streamrec_plugins.cb.terms import Terms, terms_of
from streamrec_plugins.cb.vectors import (
    LASTING,
    LATELY,
    cosines,
    likely_tracks,
    strongest_term,
    taste_vectors,
)

# How many tracks to offer, to take the taste from, and to look at: in `blend`, and alone.
QUICK, THOROUGH = (30, 40, 200), (200, 500, 6000)


class Options(Config):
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
    signals = {"taste": 1.0, "lately": 1.0, "last": 0.3}

    def setup(self) -> None:
        self.terms = Terms()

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
        mood = self.read_options(query, Options).mood
        terms, profile = self.terms, query.profile
        if not (terms.described and len(profile.tracks)):
            return Scores.none()
        width, sources, budget = QUICK if query.blended else THOROUGH
        width, postings = query.width(width), terms.index.tracks
        weighing = terms.factors, terms.log_size
        of_track = terms.index.of_track.spans, terms.index.of_track.data
        taste = taste_vectors(
            *of_track, *weighing, profile.tracks, profile.weights, sources, query.history
        )

        def measure(tracks: Array) -> Array:
            return cosines(*taste, *of_track, *weighing, tracks)

        if (tracks := query.rules.scope) is None:
            budget = max(budget, 4 * width)
            likely = likely_tracks(*taste, mood, postings.spans, postings.data, *weighing, budget)
            tracks = query.best(*likely, 2 * width).tracks if query.blended else likely[0]
        alike = measure(tracks)
        values = (1 - mood) * alike[LASTING] + mood * alike[LATELY]
        scores = query.best(tracks, np.where(values > 0, values, -np.inf), width)
        scores.signals = lambda tracks: 3 * measure(tracks)
        scores.reason = partial(self._reason, query, *taste, mood)
        return scores

    def _reason(self, query: Query, tally: Array, vectors: Array, mood: float, track: int) -> str:
        """Name the term that adds most to the track's score."""
        terms = self.terms
        own = terms.index.of_track[track]
        term = strongest_term(tally, vectors, mood, terms.factors, terms.log_size, own)
        kind, _, text = terms.index.names[term].partition(" ")
        theirs = "where you started" if query.seeded else "music you enjoy"
        return {
            "tag": f"{text}, like {theirs}",
            "artist": f"more from {text}",
            "album": f"more from the album {query.catalogue[track].album}",
            "word": f"has “{text}” in its title, like {theirs}",
            "sound": f"sounds like {theirs}",
        }[kind]
