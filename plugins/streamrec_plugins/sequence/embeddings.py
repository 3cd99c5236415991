"""Online training of the embeddings, by Adagrad on a sampled softmax.

Each rating that follows another is trained on, and so is an earlier one drawn from the histories,
so that older patterns aren't forgotten. Plays are not trained on: an update costs more than the
rest of a play's processing, and adds no accuracy on logs of plays.
"""

import math

import numpy as np

from streamrec import Batch
from streamrec.toolkit import (
    FIRST_RATING,
    FULL_LIKING,
    LENGTH,
    START,
    Array,
    Ragged,
    Saved,
    grown,
    kernel,
    place_of,
)
from streamrec_plugins.common.indexing import Lists
from streamrec_plugins.sequence import embedding_model as model

NEGATIVES = 128  # half drawn by popularity, half uniformly
RESERVOIR = 1 << 16
RATE, BIAS_RATE, DISTANCE_RATE, GATE_RATE = 0.15, 0.2, 0.02, 0.1
WEIGHT_DECAY = 0.01
RATINGS, SLOTS_USED, RANDOM_STATE = range(3)  # the entries of `counters`

type Parameters = tuple[Array, Array, Array, Array]  # slots, embeddings, gates, their Adagrad sums


class Embeddings(Saved):
    """Only rated tracks have an embedding. `slots` gives a track's, and slot 0 stays all zeros."""

    saved = ("slots", "table", "gates", "gate_squares", "reservoir", "counters", "after_rating")
    saved_as = {"table": "models", "after_rating": "rating"}

    def __init__(self) -> None:
        self.slots = np.zeros(0, np.int32)
        self.table = np.zeros(1, model.EMBEDDING)
        decay = np.linspace(0.35, 0.95, model.DIMENSIONS)  # each dimension starts with its own rate
        self.gates = np.zeros((model.GATES, model.DIMENSIONS), np.float32)
        distances = np.arange(model.WINDOW)[:, None]
        self.gates[: model.WINDOW] = decay**distances * np.sqrt(1 - decay**2)
        self.gates[model.TIME_GATES : model.LIKING_GATES] = 1
        self.gate_squares = np.zeros(model.GATES, np.float32)
        self.reservoir = np.zeros((RESERVOIR, 2), np.int32)  # sampled ratings: slot and listener
        self.after_rating = np.zeros(0, np.bool_)  # by listener: their last step was a rating
        self.counters = np.array([0, 1, 1], np.int64)

    def grow(self, tracks: int, listeners: int) -> None:
        self.slots = grown(self.slots, tracks)
        self.after_rating = grown(self.after_rating, listeners)

    def learn(self, batch: Batch, histories: Ragged) -> None:
        indices = _consecutive_ratings(self.after_rating, batch.listeners, batch.rows, batch.steps)
        if len(indices):
            self.table = grown(self.table, int(self.counters[SLOTS_USED]) + len(indices))
            parameters = self.slots, self.table, self.gates, self.gate_squares
            ratings = batch.listeners[indices], batch.rows[indices]
            lists = histories.spans, histories.data
            _learn(parameters, self.reservoir, self.counters, lists, *ratings)

    def forget(self, listener: int) -> None:
        self.after_rating[listener] = False
        self.reservoir[self.reservoir[:, 1] == listener, 1] = -1

    def hidden_vector(self, history: Array, time: float) -> Array:
        return model.encode(self.table, self.gates, model.recent_inputs(self.slots, history, time))


@kernel
def _consecutive_ratings(after_rating: Array, listeners: Array, rows: Array, steps: Array) -> Array:
    """Return the indices of the steps that are ratings, and that follow another."""
    indices, size = np.empty(len(steps), np.int64), 0
    for at in steps:
        is_rating = rows[at]["kind"] == FIRST_RATING
        indices[size] = at
        size += is_rating & after_rating[listeners[at]]
        after_rating[listeners[at]] = is_rating
    return indices[:size]


@kernel
def _random_below(counters: Array, below: int) -> int:
    """A linear congruential generator, whose state is saved with the model."""
    counters[RANDOM_STATE] = counters[RANDOM_STATE] * 6364136223846793005 + 1442695040888963407
    return int((counters[RANDOM_STATE] >> 33 & 0x7FFFFFFF) * below >> 31)


@kernel
def _register(
    slots: Array, table: Array, reservoir: Array, counters: Array, listener: int, row: Array
) -> None:
    """Count a rating, give its track an embedding if it has none, and update the reservoir."""
    if not slots[row["track"]]:
        slots[row["track"]] = counters[SLOTS_USED]
        embedding = table[counters[SLOTS_USED]]
        counters[SLOTS_USED] += 1
        for d in range(model.DIMENSIONS):
            value = (_random_below(counters, 2001) - 1000) * 1.7e-4
            embedding[model.OUTPUT][d] = embedding[model.INPUT][d] = value
    slot = slots[row["track"]]
    table[slot]["count"] += 1
    table[slot]["liking"] += row["liking"] / FULL_LIKING
    seen = counters[RATINGS]
    at = seen if seen < RESERVOIR else _random_below(counters, min(seen, 1 << 31))
    if at < RESERVOIR:
        reservoir[at, 0], reservoir[at, 1] = slot, listener
    counters[RATINGS] += 1


@kernel
def _learn(
    parameters: Parameters, reservoir: Array, counters: Array, lists: Lists, who: Array, rows: Array
) -> None:
    (spans, histories), slots = lists, parameters[0]
    for i, row in enumerate(rows):
        _register(slots, parameters[1], reservoir, counters, who[i], row)
        history = histories[spans[who[i], START] :][: spans[who[i], LENGTH]]
        at = place_of(history, int(row["time"]), row["track"])
        if at >= 0:  # or the same batch has replaced it
            _train_on(parameters, reservoir, counters, history[: at + 1])
        listener = reservoir[_random_below(counters, min(counters[RATINGS], RESERVOIR)), 1]
        if listener >= 0 and spans[listener, LENGTH]:
            start = spans[listener, START]
            at = start + _random_below(counters, spans[listener, LENGTH])
            if histories[at]["kind"] == FIRST_RATING and slots[histories[at]["track"]]:
                _train_on(parameters, reservoir, counters, histories[start : at + 1])


@kernel
def _train_on(parameters: Parameters, reservoir: Array, counters: Array, history: Array) -> None:
    """Learn to predict the last row of a history from those before it."""
    slots, table, gates, gate_squares = parameters
    last, gradient = history[len(history) - 1], np.empty(model.DIMENSIONS, np.float32)
    samples, errors = np.empty(NEGATIVES + 1, np.int64), np.empty(NEGATIVES + 1, np.float32)
    samples[0] = slots[last["track"]]
    for k in range(1, NEGATIVES + 1, 2):
        samples[k] = reservoir[_random_below(counters, min(counters[RATINGS], RESERVOIR)), 0]
        samples[k + 1] = 1 + _random_below(counters, counters[SLOTS_USED] - 1)
    inputs = model.recent_inputs(slots, history[:-1], last["time"])
    hidden = model.encode(table, gates, inputs)
    _softmax_errors(table, counters, hidden, inputs, samples, errors)
    _update_outputs(table, hidden, samples, errors, gradient)
    for k in range(len(inputs)):
        if inputs[k, 0]:
            used = k, inputs[k, 1], inputs[k, 2]
            _update_input(table[inputs[k, 0]], gates, gate_squares, used, gradient)


@kernel
def _softmax_errors(
    table: Array, counters: Array, hidden: Array, inputs: Array, samples: Array, errors: Array
) -> None:
    """Write each sample's softmax probability, less 1 for the first, which is the positive."""
    known = np.zeros(model.WINDOW + 1, np.int64)
    for k in range(len(inputs)):
        known[k] = inputs[k, 0]
    known[model.WINDOW] = samples[0]
    best, total = np.float32(-np.inf), np.float32(0)
    for k, slot in enumerate(samples):
        rated = 0
        for j in range(model.WINDOW + 1):
            rated += known[j] == slot
        score = model.dot(hidden, table[slot][model.OUTPUT]) + table[slot]["bias"]
        errors[k] = -np.inf if k and rated else score  # a track just rated is no negative
        best = max(best, errors[k])
    for k, slot in enumerate(samples):
        sampling_rate = table[slot]["count"] / counters[RATINGS] + 1 / counters[SLOTS_USED]
        errors[k] = math.exp(errors[k] - best) / sampling_rate if errors[k] - best > -40 else 0
        total += errors[k]
    for k in range(len(errors)):
        errors[k] = errors[k] / total - (k == 0)


@kernel
def _update_outputs(
    table: Array, hidden: Array, samples: Array, errors: Array, gradient: Array
) -> None:
    """Update the samples' output vectors, and write the loss's gradient at the hidden vector."""
    size, threshold = model.dot(hidden, hidden) / model.DIMENSIONS, np.float32(0.3 / NEGATIVES)
    carried = threshold / 2  # tiny errors are summed until they are worth an update
    gradient[:] = 0
    for k, slot in enumerate(samples):
        error = errors[k]
        if k and error < threshold:
            carried += error
            if carried < threshold:
                continue
            error, carried = carried, np.float32(0)
        embedding = table[slot]
        output, squares = embedding[model.OUTPUT], embedding["squares"]
        squares[0] += error * error * size
        squares[1] += error * error
        step = np.float32(RATE * error / math.sqrt(squares[0] + 0.1))
        kept = np.float32(1 - WEIGHT_DECAY * abs(step))
        for d in range(model.DIMENSIONS):
            gradient[d] += np.float32(error) * output[d]
            output[d] = output[d] * kept - step * hidden[d]
        embedding["bias"] -= BIAS_RATE * error / math.sqrt(squares[1] + 1)


@kernel
def _update_input(
    embedding: Array, gates: Array, squares: Array, used: tuple[int, int, int], gradient: Array
) -> None:
    """Update one step's input vector, and the three gates that scaled it."""
    vector = embedding[model.INPUT]
    distance, time, liking = gates[used[0]], gates[used[1]], gates[used[2]]
    gradients = np.empty((3, model.DIMENSIONS), np.float32)  # input, distance gate, the other gates
    for d in range(model.DIMENSIONS):
        passed = gradient[d] * (time[d] + liking[d])
        gradients[0, d], gradients[1, d] = passed * distance[d], passed * vector[d]
        gradients[2, d] = gradient[d] * vector[d] * distance[d]
    _adagrad(vector, gradients[0], embedding["squares"][2:], RATE)
    _adagrad(distance, gradients[1], squares[used[0] :], DISTANCE_RATE)
    _adagrad(time, gradients[2], squares[used[1] :], GATE_RATE)
    _adagrad(liking, gradients[2], squares[used[2] :], GATE_RATE)


@kernel
def _adagrad(vector: Array, gradient: Array, squares: Array, rate: float) -> None:
    """Take an Adagrad step. `squares[0]` is the vector's sum of squared gradients."""
    squares[0] += model.dot(gradient, gradient) / model.DIMENSIONS
    step = np.float32(rate / math.sqrt(squares[0] + 0.1))
    for d in range(model.DIMENSIONS):
        vector[d] -= step * gradient[d]
