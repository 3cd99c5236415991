"""The `profile` part of a reply."""

import numpy as np

from streamrec.arrays import Array
from streamrec.arrays.tally import top
from streamrec.messages.replies import ProfileSummary
from streamrec.plugin.query import Query
from streamrec.state.catalogue import Labels
from streamrec.state.history import PLAYS, RATINGS, SKIPS
from streamrec.state.profile import Profile

SHOWN = 10


def summarise(query: Query) -> ProfileSummary:
    state, catalogue = query.state, query.catalogue
    history = state.listeners.histories[query.listener]
    profile = Profile.of(history, query.time, state.taste_half_life)
    counts = state.listeners.counts[query.listener].tolist() if query.listener >= 0 else [0] * 3
    return ProfileSummary(
        plays=counts[PLAYS],
        skips=counts[SKIPS],
        ratings=counts[RATINGS],
        top_tracks=_favourites(catalogue.ids.names, profile.tracks, profile.weights),
        top_artists=_favourite_labels(catalogue.artists, profile),
        top_tags=_favourite_labels(catalogue.tags, profile),
        recent=[catalogue.ids.names[track] for track in profile.recent[:SHOWN].tolist()],
        context=dict(query.context),
    )


def _favourite_labels(labels: Labels, profile: Profile) -> list[str]:
    found, owners = labels.of_track.gather(profile.tracks)
    distinct, which = np.unique(found, return_inverse=True)
    return _favourites(labels.names, distinct, np.bincount(which, profile.weights[owners]))


def _favourites(names: list[str], keys: Array, weights: Array) -> list[str]:
    best = top(np.where(weights > 0, weights, -np.inf).astype(np.float64), SHOWN)
    return [names[key] for key in keys[best].tolist()]
