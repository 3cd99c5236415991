"""A plugin that boosts new releases, most of all those by the listener's own artists.

streamrec up --plugin examples/new_releases.py
"""

from collections import Counter
from contextlib import suppress
from datetime import UTC, datetime
from typing import Annotated

from msgspec import Meta

from streamrec import Config, Recommender, hookimpl
from streamrec.toolkit import DAY


class Freshness(Config):
    days: Annotated[float, Meta(gt=0)] = 90  # how long a release counts as new


class NewReleases(Recommender):
    """New releases, the listener's own artists first."""

    name = "new-releases"
    config: Freshness

    def setup(self):
        self.released = {}  # track id to epoch seconds

    def learn_one(self, event):
        if event.type == "track":
            # The event may be partial or late; the catalogue holds what stands.
            released = self.state.catalogue[event.track].released
            self.released.pop(event.track, None)
            with suppress(ValueError):  # there is no date, or it isn't a real one
                day = datetime.fromisoformat(f"{released}-01-01"[:10])
                self.released[event.track] = day.replace(tzinfo=UTC).timestamp()

    def recommend(self, query):
        liking = Counter()
        for track, weight in query.taste.items():
            for artist in query.catalogue[track].artists:
                liking[artist] += weight
        scores = {}
        for track, released in self.released.items():
            age = (query.time - released) / DAY / self.config.days
            if 0 <= age < 1:
                fondness = sum(liking[artist] for artist in query.catalogue[track].artists)
                scores[track] = (1 - age) * (1 + max(fondness, 0))
        return scores


@hookimpl
def streamrec_recommenders():
    return [NewReleases]
