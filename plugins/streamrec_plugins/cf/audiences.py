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
ROOM = LENGTH + 1
MOST_SEATS = (48, 64)
LAST_SECOND = 2**32 - 1
TIES = 500  # rows of one second that are searched for a track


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
        seats, done = self.seats, 0
        while True:
            done, cramped = _learn(seats.spans, seats.data, self.sizes, listeners, rows, done)
            if not len(cramped):
                return
            seats.reserve(cramped)

    def forget(self, listener: int, tracks: Array) -> None:
        _leave_all(self.seats.spans, self.seats.data, self.sizes, listener, tracks)


@kernel
def _learn(
    spans: Array, seats: Array, sizes: Array, listeners: Array, rows: Array, first: int
) -> tuple[int, Array]:
    """Seat the rows from `first` on, until a list lacks room. Return where that was, and the
    lists that the remaining rows may add to."""
    for i in range(first, len(rows)):
        row = rows[i]
        for role in (FANS, RATERS):
            key = 2 * row["track"] + role
            if _joins(row["kind"], row["liking"], role):
                if not _seat(spans[key], seats, sizes[key:], role, listeners[i], row["time"]):
                    return i, _joined(spans, rows[i:])
            elif not is_play(row["kind"]):
                _leave(spans[key], seats, sizes[key:], listeners[i])
    return len(rows), np.empty(0, np.int32)


@kernel
def _joins(kind: int, liking: int, role: int) -> bool:
    return kind != CLEARED and (liking > 0 if role == FANS else not is_play(kind))


@kernel
def _joined(spans: Array, rows: Array) -> Array:
    keys, count = np.empty(2 * len(rows), np.int32), 0
    for row in rows:
        for role in (FANS, RATERS):
            key = 2 * row["track"] + role
            if _joins(row["kind"], row["liking"], role) and spans[key, ROOM] < MOST_SEATS[role]:
                keys[count] = key
                count += 1
    return keys[:count]


@kernel
def _seat(span: Array, seats: Array, size: Array, role: int, listener: int, time: float) -> bool:
    second = int(min(max(time, 0.0), LAST_SECOND))
    start, end = span[START], span[START] + span[LENGTH]
    oldest, oldest_time = start, LAST_SECOND
    for at in range(start, end):
        if seats[at]["listener"] == listener:
            seats[at]["time"] = max(seats[at]["time"], second)
            return True
        if seats[at]["time"] < oldest_time:
            oldest, oldest_time = at, seats[at]["time"]
    if span[LENGTH] < MOST_SEATS[role]:
        if span[LENGTH] == span[ROOM]:
            return False
        span[LENGTH] += 1
        oldest, oldest_time = end, 0
    if second >= oldest_time:
        seats[oldest]["listener"], seats[oldest]["time"] = listener, second
    size[0] += 1
    return True


@kernel
def _leave(span: Array, seats: Array, size: Array, listener: int) -> None:
    last = span[START] + span[LENGTH] - 1
    for at in range(span[START], last + 1):
        if seats[at]["listener"] == listener:
            seats[at] = seats[last]
            seats[last]["listener"], seats[last]["time"] = 0, 0
            span[LENGTH] -= 1
            size[0] -= 1
            return


@kernel
def _leave_all(spans: Array, seats: Array, sizes: Array, listener: int, tracks: Array) -> None:
    for track in tracks:
        for key in range(2 * track, 2 * track + 2):
            _leave(spans[key], seats, sizes[key:], listener)


@kernel
def place_after(history: Array, second: float) -> int:
    """Return the place of the first row that is later than a whole second."""
    low, high = 0, len(history)
    while low < high:
        middle = (low + high) // 2
        if history[middle]["time"] < second + 1:
            low = middle + 1
        else:
            high = middle
    return low


@kernel
def place_of(history: Array, second: int, track: int) -> int:
    """Return the place of the track's row at that second, or -1."""
    end = place_after(history, second)
    for j in range(end - 1, max(end - TIES, 0) - 1, -1):
        if history[j]["track"] == track:
            return j
    return -1
