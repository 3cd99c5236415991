"""How often each fact of a context held when each track, artist and tag was played."""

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

# A row has the total, then a counter for each fact. The facts of the time come first, and keep
# theirs to themselves. The others take turns, so that beyond the 52nd they share.
TOTAL, SLOTS = 0, 63
TIMES = len(DAYTIMES) + len(WEEKDAYS)
FULL = 60_000  # a row halves at this total

# A track's links, from the broadest: its second tag, its first, and its lead artist.
TAGS = ARTIST = 2
LINKS = 3


class Counts(Saved):
    """A tag's or an artist's row sums those of the tracks that are linked to it."""

    saved = ("facts", "all", "tracks", "artists", "tags", "links")

    def __init__(self, state: State) -> None:
        self.state = state
        self.facts = np.zeros(TIMES, np.int64)  # the plays with each fact, which never halve
        self.all = np.zeros(SLOTS + 1, np.uint16)
        self.tracks, self.artists, self.tags = (
            np.zeros((0, SLOTS + 1), np.uint16) for _ in range(3)
        )
        self.links = np.zeros((0, LINKS), np.int32)  # each an index plus one; 0 for none

    @property
    def arrays(self) -> tuple[Array, Array, Array, Array, Array, Array]:
        """What the kernels take first."""
        return self.facts, self.all, self.tracks, self.artists, self.tags, self.links

    def grow(self) -> None:
        size = len(self.state.catalogue)
        self.tracks, self.links = grown(self.tracks, size), grown(self.links, size)

    def describe(self, tracks: Array) -> None:
        """Link the tracks to the tags and artists that they now have, and move their plays."""
        catalogue = self.state.catalogue
        self.artists = grown(self.artists, len(catalogue.artists))
        self.tags = grown(self.tags, len(catalogue.tags))
        links = np.zeros((len(tracks), LINKS), np.int32)
        links[:, ARTIST] = catalogue.lead_artist[tracks] + 1
        tags, owners = catalogue.tags.of_track.gather(tracks)
        ranks = np.arange(len(tags)) - owners.searchsorted(owners)
        first = ranks < TAGS
        links[owners[first], TAGS - 1 - ranks[first]] = tags[first] + 1
        _relink(self.tracks, self.artists, self.tags, self.links, tracks, links)

    def count(self, rows: Array, sign: int) -> None:
        """Add history rows or, with a sign of -1, take them back."""
        contexts = self.state.contexts
        self.facts = grown(self.facts, len(contexts.facts))
        _count(*self.arrays, contexts.arrays, rows, sign)


@kernel
def is_counted(kind: int, liking: int) -> bool:
    return kind <= LAST_STEP and liking > 0


@kernel
def slot_of(fact: int) -> int:
    return 1 + (fact if fact < SLOTS else TIMES + (fact - TIMES) % (SLOTS - TIMES))


@kernel
def share_of_slot(plays: Array, fact: int) -> float:
    """Return how much of what the fact's counter holds is the fact's own."""
    if fact < TIMES:
        return 1.0
    shared = 1
    for other in range(slot_of(fact) - 1, len(plays), SLOTS - TIMES):
        shared += plays[other]
    return float((1 + (plays[fact] if fact < len(plays) else 0)) / shared)


@kernel
def _add(row: Array, slots: Array, sign: int) -> None:
    if sign < 0 and not row[TOTAL]:
        return
    for slot in slots:
        row[slot] = min(max(row[slot] + sign, 0), FULL)
    row[TOTAL] += sign
    if row[TOTAL] >= FULL:
        for slot in range(SLOTS + 1):
            row[slot] //= 2


@kernel
def _count(
    plays: Array,
    everyone: Array,
    tracks: Array,
    artists: Array,
    tags: Array,
    links: Array,
    situations: tuple[Array, Array, Array],
    rows: Array,
    sign: int,
) -> None:
    room, last = np.empty(MAX_FACTS, np.int32), len(rows) - 1
    for i, row in enumerate(rows):
        later, soon = rows[min(i + 8, last)]["track"], rows[min(i + 4, last)]["track"]
        prefetch(links, later)
        prefetch(tracks, later)
        prefetch(artists, links[soon, ARTIST] - 1)
        prefetch(tags, links[soon, TAGS - 1] - 1)
        if is_counted(row["kind"], row["liking"]):
            track = row["track"]
            slots = room[: facts_of(situations, row["situation"], row["moment"], room)]
            for j, fact in enumerate(slots):
                plays[fact] += sign
                slots[j] = slot_of(fact)
            _add(everyone, slots, sign)
            _add(tracks[track], slots, sign)
            if links[track, ARTIST]:
                _add(artists[links[track, ARTIST] - 1], slots, sign)
            for link in range(TAGS):
                if links[track, link]:
                    _add(tags[links[track, link] - 1], slots, sign)


@kernel
def _relink(
    by_track: Array, artists: Array, tags: Array, links: Array, tracks: Array, new_links: Array
) -> None:
    for i, track in enumerate(tracks):
        row = by_track[track]
        for link in range(LINKS):
            table = artists if link == ARTIST else tags
            old, new = links[track, link], new_links[i, link]
            links[track, link] = new
            if old == new or not row[TOTAL]:
                continue
            # A row that may have halved holds only some of these plays, and will fade anyway.
            if old and table[old - 1, TOTAL] < FULL // 2:
                for slot in range(SLOTS + 1):
                    table[old - 1, slot] -= min(row[slot], table[old - 1, slot])
            if new:
                halves = int(table[new - 1, TOTAL] + row[TOTAL] >= FULL)
                for slot in range(SLOTS + 1):
                    table[new - 1, slot] = min((table[new - 1, slot] + row[slot]) >> halves, FULL)
