"""For each track, its latest listeners and its latest raters."""

import numpy as np

from streamrec.toolkit import (
    CLEARED,
    LENGTH,
    START,
    Array,
    Ragged,
    Saved,
    grown,
    is_play,
    kernel,
)

# The time, in whole seconds, leads back to the place in the listener's history.
SEAT = np.dtype([("listener", "i4"), ("time", "u4")])
FANS, RATERS = range(2)  # a fan played the track through, or rated it well
MOST_SEATS = (40, 64)
LAST_SECOND = 2**32 - 1


class Audiences(Saved):
    """List `2 * track + FANS` or `RATERS` has one seat for each listener, and keeps the latest."""

    saved = ("seats", "sizes")

    def __init__(self) -> None:
        self.seats = Ragged(SEAT)
        self.sizes = np.zeros(0, np.int32)  # counting those who have lost their seat

    def grow(self, tracks: int) -> None:
        self.seats.grow(2 * tracks)
        self.sizes = grown(self.sizes, 2 * tracks)

    def of(self, track: int, role: int) -> Array:
        return self.seats[2 * track + role]

    def size(self, tracks: Array, role: int) -> Array:
        sizes: Array = self.sizes[2 * tracks + role]
        return sizes

    def draw_fans(self, tracks: Array, random: np.random.Generator) -> Array:
        """Return a fan of each track, or -1."""
        spans, fans = self.seats.spans[2 * tracks + FANS], np.full(len(tracks), -1, np.int32)
        some = spans[:, LENGTH] > 0
        places = spans[some, START] + random.integers(spans[some, LENGTH])
        fans[some] = self.seats.data["listener"][places]
        return fans

    def learn(self, listeners: Array, rows: Array) -> None:
        seats = self.seats
        seats.reserve(_growing(seats.spans, rows))
        _learn(seats.spans, seats.data, self.sizes, listeners, rows)


@kernel
def _joins(kind: int, liking: int, role: int) -> bool:
    return kind != CLEARED and (liking > 0 if role == FANS else not is_play(kind))


@kernel
def _growing(spans: Array, rows: Array) -> Array:
    """Return the list that each row may lengthen."""
    keys, count = np.empty(2 * len(rows) + 1, np.int32), 0
    for row in rows:
        for role in range(2):
            if _joins(row["kind"], row["liking"], role):
                keys[count] = key = 2 * row["track"] + role
                count += spans[key, LENGTH] < MOST_SEATS[role]
    return keys[:count]


@kernel
def _learn(spans: Array, seats: Array, sizes: Array, listeners: Array, rows: Array) -> None:
    for i, row in enumerate(rows):
        listener, second = listeners[i], int(min(max(row["time"], 0.0), LAST_SECOND))
        for role in range(2):
            key = 2 * row["track"] + role
            if not _joins(row["kind"], row["liking"], role):
                if not is_play(row["kind"]):
                    _leave(spans, seats, sizes, key, listener)
                continue
            start, length = spans[key, START], spans[key, LENGTH]
            at, oldest = -1, np.uint32(LAST_SECOND)
            for j in range(start, start + length):
                at = j if seats[j]["listener"] == listener else at
                oldest = min(oldest, seats[j]["time"])
            if at < 0:
                sizes[key] += 1
                if length < MOST_SEATS[role]:
                    at = start + length
                    spans[key, LENGTH] += 1
                else:
                    at = start
                    while seats[at]["time"] != oldest:
                        at += 1
            if second >= seats[at]["time"]:  # a free seat's time is zero
                seats[at]["listener"], seats[at]["time"] = listener, second


@kernel
def _leave(spans: Array, seats: Array, sizes: Array, key: int, listener: int) -> None:
    last = spans[key, START] + spans[key, LENGTH] - 1
    for at in range(spans[key, START], last + 1):
        if seats[at]["listener"] == listener:
            seats[at] = seats[last]
            seats[last]["listener"], seats[last]["time"] = 0, 0
            spans[key, LENGTH] -= 1
            sizes[key] -= 1
            return
