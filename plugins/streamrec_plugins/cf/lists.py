"""Lists by the paper's methods."""

from collections.abc import Callable

import numpy as np

from streamrec.toolkit import Array, keys_of, top
from streamrec_plugins.cf.matrix import NEUTRAL, RatingMatrix
from streamrec_plugins.cf.neighbourhood import PEER_SPAN, Neighbourhood
from streamrec_plugins.cf.similarity import similarities
from streamrec_plugins.common.indexing import index_of

SEED_TRACKS = 20  # the listener's strongest opinions, whose neighbours make an item-based list
SIMILAR_LISTENERS = 5  # in Algorithm 1
NEWEST_LISTENERS = 2000  # whose attributes are compared with the listener's
BY_ATTRIBUTES = 50  # the most similar of those

type Candidates = tuple[Array, Array, Callable[[int], str]]  # distinct tracks, scores and reasons


def user_knn(active: Neighbourhood) -> Candidates:
    """Each neighbour votes for their tracks, by their similarity and their opinion."""
    neighbours, similarity = active.nearest_listeners()
    tracks, votes = _votes(active, neighbours.matrix, similarity)
    return tracks, votes, lambda _: "liked by listeners with your taste"


def item_knn(active: Neighbourhood) -> Candidates:
    """Each of the listener's strongest opinions votes for or against its track's neighbours."""
    own = active.own.matrix
    opinions = (own.stars - NEUTRAL) * own.weights
    tracks, votes, sources = [own.tracks[:0]], [opinions[:0]], [own.tracks[:0]]
    for at in top(abs(opinions), SEED_TRACKS).tolist():
        source = int(own.tracks[at])
        audience, entries = active.audience(source)
        index = index_of(audience.matrix.tracks)
        similarity = active.track_similarities(source, audience, entries, index)
        nearest = top(np.where(similarity > 0, similarity, -np.inf), active.options.neighbours)
        tracks.append(keys_of(index)[nearest])
        votes.append(opinions[at] * similarity[nearest])
        sources.append(np.full(len(nearest), source))
    voted, vote, voter = map(np.concatenate, (tracks, votes, sources))

    def reason(track: int) -> str:
        source = voter[np.where(voted == track, vote, -np.inf).argmax()]
        return f"liked by those who like {active.model.state.catalogue.title(source)}"

    return *_summed(voted, vote), reason


def by_factors(active: Neighbourhood) -> Candidates:
    """Return the listener's row of the matrix, as the truncated SVD reconstructs it."""
    svd = active.model.svd
    values = svd.vectors @ svd.directions(active.own.matrix)[0]
    return *_summed(svd.tracks, values), lambda _: "fits the pattern of what you like"


def by_rules(active: Neighbourhood) -> Candidates:
    """Algorithm 1: the unheard tracks of the most similar listeners, or else of the nearest
    cluster of keywords. Those that an association rule of their group leads to come first.
    """
    model, catalogue = active.model, active.model.state.catalogue
    liked = active.tracks[active.own.matrix.stars > NEUTRAL]
    tracks, values = _of_similar_listeners(active, liked)
    default_reason = "liked by listeners like you"
    if not len(tracks):
        tracks, values = model.keywords.nearest(catalogue, liked, active.tracks)
        default_reason = "described like the music you enjoy"
    rules = model.associations.matching(active.group, liked)
    _, matched, matching = np.intersect1d(tracks, rules["then"], return_indices=True)
    values = values / (1 + values)
    values[matched] = 1 + rules["confidence"][matching]

    def reason(track: int) -> str:
        for rule in rules[rules["then"] == track]:
            share, given = f"{rule['confidence']:.0%}", catalogue.title(rule["given"])
            return f"liked by {share} of similar listeners who like {given}"
        return default_reason

    return tracks, values, reason


def _of_similar_listeners(active: Neighbourhood, liked: Array) -> tuple[Array, Array]:
    """Similarity is that of the attributes plus the Jaccard overlap of the liked tracks."""
    attributes, listeners = active.model.listeners, active.model.state.listeners
    described = active.listener if active.options.attributes else -1
    newest = np.arange(max(len(listeners) - NEWEST_LISTENERS, 0), len(listeners), dtype=np.int32)
    newest = newest[listeners.histories.lengths[newest] > 0]
    by_attributes = newest[top(attributes.similarity(described, newest), BY_ATTRIBUTES)]
    others = np.setdiff1d(np.union1d(active.peers(), by_attributes), [active.listener])
    matrix = active.reader.listeners(others, PEER_SPAN)
    matrix = matrix.where(matrix.stars > NEUTRAL)
    shared = np.isin(matrix.tracks, liked)
    sizes = np.bincount(matrix.rows, minlength=len(others)) + len(liked)
    ones = np.ones(shared.sum())
    similarity = similarities("jaccard", matrix.rows[shared], ones, ones, ones, sizes)
    similarity += attributes.similarity(described, matrix.listeners)
    nearest = np.isin(matrix.rows, top(similarity, SIMILAR_LISTENERS))
    unheard = matrix.where(nearest & ~np.isin(matrix.tracks, active.tracks))
    return _votes(active, unheard, similarity)


def _votes(active: Neighbourhood, matrix: RatingMatrix, similarity: Array) -> tuple[Array, Array]:
    opinions = (matrix.stars - NEUTRAL) * active.time_weights(matrix.times)
    return _summed(matrix.tracks, similarity[matrix.rows] * opinions)


def _summed(tracks: Array, votes: Array) -> tuple[Array, Array]:
    """Return the tracks whose votes have a positive sum, and those sums."""
    distinct, indices = np.unique(tracks, return_inverse=True)
    sums = np.bincount(indices, votes, len(distinct)).astype(float)
    return distinct[sums > 1e-6], sums[sums > 1e-6]
