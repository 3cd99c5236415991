"""The recommender: it merges the candidates and the signals of its parts."""

from functools import cache, partial
from types import ModuleType

import numpy as np

from streamrec import Batch, Config, Query, Recommender, Scores
from streamrec.toolkit import FIRST_RATING, SPAN, Array, kernel, keys_of, look_up, new_tally, place
from streamrec_plugins.sequence import artists, embedding_model, listening, tracks
from streamrec_plugins.sequence.embeddings import Embeddings
from streamrec_plugins.sequence.neighbours import SMOOTHING, NeighbourTable, TableArrays, find_cell

LIST_LENGTH = 200
FAVOURITES_WEIGHT = 0.15  # of the listener's own tracks in the score

SIGNALS = tracks.SIGNALS | artists.SIGNALS | embedding_model.SIGNALS | listening.SIGNALS

type Scored = tuple[Array, Array]  # tracks and their scores


class Sequence(Recommender):
    """What tends to follow the tracks just played.

    It keeps, for each track and artist, what was played just before and after. The listener's
    own transitions are read from their history for each request.
    """

    name = "sequence"
    version = 2
    inline = True
    saved = ("tracks", "artists", "embeddings")
    signals = SIGNALS

    def setup(self) -> None:
        self.tracks, self.artists = NeighbourTable(), NeighbourTable()
        self.embeddings = Embeddings()

    def grow(self) -> None:
        self.tracks.grow(len(self.state.catalogue))
        self.embeddings.grow(len(self.state.catalogue), len(self.state.listeners))

    def learn(self, batch: Batch) -> None:
        catalogue, steps = self.state.catalogue, batch.steps
        self.artists.grow(len(catalogue.artists))
        if len(steps):
            played, before = batch.tracks[steps], batch.before[steps]
            in_session, after = batch.in_session[steps], batch.after[steps]
            self.tracks.learn(played, before, in_session, after)
            changes = artists.artist_changes(catalogue.lead_artist, played, before, in_session)
            self.artists.learn(*changes, np.zeros((len(changes[0]), 0), np.int32))
            self.embeddings.learn(batch, self.state.listeners.histories)

    def forget(self, user: str, listener: int, rows: Array) -> None:
        self.embeddings.forget(listener)

    def recommend(self, query: Query) -> Scores:
        self.read_options(query, Config)
        profile, catalogue, history = query.profile, query.catalogue, query.history[-SPAN:]
        if not len(recent := profile.recent):
            return Scores.none()
        table, of_artist = self.tracks.arrays, catalogue.artists.tracks
        taste = profile.tracks, profile.weights
        tally, features = tracks.collect(table, recent, profile.in_session, history)
        liked = artists.collect(self.artists.arrays, catalogue.lead_artist, recent, history, taste)
        by_track = keys_of(tally), tracks.scores_of(features)
        by_artist = artists.candidates(*liked, of_artist.spans, of_artist.data, self.tracks.counts)
        candidates = _merge(by_track, by_artist, *taste, profile.events_ago)
        lookup = self.embeddings.slots, self.embeddings.table
        if is_rating := history[-1]["kind"] == history[-2:][0]["kind"] == FIRST_RATING:
            hidden = self.embeddings.hidden_vector(history, query.time)
            normaliser = embedding_model.add_probabilities(
                lookup, hidden, profile.tally, *candidates
            )

        def signals(pool: Array) -> Array:
            albums = catalogue.albums.of_track
            labels = catalogue.lead_artist, of_artist.spans, albums.spans, albums.data
            rows = np.zeros((len(SIGNALS), len(pool)), np.float32)
            tracks.write_signals(tally, features, pool, rows[_block(tracks)])
            artists.write_signals(liked, labels, recent, pool, rows[_block(artists)])
            if is_rating:
                into = rows[_block(embedding_model)]
                embedding_model.write_signals(lookup, hidden, normaliser, history[-1], pool, into)
            rows[_block(listening)] = listening.signals(table, recent)[:, None]
            return rows

        scores = query.best(*candidates, query.width(LIST_LENGTH))
        scores.signals, scores.reason = signals, partial(self._reason, query, tally, features)
        return scores

    def _reason(self, query: Query, tally: Array, features: Array, track: int) -> str:
        catalogue, profile = query.catalogue, query.profile
        own = features[at, tracks.ROW.own_next] if (at := look_up(tally, track)) >= 0 else 0
        if own > 0.2 and not query.seeded:
            return f"you have played it after {catalogue.title(profile.recent[0])}"
        source, follows, strength = _strongest_link(self.tracks.arrays, profile.recent, track)
        artist = catalogue.lead_artist.item(track)
        same_artist = artist >= 0 and artist in catalogue.lead_artist.take(profile.recent[:5]).data
        if source >= 0 and (strength > 0.02 or not same_artist):
            return f"{'often follows' if follows else 'played around'} {catalogue.title(source)}"
        if same_artist:
            return f"more from {catalogue.artists.names[artist]}"
        if known := query.own_reason(track):
            return known
        if artist >= 0 and at < 0:
            return f"{catalogue.artists.names[artist]} goes with what you play"
        return f"a step on from {catalogue.title(profile.recent[0])}"


@cache
def _block(part: ModuleType) -> slice:
    """Return the rows that a part's signals have among all of `sequence`'s."""
    rows = [list(SIGNALS).index(name) for name in part.SIGNALS]
    return slice(rows[0], rows[-1] + 1)


@kernel
def _merge(
    by_track: Scored, by_artist: Scored, heard: Array, weights: Array, events_ago: Array
) -> tuple[Array, Array]:
    """Sum the scores of two lists of candidates, and add the listener's favourites."""
    most = len(by_track[0]) + len(by_artist[0]) + len(heard)
    tally, scores, total = new_tally(most), np.zeros(most), 2.0
    for candidates, values in by_track, by_artist:
        for i, track in enumerate(candidates):
            scores[place(tally, track)] += values[i]
    for weight in weights:
        total += abs(weight)
    for i, track in enumerate(heard):
        if weights[i] > 0:
            recency = 0.05 / (10 + events_ago[i])
            scores[place(tally, track)] += FAVOURITES_WEIGHT * (weights[i] / total + recency)
    return keys_of(tally), scores[: len(keys_of(tally))]


@kernel
def _strongest_link(table: TableArrays, recent: Array, track: int) -> tuple[int, bool, float]:
    """Return the recent step with the strongest link to the track (or -1), whether the track has
    come straight after it more than once, and the link's strength."""
    spans, cells, counts = table
    source, follows, strongest = -1, False, 0.0
    for k, step in enumerate(recent[: tracks.RECENT_STEPS]):
        at = find_cell(spans, cells, step, track)
        if at >= 0 and step != track:
            cell = cells[at]
            strength = 0.7**k * (cell["ahead"] + 0.4 * cell["behind"]) / (counts[step] + SMOOTHING)
            if strength > strongest:
                source, follows, strongest = step, cell["next"] > 1.5, strength
    return source, follows, strongest
