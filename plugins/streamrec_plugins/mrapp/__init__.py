"""`mrapp`: content and predicted popularity, ranked for the context."""

from streamrec import Recommender, hookimpl
from streamrec_plugins.mrapp.recommender import Mrapp


@hookimpl
def streamrec_recommenders() -> list[type[Recommender]]:
    return [Mrapp]
