"""Naive Bayes over the environment: how much likelier each track is in this context.

P(fact | track) is estimated by hierarchical smoothing, with each level as the next one's prior:
the fact's overall rate, then the track's tags, its artist and the track; then the same three again
within the listener's own history.
"""

import numpy as np

from streamrec.toolkit import (
    MAX_FACTS,
    Array,
    facts_of,
    kernel,
    keys_of,
    look_up,
    new_tally,
    place,
    prefetch_rows,
    rough_log,
    signal_rows,
)
from streamrec_plugins.mrapp.counts import (
    ARTIST,
    PARENTS,
    TAGS,
    TOTAL,
    ContextArrays,
    Tables,
    is_counted,
    share_of_slot,
    slot_of,
)

SIGNALS = {  # each is a logarithm
    "everyone's context": 0.2,  # the lift: the product of P(fact | track) / P(fact)
    "own context": 0.6,  # the same, for the listener
    "like contexts": 0.1,  # the track's share of their plays in similar contexts
    "same context": 0.0,  # its plays in just this context
}
ROW = signal_rows(SIGNALS)

REQUEST_FACTS = 8
OWN_EVENTS = 600
# A prior's weight in plays. 1 / P(fact) is added to it, or else a fact that is simply rare would
# count against every track that has been played.
SMOOTHING, OWN_SMOOTHING = 100.0, 6.0

# The columns of a listener's counts, after one for each fact: all their plays, the plays weighted
# by the similarity of their context, and those in just this context.
PLAYS, SIMILAR_PLAYS, SAME_PLAYS, COLUMNS = range(REQUEST_FACTS, REQUEST_FACTS + 4)


@kernel
def _key(level: int, index: int) -> int:
    """Return a key that keeps tags, artists and tracks apart. Level PARENTS is the track."""
    return 3 * index + max(level - TAGS + 2, 1)


@kernel
def own_counts(
    parents: Array, contexts: ContextArrays, history: Array, facts: Array
) -> tuple[Array, Array]:
    """Count the request's facts in the listener's history.

    Return a tally of tags, artists and tracks, and a row of counts for each. Row 0 is of all plays.
    """
    rows, buffer = history[-OWN_EVENTS:], np.empty(MAX_FACTS, np.int32)
    by_track, sums = new_tally(len(rows)), np.zeros((len(rows), COLUMNS), np.float32)
    for row in rows:
        if is_counted(row["kind"], row["liking"]):
            at, similarity = place(by_track, row["track"]), 1.0
            known = facts_of(contexts, row["situation"], row["moment"], buffer)
            for f in range(len(facts)):
                held = False
                for j in range(known):
                    held |= buffer[j] == facts[f]
                sums[at, f] += held
                similarity *= 1.0 if held else 0.4
            sums[at, PLAYS] += 1
            sums[at, SIMILAR_PLAYS] += similarity
            sums[at, SAME_PLAYS] += similarity == 1
    tracks = keys_of(by_track)
    prefetch_rows(parents, tracks)
    most = 1 + (PARENTS + 1) * len(tracks)
    tally, counts = new_tally(most), np.zeros((most, COLUMNS), np.float32)
    place(tally, 0)
    for at, track in enumerate(tracks):
        for column in range(COLUMNS):
            counts[0, column] += sums[at, column]
        for level in range(PARENTS + 1):
            index = parents[track, level] - 1 if level < PARENTS else track
            if index >= 0:
                into = place(tally, _key(level, index))
                for column in range(COLUMNS):
                    counts[into, column] += sums[at, column]
    return tally, counts


@kernel
def _smoothed(prior: float, held: float, total: float, smoothing: float) -> np.float32:
    """Return `held / total`, as if `smoothing` more plays had shown the rate `prior`."""
    plays = np.float32(total + smoothing)
    return np.float32(np.float32(min(held, total) + smoothing * prior) / plays)


@kernel
def _levels(parents: Array, tally: Array, tracks: Array) -> tuple[Array, Array]:
    """Return each track's tags, artist and self, a row for each level: first as indices, then as
    numbers in the listener's tally. -1 stands for none."""
    prefetch_rows(parents, tracks)
    shape = PARENTS + 1, len(tracks)
    shared, own = np.empty(shape, np.int32), np.empty(shape, np.int32)
    for i, track in enumerate(tracks):
        for level in range(PARENTS + 1):
            index = shared[level, i] = parents[track, level] - 1 if level < PARENTS else track
            own[level, i] = look_up(tally, _key(level, index)) if index >= 0 else -1
    return shared, own


@kernel
def lifts(
    tables: Tables, tally: Array, counts: Array, facts: Array, tracks: Array
) -> tuple[Array, Array]:
    """Return the signals, and a row for each fact with its part of `own context`."""
    plays, overall, by_track, by_artist, by_tag, parents = tables
    prefetch_rows(by_track, tracks)
    shared, own = _levels(parents, tally, tracks)
    prefetch_rows(by_artist, shared[ARTIST])
    signals = np.zeros((len(ROW), len(tracks)), np.float32)
    by_fact = np.empty((len(facts), len(tracks)), np.float32)
    rates = np.empty(len(tracks), np.float32)
    for f, fact in enumerate(facts):
        slot, share = slot_of(fact), share_of_slot(plays, fact)
        slot_rate = (min(overall[slot], overall[TOTAL]) + 1) / (overall[TOTAL] + 2)
        rates[:], smoothing = slot_rate, SMOOTHING + 1 / slot_rate
        for level in range(PARENTS + 1):
            table = by_tag if level < TAGS else by_artist if level == ARTIST else by_track
            for i, at in enumerate(shared[level]):
                if at >= 0:
                    rates[i] = _smoothed(rates[i], table[at, slot], table[at, TOTAL], smoothing)
        base_rate = share * slot_rate
        own_rate = (counts[0, f] + 2 * base_rate) / (counts[0, PLAYS] + 2)
        for i in range(len(tracks)):
            # A slot that several facts share counts only by this fact's share of it.
            lift = 1 + share * (rates[i] / slot_rate - 1)
            signals[ROW.everyone_context, i] += rough_log(0.02 + 0.98 * lift)
            # Everyone's odds ratio, applied to the listener's own rate of the fact.
            odds = own_rate * lift * (1 - base_rate)
            rates[i] = odds / (odds + (1 - own_rate) * (1 - lift * base_rate) + 1e-20)
        smoothing = OWN_SMOOTHING + 1 / own_rate
        for level in range(PARENTS + 1):
            for i, at in enumerate(own[level]):
                if at >= 0:
                    rates[i] = _smoothed(rates[i], counts[at, f], counts[at, PLAYS], smoothing)
        for i in range(len(tracks)):
            by_fact[f, i] = rough_log(0.02 + 0.98 * rates[i] / own_rate)
            signals[ROW.own_context, i] += by_fact[f, i]
    for i, at in enumerate(own[PARENTS]):
        if at >= 0:
            similar = counts[at, SIMILAR_PLAYS] / (counts[0, SIMILAR_PLAYS] + 0.2)
            signals[ROW.like_contexts, i] = rough_log(1 + 50 * similar)
            signals[ROW.same_context, i] = rough_log(1 + counts[at, SAME_PLAYS])
    return signals, by_fact
