"""Naive Bayes over the environment: how much likelier each track is in this context.

P(fact | track) is smoothed along one chain, each link pulled towards the one before where its
counts are thin: everyone's share of the fact, then the track's tags, its artist and the track;
then the same three again within the listener's own history.
"""

import math

import numpy as np

from streamrec.toolkit import (
    LAST_STEP,
    LENGTH,
    MAX_FACTS,
    START,
    Array,
    Catalogue,
    Saved,
    facts_of,
    grown,
    kernel,
    look_up,
    new_tally,
    place,
)

# A row has a counter for each fact, and the total last. Facts are numbered as they are first
# seen, so only rare ones share a counter.
SLOTS = 63
FULL = 60_000  # a row halves at this total
TAGS = 2  # of each track
FACTS = 8  # of a request
OWN_EVENTS = 600
PULL, OWN_PULL = 40.0, 8.0  # the plays that a link needs to outweigh the one before

EVERYONE, OWN, ALIKE, SAME = range(4)


class Counts(Saved):
    """How often each fact held when each track, artist and tag was played."""

    saved = ("all", "tracks", "artists", "tags")

    def __init__(self) -> None:
        self.all = np.zeros(SLOTS + 1, np.uint16)
        self.tracks, self.artists, self.tags = (
            np.zeros((0, SLOTS + 1), np.uint16) for _ in range(3)
        )

    def grow(self, catalogue: Catalogue) -> None:
        self.tracks = grown(self.tracks, len(catalogue))
        self.artists = grown(self.artists, len(catalogue.artists))
        self.tags = grown(self.tags, len(catalogue.tags))

    def arrays(
        self, catalogue: Catalogue
    ) -> tuple[Array, Array, Array, Array, Array, Array, Array]:
        """Return what the kernels below take first."""
        links = catalogue.lead_artist, catalogue.tags.of_track.spans, catalogue.tags.of_track.data
        return self.all, self.tracks, self.artists, self.tags, *links


@kernel
def _add(row: Array, facts: Array, sign: int) -> None:
    if sign < 0 and not row[SLOTS]:
        return
    for fact in facts:
        row[fact % SLOTS] = min(max(row[fact % SLOTS] + sign, 0), FULL)
    row[SLOTS] += sign
    if row[SLOTS] >= FULL:
        for slot in range(SLOTS + 1):
            row[slot] //= 2


@kernel
def count(
    everyone: Array,
    tracks: Array,
    artists: Array,
    tags: Array,
    lead_artist: Array,
    tag_spans: Array,
    tag_data: Array,
    situations: tuple[Array, Array, Array],
    rows: Array,
    sign: int,
) -> None:
    room = np.empty(MAX_FACTS, np.int32)
    for row in rows:
        if row["kind"] <= LAST_STEP and row["liking"] > 0:
            track = row["track"]
            facts = room[: facts_of(situations, row["situation"], row["moment"], room)]
            _add(everyone, facts, sign)
            _add(tracks[track], facts, sign)
            if lead_artist[track] >= 0:
                _add(artists[lead_artist[track]], facts, sign)
            for j in range(min(tag_spans[track, LENGTH], TAGS)):
                _add(tags[tag_data[tag_spans[track, START] + j]], facts, sign)


@kernel
def own_counts(
    lead_artist: Array,
    tag_spans: Array,
    tag_data: Array,
    situations: tuple[Array, Array, Array],
    history: Array,
    facts: Array,
) -> tuple[Array, Array]:
    """Count the request's facts in the listener's history.

    Return a tally, and for each of its keys the count of each fact, then the total: plain, with
    each play weighted by how alike its context was, and of plays in just this context.
    The keys are 0 for all plays, and
    3 * index + 1, 2 or 3 for a tag, an artist or a track.
    """
    rows, room = history[-OWN_EVENTS:], np.empty(MAX_FACTS, np.int32)
    by_track, sums = new_tally(len(rows)), np.zeros((len(rows), FACTS + 3), np.float32)
    tracks, size = np.empty(len(rows), np.int32), 0
    for row in rows:
        if row["kind"] <= LAST_STEP and row["liking"] > 0:
            at, alike = place(by_track, row["track"]), 1.0
            tracks[at], size = row["track"], max(size, at + 1)
            known = facts_of(situations, row["situation"], row["moment"], room)
            for f in range(len(facts)):
                held = False
                for j in range(known):
                    held |= room[j] == facts[f]
                sums[at, f] += held
                alike *= 1.0 if held else 0.4
            sums[at, FACTS] += 1
            sums[at, FACTS + 1] += alike
            sums[at, FACTS + 2] += alike == 1
    most = 1 + (2 + TAGS) * size
    tally, counts = new_tally(most), np.zeros((most, FACTS + 3), np.float32)
    place(tally, 0)
    for at, track in enumerate(tracks[:size]):
        for link in range(3 + min(tag_spans[track, LENGTH], TAGS)):
            if link < 2:
                key = link * (3 * track + 3)
            elif link > 2:
                key = 3 * tag_data[tag_spans[track, START] + link - 3] + 1
            else:
                key = 3 * lead_artist[track] + 2
            if key >= 0:
                into = place(tally, key)
                for column in range(FACTS + 3):
                    counts[into, column] += sums[at, column]
    return tally, counts


@kernel
def _pull_shared(chances: Array, row: Array, slots: Array) -> None:
    total = np.float32(row[SLOTS])
    scale = np.float32(1) / (total + np.float32(PULL))
    for f in range(len(slots)):
        chances[f] = (min(np.float32(row[slots[f]]), total) + np.float32(PULL) * chances[f]) * scale


@kernel
def _pull_own(chances: Array, counts: Array, at: int, pull: float) -> None:
    if at >= 0:
        scale = np.float32(1) / (counts[at, FACTS] + np.float32(pull))
        for f in range(len(chances)):
            chances[f] = (counts[at, f] + np.float32(pull) * chances[f]) * scale


@kernel
def lifts(
    everyone: Array,
    by_track: Array,
    by_artist: Array,
    by_tag: Array,
    lead_artist: Array,
    tag_spans: Array,
    tag_data: Array,
    tally: Array,
    counts: Array,
    facts: Array,
    tracks: Array,
) -> Array:
    """Return four rows of logs: the product of P(fact | track) / P(fact) for everyone, the same
    for the listener, the track's share of their plays in like contexts, and its plays in this."""
    size = len(facts)
    slots, room = np.empty(size, np.int64), np.empty((3, size), np.float32)
    usual, own_usual, chances = room[0], room[1], room[2]
    for f in range(size):
        slots[f] = facts[f] % SLOTS
        usual[f] = own_usual[f] = (min(everyone[slots[f]], everyone[SLOTS]) + 1) / (
            everyone[SLOTS] + 2
        )
    _pull_own(own_usual, counts, 0, 2.0)
    result = np.zeros((4, len(tracks)), np.float32)
    for i, track in enumerate(tracks):
        tags = tag_data[tag_spans[track, START] :][: min(tag_spans[track, LENGTH], TAGS)]
        artist = lead_artist[track]
        for f in range(size):
            chances[f] = usual[f]
        for j in range(len(tags) - 1, -1, -1):
            _pull_shared(chances, by_tag[tags[j]], slots)
        if artist >= 0:
            _pull_shared(chances, by_artist[artist], slots)
        _pull_shared(chances, by_track[track], slots)
        lift = 1.0
        for f in range(size):
            lift *= 0.02 + 0.98 * chances[f] / usual[f]
            # Everyone's odds ratio, applied to how usual the fact is for this listener.
            held = own_usual[f] * chances[f] * (1 - usual[f])
            chances[f] = held / (held + (1 - own_usual[f]) * (1 - chances[f]) * usual[f] + 1e-20)
        result[EVERYONE, i] = math.log(lift)
        for j in range(len(tags) - 1, -1, -1):
            _pull_own(chances, counts, look_up(tally, 3 * tags[j] + 1), OWN_PULL)
        if artist >= 0:
            _pull_own(chances, counts, look_up(tally, 3 * artist + 2), OWN_PULL)
        at = look_up(tally, 3 * track + 3)
        _pull_own(chances, counts, at, OWN_PULL)
        lift = 1.0
        for f in range(size):
            lift *= 0.02 + 0.98 * chances[f] / own_usual[f]
        result[OWN, i] = math.log(lift)
        if at >= 0:
            result[ALIKE, i] = math.log1p(50 * counts[at, FACTS + 1] / (counts[0, FACTS + 1] + 0.2))
            result[SAME, i] = math.log1p(counts[at, FACTS + 2])
    return result
