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
    top,
)

# Taste has three vectors: the decayed profile, the last few events, and the very last.
LASTING, LATELY, LAST = range(3)
LATELY_EVENTS, LATELY_FADING = 12, 0.8


@kernel
def taste_vectors(
    spans: Array,
    terms: Array,
    factors: Array,
    log_size: float,
    tracks: Array,
    weights: Array,
    most_tracks: int,
    history: Array,
) -> tuple[Array, Array]:
    """Return a tally of terms, and their values in the three vectors, each of length 1."""
    sizes = np.empty(len(weights))
    for i in range(len(weights)):
        sizes[i] = abs(weights[i])
    chosen, rows = top(sizes, most_tracks), history[-LATELY_EVENTS:]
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
            lately = LATELY_FADING**ago * row["liking"] / FULL_LIKING
            lately *= 2 if lately < 0 else 1  # a skip just now says more than its lasting weight
        own = terms[spans[track, START] : spans[track, START] + spans[track, LENGTH]]
        squares = 1e-12
        for term in own:
            squares += (factors[term, 0] * (log_size - factors[term, 1])) ** 2
        for term in own:
            value = factors[term, 0] * (log_size - factors[term, 1]) / math.sqrt(squares)
            vector = vectors[place(tally, term)]
            vector[LASTING] += lasting * value
            vector[LATELY] += lately * value
            vector[LAST] += last * value
    vectors = vectors[: len(keys_of(tally))]
    for column in range(3):
        squares = 1e-30
        for vector in vectors:
            squares += np.float64(vector[column]) ** 2
        for vector in vectors:
            vector[column] /= math.sqrt(squares)
    return tally, vectors


@kernel
def likely_tracks(
    tally: Array,
    vectors: Array,
    mood: float,
    spans: Array,
    postings: Array,
    factors: Array,
    log_size: float,
    budget: int,
) -> tuple[Array, Array]:
    """Return tracks that have the taste's strongest terms, scored by those terms alone.

    A term with more tracks than its share of the budget gives its newest, and an even spread.
    """
    terms, pulls = keys_of(tally), np.empty(len(vectors))
    for i, term in enumerate(terms):
        pull = (1 - mood) * vectors[i, LASTING] + mood * vectors[i, LATELY]
        useful = pull > 0 and spans[term, LENGTH] > 0
        pulls[i] = pull * factors[term, 0] * (log_size - factors[term, 1]) if useful else -np.inf
    found, scores, left = new_tally(budget), np.zeros(budget), budget
    strongest = top(pulls, 8 + budget // 20)
    for rank, i in enumerate(strongest):
        start, length = spans[terms[i], START], spans[terms[i], LENGTH]
        taken = min(length, left // min(len(strongest) - rank, 6))
        newest = taken // 2
        for j in range(taken):
            spread = (j - newest) * (length - newest) // (taken - newest)
            at = start + (length - 1 - j if j < newest else spread)
            scores[place(found, postings[at])] += pulls[i]
        left -= taken
    return keys_of(found), scores[: len(keys_of(found))]


@kernel
def cosines(
    tally: Array,
    vectors: Array,
    spans: Array,
    terms: Array,
    factors: Array,
    log_size: float,
    tracks: Array,
) -> Array:
    """Return a row for each of the three vectors."""
    prefetch_lists(spans, terms, tracks)
    result = np.zeros((3, len(tracks)), np.float32)
    for i, track in enumerate(tracks):
        squares, lasting, lately, last = 1e-12, 0.0, 0.0, 0.0
        for j in range(spans[track, START], spans[track, START] + spans[track, LENGTH]):
            weight = factors[terms[j], 0] * (log_size - factors[terms[j], 1])
            squares += weight * weight
            at = look_up(tally, terms[j])
            if at >= 0:
                lasting += weight * vectors[at, LASTING]
                lately += weight * vectors[at, LATELY]
                last += weight * vectors[at, LAST]
        scale = 1 / math.sqrt(squares)
        result[LASTING, i], result[LATELY, i] = lasting * scale, lately * scale
        result[LAST, i] = last * scale
    return result


@kernel
def strongest_term(
    tally: Array, vectors: Array, mood: float, factors: Array, log_size: float, terms: Array
) -> int:
    strongest, most = terms[0], -np.inf
    for term in terms:
        at = look_up(tally, term)
        if at >= 0:
            pull = (1 - mood) * vectors[at, LASTING] + mood * vectors[at, LATELY]
            pull *= factors[term, 0] * (log_size - factors[term, 1])
            if pull > most:
                strongest, most = term, pull
    return int(strongest)
