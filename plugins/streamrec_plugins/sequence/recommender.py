"""The recommender that joins track, artist and personal evidence."""

import numpy as np

from streamrec import Batch, Config, Query, Recommender, Scores
from streamrec.toolkit import (
    FIRST_RATING,
    SPAN,
    Array,
    kernel,
    keys_of,
    look_up,
    new_tally,
    place,
    write_logs,
)
from streamrec_plugins.sequence import artists, evidence, vectors
from streamrec_plugins.sequence.embeddings import Embeddings
from streamrec_plugins.sequence.neighbours import Neighbours, find_cell

WIDTH = 200
FAVOURITES = 0.15  # the weight of the listener's own tracks in the plain score
EMBEDDINGS = 4.0  # and of the embeddings, for a listener who is rating tracks


class Sequence(Recommender):
    """What tends to follow the tracks just played.

    It keeps, for each track and artist, who was played just before and after. The listener's
    own habits are read from their history when they ask.
    """

    name = "sequence"
    version = 2
    inline = True
    saved = ("tracks", "artists", "embeddings")
    signals = {
        **{"next": 1.0, "next count": 0.0, "ahead": 0.5, "behind": 0.1, "after second": 0.2},
        **{"ahead of few": 0.4, "behind few": 0.1, "near many": 0.3, "support": 0.0},
        **{"two hops": 0.1, "own next": 0.5, "own run": 0.3, "own ahead": 0.1, "own near": 0.1},
        **{"last artist": 0.5, "artist lately": 0.3, "artist taste": 0.2, "artist known": 0.0},
        **{"artist follows": 0.2, "own artist follows": 0.2, "artist size": 0.0},
        **{"artist run": 0.0, "same album": 0.5, "artist explored": 0.0, "artist left": 0.0},
        **{"embedding": 0.3, "embedding fit": 0.0, "embedding likeness": 0.0, "rating gap": 0.0},
        **{"last's plays": 0.0, "mainstream": 0.0, "came next": 0.0, "came before": 0.0},
        **{"in order": 0.0, "coherence": 0.0},
    }

    def setup(self) -> None:
        self.tracks, self.artists = Neighbours(), Neighbours()
        self.embeddings = Embeddings()

    def grow(self) -> None:
        self.tracks.grow(len(self.state.catalogue))
        self.embeddings.grow(len(self.state.catalogue), len(self.state.listeners))

    def learn(self, batch: Batch) -> None:
        catalogue, steps = self.state.catalogue, batch.steps
        self.artists.grow(len(catalogue.artists))
        if len(steps):
            tracks, before = batch.tracks[steps], batch.before[steps]
            in_session, after = batch.in_session[steps], batch.after[steps]
            self.tracks.learn(tracks, before, in_session, after)
            changes = artists.artist_changes(catalogue.lead_artist, tracks, before, in_session)
            self.artists.learn(*changes, np.zeros((len(changes[0]), 0), np.int32))
            self.embeddings.learn(batch, self.state.listeners.histories)

    def forget(self, user: str, listener: int, rows: Array) -> None:
        self.embeddings.forget(listener)

    def recommend(self, query: Query) -> Scores:
        self.read_options(query, Config)
        profile, catalogue, history = query.profile, query.catalogue, query.history[-SPAN:]
        if not len(recent := profile.recent):
            return Scores.none()
        neighbours = self.tracks.rows.spans, self.tracks.rows.data, self.tracks.steps
        by_artist = catalogue.artists.tracks
        near = evidence.gather(*neighbours, recent, profile.in_session, history)
        liked = artists.weigh_artists(
            catalogue.lead_artist,
            self.artists.rows.spans,
            self.artists.rows.data,
            self.artists.steps,
            recent,
            history,
            profile.tracks,
            profile.weights,
        )
        tracks, values = _join(
            keys_of(near[0]),
            evidence.plain_scores(near[1]),
            *artists.artists_tracks(*liked, by_artist.spans, by_artist.data, self.tracks.steps),
            profile.tracks,
            profile.weights,
            profile.events_ago,
        )
        models = self.embeddings.slots, self.embeddings.models
        if is_rating := history[-1]["kind"] == history[-2:][0]["kind"] == FIRST_RATING:
            cue = self.embeddings.query(history, query.time)
            log_sum = vectors.add_chances(*models, cue, profile.tally, tracks, values, EMBEDDINGS)

        def signals(tracks: Array) -> Array:
            rows = np.zeros((len(self.signals), len(tracks)), np.float32)
            write_logs(*near, evidence.SCALES, tracks, rows)
            albums = catalogue.albums.of_track
            links = catalogue.lead_artist, by_artist.spans, albums.spans, albums.data
            artists.write_artist_signals(*liked, *links, recent, tracks, rows[evidence.COLUMNS :])
            if is_rating:
                into = rows[-evidence.MANNERS - vectors.SIGNALS :]
                vectors.write_signals(*models, cue, log_sum, history[-1], tracks, into)
            rows[-evidence.MANNERS :] = evidence.manner(*neighbours, recent)
            return rows

        scores = query.best(tracks, values, query.width(WIDTH))
        scores.signals, scores.reason = signals, lambda track: self._reason(query, near, track)
        return scores

    def _reason(self, query: Query, near: tuple[Array, Array], track: int) -> str:
        catalogue, profile, rows = query.catalogue, query.profile, self.tracks.rows
        own = near[1][at, evidence.OWN_NEXT] if (at := look_up(near[0], track)) >= 0 else 0
        if own > 0.2 and not query.seeded:
            return f"you have played it after {catalogue.title(profile.recent[0])}"
        source, follows, strength = _strongest_link(
            rows.spans, rows.data, self.tracks.steps, profile.recent, track
        )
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


@kernel
def _join(
    near: Array,
    near_scores: Array,
    by_artists: Array,
    artist_scores: Array,
    heard: Array,
    weights: Array,
    events_ago: Array,
) -> tuple[Array, Array]:
    most = len(near) + len(by_artists) + len(heard)
    tally, scores, total = new_tally(most), np.zeros(most), 2.0
    for i, track in enumerate(near):
        scores[place(tally, track)] = near_scores[i]
    for i, track in enumerate(by_artists):
        scores[place(tally, track)] += artist_scores[i]
    for weight in weights:
        total += abs(weight)
    for i, track in enumerate(heard):
        if weights[i] > 0:
            lately = 0.05 / (10 + events_ago[i])
            scores[place(tally, track)] += FAVOURITES * (weights[i] / total + lately)
    return keys_of(tally), scores[: len(keys_of(tally))]


@kernel
def _strongest_link(
    spans: Array, cells: Array, steps: Array, recent: Array, track: int
) -> tuple[int, bool, float]:
    """Return the recent step that points most to the track, or -1, whether the track has come
    straight after it more than once, and how strong the link is."""
    source, follows, strongest = -1, False, 0.0
    for k, step in enumerate(recent[: evidence.SOURCES]):
        at = find_cell(spans, cells, step, track)
        if at >= 0 and step != track:
            cell = cells[at]
            strength = 0.7**k * (cell["ahead"] + 0.4 * cell["behind"]) / (steps[step] + 2)
            if strength > strongest:
                source, follows, strongest = step, cell["next"] > 1.5, strength
    return source, follows, strongest
