"""The simple rules that a recommender must beat. Each sees only the log before the question."""

import numpy as np

from streamrec.arrays import Array
from streamrec.evaluation.log import Log

POPULAR, AGAIN, FOLLOWED = "popular", "play it again", "what followed last time"
LISTENER_MEAN, TRACK_MEAN = "listener's mean", "track's mean"
LISTS, RATINGS = (POPULAR, AGAIN, FOLLOWED), (LISTENER_MEAN, TRACK_MEAN)


class Groups:
    """The listens that share a key."""

    def __init__(self, keys: Array) -> None:
        self._order = np.argsort(keys, kind="stable")
        self._sorted = keys[self._order]

    def before(self, key: int, end: int) -> Array:
        first, last = np.searchsorted(self._sorted, np.array([key, key + 1], self._sorted.dtype))
        members = self._order[first:last]
        return members[: np.searchsorted(members, end)]


class Baselines:
    """Ask about listens in their order."""

    def __init__(self, log: Log, middle: float) -> None:
        self.log, self._middle = log, middle
        self._of_user, self._of_track = Groups(log.users), Groups(log.tracks)
        # For each wanted listen, the track of the listener's one before it.
        wanted = np.flatnonzero(log.wanted)
        wanted = wanted[np.argsort(log.users[wanted], kind="stable")]
        follows = log.users[wanted[1:]] == log.users[wanted[:-1]]
        self._previous = np.full(len(log), -1, np.int32)
        self._previous[wanted[1:][follows]] = log.tracks[wanted[:-1][follows]]
        self._after = Groups(self._previous)
        self._counts, self._counted = np.zeros(len(log.track_ids), np.int64), 0

    def lists(self, number: int, count: int, bar_heard: bool) -> dict[str, list[str]]:
        """Return each rule's list for a listen, completed with popular tracks."""
        log = self.log
        own = self._of_user.before(log.users[number], number)
        heard = log.tracks[own] if bar_heard else log.tracks[:0]
        popular = self._popular(number, count, heard)
        rankings = {
            POPULAR: popular,
            AGAIN: _commonest(log.tracks[own[log.wanted[own]]]),
            FOLLOWED: self._followers(number),
        }

        def completed(tracks: Array) -> list[str]:
            allowed = tracks[~np.isin(tracks, heard)][: 2 * count]
            listed = list(dict.fromkeys([*allowed.tolist(), *popular.tolist()]))
            return [log.track_ids[track] for track in listed[:count]]

        return {name: completed(tracks) for name, tracks in rankings.items()}

    def ratings(self, number: int) -> dict[str, float]:
        """Return the mean ratings so far, or the middle of the scale where there is none."""

        def mean(listens: Array) -> float:
            given = self.log.ratings[listens]
            given = given[~np.isnan(given)]
            return float(given.mean()) if len(given) else self._middle

        return {
            LISTENER_MEAN: mean(self._of_user.before(self.log.users[number], number)),
            TRACK_MEAN: mean(self._of_track.before(self.log.tracks[number], number)),
        }

    def _popular(self, number: int, count: int, heard: Array) -> Array:
        new = slice(self._counted, number)
        np.add.at(self._counts, self.log.tracks[new][self.log.wanted[new]], 1)
        self._counted = number
        counts = self._counts.copy()
        counts[heard] = 0
        played = np.flatnonzero(counts)
        if len(played) > count:
            played = played[counts[played] >= np.partition(counts[played], -count)[-count]]
        return played[np.argsort(-counts[played], kind="stable")[:count]]

    def _followers(self, number: int) -> Array:
        """What this listener last played after their latest track, then what anyone most did."""
        log = self.log
        if self._previous[number] < 0:
            return log.tracks[:0]
        after = self._after.before(self._previous[number], number)
        own = after[log.users[after] == log.users[number]]
        return np.concatenate([log.tracks[own[-1:]], _commonest(log.tracks[after])])


def _commonest(tracks: Array) -> Array:
    """Return the distinct tracks, the most frequent first, and among equals the latest."""
    distinct, age, counts = np.unique(tracks[::-1], return_index=True, return_counts=True)
    return distinct[np.lexsort((age, -counts))]
