"""An inverted index from each track to its audiences: its latest fans and its latest raters."""

import numpy as np

from streamrec.toolkit import CLEARED, LENGTH, START, Array, Ragged, Saved, grown, is_play, kernel

# The time, in whole seconds, locates the event in the listener's history.
MEMBER = np.dtype([("listener", "i4"), ("time", "u4")])
FANS, RATERS = range(2)  # a fan played the track through, or rated it well
MAX_MEMBERS = (40, 64)
LAST_SECOND = 2**32 - 1


class Audiences(Saved):
    """List `2 * track + FANS` or `RATERS` holds the latest listeners, each once."""

    saved = ("members", "sizes")
    saved_as = {"members": "seats"}

    def __init__(self) -> None:
        self.members = Ragged(MEMBER)
        self.sizes = np.zeros(0, np.int32)  # including the members who have been evicted

    def grow(self, tracks: int) -> None:
        self.members.grow(2 * tracks)
        self.sizes = grown(self.sizes, 2 * tracks)

    def of(self, track: int, role: int) -> Array:
        return self.members[2 * track + role]

    def size(self, tracks: Array, role: int) -> Array:
        sizes: Array = self.sizes[2 * tracks + role]
        return sizes

    def draw_fans(self, tracks: Array, random: np.random.Generator) -> Array:
        """Return a fan of each track, or -1."""
        spans, fans = self.members.spans[2 * tracks + FANS], np.full(len(tracks), -1, np.int32)
        some = spans[:, LENGTH] > 0
        indices = spans[some, START] + random.integers(spans[some, LENGTH])
        fans[some] = self.members.data["listener"][indices]
        return fans

    def learn(self, listeners: Array, rows: Array) -> None:
        self.members.reserve(_lists_to_grow(self.members.spans, rows))
        _learn(self.members.spans, self.members.data, self.sizes, listeners, rows)


@kernel
def _qualifies(kind: int, liking: int, role: int) -> bool:
    return kind != CLEARED and (liking > 0 if role == FANS else not is_play(kind))


@kernel
def _lists_to_grow(spans: Array, rows: Array) -> Array:
    """Return the list that each row may lengthen."""
    keys, count = np.empty(2 * len(rows) + 1, np.int32), 0
    for row in rows:
        for role in range(2):
            if _qualifies(row["kind"], row["liking"], role):
                keys[count] = key = 2 * row["track"] + role
                count += spans[key, LENGTH] < MAX_MEMBERS[role]
    return keys[:count]


@kernel
def _learn(spans: Array, members: Array, sizes: Array, listeners: Array, rows: Array) -> None:
    for i, row in enumerate(rows):
        listener, second = listeners[i], int(min(max(row["time"], 0.0), LAST_SECOND))
        for role in range(2):
            key = 2 * row["track"] + role
            if not _qualifies(row["kind"], row["liking"], role):
                if not is_play(row["kind"]):
                    _remove(spans, members, sizes, key, listener)
                continue
            start, length = spans[key, START], spans[key, LENGTH]
            at, oldest = -1, np.uint32(LAST_SECOND)
            for j in range(start, start + length):
                at = j if members[j]["listener"] == listener else at
                oldest = min(oldest, members[j]["time"])
            if at < 0:
                sizes[key] += 1
                if length < MAX_MEMBERS[role]:
                    at = start + length
                    spans[key, LENGTH] += 1
                else:
                    at = start
                    while members[at]["time"] != oldest:
                        at += 1
            if second >= members[at]["time"]:  # an unused entry's time is zero
                members[at]["listener"], members[at]["time"] = listener, second


@kernel
def _remove(spans: Array, members: Array, sizes: Array, key: int, listener: int) -> None:
    last = spans[key, START] + spans[key, LENGTH] - 1
    for at in range(spans[key, START], last + 1):
        if members[at]["listener"] == listener:
            members[at] = members[last]
            members[last]["listener"], members[last]["time"] = 0, 0
            spans[key, LENGTH] -= 1
            sizes[key] -= 1
            return
