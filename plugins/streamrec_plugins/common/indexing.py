"""Numbering a few ids out of millions, with a tally as the index."""

import numpy as np

from streamrec.toolkit import Array, kernel, look_up, new_tally, place

type Lists = tuple[Array, Array]  # a `Ragged`'s spans and data, as a kernel takes them


def most_common(ids: Array, limit: int) -> tuple[Array, Array]:
    """Return the commonest ids, the lowest first among equals, and their counts."""
    distinct, counts = np.unique(ids, return_counts=True)
    order = np.argsort(-counts, kind="stable")[:limit]
    return distinct[order], counts[order]


@kernel
def index_of(ids: Array) -> Array:
    """Return a tally that numbers the distinct ids in their order."""
    tally = new_tally(len(ids))
    for key in ids:
        place(tally, key)
    return tally


@kernel
def indices_in(tally: Array, ids: Array) -> Array:
    indices = np.empty(len(ids), np.int32)
    for i, key in enumerate(ids):
        indices[i] = look_up(tally, key)
    return indices
