"""Candidates and signals from artists: those just played, those liked, and those that follow."""

import math

import numpy as np

from streamrec.toolkit import (
    LENGTH,
    START,
    Array,
    kernel,
    keys_of,
    look_up,
    new_tally,
    place,
    prefetch_lists,
    prefetch_rows,
    rough_log,
    signal_rows,
    top,
)
from streamrec_plugins.sequence.neighbours import TableArrays

SIGNALS = {
    "last artist": 0.5,  # whether the track's artist is the last step's
    "artist lately": 0.3,  # the artist's share of the recent steps
    "artist taste": 0.2,  # and of the profile
    "artist known": 0.0,  # how many of their tracks are in the profile
    "artist follows": 0.2,  # how often they follow the last artist
    "own artist follows": 0.2,  # the same, in the listener's own history
    "artist size": 0.0,  # how many tracks they have
    "artist run": 0.0,  # how many steps in a row the last artist has had
    "same album": 0.5,  # as the last step
    "artist explored": 0.0,  # the share of their tracks that are in the profile
    "artist left": 0.0,  # how many are not
}
ROW = signal_rows(SIGNALS)
COLUMNS = 6  # of an artist's features
LAST, LATELY, TASTE, KNOWN_TRACKS, FOLLOWS, OWN_FOLLOWS = range(COLUMNS)

TOP_ARTISTS = 8  # whose tracks are offered
TRACKS_PER_ARTIST = 300


@kernel
def collect(
    table: TableArrays, lead_artist: Array, recent: Array, history: Array, taste: tuple[Array, ...]
) -> tuple[Array, Array]:
    """Return a tally of artists, and a row of features for each. `taste` is tracks and weights."""
    (spans, cells, counts), (heard, weights) = table, taste
    last = lead_artist[recent[0]]
    most = len(heard) + len(recent) + (spans[last, LENGTH] if last >= 0 else 0)
    tally = new_tally(most)
    features = np.zeros((most, COLUMNS), np.float32)
    for k, track in enumerate(recent):
        if lead_artist[track] >= 0:
            row = features[place(tally, lead_artist[track])]
            row[LAST] += k == 0
            row[LATELY] += 0.25 * 0.8**k
    total = 1.0
    for weight in weights:
        total += abs(weight)
    for i, track in enumerate(heard):
        if lead_artist[track] >= 0:
            row = features[place(tally, lead_artist[track])]
            row[TASTE] += weights[i] / total
            row[KNOWN_TRACKS] += 1
    if last >= 0:
        for cell in cells[spans[last, START] : spans[last, START] + spans[last, LENGTH]]:
            if cell["key"]:
                weight = (cell["ahead"] + 0.5 * cell["behind"]) / (counts[last] + 3)
                features[place(tally, cell["key"] - 1), FOLLOWS] = weight
        weight, following = 0.2, last
        for i in range(len(history) - 1, -1, -1):
            artist = lead_artist[history[i]["track"]]
            at = look_up(tally, following) if artist == last and following != last else -1
            if at >= 0:
                features[at, OWN_FOLLOWS] += weight
                weight *= 0.9
            following = artist
    return tally, features[: len(keys_of(tally))]


@kernel
def candidates(
    tally: Array, features: Array, spans: Array, by_artist: Array, counts: Array
) -> tuple[Array, Array]:
    """Return tracks by the likeliest artists, sharing each artist's score by popularity."""
    scores = np.empty(len(features))
    for i, row in enumerate(features):
        scores[i] = 0.3 * row[LAST] + 0.4 * row[LATELY] + 0.05 * row[TASTE]
        scores[i] += 0.1 * (row[FOLLOWS] + row[OWN_FOLLOWS])
    most = TOP_ARTISTS * TRACKS_PER_ARTIST
    tracks, values, size = np.empty(most, np.int32), np.empty(most), 0
    for at in top(scores, TOP_ARTISTS):
        span = spans[keys_of(tally)[at]]
        if scores[at] <= 0:
            break
        first, total = size, 2.0
        for j in range(0, span[LENGTH], 1 + span[LENGTH] // (TRACKS_PER_ARTIST + 1)):
            if size - first < TRACKS_PER_ARTIST:
                tracks[size] = by_artist[span[START] + j]
                values[size] = math.sqrt(1 + counts[tracks[size]])
                total += values[size]
                size += 1
        for j in range(first, size):
            values[j] *= scores[at] / total
    return tracks[:size], values[:size]


@kernel
def write_signals(
    liked: tuple[Array, ...], labels: tuple[Array, ...], recent: Array, tracks: Array, rows: Array
) -> None:
    (tally, features), (lead_artist, spans, album_spans, albums) = liked, labels
    prefetch_rows(lead_artist, tracks)
    prefetch_lists(album_spans, albums, tracks)
    last = recent[0]
    album = albums[album_spans[last, START]] if album_spans[last, LENGTH] else -1
    run = 1
    while run < len(recent) and lead_artist[recent[run]] == lead_artist[last]:
        run += 1
    for i, track in enumerate(tracks):
        artist = lead_artist[track]
        if artist < 0:
            continue
        size = spans[artist, LENGTH]
        rows[ROW.artist_size, i] = rough_log(size) / 3
        rows[ROW.artist_run, i] = rough_log(run) / 2
        if album_spans[track, LENGTH]:
            rows[ROW.same_album, i] = albums[album_spans[track, START]] == album
        at = look_up(tally, artist)
        if at >= 0:
            taste, known = features[at, TASTE], features[at, KNOWN_TRACKS]
            rows[ROW.last_artist, i] = features[at, LAST]
            rows[ROW.artist_lately, i] = rough_log(1 + 10 * features[at, LATELY])
            rows[ROW.artist_taste, i] = math.copysign(rough_log(1 + 100 * abs(taste)), taste) / 2
            rows[ROW.artist_known, i] = rough_log(1 + known) / 2
            rows[ROW.artist_follows, i] = rough_log(1 + 30 * features[at, FOLLOWS])
            rows[ROW.own_artist_follows, i] = rough_log(1 + 10 * features[at, OWN_FOLLOWS])
            rows[ROW.artist_explored, i] = known / size
            rows[ROW.artist_left, i] = rough_log(1 + max(size - known, 0)) / 3


@kernel
def artist_changes(
    lead_artist: Array, tracks: Array, before: Array, in_session: Array
) -> tuple[Array, Array, Array]:
    """Return the steps that moved to another artist: that artist, the one before, and 1 or 0
    for whether it was within a session."""
    artists, size = np.empty(len(tracks), np.int32), 0
    previous, together = np.empty((len(tracks), 1), np.int32), np.empty(len(tracks), np.int32)
    for i, track in enumerate(tracks):
        if before[i, 0] >= 0:
            artist, last = lead_artist[track], lead_artist[before[i, 0]]
            if artist >= 0 and last >= 0 and artist != last:
                artists[size], previous[size, 0], together[size] = artist, last, in_session[i] > 0
                size += 1
    return artists[:size], previous[:size], together[:size]
