"""Association rules, "who likes this likes that", mined inside each group of listeners."""

import numpy as np

from streamrec.toolkit import Array, Saved
from streamrec_plugins.cf.matrix import NEUTRAL, RatingMatrix
from streamrec_plugins.common.indexing import index_of, indices_in, most_common

RULE = np.dtype([("group", "i4"), ("given", "i4"), ("then", "i4"), ("confidence", "f4")])
FREQUENT_TRACKS = 128  # in a group
MAX_RULES = 2000  # in a group
MIN_SUPPORT = 2  # listeners
MIN_SUPPORT_SHARE = 0.02  # of the group
MIN_CONFIDENCE = 0.5


class AssociationRules(Saved):
    saved = ("rules",)

    def __init__(self) -> None:
        self.rules = np.zeros(0, RULE)

    def fit(self, sample: RatingMatrix, groups: Array) -> AssociationRules:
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
    frequent, counts = most_common(tracks, FREQUENT_TRACKS)
    baskets = np.zeros((len(members), len(frequent) + 1), np.float32)
    baskets[rows, indices_in(index_of(frequent), tracks)] = 1  # the last column takes the rest
    support = baskets[:, :-1].T @ baskets[:, :-1]
    np.fill_diagonal(support, 0)
    confidence = support / counts[:, None]
    supported = support >= max(MIN_SUPPORT, MIN_SUPPORT_SHARE * len(members))
    given, then = np.nonzero(supported & (confidence >= MIN_CONFIDENCE))
    rules = np.zeros(len(given), RULE)
    rules["group"], rules["confidence"] = group, confidence[given, then]
    rules["given"], rules["then"] = frequent[given], frequent[then]
    return rules[np.argsort(-rules["confidence"], kind="stable")[:MAX_RULES]]
