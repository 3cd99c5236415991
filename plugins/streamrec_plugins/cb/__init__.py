"""`cb`: tracks that are described like those the listener likes."""

from streamrec import Recommender, hookimpl
from streamrec_plugins.cb.recommender import ContentBased


@hookimpl
def streamrec_recommenders() -> list[type[Recommender]]:
    return [ContentBased]
