"""A listener's taste as a vector over terms, and the cosines of tracks with it."""

import math

import numpy as np

from streamrec.toolkit import (
    CLEARED,
    FULL_LIKING,
    LENGTH,
    START,
    Array,
    kernel,
    keys_of,
    look_up,
    new_tally,
    place,
    prefetch_lists,
    signal_rows,
    top,
)
from streamrec_plugins.cb.terms import Idf, term_weight
from streamrec_plugins.common.indexing import Lists

# Cosines with three vectors: of the decayed profile, of the last few events, and of the very last.
SIGNALS = {"taste": 1.0, "lately": 1.0, "last": 0.3}
ROW = signal_rows(SIGNALS)  # also the columns of the vectors
RECENT_EVENTS, RECENT_DECAY = 12, 0.8

type Vectors = tuple[Array, Array]  # a tally of terms, and each one's value in the three vectors


@kernel
def taste_vectors(
    of_track: Lists, idf: Idf, tracks: Array, weights: Array, max_tracks: int, history: Array
) -> Vectors:
    """Return unit vectors. The profile's `tracks` with the largest `weights` make the first."""
    spans, terms = of_track
    sizes = np.empty(len(weights))
    for i in range(len(weights)):
        sizes[i] = abs(weights[i])
    chosen, rows = top(sizes, max_tracks), history[-RECENT_EVENTS:]
    most = 0
    for i in chosen:
        most += spans[tracks[i], LENGTH]
    for row in rows:
        most += spans[row["track"], LENGTH]
    tally, vectors = new_tally(most), np.zeros((most, 4), np.float32)
    for i in range(len(chosen) + len(rows)):
        lasting, lately, last = 0.0, 0.0, 0.0
        if i < len(chosen):
            track, lasting = tracks[chosen[i]], weights[chosen[i]]
        else:
            ago = i - len(chosen)
            row = rows[len(rows) - 1 - ago]
            track, last = row["track"], 1.0 * (ago == 0 and row["kind"] != CLEARED)
            lately = RECENT_DECAY**ago * row["liking"] / FULL_LIKING
            lately *= 2 if lately < 0 else 1  # so that a few skips can turn the list
        own = terms[spans[track, START] : spans[track, START] + spans[track, LENGTH]]
        squares = 1e-12
        for term in own:
            squares += term_weight(idf, term) ** 2
        for term in own:
            value = term_weight(idf, term) / math.sqrt(squares)
            vector = vectors[place(tally, term)]
            vector[ROW.taste] += lasting * value
            vector[ROW.lately] += lately * value
            vector[ROW.last] += last * value
    vectors = vectors[: len(keys_of(tally))]
    for column in range(len(ROW)):
        squares = 1e-30
        for vector in vectors:
            squares += np.float64(vector[column]) ** 2
        for vector in vectors:
            vector[column] /= math.sqrt(squares)
    return tally, vectors


@kernel
def _contribution(vector: Array, mood: float, idf: Idf, term: int) -> float:
    """Return what a term adds to a track's score, before the track's norm divides it."""
    mixed = (1 - mood) * vector[ROW.taste] + mood * vector[ROW.lately]
    return float(mixed * term_weight(idf, term))


@kernel
def candidates(
    taste: Vectors, mood: float, by_term: Lists, idf: Idf, budget: int
) -> tuple[Array, Array]:
    """Return tracks that have the taste's strongest terms, scored by those terms alone.

    A term with more tracks than its share of the budget gives its newest, and an even spread.
    """
    (tally, vectors), (spans, postings) = taste, by_term
    terms, contributions = keys_of(tally), np.empty(len(vectors))
    for i, term in enumerate(terms):
        value = _contribution(vectors[i], mood, idf, term)
        contributions[i] = value if value > 0 and spans[term, LENGTH] > 0 else -np.inf
    found, scores, left = new_tally(budget), np.zeros(budget), budget
    strongest = top(contributions, 8 + budget // 20)
    for rank, i in enumerate(strongest):
        start, length = spans[terms[i], START], spans[terms[i], LENGTH]
        taken = min(length, left // min(len(strongest) - rank, 6))
        newest = taken // 2
        for j in range(taken):
            spread = (j - newest) * (length - newest) // (taken - newest)
            at = start + (length - 1 - j if j < newest else spread)
            scores[place(found, postings[at])] += contributions[i]
        left -= taken
    return keys_of(found), scores[: len(keys_of(found))]


@kernel
def cosines(taste: Vectors, of_track: Lists, idf: Idf, tracks: Array) -> Array:
    """Return a row for each of the three vectors."""
    (tally, vectors), (spans, terms) = taste, of_track
    prefetch_lists(spans, terms, tracks)
    result = np.zeros((len(ROW), len(tracks)), np.float32)
    for i, track in enumerate(tracks):
        squares, lasting, lately, last = 1e-12, 0.0, 0.0, 0.0
        for j in range(spans[track, START], spans[track, START] + spans[track, LENGTH]):
            weight = term_weight(idf, terms[j])
            squares += weight * weight
            at = look_up(tally, terms[j])
            if at >= 0:
                lasting += weight * vectors[at, ROW.taste]
                lately += weight * vectors[at, ROW.lately]
                last += weight * vectors[at, ROW.last]
        scale = 1 / math.sqrt(squares)
        result[ROW.taste, i], result[ROW.lately, i] = lasting * scale, lately * scale
        result[ROW.last, i] = last * scale
    return result


@kernel
def strongest_term(taste: Vectors, mood: float, idf: Idf, terms: Array) -> int:
    (tally, vectors), strongest, most = taste, terms[0], -np.inf
    for term in terms:
        at = look_up(tally, term)
        value = _contribution(vectors[at], mood, idf, term) if at >= 0 else -np.inf
        if value > most:
            strongest, most = term, value
    return int(strongest)
