"""A listener's history: their plays and standing ratings, in the order of event time."""

import numpy as np

from streamrec.arrays import Array
from streamrec.arrays.kernels import kernel, prefetch
from streamrec.arrays.ragged import CAPACITY, LENGTH, START

# What a row records. A FIRST_RATING is one of a track that had not been played before it, so it
# stands in for a play. A CLEARED row is a tombstone for older ratings that arrive late.
PLAY, FIRST_RATING, SKIP, RATING, CLEARED = range(5)
LAST_STEP = FIRST_RATING  # kinds up to this one are steps in the listener's sequence

ROW = np.dtype(
    [
        ("time", "f8"),
        ("track", "i4"),
        ("situation", "i4"),
        ("amount", "f4"),  # the rating, or the milliseconds played; NaN if there is none
        ("liking", "i2"),  # in thousandths: 1000 for a play, negative for a skip or a dislike
        ("kind", "u1"),
        ("moment", "u1"),
    ]
)
FULL_LIKING, SKIP_LIKING = 1000, -500

# What became of an event.
FRESH, DUPLICATE, SUPERSEDED = range(3)

# Lifetime counts for each listener, and the number of plays still held.
PLAYS, SKIPS, RATINGS, HELD = range(4)

WINDOW = 16  # steps that a batch gives from before each event
LATE_WINDOW = 4  # and from after it, when it arrives late
MAX_TIES = 500  # rows that `place_of` searches, since many may share a second
SESSION_GAP = 1800.0  # seconds of silence that end a session


@kernel
def is_play(kind: int) -> bool:
    return kind in (PLAY, SKIP)


@kernel
def popularity_of(kind: int, liking: int) -> float:
    """Return what a row adds to its track's play count."""
    if is_play(kind):
        return liking / FULL_LIKING
    return 1.0 if kind == FIRST_RATING and liking > 0 else 0.0


@kernel
def record(
    spans: Array,
    data: Array,
    counts: Array,
    limit: int,
    listeners: Array,
    rows: Array,
    dated: Array,
    outcomes: Array,
    replaced: Array,
    before: Array,
    in_session: Array,
    after: Array,
) -> None:
    """Put `rows` into their listeners' histories, which have room for them.

    `replaced[i]` receives the rating that row `i` displaced or demoted, if any, and the last
    three arrays receive the steps around it.
    """
    for i, listener in enumerate(listeners):
        coming = listeners[min(i + 6, len(listeners) - 1)]
        prefetch(counts, coming)
        for back in range(0, WINDOW + 2, 3):
            prefetch(data, spans[coming, START] + spans[coming, LENGTH] - back)
        span, row, count = spans[listener], rows[i], counts[listener]
        history = data[span[START] : span[START] + span[LENGTH] + 1]  # with one free row
        at = _first_after(history[:-1], row["time"])
        if is_play(row["kind"]):
            if dated[i] and _holds_play(history[:at], row["time"], row["track"]):
                outcomes[i] = DUPLICATE
                continue
            for later in history[at : -1 if count[RATINGS] else at]:
                if later["track"] == row["track"] and later["kind"] == FIRST_RATING:
                    replaced[i] = later
                    later["kind"] = RATING
            count[PLAYS] += 1
            count[HELD] += 1
            count[SKIPS] += row["kind"] == SKIP
        else:
            standing, played = _find_rating(history[:-1], row["time"], row["track"])
            if standing >= at or (standing >= 0 and _is_same(history[standing], row)):
                outcomes[i] = SUPERSEDED
                continue
            if standing >= 0:
                replaced[i] = history[standing]
                count[RATINGS] -= history[standing]["kind"] != CLEARED
                for j in range(standing, len(history) - 2):
                    history[j] = history[j + 1]
                history, at = history[:-1], at - 1
            if row["kind"] != CLEARED:
                row["kind"] = RATING if played else FIRST_RATING
                count[RATINGS] += 1
        for j in range(len(history) - 1, at, -1):
            history[j] = history[j - 1]
        history[at] = row
        span[LENGTH] = len(history)
        in_session[i] = steps_before(history[:at], row["time"], before[i])
        _steps_after(history[at + 1 :], after[i])
        if count[HELD] > limit:
            _drop_oldest_play(history)
            span[START] += 1
            span[LENGTH] -= 1
            span[CAPACITY] -= 1
            count[HELD] -= 1


@kernel
def steps_before(history: Array, time: float, steps: Array) -> int:
    """Fill `steps` with the tracks of the last steps, latest first, then -1.

    Return how many of them belong to the session that is under way at `time`.
    """
    found, in_session, unbroken = 0, 0, True
    for j in range(len(history) - 1, max(len(history) - 8 * len(steps), 0) - 1, -1):
        row = history[j]
        unbroken = unbroken and time - row["time"] < SESSION_GAP
        time = row["time"]
        if row["kind"] <= LAST_STEP:
            steps[found] = row["track"]
            found += 1
            in_session += unbroken
            if found == len(steps):
                break
    steps[found:] = -1
    return in_session


@kernel
def windows(history: Array, before: Array, in_session: Array) -> None:
    """Give each row of a whole history the steps before it, as `record` does."""
    for i in range(len(history)):
        in_session[i] = steps_before(history[:i], history[i]["time"], before[i])


@kernel
def _steps_after(history: Array, steps: Array) -> None:
    found = 0
    for row in history[: len(steps)]:
        if row["kind"] <= LAST_STEP:
            steps[found] = row["track"]
            found += 1
    steps[found:] = -1


@kernel
def _first_after(history: Array, time: float) -> int:
    low, high = 0, len(history)
    if not high or history[high - 1]["time"] <= time:
        return high
    while low < high:
        middle = (low + high) // 2
        if history[middle]["time"] <= time:
            low = middle + 1
        else:
            high = middle
    return low


@kernel
def place_after(history: Array, second: float) -> int:
    """Return the position of the first row that is later than a whole second."""
    return _first_after(history, np.nextafter(second + 1.0, 0.0))


@kernel
def place_of(history: Array, second: int, track: int) -> int:
    """Return the position of the track's latest row in or shortly before that second, or -1."""
    end = place_after(history, second)
    for j in range(end - 1, max(end - MAX_TIES, 0) - 1, -1):
        if history[j]["track"] == track:
            return j
    return -1


@kernel
def _holds_play(history: Array, time: float, track: int) -> bool:
    j = len(history) - 1
    while j >= 0 and history[j]["time"] == time:
        if history[j]["track"] == track and is_play(history[j]["kind"]):
            return True
        j -= 1
    return False


@kernel
def _find_rating(history: Array, time: float, track: int) -> tuple[int, bool]:
    """Return the position of the track's rating or -1, and whether it was played by `time`."""
    standing, played = -1, False
    for j in range(len(history)):
        if history[j]["track"] == track:
            if not is_play(history[j]["kind"]):
                standing = j
            elif history[j]["time"] <= time:
                played = True
    return standing, played


@kernel
def _is_same(standing: Array, row: Array) -> bool:
    both_cleared = standing["kind"] == CLEARED and row["kind"] == CLEARED
    same_value = both_cleared or standing["amount"] == row["amount"]
    return bool(standing["time"] == row["time"] and same_value)


@kernel
def _drop_oldest_play(history: Array) -> None:
    """Free the first row. Ratings are never dropped, so that a dislike holds for good."""
    oldest = 0
    while not is_play(history[oldest]["kind"]):
        oldest += 1
    for j in range(oldest, 0, -1):
        history[j] = history[j - 1]
    history[:1].view(np.uint8)[:] = 0
