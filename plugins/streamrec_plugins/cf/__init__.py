"""`cf`: collaborative filtering, from plays, ratings or both."""

from streamrec import Recommender, hookimpl
from streamrec_plugins.cf.recommender import Collaborative


@hookimpl
def streamrec_recommenders() -> list[type[Recommender]]:
    return [Collaborative]
