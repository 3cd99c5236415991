"""`gmm`: naming the track in a clip, and finding music that sounds alike."""

from streamrec import Recommender, hookimpl
from streamrec_plugins.gmm.recommender import Gmm


@hookimpl
def streamrec_recommenders() -> list[type[Recommender]]:
    return [Gmm]
