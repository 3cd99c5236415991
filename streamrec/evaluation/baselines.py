"""The simple rules that a recommender must beat. They see only what the engine has learned."""

import numpy as np

from streamrec.arrays import Array
from streamrec.evaluation.event_log import EventLog

POPULAR, AGAIN, FOLLOWED = "popular", "play it again", "what followed last time"
LISTENER_MEAN, TRACK_MEAN = "listener's mean", "track's mean"
BASELINES = (POPULAR, AGAIN, FOLLOWED, LISTENER_MEAN, TRACK_MEAN)


class InteractionIndex:
    """Finds the interactions that share a key, such as a listener or a track."""

    def __init__(self, log: EventLog, keys: Array) -> None:
        self._log, self._keys = log, keys
        learned = np.flatnonzero(~log.held_out & (keys >= 0))
        self._numbers = learned[np.argsort(keys[learned], kind="stable")]
        self._sorted = keys[self._numbers]

    def known(self, number: int) -> Array:
        """Return those with this interaction's key that are known when it is asked about."""
        key = self._keys[number]
        start, end = self._sorted.searchsorted(key), self._sorted.searchsorted(key, "right")
        same = self._numbers[start:end]
        return same[: same.searchsorted(self._log.horizon(number))]


class Baselines:
    """Ask about interactions in their order, because the play counts only move forward."""

    def __init__(self, log: EventLog, default_rating: float) -> None:
        self.log, self._default_rating = log, default_rating
        self._by_user = InteractionIndex(log, log.users)
        self._by_track = InteractionIndex(log, log.tracks)
        # For each positive interaction, the track of the listener's one before it, or -1.
        positive = np.flatnonzero(log.positive)
        positive = positive[np.argsort(log.users[positive], kind="stable")]
        same_user = log.users[positive[1:]] == log.users[positive[:-1]]
        previous = np.full(len(log), -1, np.int32)
        previous[positive[1:][same_user]] = log.tracks[positive[:-1][same_user]]
        self._by_previous_track = InteractionIndex(log, previous)
        self._counts, self._counted = np.zeros(len(log.track_ids), np.int64), 0

    def lists(self, number: int, count: int, exclude_heard: bool) -> dict[str, list[str]]:
        """Return each rule's list for an interaction, completed with popular tracks."""
        log, own = self.log, self._by_user.known(number)
        heard = log.tracks[own] if exclude_heard else log.tracks[:0]
        popular = self._popular(number, count, heard)

        def complete(tracks: Array) -> list[str]:
            allowed = tracks[~np.isin(tracks, heard)][: 2 * count]
            listed = list(dict.fromkeys([*allowed.tolist(), *popular.tolist()]))
            return [log.track_ids[track] for track in listed[:count]]

        return {
            POPULAR: complete(popular),
            AGAIN: complete(_by_frequency(log.tracks[own[log.positive[own]]])),
            FOLLOWED: complete(self._followers(number)),
        }

    def ratings(self, number: int) -> dict[str, float]:
        """Return the mean ratings so far, or the default where there is none."""

        def mean(index: InteractionIndex) -> float:
            given = self.log.ratings[index.known(number)]
            given = given[~np.isnan(given)]
            return float(given.mean()) if len(given) else self._default_rating

        return {LISTENER_MEAN: mean(self._by_user), TRACK_MEAN: mean(self._by_track)}

    def _popular(self, number: int, count: int, heard: Array) -> Array:
        log, new = self.log, slice(self._counted, self.log.horizon(number))
        np.add.at(self._counts, log.tracks[new][log.positive[new] & ~log.held_out[new]], 1)
        self._counted = new.stop
        counts = self._counts.copy()
        counts[heard] = 0
        played = np.flatnonzero(counts)
        if len(played) > count:
            played = played[counts[played] >= np.partition(counts[played], -count)[-count]]
        return played[np.argsort(-counts[played], kind="stable")[:count]]

    def _followers(self, number: int) -> Array:
        """What this listener last played after their latest track, then what anyone most did."""
        log, after = self.log, self._by_previous_track.known(number)
        own = after[log.users[after] == log.users[number]]
        return np.concatenate([log.tracks[own[-1:]], _by_frequency(log.tracks[after])])


def _by_frequency(tracks: Array) -> Array:
    """Return the distinct tracks, the most frequent first, and among equals the latest."""
    distinct, age, counts = np.unique(tracks[::-1], return_index=True, return_counts=True)
    return distinct[np.lexsort((age, -counts))]
