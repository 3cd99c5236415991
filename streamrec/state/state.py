"""Everything that the core knows, in one object that plugins may read."""

from streamrec.arrays.saving import Saved
from streamrec.settings import Settings
from streamrec.state.catalogue import Catalogue
from streamrec.state.contexts import Contexts
from streamrec.state.listeners import Listeners
from streamrec.state.popularity import Popularity
from streamrec.state.scale import Scale
from streamrec.state.sounds import Sounds

DAY = 86_400


class State(Saved):
    saved = ("catalogue", "listeners", "contexts", "popularity", "sounds")

    def __init__(self, settings: Settings) -> None:
        self.catalogue = Catalogue()
        self.listeners = Listeners(settings.history_limit)
        self.contexts = Contexts()
        self.popularity = Popularity(settings.popularity_half_life_days * DAY)
        self.sounds = Sounds()
        self.scale = Scale(settings.rating_min, settings.rating_max)
        self.taste_half_life = settings.taste_half_life_days * DAY
