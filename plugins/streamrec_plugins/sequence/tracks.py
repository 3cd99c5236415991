"""Candidates and signals from track transitions: everyone's, and the listener's own."""

import math

import numpy as np

from streamrec.toolkit import (
    LAST_STEP,
    LENGTH,
    START,
    Array,
    kernel,
    keys_of,
    new_tally,
    place,
    prefetch,
    prefetch_rows,
    signal_rows,
    top,
    write_logs,
)
from streamrec_plugins.sequence.neighbours import SMOOTHING, TableArrays

# For each feature: its signal's starting weight in `blend`, its scale under the signal's
# logarithm, and its weight in `sequence`'s own score.
FEATURES = {
    "next": (1.0, 50, 2),  # the probability of coming straight after the last step
    "next count": (0.0, 1, 0),  # how often it has
    "ahead": (0.5, 50, 1),  # the probability of coming soon after it
    "behind": (0.1, 50, 0.2),  # of coming soon before it
    "after second": (0.2, 50, 0.4),  # soon after the step before that, but not straight after
    "ahead of few": (0.4, 50, 0.6),  # `ahead`, over the last few steps
    "behind few": (0.1, 50, 0.25),  # `behind`, over the same
    "near many": (0.3, 100, 0.5),  # either, over many steps
    "support": (0.0, 3, 0),  # the share of those steps that have the track as a neighbour
    "two hops": (0.1, 50, 0.3),  # as a neighbour of the likeliest next tracks
    "own next": (0.5, 10, 0.8),  # straight after the last step, in the listener's own history
    "own run": (0.3, 3, 0.5),  # the same, where the steps before it matched too
    "own ahead": (0.1, 10, 0.15),  # soon after either of the last two steps, in that history
    "own near": (0.1, 10, 0.1),  # soon before or after them
}
SIGNALS = {name: weight for name, (weight, _, _) in FEATURES.items()}
ROW = signal_rows(SIGNALS)  # also the columns of the features
_, SCALES, WEIGHTS = np.array(list(FEATURES.values()), np.float32).T.copy()

RECENT_STEPS = 20  # whose rows are read
HOPS = 3  # likeliest next tracks whose rows are read too
OWN_MATCHES = 24  # earlier plays of the last two steps that are looked at
OWN_WINDOW = 6  # events on either side of each


def write_signals(tally: Array, features: Array, tracks: Array, rows: Array) -> None:
    write_logs(tally, features, SCALES, tracks, rows)


@kernel
def collect(
    table: TableArrays, recent: Array, in_session: int, history: Array
) -> tuple[Array, Array]:
    """Return a tally of tracks, and a row of features for each."""
    spans, cells, counts = table
    sources = recent[:RECENT_STEPS]
    prefetch_rows(spans, sources)
    prefetch_rows(counts, sources)
    last_row = cells[spans[sources[0], START] :][: spans[sources[0], LENGTH]]
    hops = _likeliest_next(last_row)
    most = 2 * OWN_WINDOW * OWN_MATCHES
    for source in sources:
        most += spans[source, LENGTH]
        for j in range(0, min(spans[source, LENGTH], 64), 4):
            prefetch(cells, spans[source, START] + j)
    for at in hops:
        most += spans[last_row[at]["key"] - 1, LENGTH]
    tally = new_tally(most)
    features = np.zeros((most, len(ROW)), np.float32)
    for k, source in enumerate(sources):
        share = 1 / (counts[source] + SMOOTHING)
        session_weight = 0.5 if 0 < in_session <= k else 1.0
        few, many = share * session_weight * 0.6**k, share * session_weight * 0.3 * 0.9**k
        support = 0.3 * 0.9**k
        for cell in cells[spans[source, START] : spans[source, START] + spans[source, LENGTH]]:
            if cell["key"]:
                at = place(tally, cell["key"] - 1)
                features[at, ROW.ahead_of_few] += few * cell["ahead"]
                features[at, ROW.behind_few] += few * cell["behind"]
                either = cell["ahead"] + cell["behind"] - 0.5 * cell["next"]
                features[at, ROW.near_many] += many * either
                features[at, ROW.support] += support
                if k == 0:
                    features[at, ROW.next] = share * cell["next"]
                    features[at, ROW.next_count] = cell["next"]
                    features[at, ROW.ahead] = share * cell["ahead"]
                    features[at, ROW.behind] = share * cell["behind"]
                elif k == 1:
                    later = max(cell["ahead"] - cell["next"], 0)
                    features[at, ROW.after_second] = 2 * share * later
    for at in hops:
        via = last_row[at]["key"] - 1
        probability = last_row[at]["ahead"] / (counts[sources[0]] + SMOOTHING)
        probability /= counts[via] + SMOOTHING
        for cell in cells[spans[via, START] : spans[via, START] + spans[via, LENGTH]]:
            if cell["key"]:
                weight = probability * (cell["ahead"] + 0.5 * cell["behind"])
                features[place(tally, cell["key"] - 1), ROW.two_hops] += weight
    _add_own_history(tally, features, recent, history)
    return tally, features[: len(keys_of(tally))]


@kernel
def _likeliest_next(row: Array) -> Array:
    weights = np.empty(len(row))
    for j, cell in enumerate(row):
        weights[j] = cell["ahead"] + 0.3 * cell["behind"] if cell["key"] else -np.inf
    return top(weights, HOPS)


@kernel
def _add_own_history(tally: Array, features: Array, recent: Array, history: Array) -> None:
    """Find earlier plays of the last two steps, latest first, and credit what was around them."""
    last, second = recent[0], recent[min(1, len(recent) - 1)]
    end = len(history) - 1
    while history[end]["track"] != last or history[end]["kind"] > LAST_STEP:
        end -= 1
    matches, weight = 0, 0.3
    for i in range(end - 1, -1, -1):
        track = history[i]["track"]
        if (track != last and track != second) or history[i]["kind"] > LAST_STEP:
            continue
        if track != last and i == end - 1:
            continue
        run = 0
        while track == last and run < min(i, len(recent) - 1, 4):
            if history[i - 1 - run]["track"] != recent[run + 1]:
                break
            run += 1
        for j in range(max(i - OWN_WINDOW, 0), min(i + OWN_WINDOW, end) + 1):
            if j != i and history[j]["kind"] <= LAST_STEP:
                row = features[place(tally, history[j]["track"])]
                row[ROW.own_near] += weight / math.sqrt(abs(j - i))
                if j > i:
                    row[ROW.own_ahead] += weight / (j - i if track == last else abs(j - i - 2) + 2)
                if j == i + 1 and track == last:
                    row[ROW.own_next] += weight
                    row[ROW.own_run] += weight * run
        matches, weight = matches + 1, weight * 0.85
        if matches == OWN_MATCHES:
            break


@kernel
def scores_of(features: Array) -> Array:
    scores = np.empty(len(features))
    for i in range(len(features)):
        total = np.float32(0)
        for column in range(len(ROW)):
            total += WEIGHTS[column] * features[i, column]
        scores[i] = total
    return scores
