"""Vectors that predict the next track to be rated from the last sixteen steps.

The query is a sum of those steps' `cues`, weighted by a learned vector for each distance. A
track's score is the query times its `answer`, plus its bias. Each rating that follows another
takes an Adagrad step on a sampled softmax, and so does an earlier one drawn from the histories,
which keeps older patterns from fading. Plays take none: a step costs more than all else that a
play goes through, and added nothing on logs of plays.
"""

import math

import numpy as np

from streamrec import Batch
from streamrec.toolkit import (
    FIRST_RATING,
    LENGTH,
    START,
    Array,
    Ragged,
    Saved,
    grown,
    kernel,
    steps_before,
)

WIDTH, REACH = 128, 16
RIVALS = 128  # half drawn by popularity, half evenly
RESERVOIR = 1 << 16
RATE, BIAS_RATE, DISTANCE_RATE = 0.15, 0.2, 0.02
DECAY = 0.01
SIGNALS = 4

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


class Embeddings(Saved):
    """Only rated tracks have a model. `slots` gives a track's, and slot 0 stays all zeros."""

    saved = ("slots", "models", "distances", "distance_squares", "reservoir", "counters", "rating")

    def __init__(self) -> None:
        self.slots = np.zeros(0, np.int32)
        self.models = np.zeros(1, MODEL)
        fading = np.linspace(0.35, 0.95, WIDTH)  # each dimension starts with its own memory
        distances = fading ** np.arange(REACH)[:, None] * np.sqrt(1 - fading**2)
        self.distances = distances.astype(np.float32)
        self.distance_squares = np.full(REACH, 0.1, np.float32)
        self.reservoir = np.zeros((RESERVOIR, 2), np.int32)  # an even sample: slot and listener
        self.rating = np.zeros(0, np.bool_)  # whether each listener's last step was a rating
        self.counters = np.array([0, 1, 1], np.int64)  # ratings, slots in use, the random state

    def grow(self, tracks: int, listeners: int) -> None:
        self.slots, self.rating = grown(self.slots, tracks), grown(self.rating, listeners)

    def learn(self, batch: Batch, histories: Ragged) -> None:
        places = _runs_of_ratings(self.rating, batch.listeners, batch.rows, batch.steps)
        if len(places):
            self.models = grown(self.models, int(self.counters[1]) + len(places))
            model = self.slots, self.models, self.distances, self.distance_squares
            events = batch.listeners[places], batch.rows[places], batch.before[places]
            _learn(model, self.reservoir, self.counters, histories.spans, histories.data, *events)

    def forget(self, listener: int) -> None:
        self.rating[listener] = False
        self.reservoir[self.reservoir[:, 1] == listener, 1] = -1

    def query(self, recent: Array) -> Array:
        query = np.zeros(WIDTH, np.float32)
        _query(self.slots, self.models, self.distances, recent, query)
        return query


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
def _dot(left: Array, right: Array) -> np.float32:
    total = np.float32(0)
    for d in range(WIDTH):
        total += left[d] * right[d]
    return total


@kernel
def _query(slots: Array, models: Array, distances: Array, recent: Array, query: Array) -> None:
    query[:] = 0
    for k in range(min(len(recent), REACH)):
        if recent[k] >= 0:
            cue = models[slots[recent[k]]]["cue"]
            for d in range(WIDTH):
                query[d] += distances[k, d] * cue[d]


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
    models[slot]["liking"] += row["liking"] / 1000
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
    before: Array,
) -> None:
    slots, earlier = model[0], np.empty(REACH, np.int32)
    for i in range(len(rows)):
        slot = _enrol(slots, model[1], reservoir, counters, listeners[i], rows[i])
        _step(model, reservoir, counters, slot, before[i])
        listener = reservoir[_draw(counters, min(counters[0], RESERVOIR)), 1]
        if listener >= 0 and spans[listener, LENGTH]:
            start = spans[listener, START]
            at = start + _draw(counters, spans[listener, LENGTH])
            row = histories[at]
            if row["kind"] == FIRST_RATING and slots[row["track"]]:
                steps_before(histories[start:at], row["time"], earlier)
                _step(model, reservoir, counters, int(slots[row["track"]]), earlier)


@kernel
def _step(
    model: tuple[Array, Array, Array, Array],
    reservoir: Array,
    counters: Array,
    slot: int,
    before: Array,
) -> None:
    slots, models, distances, distance_squares = model
    query, slope = np.empty(WIDTH, np.float32), np.empty(WIDTH, np.float32)
    drawn, errors = np.empty(RIVALS + 1, np.int64), np.empty(RIVALS + 1, np.float32)
    drawn[0] = slot
    for k in range(1, RIVALS + 1, 2):
        drawn[k] = reservoir[_draw(counters, min(counters[0], RESERVOIR)), 0]
        drawn[k + 1] = 1 + _draw(counters, counters[1] - 1)
    _query(slots, models, distances, before, query)
    _errors(slots, models, counters, query, before, drawn, errors)
    _step_answers(models, query, drawn, errors, slope)
    for k in range(REACH):
        if before[k] >= 0 and slots[before[k]]:
            _step_cue(models[slots[before[k]]], distances[k], distance_squares[k:], slope)


@kernel
def _errors(
    slots: Array,
    models: Array,
    counters: Array,
    query: Array,
    before: Array,
    drawn: Array,
    errors: Array,
) -> None:
    """Write each drawn track's chance under the softmax, less 1 for the first."""
    known = np.empty(REACH + 1, np.int64)
    for k in range(REACH):
        known[k] = slots[before[k]] if before[k] >= 0 else 0
    known[REACH] = drawn[0]
    best, total = np.float32(-np.inf), np.float32(0)
    for k, slot in enumerate(drawn):
        errors[k] = _dot(query, models[slot]["answer"]) + models[slot]["bias"]
        best = max(best, errors[k])
    for k, slot in enumerate(drawn):
        rated = 0
        for j in range(REACH + 1):
            rated += known[j] == slot
        draw_chance = models[slot]["count"] / counters[0] + 1 / counters[1]
        errors[k] = (
            0 if k and rated else math.exp(max(errors[k] - best, np.float32(-40))) / draw_chance
        )
        total += errors[k]
    for k in range(len(errors)):
        errors[k] = errors[k] / total - (k == 0)


@kernel
def _step_answers(models: Array, query: Array, drawn: Array, errors: Array, slope: Array) -> None:
    """Move the drawn tracks' answers, and write the loss's slope along the query."""
    size, least = _dot(query, query) / WIDTH, np.float32(0.3 / RIVALS)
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
def _step_cue(model: Array, distance: Array, distance_squares: Array, slope: Array) -> None:
    cue, along_cue, along_distance = model["cue"], np.float32(0), np.float32(0)
    for d in range(WIDTH):
        along_cue += (slope[d] * distance[d]) ** 2
        along_distance += (slope[d] * cue[d]) ** 2
    model["squares"][2] += along_cue / WIDTH
    distance_squares[0] += along_distance / WIDTH
    step = np.float32(RATE / math.sqrt(model["squares"][2] + 0.1))
    distance_step = np.float32(DISTANCE_RATE / math.sqrt(distance_squares[0]))
    for d in range(WIDTH):
        old = cue[d]
        cue[d] -= step * slope[d] * distance[d]
        distance[d] -= distance_step * slope[d] * old


@kernel
def add_chances(
    slots: Array, models: Array, query: Array, tracks: Array, scores: Array, weight: float
) -> float:
    """Add `weight` times each track's softmax chance to its score. Return the log of the sum."""
    odds, total = np.zeros(len(tracks)), 1e-3
    for i, track in enumerate(tracks):
        if slots[track]:
            model = models[slots[track]]
            odds[i] = math.exp(min(_dot(query, model["answer"]) + model["bias"], np.float32(60)))
            total += odds[i]
    for i in range(len(tracks)):
        scores[i] += weight * odds[i] / total
    return math.log(total)


@kernel
def write_embedding_signals(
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
    scale = 1 / math.sqrt(_dot(previous, previous) + 1e-6)
    for i, track in enumerate(tracks):
        if slots[track]:
            model = models[slots[track]]
            answer = model["answer"]
            fit = _dot(query, answer)
            signals[0, i] = max(fit + model["bias"] - log_sum + 10, 0) / 2
            signals[1, i] = fit / 3
            signals[2, i] = 2 * scale * _dot(previous, answer) / math.sqrt(_dot(answer, answer))
            mean = model["liking"] / (model["count"] + 3)
            signals[3, i] = 2 * abs(mean - last["liking"] / 1000)
