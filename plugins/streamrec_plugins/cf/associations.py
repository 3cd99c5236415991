"""Association rules, "who likes this likes that", mined inside each group of listeners."""

import numpy as np

from streamrec.toolkit import Array, Saved
from streamrec_plugins.cf.matrix import NEUTRAL, Matrix

RULE = np.dtype([("group", "i4"), ("given", "i4"), ("then", "i4"), ("confidence", "f4")])
FREQUENT = 128  # tracks in a group
MOST_RULES = 2000  # in a group
LEAST_SUPPORT = 2  # listeners, and as a share of the group:
LEAST_SHARE = 0.02
LEAST_CONFIDENCE = 0.5


class Associations(Saved):
    saved = ("rules",)

    def __init__(self) -> None:
        self.rules = np.zeros(0, RULE)

    def fit(self, sample: Matrix, groups: Array) -> Associations:
        """Mine the sample, whose row `i` is in group `groups[i]`."""
        liked = sample.stars > NEUTRAL
        rows, tracks = sample.rows[liked], sample.tracks[liked]
        of_entry = groups[rows]
        mined = [
            _mine(group, rows[of_entry == group], tracks[of_entry == group])
            for group in np.unique(of_entry).tolist()
        ]
        self.rules = np.concatenate([self.rules[:0], *mined])
        return self

    def matching(self, group: int, liked: Array) -> Array:
        """Return, for each track that the liked ones lead to, its most confident rule."""
        rules = self.rules[self.rules["group"] == group]
        rules = rules[np.isin(rules["given"], liked)]
        best: Array = rules[np.unique(rules["then"], return_index=True)[1]]
        return best


def _mine(group: int, rows: Array, tracks: Array) -> Array:
    """Return the rules between the group's frequent tracks, the most confident first."""
    members, rows = np.unique(rows, return_inverse=True)
    distinct, columns, counts = np.unique(tracks, return_inverse=True, return_counts=True)
    frequent = np.argsort(-counts, kind="stable")[:FREQUENT]
    places = np.full(len(distinct), len(frequent))  # the others share a spare column
    places[frequent] = np.arange(len(frequent))
    baskets = np.zeros((len(members), len(frequent) + 1), np.float32)
    baskets[rows, places[columns]] = 1
    support = baskets[:, :-1].T @ baskets[:, :-1]
    np.fill_diagonal(support, 0)
    confidence = support / counts[frequent, None]
    supported = support >= max(LEAST_SUPPORT, LEAST_SHARE * len(members))
    given, then = np.nonzero(supported & (confidence >= LEAST_CONFIDENCE))
    rules = np.zeros(len(given), RULE)
    rules["group"], rules["confidence"] = group, confidence[given, then]
    rules["given"], rules["then"] = distinct[frequent[given]], distinct[frequent[then]]
    return rules[np.argsort(-rules["confidence"], kind="stable")[:MOST_RULES]]
