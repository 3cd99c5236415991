"""How often each fact held when each track, artist and tag was played.

A fact is one key and value of a context, such as `place: gym`.
"""

import numpy as np

from streamrec.toolkit import (
    DAYTIMES,
    LAST_STEP,
    MAX_FACTS,
    WEEKDAYS,
    Array,
    Saved,
    State,
    facts_of,
    grown,
    kernel,
    prefetch,
)

# A row has the total, then a slot for each fact. Those of the time come first, and share no slot.
# The others wrap around, so they share slots beyond the 52nd.
TOTAL, SLOTS = 0, 63
TIME_FACTS = len(DAYTIMES) + len(WEEKDAYS)
HALVE_AT = 60_000  # a row's total

# What a track backs off to, from the broadest: its second tag, its first, and its lead artist.
TAGS = ARTIST = 2
PARENTS = 3

type Tables = tuple[Array, Array, Array, Array, Array, Array]
type ContextArrays = tuple[Array, Array, Array]  # what `facts_of` needs


class ContextCounts(Saved):
    """A tag's or an artist's row sums those of the tracks whose parent it is."""

    saved = ("facts", "overall", "tracks", "artists", "tags", "parents")
    saved_as = {"overall": "all", "parents": "links"}

    def __init__(self, state: State) -> None:
        self.state = state
        self.facts = np.zeros(TIME_FACTS, np.int64)  # the plays with each fact, which never halve
        self.overall = np.zeros(SLOTS + 1, np.uint16)
        self.tracks = np.zeros((0, SLOTS + 1), np.uint16)
        self.artists, self.tags = self.tracks.copy(), self.tracks.copy()
        self.parents = np.zeros((0, PARENTS), np.int32)  # each an index plus one; 0 for none

    @property
    def arrays(self) -> Tables:
        return self.facts, self.overall, self.tracks, self.artists, self.tags, self.parents

    def grow(self) -> None:
        size = len(self.state.catalogue)
        self.tracks, self.parents = grown(self.tracks, size), grown(self.parents, size)

    def describe(self, tracks: Array) -> None:
        """Give the tracks their current tags and artist as parents, and move their counts."""
        catalogue = self.state.catalogue
        self.artists = grown(self.artists, len(catalogue.artists))
        self.tags = grown(self.tags, len(catalogue.tags))
        parents = np.zeros((len(tracks), PARENTS), np.int32)
        parents[:, ARTIST] = catalogue.lead_artist[tracks] + 1
        tags, owners = catalogue.tags.of_track.gather(tracks)
        ranks = np.arange(len(tags)) - owners.searchsorted(owners)
        first = ranks < TAGS
        parents[owners[first], TAGS - 1 - ranks[first]] = tags[first] + 1
        _reparent(self.arrays, tracks, parents)

    def count(self, rows: Array, sign: int) -> None:
        """Add history rows or, with a sign of -1, take them back."""
        contexts = self.state.contexts
        self.facts = grown(self.facts, len(contexts.facts))
        _count(self.arrays, contexts.arrays, rows, sign)


@kernel
def is_counted(kind: int, liking: int) -> bool:
    return kind <= LAST_STEP and liking > 0


@kernel
def slot_of(fact: int) -> int:
    return 1 + (fact if fact < SLOTS else TIME_FACTS + (fact - TIME_FACTS) % (SLOTS - TIME_FACTS))


@kernel
def share_of_slot(plays: Array, fact: int) -> float:
    """Return the fact's share of the plays that its slot counts."""
    if fact < TIME_FACTS:
        return 1.0
    shared = 1
    for other in range(slot_of(fact) - 1, len(plays), SLOTS - TIME_FACTS):
        shared += plays[other]
    return float((1 + (plays[fact] if fact < len(plays) else 0)) / shared)


@kernel
def _add(row: Array, slots: Array, sign: int) -> None:
    if sign < 0 and not row[TOTAL]:
        return
    for slot in slots:
        row[slot] = min(max(row[slot] + sign, 0), HALVE_AT)
    row[TOTAL] += sign
    if row[TOTAL] >= HALVE_AT:
        for slot in range(SLOTS + 1):
            row[slot] //= 2


@kernel
def _count(tables: Tables, contexts: ContextArrays, rows: Array, sign: int) -> None:
    plays, overall, tracks, artists, tags, parents = tables
    buffer, last = np.empty(MAX_FACTS, np.int32), len(rows) - 1
    for i, row in enumerate(rows):
        later, soon = rows[min(i + 8, last)]["track"], rows[min(i + 4, last)]["track"]
        prefetch(parents, later)
        prefetch(tracks, later)
        prefetch(artists, parents[soon, ARTIST] - 1)
        prefetch(tags, parents[soon, TAGS - 1] - 1)
        if is_counted(row["kind"], row["liking"]):
            track = row["track"]
            slots = buffer[: facts_of(contexts, row["situation"], row["moment"], buffer)]
            for j, fact in enumerate(slots):
                plays[fact] += sign
                slots[j] = slot_of(fact)
            _add(overall, slots, sign)
            _add(tracks[track], slots, sign)
            for level in range(PARENTS):
                if parents[track, level]:
                    table = artists if level == ARTIST else tags
                    _add(table[parents[track, level] - 1], slots, sign)


@kernel
def _reparent(tables: Tables, tracks: Array, new_parents: Array) -> None:
    _, _, by_track, artists, tags, parents = tables
    for i, track in enumerate(tracks):
        row = by_track[track]
        for level in range(PARENTS):
            table = artists if level == ARTIST else tags
            old, new = parents[track, level], new_parents[i, level]
            parents[track, level] = new
            if old == new or not row[TOTAL]:
                continue
            # A row that may have halved holds only some of these plays, and will fade anyway.
            if old and table[old - 1, TOTAL] < HALVE_AT // 2:
                for slot in range(SLOTS + 1):
                    table[old - 1, slot] -= min(row[slot], table[old - 1, slot])
            if new:
                halves = int(table[new - 1, TOTAL] + row[TOTAL] >= HALVE_AT)
                for slot in range(SLOTS + 1):
                    summed = table[new - 1, slot] + row[slot]
                    table[new - 1, slot] = min(summed >> halves, HALVE_AT)
