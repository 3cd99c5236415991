"""Vectors that predict the next track to be rated from the last sixteen steps.

The query is a sum of those steps' `cues`, weighted by a learned vector for each distance. A
track's score is the query times its `answer`, plus its bias. Each rating takes one Adagrad step
on a sampled softmax. Plays take none: it costs as much as all else that a play goes through,
and added nothing on logs of plays.
"""

import math

import numpy as np

from streamrec.toolkit import Array, Saved, grown, kernel

WIDTH, REACH = 64, 16
RIVALS = 64  # half drawn by popularity, half evenly
RESERVOIR = 1 << 16
RATE, BIAS_RATE, DISTANCE_RATE = 0.15, 0.2, 0.02
SIGNALS = 4

MODEL = np.dtype(
    [
        ("answer", "f4", (WIDTH,)),
        ("bias", "f4"),
        ("count", "f4"),
        ("liking", "f4"),  # the sum over its ratings
        ("squares", "f4", (3,)),  # Adagrad's sums, for the answer, the bias and the cue
        ("cue", "f4", (WIDTH,)),
    ]
)


class Embeddings(Saved):
    """Only rated tracks have a model. `slots` gives a track's, and slot 0 stays all zeros."""

    saved = ("slots", "models", "distances", "distance_squares", "reservoir", "counters")

    def __init__(self) -> None:
        self.slots = np.zeros(0, np.int32)
        self.models = np.zeros(1, MODEL)
        fading = np.linspace(0.35, 0.95, WIDTH)  # each dimension starts with its own memory
        distances = fading ** np.arange(REACH)[:, None] * np.sqrt(1 - fading**2)
        self.distances = distances.astype(np.float32)
        self.distance_squares = np.full(REACH, 0.1, np.float32)
        self.reservoir = np.zeros(RESERVOIR, np.int32)  # an even sample of all ratings' slots
        self.counters = np.array([0, 1, 1], np.int64)  # ratings, slots in use, the random state

    def grow(self, count: int) -> None:
        self.slots = grown(self.slots, count)

    def learn(self, rows: Array, before: Array) -> None:
        self.models = grown(self.models, int(self.counters[1]) + len(rows))
        distances = self.distances, self.distance_squares
        _learn(self.slots, self.models, *distances, self.reservoir, self.counters, rows, before)

    def query(self, recent: Array) -> Array:
        query = np.zeros(WIDTH, np.float32)
        _query(self.slots, self.models, self.distances, recent, query)
        return query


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
def _enrol(slots: Array, models: Array, reservoir: Array, counters: Array, row: Array) -> int:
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
        reservoir[at] = slot
    counters[0] += 1
    return int(slot)


@kernel
def _learn(
    slots: Array,
    models: Array,
    distances: Array,
    distance_squares: Array,
    reservoir: Array,
    counters: Array,
    rows: Array,
    before: Array,
) -> None:
    query, slope = np.empty(WIDTH, np.float32), np.empty(WIDTH, np.float32)
    drawn, errors = np.empty(RIVALS + 1, np.int64), np.empty(RIVALS + 1, np.float32)
    for i in range(len(rows)):
        drawn[0] = _enrol(slots, models, reservoir, counters, rows[i])
        _query(slots, models, distances, before[i], query)
        for k in range(1, RIVALS + 1, 2):
            drawn[k] = reservoir[_draw(counters, min(counters[0], RESERVOIR))]
            drawn[k + 1] = 1 + _draw(counters, counters[1] - 1)
        _errors(slots, models, counters, query, before[i], drawn, errors)
        _step_answers(models, query, drawn, errors, slope)
        for k in range(REACH):
            if before[i, k] >= 0 and slots[before[i, k]]:
                _step_cue(models[slots[before[i, k]]], distances[k], distance_squares[k:], slope)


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
        for d in range(WIDTH):
            slope[d] += np.float32(error) * answer[d]
            answer[d] -= step * query[d]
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
    odds, total = np.zeros(len(tracks)), 1e-30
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
