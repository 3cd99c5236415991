"""The default list: what similar listeners played around the tracks they share with this one.

It is session-based nearest neighbours, with a window of a listener's history as the session.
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
    signal_rows,
    top,
)
from streamrec_plugins.cf.audiences import FANS
from streamrec_plugins.cf.matrix import retention
from streamrec_plugins.common.indexing import Lists

# For each feature: its signal's starting weight in `blend`, and its scale under the logarithm.
FEATURES = {
    "around": (0.3, 100),  # the windows' votes, weighted by nearness to the shared track
    "ahead": (0.3, 300),  # the same, only where the track came after it
    "closest": (0.1, 30),  # the strongest single vote
    "support": (0.0, 10),  # the share of the windows that hold the track
}
SIGNALS = {name: weight for name, (weight, _) in FEATURES.items()}
ROW = signal_rows(SIGNALS)  # also the columns of the features
SCALES = np.array([scale for _, scale in FEATURES.values()], np.float32)

SEED_TRACKS = 12  # the listener's recent tracks whose fans are considered
COMPARED = 64  # and those that a window is compared with
WINDOWS = 48
RADIUS = 16  # events on either side of the shared track


@kernel
def recent_weights(weights: Array, liking: Array, events_ago: Array) -> Array:
    """Return how much each of the listener's recent tracks says about what they want now."""
    interest = np.empty(min(len(weights), COMPARED))
    for i in range(len(interest)):
        weight = min(weights[i], liking[i]) if liking[i] < 0 else weights[i]  # a dislike overrides
        interest[i] = min(max(weight, -1.0), 1.0) / (1 + events_ago[i])
    return interest


@kernel
def find_windows(
    audiences: Lists, sizes: Array, listener: int, tracks: Array, interest: Array
) -> Array:
    """Return a neighbour, a time and a shared track for each of those who share the most."""
    (spans, members), seeds = audiences, top(interest, SEED_TRACKS)
    most = 0
    for seed in seeds:
        most += spans[2 * tracks[seed] + FANS, LENGTH]
    tally, votes, found = new_tally(most), np.zeros(most), np.empty((most, 3), np.int64)
    for seed in seeds:
        key = 2 * tracks[seed] + FANS
        vote = interest[seed] / math.log(sizes[key] + 2)
        for member in members[spans[key, START] : spans[key, START] + spans[key, LENGTH]]:
            if vote > 0 and member["listener"] != listener:
                at = place(tally, member["listener"])
                if not votes[at]:
                    found[at, 0], found[at, 1] = member["listener"], member["time"]
                    found[at, 2] = tracks[seed]
                votes[at] += vote
    return found[top(votes[: len(keys_of(tally))], WINDOWS)]


@kernel
def collect(
    histories: Lists, windows: Array, profile: Array, interest: Array, now: float, memory: float
) -> tuple[Array, Array, Array]:
    """Return a tally of tracks, a row of features for each, and the shared track behind it."""
    spans, rows = histories
    most = len(windows) * (2 * RADIUS + 1)
    tally, features = new_tally(most), np.zeros((most, len(ROW)), np.float32)
    shared, indices = np.empty(most, np.int32), np.empty(2 * RADIUS + 1, np.int64)
    interest_in, counted_for = np.zeros(most), np.full(most, -1, np.int32)
    total = 0.05
    for n in range(len(windows)):
        listener, second, track = windows[n, 0], windows[n, 1], windows[n, 2]
        history = rows[spans[listener, START] : spans[listener, START] + spans[listener, LENGTH]]
        centre = place_of(history, second, track)
        if centre < 0:
            continue
        first, end = max(centre - RADIUS, 0), min(centre + RADIUS + 1, len(history))
        similarity = 0.0
        for j in range(first, end):
            at = indices[j - first] = place(tally, history[j]["track"])
            if counted_for[at] < 0:
                own = look_up(profile, history[j]["track"])
                interest_in[at] = interest[own] if 0 <= own < len(interest) else 0.0
            if counted_for[at] != n:
                counted_for[at] = n
                similarity += interest_in[at] * np.sign(history[j]["liking"])
        if similarity <= 0:
            continue
        weight = similarity**2 / math.sqrt(end - first) * retention(abs(now - second), memory)
        total += weight
        for j in range(first, end):
            row, gap = features[indices[j - first]], abs(j - centre)
            if gap:
                liking = history[j]["liking"]
                vote = weight * (1.0 if liking > 0 else liking / FULL_LIKING)
                near = vote / (1 + gap / 4)
                row[ROW.around] += near
                row[ROW.ahead] += vote / (1 + gap) if j > centre else 0.0
                row[ROW.support] += 1 / WINDOWS
                if near > row[ROW.closest]:
                    row[ROW.closest], shared[indices[j - first]] = near, track
    for at in range(len(keys_of(tally))):
        features[at, ROW.around] /= total
        features[at, ROW.ahead] /= total
    return tally, features[: len(keys_of(tally))], shared


@kernel
def scores_of(tally: Array, features: Array, latest: Array) -> Array:
    """Tracks just played are discounted, since the neighbours were chosen for having them."""
    scores = np.empty(len(features))
    for i in range(len(features)):
        score = features[i, ROW.around] + 1.5 * features[i, ROW.ahead]
        scores[i] = score if score > 0 and features[i, ROW.closest] > 0 else -np.inf
    for track in latest[:SEED_TRACKS]:
        at = look_up(tally, track)
        if at >= 0:
            scores[at] *= 0.6
    return scores
