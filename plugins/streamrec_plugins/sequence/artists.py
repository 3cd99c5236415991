"""The artists that the latest steps point to, and their tracks."""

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
    top,
)

LAST, LATELY, TASTE, KNOWN_TRACKS, FOLLOWS, OWN_FOLLOWS = range(6)
COLUMNS = 6
SIGNALS = COLUMNS + 5

ARTISTS = 8  # whose tracks are offered
SCANNED = 300  # tracks of each


@kernel
def weigh_artists(
    lead_artist: Array,
    spans: Array,
    cells: Array,
    steps: Array,
    recent: Array,
    history: Array,
    heard: Array,
    weights: Array,
) -> tuple[Array, Array]:
    """Return a tally of artists, and a row of evidence for each."""
    last = lead_artist[recent[0]]
    most = len(heard) + len(recent) + (spans[last, LENGTH] if last >= 0 else 0)
    tally = new_tally(most)
    evidence = np.zeros((most, COLUMNS), np.float32)
    for k, track in enumerate(recent):
        if lead_artist[track] >= 0:
            row = evidence[place(tally, lead_artist[track])]
            row[LAST] += k == 0
            row[LATELY] += 0.25 * 0.8**k
    total = 1.0
    for weight in weights:
        total += abs(weight)
    for i, track in enumerate(heard):
        if lead_artist[track] >= 0:
            row = evidence[place(tally, lead_artist[track])]
            row[TASTE] += weights[i] / total
            row[KNOWN_TRACKS] += 1
    if last >= 0:
        for cell in cells[spans[last, START] : spans[last, START] + spans[last, LENGTH]]:
            if cell["key"]:
                weight = (cell["ahead"] + 0.5 * cell["behind"]) / (steps[last] + 3)
                evidence[place(tally, cell["key"] - 1), FOLLOWS] = weight
        weight, then = 0.2, last
        for i in range(len(history) - 1, -1, -1):
            artist = lead_artist[history[i]["track"]]
            at = look_up(tally, then) if artist == last and then != last else -1
            if at >= 0:
                evidence[at, OWN_FOLLOWS] += weight
                weight *= 0.9
            then = artist
    return tally, evidence[: len(keys_of(tally))]


@kernel
def artists_tracks(
    tally: Array, evidence: Array, spans: Array, listed: Array, steps: Array
) -> tuple[Array, Array]:
    """Return tracks by the likeliest artists, each with its share of its artist's likelihood."""
    chances = np.empty(len(evidence))
    for i, row in enumerate(evidence):
        chances[i] = 0.3 * row[LAST] + 0.4 * row[LATELY] + 0.05 * row[TASTE]
        chances[i] += 0.1 * (row[FOLLOWS] + row[OWN_FOLLOWS])
    tracks, values, size = np.empty(ARTISTS * SCANNED, np.int32), np.empty(ARTISTS * SCANNED), 0
    for at in top(chances, ARTISTS):
        span = spans[keys_of(tally)[at]]
        if chances[at] <= 0:
            break
        first, total = size, 2.0
        for j in range(0, span[LENGTH], 1 + span[LENGTH] // (SCANNED + 1)):
            if size - first < SCANNED:
                tracks[size] = listed[span[START] + j]
                values[size] = math.sqrt(1 + steps[tracks[size]])
                total += values[size]
                size += 1
        for j in range(first, size):
            values[j] *= chances[at] / total
    return tracks[:size], values[:size]


@kernel
def write_artist_signals(
    tally: Array,
    evidence: Array,
    lead_artist: Array,
    spans: Array,
    album_spans: Array,
    albums: Array,
    recent: Array,
    tracks: Array,
    signals: Array,
) -> None:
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
        signals[COLUMNS, i] = rough_log(size) / 3
        signals[COLUMNS + 1, i] = rough_log(run) / 2
        if album_spans[track, LENGTH]:
            signals[COLUMNS + 2, i] = albums[album_spans[track, START]] == album
        at = look_up(tally, artist)
        if at >= 0:
            row = evidence[at]
            signals[LAST, i] = row[LAST]
            signals[LATELY, i] = rough_log(1 + 10 * row[LATELY])
            signals[TASTE, i] = math.copysign(rough_log(1 + 100 * abs(row[TASTE])), row[TASTE]) / 2
            signals[KNOWN_TRACKS, i] = rough_log(1 + row[KNOWN_TRACKS]) / 2
            signals[FOLLOWS, i] = rough_log(1 + 30 * row[FOLLOWS])
            signals[OWN_FOLLOWS, i] = rough_log(1 + 10 * row[OWN_FOLLOWS])
            signals[COLUMNS + 3, i] = row[KNOWN_TRACKS] / size
            signals[COLUMNS + 4, i] = rough_log(1 + max(size - row[KNOWN_TRACKS], 0)) / 3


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
