"""A plugin whose pickled state holds one of each of the toolkit's classes."""

import numpy as np

from streamrec import Recommender, hookimpl
from streamrec.toolkit import Ids, Labels, Ragged, Saved, grown


class Keeper(Recommender):
    name = "keeper"

    def setup(self):
        self.users, self.tracks, self.tags = Ids(), Ragged(np.int32), Labels()
        self.others = {"saved": Saved(), "functions": [grown]}

    def learn_one(self, event):
        self.others[event.type] = event
        if event.type == "play":
            (user,) = self.users.add_all([event.user])
            self.tracks.grow(user + 1)
            self.tracks.append(np.array([user]), [self.state.catalogue.ids.find(event.track)])
        elif event.type == "track":
            self.tags.of_track.grow(1)
            self.tags.assign({0: event.tags})
            self.others["description"] = self.state.catalogue[event.track]

    def recommend(self, query):
        tracks = self.tracks[self.users.find(query.user)]
        return [query.catalogue.ids.names[track] for track in tracks]


@hookimpl
def streamrec_recommenders():
    return [Keeper]
