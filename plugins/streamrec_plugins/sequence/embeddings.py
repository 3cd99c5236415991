"""Learning the vectors from the stream.

Each rating that follows another takes an Adagrad step on a sampled softmax, and so does an earlier
one drawn from the histories, which keeps older patterns from fading. Plays take none: a step costs
more than all else that a play goes through, and adds nothing on logs of plays.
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
from streamrec_plugins.sequence.vectors import (
    GATES,
    LIKINGS,
    MODEL,
    REACH,
    TIMES,
    WIDTH,
    dot,
    latest_cues,
    query_of,
)

RIVALS = 128  # half drawn by popularity, half evenly
RESERVOIR = 1 << 16
RATE, BIAS_RATE, DISTANCE_RATE, GATE_RATE = 0.15, 0.2, 0.02, 0.1
DECAY = 0.01


class Embeddings(Saved):
    """Only rated tracks have a model. `slots` gives a track's, and slot 0 stays all zeros."""

    saved = ("slots", "models", "gates", "gate_squares", "reservoir", "counters", "rating")

    def __init__(self) -> None:
        self.slots = np.zeros(0, np.int32)
        self.models = np.zeros(1, MODEL)
        fading = np.linspace(0.35, 0.95, WIDTH)  # each dimension starts with its own memory
        self.gates = np.zeros((GATES, WIDTH), np.float32)
        self.gates[:REACH] = fading ** np.arange(REACH)[:, None] * np.sqrt(1 - fading**2)
        self.gates[TIMES:LIKINGS] = 1
        self.gate_squares = np.zeros(GATES, np.float32)
        self.reservoir = np.zeros((RESERVOIR, 2), np.int32)  # an even sample: slot and listener
        self.rating = np.zeros(0, np.bool_)  # whether each listener's last step was a rating
        self.counters = np.array([0, 1, 1], np.int64)  # ratings, slots in use, the random state

    def grow(self, tracks: int, listeners: int) -> None:
        self.slots, self.rating = grown(self.slots, tracks), grown(self.rating, listeners)

    def learn(self, batch: Batch, histories: Ragged) -> None:
        places = _runs_of_ratings(self.rating, batch.listeners, batch.rows, batch.steps)
        if len(places):
            self.models = grown(self.models, int(self.counters[1]) + len(places))
            model = self.slots, self.models, self.gates, self.gate_squares
            events = batch.listeners[places], batch.rows[places]
            _learn(model, self.reservoir, self.counters, histories.spans, histories.data, *events)

    def forget(self, listener: int) -> None:
        self.rating[listener] = False
        self.reservoir[self.reservoir[:, 1] == listener, 1] = -1

    def query(self, history: Array, time: float) -> Array:
        return query_of(self.models, self.gates, latest_cues(self.slots, history, time))


@kernel
def _runs_of_ratings(rating: Array, listeners: Array, rows: Array, steps: Array) -> Array:
    """Return the places of the steps that are ratings, and that follow another."""
    places, size = np.empty(len(steps), np.int64), 0
    for at in steps:
        is_rating = rows[at]["kind"] == FIRST_RATING
        places[size] = at
        size += is_rating & rating[listeners[at]]
        rating[listeners[at]] = is_rating
    return places[:size]


@kernel
def _draw(counters: Array, below: int) -> int:
    counters[2] = counters[2] * 6364136223846793005 + 1442695040888963407
    return int((counters[2] >> 33 & 0x7FFFFFFF) * below >> 31)


@kernel
def _enrol(
    slots: Array, models: Array, reservoir: Array, counters: Array, listener: int, row: Array
) -> int:
    if not slots[row["track"]]:
        slots[row["track"]] = counters[1]
        model = models[counters[1]]
        counters[1] += 1
        for d in range(WIDTH):
            model["answer"][d] = model["cue"][d] = (_draw(counters, 2001) - 1000) * 1.7e-4
    slot = slots[row["track"]]
    models[slot]["count"] += 1
    models[slot]["liking"] += row["liking"] / FULL_LIKING
    at = counters[0] if counters[0] < RESERVOIR else _draw(counters, min(counters[0], 1 << 31))
    if at < RESERVOIR:
        reservoir[at, 0], reservoir[at, 1] = slot, listener
    counters[0] += 1
    return int(slot)


@kernel
def _learn(
    model: tuple[Array, Array, Array, Array],
    reservoir: Array,
    counters: Array,
    spans: Array,
    histories: Array,
    listeners: Array,
    rows: Array,
) -> None:
    slots = model[0]
    for i, row in enumerate(rows):
        _enrol(slots, model[1], reservoir, counters, listeners[i], row)
        history = histories[spans[listeners[i], START] :][: spans[listeners[i], LENGTH]]
        at = place_of(history, int(row["time"]), row["track"])
        if at >= 0:  # or the same batch has replaced it
            _step(model, reservoir, counters, history[: at + 1])
        listener = reservoir[_draw(counters, min(counters[0], RESERVOIR)), 1]
        if listener >= 0 and spans[listener, LENGTH]:
            start = spans[listener, START]
            at = start + _draw(counters, spans[listener, LENGTH])
            if histories[at]["kind"] == FIRST_RATING and slots[histories[at]["track"]]:
                _step(model, reservoir, counters, histories[start : at + 1])


@kernel
def _step(
    model: tuple[Array, Array, Array, Array], reservoir: Array, counters: Array, history: Array
) -> None:
    """Learn to predict the last row of a history from those before it."""
    slots, models, gates, gate_squares = model
    last, slope = history[len(history) - 1], np.empty(WIDTH, np.float32)
    drawn, errors = np.empty(RIVALS + 1, np.int64), np.empty(RIVALS + 1, np.float32)
    drawn[0] = slots[last["track"]]
    for k in range(1, RIVALS + 1, 2):
        drawn[k] = reservoir[_draw(counters, min(counters[0], RESERVOIR)), 0]
        drawn[k + 1] = 1 + _draw(counters, counters[1] - 1)
    cues = latest_cues(slots, history[:-1], last["time"])
    query = query_of(models, gates, cues)
    _errors(models, counters, query, cues, drawn, errors)
    _step_answers(models, query, drawn, errors, slope)
    for k in range(len(cues)):
        if cues[k, 0]:
            _step_cue(models[cues[k, 0]], gates, gate_squares, (k, cues[k, 1], cues[k, 2]), slope)


@kernel
def _errors(
    models: Array, counters: Array, query: Array, cues: Array, drawn: Array, errors: Array
) -> None:
    """Write each drawn track's chance under the softmax, less 1 for the first."""
    known = np.zeros(REACH + 1, np.int64)
    for k in range(len(cues)):
        known[k] = cues[k, 0]
    known[REACH] = drawn[0]
    best, total = np.float32(-np.inf), np.float32(0)
    for k, slot in enumerate(drawn):
        rated = 0
        for j in range(REACH + 1):
            rated += known[j] == slot
        score = dot(query, models[slot]["answer"]) + models[slot]["bias"]
        errors[k] = -np.inf if k and rated else score  # what was just rated is no rival
        best = max(best, errors[k])
    for k, slot in enumerate(drawn):
        draw_chance = models[slot]["count"] / counters[0] + 1 / counters[1]
        errors[k] = math.exp(errors[k] - best) / draw_chance if errors[k] - best > -40 else 0
        total += errors[k]
    for k in range(len(errors)):
        errors[k] = errors[k] / total - (k == 0)


@kernel
def _step_answers(models: Array, query: Array, drawn: Array, errors: Array, slope: Array) -> None:
    """Move the drawn tracks' answers, and write the loss's slope along the query."""
    size, least = dot(query, query) / WIDTH, np.float32(0.3 / RIVALS)
    carried = least / 2  # tiny errors are passed on until they are worth a step
    slope[:] = 0
    for k, slot in enumerate(drawn):
        error = errors[k]
        if k and error < least:
            carried += error
            if carried < least:
                continue
            error, carried = carried, np.float32(0)
        model = models[slot]
        answer, squares = model["answer"], model["squares"]
        squares[0] += error * error * size
        squares[1] += error * error
        step = np.float32(RATE * error / math.sqrt(squares[0] + 0.1))
        kept = np.float32(1 - DECAY * abs(step))
        for d in range(WIDTH):
            slope[d] += np.float32(error) * answer[d]
            answer[d] = answer[d] * kept - step * query[d]
        model["bias"] -= BIAS_RATE * error / math.sqrt(squares[1] + 1)


@kernel
def _step_cue(
    model: Array, gates: Array, squares: Array, used: tuple[int, int, int], slope: Array
) -> None:
    """Move one step's cue, and the three gates that it went through."""
    cue, distance, time, liking = model["cue"], gates[used[0]], gates[used[1]], gates[used[2]]
    slopes = np.empty((3, WIDTH), np.float32)  # along the cue, the distance, and either other gate
    for d in range(WIDTH):
        passed = slope[d] * (time[d] + liking[d])
        slopes[0, d], slopes[1, d] = passed * distance[d], passed * cue[d]
        slopes[2, d] = slope[d] * cue[d] * distance[d]
    _descend(cue, slopes[0], model["squares"][2:], RATE)
    _descend(distance, slopes[1], squares[used[0] :], DISTANCE_RATE)
    _descend(time, slopes[2], squares[used[1] :], GATE_RATE)
    _descend(liking, slopes[2], squares[used[2] :], GATE_RATE)


@kernel
def _descend(vector: Array, slope: Array, squares: Array, rate: float) -> None:
    """Take an Adagrad step. `squares[0]` is the vector's sum of squared slopes."""
    squares[0] += dot(slope, slope) / WIDTH
    step = np.float32(rate / math.sqrt(squares[0] + 0.1))
    for d in range(WIDTH):
        vector[d] -= step * slope[d]
