"""What the latest steps point to: through everyone's listening, and through the listener's own."""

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
    rough_log,
    top,
)
from streamrec_plugins.sequence.neighbours import find_cell

(
    NEXT,  # the chance of coming straight after the last step
    NEXT_COUNT,
    AHEAD,  # of coming soon after it
    BEHIND,  # of coming soon before it
    AFTER_SECOND,  # of coming soon after the step before that, but not straight after
    AHEAD_OF_FEW,  # AHEAD and BEHIND, over the last few steps
    BEHIND_FEW,
    NEAR_MANY,  # either, over many steps
    SUPPORT,  # the share of those steps that know the track at all
    TWO_HOPS,
    OWN_NEXT,  # what followed the last step in the listener's own history
    OWN_RUN,  # the same, where the steps before it matched too
    OWN_AHEAD,
    OWN_NEAR,
) = range(14)
COLUMNS = 14

# For each column: its scale under the logarithm, and its weight in the plain score.
SCALES = np.array([50, 1, 50, 50, 50, 50, 50, 100, 3, 50, 10, 3, 10, 10], np.float32)
WEIGHTS = np.array([2, 0, 1, 0.2, 0.4, 0.6, 0.25, 0.5, 0, 0.3, 0.8, 0.5, 0.15, 0.1], np.float32)

SOURCES = 20  # steps whose rows are read
HOPS = 3  # likeliest next tracks whose rows are read too
OWN_MATCHES = 24  # earlier plays of the last steps that are looked at
OWN_REACH = 6
SMOOTHING = 2.0
MANNERS = 6


@kernel
def gather(
    spans: Array, cells: Array, steps: Array, recent: Array, in_session: int, history: Array
) -> tuple[Array, Array]:
    """Return a tally of tracks, and a row of evidence for each."""
    sources = recent[:SOURCES]
    prefetch_rows(spans, sources)
    prefetch_rows(steps, sources)
    hops = _likeliest_next(spans, cells, sources[0])
    most = 2 * OWN_REACH * OWN_MATCHES
    for source in sources:
        most += spans[source, LENGTH]
        for j in range(0, min(spans[source, LENGTH], 64), 4):
            prefetch(cells, spans[source, START] + j)
    for at in hops:
        most += spans[cells[at]["key"] - 1, LENGTH]
    tally = new_tally(most)
    evidence = np.zeros((most, COLUMNS), np.float32)
    for k, source in enumerate(sources):
        share = 1 / (steps[source] + SMOOTHING)
        broken = 0.5 if 0 < in_session <= k else 1.0
        few, many = share * broken * 0.6**k, share * broken * 0.3 * 0.9**k
        support = 0.3 * 0.9**k
        for cell in cells[spans[source, START] : spans[source, START] + spans[source, LENGTH]]:
            if cell["key"]:
                at = place(tally, cell["key"] - 1)
                evidence[at, AHEAD_OF_FEW] += few * cell["ahead"]
                evidence[at, BEHIND_FEW] += few * cell["behind"]
                evidence[at, NEAR_MANY] += many * (
                    cell["ahead"] + cell["behind"] - 0.5 * cell["next"]
                )
                evidence[at, SUPPORT] += support
                if k == 0:
                    evidence[at, NEXT], evidence[at, NEXT_COUNT] = (
                        share * cell["next"],
                        cell["next"],
                    )
                    evidence[at, AHEAD], evidence[at, BEHIND] = (
                        share * cell["ahead"],
                        share * cell["behind"],
                    )
                elif k == 1:
                    evidence[at, AFTER_SECOND] = 2 * share * max(cell["ahead"] - cell["next"], 0)
    for at in hops:
        via = cells[at]["key"] - 1
        chance = cells[at]["ahead"] / (steps[sources[0]] + SMOOTHING) / (steps[via] + SMOOTHING)
        for cell in cells[spans[via, START] : spans[via, START] + spans[via, LENGTH]]:
            if cell["key"]:
                weight = chance * (cell["ahead"] + 0.5 * cell["behind"])
                evidence[place(tally, cell["key"] - 1), TWO_HOPS] += weight
    _add_own(tally, evidence, recent, history)
    return tally, evidence[: len(keys_of(tally))]


@kernel
def _likeliest_next(spans: Array, cells: Array, track: int) -> Array:
    start = spans[track, START]
    weights = np.empty(spans[track, LENGTH])
    for j in range(len(weights)):
        cell = cells[start + j]
        weights[j] = cell["ahead"] + 0.3 * cell["behind"] if cell["key"] else -np.inf
    places = top(weights, HOPS)
    for j in range(len(places)):
        places[j] += start
    return places


@kernel
def _add_own(tally: Array, evidence: Array, recent: Array, history: Array) -> None:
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
        for j in range(max(i - OWN_REACH, 0), min(i + OWN_REACH, end) + 1):
            if j != i and history[j]["kind"] <= LAST_STEP:
                row = evidence[place(tally, history[j]["track"])]
                row[OWN_NEAR] += weight / math.sqrt(abs(j - i))
                if j > i:
                    row[OWN_AHEAD] += weight / (j - i if track == last else abs(j - i - 2) + 2)
                if j == i + 1 and track == last:
                    row[OWN_NEXT] += weight
                    row[OWN_RUN] += weight * run
        matches, weight = matches + 1, weight * 0.85
        if matches == OWN_MATCHES:
            break


@kernel
def plain_scores(evidence: Array) -> Array:
    scores = np.empty(len(evidence))
    for i in range(len(evidence)):
        total = np.float32(0)
        for column in range(COLUMNS):
            total += WEIGHTS[column] * evidence[i, column]
        scores[i] = total
    return scores


@kernel
def manner(spans: Array, cells: Array, steps: Array, recent: Array) -> Array:
    """Return a column on how the listener is listening: how popular their tracks are, and how
    closely their last step, and those before, kept to the order in which others play them."""
    column = np.zeros((MANNERS, 1), np.float32)
    column[0, 0] = rough_log(1 + steps[recent[0]]) / 3
    for track in recent:
        column[1, 0] += rough_log(1 + steps[track]) / 3 / len(recent)
    for k in range(min(len(recent) - 1, 8)):
        at = find_cell(spans, cells, recent[k + 1], recent[k])
        if at >= 0:
            # The listener's own step is in these counts, so one is taken off.
            scale, cell = 50 / (steps[recent[k + 1]] + SMOOTHING), cells[at]
            straight = rough_log(1 + scale * max(cell["next"] - 1, 0)) / 2
            if k == 0:
                column[2, 0], column[3, 0] = straight, rough_log(1 + scale * cell["behind"]) / 2
            column[4, 0] += 0.25 * 0.8**k * straight
            either = max(cell["ahead"] + cell["behind"] - 1, 0)
            column[5, 0] += 0.15 * 0.8**k * rough_log(1 + scale * either)
    return column
