"""Naive Bayes over the environment: how much likelier each track is in this context.

P(fact | track) is smoothed along one chain, each link pulled towards the one before where its
counts are thin: everyone's share of the fact, then the track's tags, its artist and the track;
then the same three again within the listener's own history.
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
)
from streamrec_plugins.mrapp.counts import (
    ARTIST,
    LINKS,
    TAGS,
    TOTAL,
    is_counted,
    share_of_slot,
    slot_of,
)

FACTS = 8  # of a request
OWN_EVENTS = 600
# The plays that a link needs to outweigh the one before, besides those in which the fact would
# usually hold once. Without these, a fact that is simply rare would count against every track
# that has been played.
PULL, OWN_PULL = 100.0, 6.0

# The columns of a listener's counts, after one for each fact: all their plays, the plays weighted
# by how alike their context was, and those in just this context.
PLAYS, LIKE_PLAYS, SAME_PLAYS = range(FACTS, FACTS + 3)
# The rows of the lifts. From BY_FACT on, each holds one fact's part of OWN.
EVERYONE, OWN, ALIKE, SAME, BY_FACT = range(5)


@kernel
def _key(link: int, index: int) -> int:
    """Number tags, artists and tracks apart. Link LINKS is the track itself."""
    return 3 * index + max(link - TAGS + 2, 1)


@kernel
def own_counts(
    links: Array, situations: tuple[Array, Array, Array], history: Array, facts: Array
) -> tuple[Array, Array]:
    """Count the request's facts in the listener's history.

    Return a tally of tags, artists and tracks, and a row of counts for each. Row 0 is of all plays.
    """
    rows, room = history[-OWN_EVENTS:], np.empty(MAX_FACTS, np.int32)
    by_track, sums = new_tally(len(rows)), np.zeros((len(rows), FACTS + 3), np.float32)
    for row in rows:
        if is_counted(row["kind"], row["liking"]):
            at, alike = place(by_track, row["track"]), 1.0
            known = facts_of(situations, row["situation"], row["moment"], room)
            for f in range(len(facts)):
                held = False
                for j in range(known):
                    held |= room[j] == facts[f]
                sums[at, f] += held
                alike *= 1.0 if held else 0.4
            sums[at, PLAYS] += 1
            sums[at, LIKE_PLAYS] += alike
            sums[at, SAME_PLAYS] += alike == 1
    tracks = keys_of(by_track)
    prefetch_rows(links, tracks)
    most = 1 + (LINKS + 1) * len(tracks)
    tally, counts = new_tally(most), np.zeros((most, FACTS + 3), np.float32)
    place(tally, 0)
    for at, track in enumerate(tracks):
        for column in range(FACTS + 3):
            counts[0, column] += sums[at, column]
        for link in range(LINKS + 1):
            index = links[track, link] - 1 if link < LINKS else track
            if index >= 0:
                into = place(tally, _key(link, index))
                for column in range(FACTS + 3):
                    counts[into, column] += sums[at, column]
    return tally, counts


@kernel
def _pulled(chance: float, held: float, total: float, pull: float) -> np.float32:
    """Return the share `held` of `total`, as if `pull` more plays had shown `chance`."""
    return np.float32(np.float32(min(held, total) + pull * chance) / np.float32(total + pull))


@kernel
def _chain(links: Array, tally: Array, tracks: Array) -> tuple[Array, Array]:
    """Return each track's tags, artist and self, a row for each link: first as indices, then as
    places in the listener's tally. -1 is a missing link."""
    prefetch_rows(links, tracks)
    shape = LINKS + 1, len(tracks)
    shared, own = np.empty(shape, np.int32), np.empty(shape, np.int32)
    for i, track in enumerate(tracks):
        for link in range(LINKS + 1):
            index = shared[link, i] = links[track, link] - 1 if link < LINKS else track
            own[link, i] = look_up(tally, _key(link, index)) if index >= 0 else -1
    return shared, own


@kernel
def lifts(
    plays: Array,
    everyone: Array,
    by_track: Array,
    by_artist: Array,
    by_tag: Array,
    links: Array,
    tally: Array,
    counts: Array,
    facts: Array,
    tracks: Array,
) -> Array:
    """Return rows of logs: the product of P(fact | track) / P(fact) for everyone, the same for
    the listener, the track's share of their plays in like contexts, and its plays in this."""
    prefetch_rows(by_track, tracks)
    shared, own = _chain(links, tally, tracks)
    prefetch_rows(by_artist, shared[ARTIST])
    result = np.zeros((BY_FACT + len(facts), len(tracks)), np.float32)
    chances = np.empty(len(tracks), np.float32)
    for f, fact in enumerate(facts):
        slot, share = slot_of(fact), share_of_slot(plays, fact)
        in_slot = (min(everyone[slot], everyone[TOTAL]) + 1) / (everyone[TOTAL] + 2)
        chances[:], pull = in_slot, PULL + 1 / in_slot
        for link in range(LINKS + 1):
            table = by_tag if link < TAGS else by_artist if link == ARTIST else by_track
            for i, at in enumerate(shared[link]):
                if at >= 0:
                    chances[i] = _pulled(chances[i], table[at, slot], table[at, TOTAL], pull)
        usual = share * in_slot
        own_usual = (counts[0, f] + 2 * usual) / (counts[0, PLAYS] + 2)
        for i in range(len(tracks)):
            # A shared counter speaks for the fact only as far as it is the fact's own.
            lift = 1 + share * (chances[i] / in_slot - 1)
            result[EVERYONE, i] += rough_log(0.02 + 0.98 * lift)
            # Everyone's odds ratio, applied to how usual the fact is for this listener.
            held = own_usual * lift * (1 - usual)
            chances[i] = held / (held + (1 - own_usual) * (1 - lift * usual) + 1e-20)
        pull = OWN_PULL + 1 / own_usual
        for link in range(LINKS + 1):
            for i, at in enumerate(own[link]):
                if at >= 0:
                    chances[i] = _pulled(chances[i], counts[at, f], counts[at, PLAYS], pull)
        for i in range(len(tracks)):
            result[BY_FACT + f, i] = rough_log(0.02 + 0.98 * chances[i] / own_usual)
            result[OWN, i] += result[BY_FACT + f, i]
    for i, at in enumerate(own[LINKS]):
        if at >= 0:
            alike = counts[at, LIKE_PLAYS] / (counts[0, LIKE_PLAYS] + 0.2)
            result[ALIKE, i] = rough_log(1 + 50 * alike)
            result[SAME, i] = rough_log(1 + counts[at, SAME_PLAYS])
    return result
