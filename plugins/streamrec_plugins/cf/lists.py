"""Lists by the paper's methods."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from streamrec.toolkit import Array, keys_of, top
from streamrec_plugins.cf.matrix import NEUTRAL, Matrix, index_of
from streamrec_plugins.cf.neighbourhoods import PEER_SPAN, Asker
from streamrec_plugins.cf.similarity import similarities

SOURCES = 20  # the asker's favourites whose neighbours make an item-based list
SIMILAR_LISTENERS = 5  # in Algorithm 1
STRANGERS = 2000  # the newest listeners, whose attributes are compared with the asker's
LOOKALIKES = 50


class Listed(NamedTuple):
    """Distinct tracks, their scores, and why each is here."""

    tracks: Array
    values: Array
    reason: Callable[[int], str]


def by_listeners(asker: Asker) -> Listed:
    """Each neighbour votes for their tracks, by their likeness and their opinion."""
    neighbours, likeness = asker.nearest_listeners()
    tracks, votes = _votes(asker, neighbours.matrix, likeness)
    return Listed(tracks, votes, lambda _: "liked by listeners with your taste")


def by_tracks(asker: Asker) -> Listed:
    """Each of the asker's strongest opinions votes for or against the neighbours of its track."""
    own = asker.own.matrix
    opinions = (own.stars - NEUTRAL) * own.weights
    tracks, votes, sources = [own.tracks[:0]], [opinions[:0]], [own.tracks[:0]]
    for at in top(abs(opinions), SOURCES).tolist():
        source = int(own.tracks[at])
        audience, about = asker.audience(source)
        index = index_of(audience.matrix.tracks)
        likeness = asker.likeness_of_tracks(source, audience, about, index)
        nearest = top(np.where(likeness > 0, likeness, -np.inf), asker.options.neighbours)
        tracks.append(keys_of(index)[nearest])
        votes.append(opinions[at] * likeness[nearest])
        sources.append(np.full(len(nearest), source))
    voted, vote, voter = map(np.concatenate, (tracks, votes, sources))

    def reason(track: int) -> str:
        source = voter[np.where(voted == track, vote, -np.inf).argmax()]
        return f"liked by those who like {asker.model.state.catalogue.title(source)}"

    return Listed(*_summed(voted, vote), reason)


def by_factors(asker: Asker) -> Listed:
    """Return the asker's row of the matrix, as its truncated SVD gives it back."""
    taste = asker.model.taste
    values = taste.vectors @ taste.directions(asker.own.matrix)[0]
    return Listed(*_summed(taste.tracks, values), lambda _: "fits the pattern of what you like")


def by_rules(asker: Asker) -> Listed:
    """Algorithm 1: the unheard tracks of the most similar listeners, or else of the nearest
    cluster of keywords. Those that an association rule of the asker's group leads to come first.
    """
    model, catalogue = asker.model, asker.model.state.catalogue
    liked = asker.tracks[asker.own.matrix.stars > NEUTRAL]
    tracks, values = _of_similar_listeners(asker, liked)
    otherwise = "liked by listeners like you"
    if not len(tracks):
        tracks, values = model.keywords.nearest(catalogue, liked, asker.tracks)
        otherwise = "described like the music you enjoy"
    rules = model.associations.matching(asker.group, liked)
    _, matched, matching = np.intersect1d(tracks, rules["then"], return_indices=True)
    values = values / (1 + values)
    values[matched] = 1 + rules["confidence"][matching]

    def reason(track: int) -> str:
        for rule in rules[rules["then"] == track]:
            share, given = f"{rule['confidence']:.0%}", catalogue.title(rule["given"])
            return f"liked by {share} of similar listeners who like {given}"
        return otherwise

    return Listed(tracks, values, reason)


def _of_similar_listeners(asker: Asker, liked: Array) -> tuple[Array, Array]:
    """Likeness is that of the attributes plus the Jaccard overlap of the liked tracks."""
    attributes, listeners = asker.model.listeners, asker.model.state.listeners
    described = asker.listener if asker.options.attributes else -1
    strangers = np.arange(max(len(listeners) - STRANGERS, 0), len(listeners), dtype=np.int32)
    strangers = strangers[listeners.histories.lengths[strangers] > 0]
    lookalikes = strangers[top(attributes.likeness(described, strangers), LOOKALIKES)]
    others = np.setdiff1d(np.union1d(asker.peers(), lookalikes), [asker.listener])
    matrix = asker.reader.listeners(others, PEER_SPAN)
    matrix = matrix.where(matrix.stars > NEUTRAL)
    shared = np.isin(matrix.tracks, liked)
    sizes = np.bincount(matrix.rows, minlength=len(others)) + len(liked)
    ones = np.ones(shared.sum())
    likeness = similarities("jaccard", matrix.rows[shared], ones, ones, ones, sizes)
    likeness += attributes.likeness(described, matrix.listeners)
    nearest = np.isin(matrix.rows, top(likeness, SIMILAR_LISTENERS))
    return _votes(asker, matrix.where(nearest & ~np.isin(matrix.tracks, asker.tracks)), likeness)


def _votes(asker: Asker, matrix: Matrix, likeness: Array) -> tuple[Array, Array]:
    opinions = (matrix.stars - NEUTRAL) * asker.freshness(matrix.times)
    return _summed(matrix.tracks, likeness[matrix.rows] * opinions)


def _summed(tracks: Array, votes: Array) -> tuple[Array, Array]:
    """Return the tracks whose votes add up to something, and those sums."""
    distinct, places = np.unique(tracks, return_inverse=True)
    sums = np.bincount(places, votes, len(distinct)).astype(float)
    return distinct[sums > 1e-6], sums[sums > 1e-6]
