"""Naive Bayes over the environment: how much likelier each track is in this context.

P(fact | track) is smoothed along one chain, each link pulled towards the one before where its
counts are thin: everyone's share of the fact, then the track's tags, its artist and the track;
then the same three again within the listener's own history.
"""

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
    prefetch,
    prefetch_lists,
    prefetch_rows,
    rough_log,
)

# A row has the total, then a counter for each fact. Facts are numbered as they are first
# seen, so only rare ones share a counter.
TOTAL, SLOTS = 0, 63
FULL = 60_000  # a row halves at this total
TAGS = 2  # of each track
FACTS = 8  # of a request
OWN_EVENTS = 600
PULL, OWN_PULL = 100.0, 12.0  # the plays that a link needs to outweigh the one before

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
    if sign < 0 and not row[TOTAL]:
        return
    for fact in facts:
        row[1 + fact % SLOTS] = min(max(row[1 + fact % SLOTS] + sign, 0), FULL)
    row[TOTAL] += sign
    if row[TOTAL] >= FULL:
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
    for i, row in enumerate(rows):
        later, soon = (
            rows[min(i + 8, len(rows) - 1)]["track"],
            rows[min(i + 4, len(rows) - 1)]["track"],
        )
        prefetch(lead_artist, later)
        prefetch(tag_spans, later)
        prefetch(tracks, later)
        prefetch(artists, lead_artist[soon])
        prefetch(tag_data, tag_spans[soon, START])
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
def _pulled(chance: float, held: float, total: float, pull: float) -> np.float32:
    """Return the share `held` of `total`, as if `pull` more plays had shown `chance`."""
    return np.float32(np.float32(min(held, total) + pull * chance) / np.float32(total + pull))


@kernel
def _chain(
    lead_artist: Array, tag_spans: Array, tag_data: Array, tally: Array, tracks: Array
) -> tuple[Array, Array]:
    """Return each track's tags, artist and self, a row for each link: first as indices, then as
    places in the listener's tally. -1 is a missing link."""
    prefetch_rows(lead_artist, tracks)
    prefetch_lists(tag_spans, tag_data, tracks)
    shared, own = (
        np.empty((TAGS + 2, len(tracks)), np.int32),
        np.empty((TAGS + 2, len(tracks)), np.int32),
    )
    for i, track in enumerate(tracks):
        for link in range(TAGS):
            has_tag = TAGS - 1 - link < tag_spans[track, LENGTH]
            shared[link, i] = tag_data[tag_spans[track, START] + TAGS - 1 - link] if has_tag else -1
        shared[TAGS, i], shared[TAGS + 1, i] = lead_artist[track], track
        for link in range(TAGS + 2):
            key = 3 * shared[link, i] + max(link - TAGS + 2, 1)
            own[link, i] = look_up(tally, key) if shared[link, i] >= 0 else -1
    return shared, own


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
    prefetch_rows(by_track, tracks)
    shared, own = _chain(lead_artist, tag_spans, tag_data, tally, tracks)
    prefetch_rows(by_artist, shared[TAGS])
    result, chances = np.zeros((4, len(tracks)), np.float32), np.empty(len(tracks), np.float32)
    for f, fact in enumerate(facts):
        slot = 1 + fact % SLOTS
        usual = _pulled(0.5, float(everyone[slot]), float(everyone[TOTAL]), 2.0)
        own_usual = _pulled(float(usual), float(counts[0, f]), float(counts[0, FACTS]), 2.0)
        chances[:] = usual
        for link in range(TAGS + 2):
            table = by_tag if link < TAGS else by_artist if link == TAGS else by_track
            for i, at in enumerate(shared[link]):
                if at >= 0:
                    chances[i] = _pulled(chances[i], table[at, slot], table[at, TOTAL], PULL)
        for i in range(len(tracks)):
            result[EVERYONE, i] += rough_log(0.02 + 0.98 * chances[i] / usual)
            # Everyone's odds ratio, applied to how usual the fact is for this listener.
            held = own_usual * chances[i] * (1 - usual)
            chances[i] = held / (held + (1 - own_usual) * (1 - chances[i]) * usual + 1e-20)
        for link in range(TAGS + 2):
            for i, at in enumerate(own[link]):
                if at >= 0:
                    chances[i] = _pulled(chances[i], counts[at, f], counts[at, FACTS], OWN_PULL)
        for i in range(len(tracks)):
            result[OWN, i] += rough_log(0.02 + 0.98 * chances[i] / own_usual)
    for i, at in enumerate(own[TAGS + 1]):
        if at >= 0:
            result[ALIKE, i] = rough_log(
                1 + 50 * counts[at, FACTS + 1] / (counts[0, FACTS + 1] + 0.2)
            )
            result[SAME, i] = rough_log(1 + counts[at, FACTS + 2])
    return result
