"""What fills a list when the recommender gave too few tracks."""

import numpy as np

from streamrec.engine.lists.builder import ROUND, ListBuilder
from streamrec.host.discovery import POPULAR
from streamrec.state.history import CLEARED, FULL_LIKING
from streamrec.state.state import DAY


def add_popular(builder: ListBuilder) -> None:
    query, popularity = builder.query, builder.query.state.popularity

    def explain(track: int) -> tuple[str, str]:
        return POPULAR, query.popular_reason(track)

    charted = query.popular(query.width(ROUND))
    builder.offer(charted.tracks, charted.values, explain)
    if not builder.full:
        scope = builder.rules.scope
        tracks = np.arange(len(query.catalogue), dtype=np.int32) if scope is None else scope
        builder.offer_unsorted(tracks, popularity.scores(tracks), explain)


def add_unknown_candidates(builder: ListBuilder) -> None:
    find = builder.query.catalogue.ids.find
    for track in dict.fromkeys(builder.request.candidates or ()):
        if not builder.full and find(track) < 0 and builder.rules.admits_unknown(track):
            builder.add(-1, track, 0.0, POPULAR, "new here")


def add_heard(builder: ListBuilder) -> None:
    """Add heard tracks that the rules admit, long-unplayed favourites first."""
    history = builder.query.state.listeners.histories[builder.query.listener]
    history = history[history["kind"] != CLEARED][::-1]
    tracks, latest, which = np.unique(history["track"], return_index=True, return_inverse=True)
    liking = np.bincount(which, history["liking"] / FULL_LIKING, len(tracks))
    days = (builder.query.time - history["time"][latest]).clip(min=0) / DAY
    values = np.where(liking > 0, np.log1p(liking.clip(min=0)) * np.log(1.01 + days), liking)

    def explain(track: int) -> tuple[str, str]:
        at = np.searchsorted(tracks, track)
        is_due = liking[at] > 0 and days[at] >= 7
        return "history", "a favourite you haven't played lately" if is_due else "heard before"

    builder.offer_unsorted(tracks, values, explain)
