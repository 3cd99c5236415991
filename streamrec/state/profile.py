"""A listener's decayed profile, worked out from their history when a request needs it."""

import math
from typing import NamedTuple

import numpy as np

from streamrec.arrays import Array
from streamrec.arrays.kernels import kernel
from streamrec.arrays.tally import keys_of, new_tally, place
from streamrec.state.history import CLEARED, FULL_LIKING, LAST_STEP, SKIP, is_play, steps_before

SPAN = 3000  # the latest events that make up a profile
RECENT = 32


class Profile(NamedTuple):
    """One entry per track in the latest `SPAN` events, the most recent first.

    `weights` is the signed sum of plays, skips and the rating, each halved for every half-life
    before the listener's latest event. So a log from years ago is as personal as today's.
    """

    tracks: Array
    weights: Array
    plays: Array  # not counting skips
    skips: Array
    liking: Array  # of the standing rating, from -1 to 1; 0 if there is none
    last_times: Array
    events_ago: Array
    tally: Array  # finds a track's place in these arrays
    recent: Array  # the latest steps, latest first, with repeats
    in_session: int  # how many of those belong to the session under way
    repeat_share: float  # how much of the latest listening went to tracks already heard

    @classmethod
    def of(cls, history: Array, time: float, half_life: float) -> Profile:
        return cls(*_summarise(history[-SPAN:], time, math.log(2) / half_life))


@kernel
def _summarise(
    history: Array, time: float, rate: float
) -> tuple[Array, Array, Array, Array, Array, Array, Array, Array, Array, int, float]:
    size = len(history)
    tally = new_tally(size)
    sums = np.zeros((4, size), np.float32)
    weights, plays, skips, liking = sums[0], sums[1], sums[2], sums[3]
    last_times, events_ago = np.empty(size), np.empty(size, np.int32)
    latest_step = np.full(size, -1, np.int32)
    count, repeats, steps = 0, 0.0, 1.0
    for ago in range(size):
        row = history[size - 1 - ago]
        if row["kind"] == CLEARED:
            continue
        at = place(tally, row["track"])
        if at == count:
            last_times[at], events_ago[at] = row["time"], ago
            count += 1
        decay = math.exp(np.float32((row["time"] - history[size - 1]["time"]) * rate))
        weights[at] += decay * row["liking"] / FULL_LIKING
        if not is_play(row["kind"]):
            liking[at] = row["liking"] / FULL_LIKING
        elif row["kind"] == SKIP:
            skips[at] += 1
        else:
            plays[at] += 1
        if row["kind"] <= LAST_STEP:
            if latest_step[at] >= 0:
                repeats += 1 / (1 + latest_step[at] / 4) ** 2
            latest_step[at] = ago
            steps += 1 / (1 + ago / 4) ** 2
    recent = np.empty(RECENT, np.int32)
    in_session = steps_before(history, time, recent)
    found = 0
    while found < RECENT and recent[found] >= 0:
        found += 1
    return (
        keys_of(tally),
        weights[:count],
        plays[:count],
        skips[:count],
        liking[:count],
        last_times[:count],
        events_ago[:count],
        tally,
        recent[:found],
        in_session,
        repeats / steps,
    )
