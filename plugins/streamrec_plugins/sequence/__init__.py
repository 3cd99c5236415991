"""`sequence`: what tends to follow the tracks just played."""

from streamrec import Recommender, hookimpl
from streamrec_plugins.sequence.recommender import Sequence


@hookimpl
def streamrec_recommenders() -> list[type[Recommender]]:
    return [Sequence]
