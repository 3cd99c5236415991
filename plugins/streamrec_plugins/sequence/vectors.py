"""Vectors that predict the next track to be rated from the last sixteen steps.

Each step adds its track's `cue` to the query, scaled in every dimension by learned *gates*:

    query = sum of cue * gate[distance] * (gate[time since] + gate[liking])

A track's score is the query times its `answer`, plus its bias.
"""

import math

import numpy as np

from streamrec.toolkit import FULL_LIKING, LAST_STEP, Array, is_play, kernel, look_up

WIDTH, REACH = 128, 16
SIGNALS = 4

# Where each kind of gate begins. The distances come first.
TIMES = REACH  # no time at all, then spans that each are four times longer, up to a day and more
LIKINGS = TIMES + 10  # five levels of rating, then a play
GATES = LIKINGS + 6

MODEL = np.dtype(
    [
        ("answer", "f4", (WIDTH,)),
        ("bias", "f4"),
        ("count", "f4"),
        ("liking", "f4"),  # the sum over its ratings
        ("squares", "f4", (3,)),  # Adagrad's sums, for the answer, the bias and the cue
        ("padding", "f4", (10,)),  # to a whole cache line
        ("cue", "f4", (WIDTH,)),
    ]
)


@kernel
def dot(left: Array, right: Array) -> np.float32:
    total = np.float32(0)
    for d in range(WIDTH):
        total += left[d] * right[d]
    return total


@kernel
def latest_cues(slots: Array, history: Array, time: float) -> Array:
    """Return a slot, a time gate and a liking gate for each of the last steps, latest first."""
    cues, found = np.empty((REACH, 3), np.int64), 0
    for j in range(len(history) - 1, max(len(history) - 8 * REACH, 0) - 1, -1):
        row = history[j]
        if row["kind"] <= LAST_STEP:
            span = math.ceil(math.log2(1 + max(time - row["time"], 0.0)) / 2)
            level = 5 if is_play(row["kind"]) else round(2 + 2 * row["liking"] / FULL_LIKING)
            cues[found, 0] = slots[row["track"]]
            cues[found, 1], cues[found, 2] = min(TIMES + span, LIKINGS - 1), LIKINGS + level
            found += 1
            if found == REACH:
                break
    return cues[:found]


@kernel
def query_of(models: Array, gates: Array, cues: Array) -> Array:
    query = np.zeros(WIDTH, np.float32)
    for k in range(len(cues)):
        cue, time, liking = models[cues[k, 0]]["cue"], gates[cues[k, 1]], gates[cues[k, 2]]
        for d in range(WIDTH):
            query[d] += cue[d] * gates[k, d] * (time[d] + liking[d])
    return query


@kernel
def add_chances(
    slots: Array,
    models: Array,
    query: Array,
    heard: Array,
    tracks: Array,
    scores: Array,
    weight: float,
) -> float:
    """Add `weight` times each track's softmax chance to its score. Return the log of the sum.

    Tracks in the tally `heard` get none: only first ratings were learned from.
    """
    odds, total = np.zeros(len(tracks)), 1e-3
    for i, track in enumerate(tracks):
        if slots[track] and look_up(heard, track) < 0:
            model = models[slots[track]]
            odds[i] = math.exp(min(dot(query, model["answer"]) + model["bias"], np.float32(60)))
            total += odds[i]
    for i in range(len(tracks)):
        scores[i] += weight * odds[i] / total
    return math.log(total)


@kernel
def write_signals(
    slots: Array,
    models: Array,
    query: Array,
    log_sum: float,
    last: Array,
    tracks: Array,
    signals: Array,
) -> None:
    """The rows: the log chance; its part from the query; likeness to the last step; and how near
    the track's mean rating is to the one just given."""
    previous = models[slots[last["track"]]]["answer"]
    scale = 1 / math.sqrt(dot(previous, previous) + 1e-6)
    for i, track in enumerate(tracks):
        if slots[track]:
            model = models[slots[track]]
            answer = model["answer"]
            fit = dot(query, answer)
            signals[0, i] = max(fit + model["bias"] - log_sum + 10, 0) / 2
            signals[1, i] = fit / 3
            signals[2, i] = 2 * scale * dot(previous, answer) / math.sqrt(dot(answer, answer))
            mean = model["liking"] / (model["count"] + 3)
            signals[3, i] = 2 * abs(mean - last["liking"] / FULL_LIKING)
