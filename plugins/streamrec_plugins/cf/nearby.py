"""The default list: what like-minded listeners played around the tracks they share with the asker.

It is user-based filtering on stretches of histories, as in session-based nearest neighbours.
"""

import math

import numpy as np

from streamrec.toolkit import (
    FULL_LIKING,
    LENGTH,
    START,
    Array,
    kernel,
    keys_of,
    look_up,
    new_tally,
    place,
    place_of,
    top,
)
from streamrec_plugins.cf.audiences import FANS
from streamrec_plugins.cf.matrix import retention

AROUND, AHEAD, CLOSEST, SUPPORT = range(4)
COLUMNS = 4
SCALES = np.array([100, 300, 30, 10], np.float32)  # under the logarithm of each signal

SOURCES = 12  # the asker's latest tracks whose fans are considered
COMPARED = 64  # and those that a stretch is compared with
STRETCHES = 48
REACH = 16  # rows on either side of the shared track


@kernel
def interests(weights: Array, liking: Array, events_ago: Array) -> Array:
    """Return how much each of the asker's latest tracks says about what they want now."""
    interest = np.empty(min(len(weights), COMPARED))
    for i in range(len(interest)):
        weight = min(weights[i], liking[i]) if liking[i] < 0 else weights[i]  # a dislike overrules
        interest[i] = min(max(weight, -1.0), 1.0) / (1 + events_ago[i])
    return interest


@kernel
def find_stretches(
    spans: Array, seats: Array, sizes: Array, asker: int, tracks: Array, interest: Array
) -> Array:
    """Return a listener, a time and a track for each of those who share most with the asker."""
    sources = top(interest, SOURCES)
    most = 0
    for source in sources:
        most += spans[2 * tracks[source] + FANS, LENGTH]
    tally, votes, found = new_tally(most), np.zeros(most), np.empty((most, 3), np.int64)
    for source in sources:
        key = 2 * tracks[source] + FANS
        vote = interest[source] / math.log(sizes[key] + 2)
        for seat in seats[spans[key, START] : spans[key, START] + spans[key, LENGTH]]:
            if vote > 0 and seat["listener"] != asker:
                at = place(tally, seat["listener"])
                if not votes[at]:
                    found[at, 0], found[at, 1] = seat["listener"], seat["time"]
                    found[at, 2] = tracks[source]
                votes[at] += vote
    best = top(votes[: len(keys_of(tally))], STRETCHES)
    stretches = np.empty((len(best), 3), np.int64)
    for i, at in enumerate(best):
        for column in range(3):
            stretches[i, column] = found[at, column]
    return stretches


@kernel
def gather(
    spans: Array,
    rows: Array,
    stretches: Array,
    asked: Array,
    interest: Array,
    now: float,
    memory: float,
) -> tuple[Array, Array, Array]:
    """Return a tally of tracks, a row of evidence for each, and the shared track behind it."""
    most = len(stretches) * (2 * REACH + 1)
    tally, evidence = new_tally(most), np.zeros((most, COLUMNS), np.float32)
    shared, places = np.empty(most, np.int32), np.empty(2 * REACH + 1, np.int64)
    wanted, counted_for = np.zeros(most), np.full(most, -1, np.int32)
    total = 0.05
    for n in range(len(stretches)):
        listener, second, track = stretches[n, 0], stretches[n, 1], stretches[n, 2]
        history = rows[spans[listener, START] : spans[listener, START] + spans[listener, LENGTH]]
        centre = place_of(history, second, track)
        if centre < 0:
            continue
        first, end = max(centre - REACH, 0), min(centre + REACH + 1, len(history))
        likeness = 0.0
        for j in range(first, end):
            at = places[j - first] = place(tally, history[j]["track"])
            if counted_for[at] < 0:
                own = look_up(asked, history[j]["track"])
                wanted[at] = interest[own] if 0 <= own < len(interest) else 0.0
            if counted_for[at] != n:
                counted_for[at] = n
                likeness += wanted[at] * np.sign(history[j]["liking"])
        if likeness <= 0:
            continue
        weight = likeness**2 / math.sqrt(end - first) * retention(abs(now - second), memory)
        total += weight
        for j in range(first, end):
            row, gap = evidence[places[j - first]], abs(j - centre)
            if gap:
                liking = history[j]["liking"]
                vote = weight * (1.0 if liking > 0 else liking / FULL_LIKING)
                near = vote / (1 + gap / 4)
                row[AROUND] += near
                row[AHEAD] += vote / (1 + gap) if j > centre else 0.0
                row[SUPPORT] += 1 / STRETCHES
                if near > row[CLOSEST]:
                    row[CLOSEST], shared[places[j - first]] = near, track
    for at in range(len(keys_of(tally))):
        for column in (AROUND, AHEAD):
            evidence[at, column] /= total
    return tally, evidence[: len(keys_of(tally))], shared


@kernel
def plain_scores(tally: Array, evidence: Array, latest: Array) -> Array:
    """The tracks that were just played found the neighbours, so their votes say little."""
    scores = np.empty(len(evidence))
    for i in range(len(evidence)):
        score = evidence[i, AROUND] + 1.5 * evidence[i, AHEAD]
        scores[i] = score if score > 0 and evidence[i, CLOSEST] > 0 else -np.inf
    for track in latest[:SOURCES]:
        at = look_up(tally, track)
        if at >= 0:
            scores[at] *= 0.6
    return scores
