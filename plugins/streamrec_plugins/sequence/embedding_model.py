"""Track embeddings that predict the next track to be rated from the last sixteen steps.

As in word2vec, a track has an input and an output vector. The hidden vector sums the steps' input
vectors, each scaled in every dimension by learned gates:

    hidden = sum of input * gate[distance] * (gate[time since] + gate[liking])
    logit(track) = hidden · output + bias
"""

import math

import numpy as np

from streamrec.toolkit import FULL_LIKING, LAST_STEP, Array, is_play, kernel, look_up, signal_rows

SIGNALS = {
    "embedding": 0.3,  # the log probability
    "embedding fit": 0.0,  # the logit, less the bias
    "embedding likeness": 0.0,  # the cosine with the last step's track
    "rating gap": 0.0,  # between the track's mean rating and the one just given
}
ROW = signal_rows(SIGNALS)
DIMENSIONS, WINDOW = 128, 16
SCORE_WEIGHT = 4.0  # of a probability, in `sequence`'s own score

# The first row of each kind of gate. Those for the distances come before them.
TIME_GATES = WINDOW  # no time, then buckets each four times as long, up to a day and more
LIKING_GATES = TIME_GATES + 10  # five levels of rating, then a play
GATES = LIKING_GATES + 6

INPUT, OUTPUT = "cue", "answer"  # the names of these fields in snapshots
EMBEDDING = np.dtype(
    [
        (OUTPUT, "f4", (DIMENSIONS,)),
        ("bias", "f4"),
        ("count", "f4"),  # of its ratings
        ("liking", "f4"),  # the sum over them
        ("squares", "f4", (3,)),  # Adagrad's sums, for the output, the bias and the input
        ("padding", "f4", (10,)),  # to a whole cache line
        (INPUT, "f4", (DIMENSIONS,)),
    ]
)

type Lookup = tuple[Array, Array]  # each track's slot, and the table of embeddings


@kernel
def dot(left: Array, right: Array) -> np.float32:
    total = np.float32(0)
    for d in range(DIMENSIONS):
        total += left[d] * right[d]
    return total


@kernel
def recent_inputs(slots: Array, history: Array, time: float) -> Array:
    """Return a slot, a time gate and a liking gate for each of the last steps, latest first."""
    inputs, found = np.empty((WINDOW, 3), np.int64), 0
    for j in range(len(history) - 1, max(len(history) - 8 * WINDOW, 0) - 1, -1):
        row = history[j]
        if row["kind"] <= LAST_STEP:
            bucket = math.ceil(math.log2(1 + max(time - row["time"], 0.0)) / 2)
            level = 5 if is_play(row["kind"]) else round(2 + 2 * row["liking"] / FULL_LIKING)
            inputs[found, 0] = slots[row["track"]]
            inputs[found, 1] = min(TIME_GATES + bucket, LIKING_GATES - 1)
            inputs[found, 2] = LIKING_GATES + level
            found += 1
            if found == WINDOW:
                break
    return inputs[:found]


@kernel
def encode(table: Array, gates: Array, inputs: Array) -> Array:
    hidden = np.zeros(DIMENSIONS, np.float32)
    for k in range(len(inputs)):
        vector = table[inputs[k, 0]][INPUT]
        time, liking = gates[inputs[k, 1]], gates[inputs[k, 2]]
        for d in range(DIMENSIONS):
            hidden[d] += vector[d] * gates[k, d] * (time[d] + liking[d])
    return hidden


@kernel
def add_probabilities(
    lookup: Lookup, hidden: Array, heard: Array, tracks: Array, scores: Array
) -> float:
    """Add each track's softmax probability, weighted, to its score. Return the log normaliser.

    Tracks in the tally `heard` get none: only first ratings were learned from.
    """
    slots, table = lookup
    odds, total = np.zeros(len(tracks)), 1e-3
    for i, track in enumerate(tracks):
        if slots[track] and look_up(heard, track) < 0:
            embedding = table[slots[track]]
            logit = dot(hidden, embedding[OUTPUT]) + embedding["bias"]
            odds[i] = math.exp(min(logit, np.float32(60)))
            total += odds[i]
    for i in range(len(tracks)):
        scores[i] += SCORE_WEIGHT * odds[i] / total
    return math.log(total)


@kernel
def write_signals(
    lookup: Lookup, hidden: Array, log_normaliser: float, last: Array, tracks: Array, rows: Array
) -> None:
    slots, table = lookup
    previous = table[slots[last["track"]]][OUTPUT]
    scale = 1 / math.sqrt(dot(previous, previous) + 1e-6)
    for i, track in enumerate(tracks):
        if slots[track]:
            embedding = table[slots[track]]
            output = embedding[OUTPUT]
            fit, norm = dot(hidden, output), math.sqrt(dot(output, output))
            rows[ROW.embedding, i] = max(fit + embedding["bias"] - log_normaliser + 10, 0) / 2
            rows[ROW.embedding_fit, i] = fit / 3
            rows[ROW.embedding_likeness, i] = 2 * scale * dot(previous, output) / norm
            mean = embedding["liking"] / (embedding["count"] + 3)
            rows[ROW.rating_gap, i] = 2 * abs(mean - last["liking"] / FULL_LIKING)
