"""`cluster`: genres from sound and propagation, and a tree of clusters to recommend from."""

from streamrec import Recommender, hookimpl
from streamrec_plugins.cluster.recommender import Cluster


@hookimpl
def streamrec_recommenders() -> list[type[Recommender]]:
    return [Cluster]
