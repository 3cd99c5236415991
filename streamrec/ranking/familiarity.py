"""The core's own signals for `blend`: how well the listener knows each track, and their session."""

import math

import numpy as np

from streamrec.arrays import Array
from streamrec.arrays.kernels import kernel, rough_log
from streamrec.arrays.tally import look_up
from streamrec.plugin.query import Query
from streamrec.plugin.scores import signal_rows
from streamrec.state.history import FULL_LIKING, is_play
from streamrec.state.profile import Profile

# Each with its weight before the ranker has learned.
SIGNALS = {
    "heard": 0.0,
    "plays": 0.2,
    "weight": 0.5,
    "skips": -1.0,
    "liking": 0.5,
    "just played": -1.0,
    "events ago": 0.0,
    "time ago": 0.0,
    "in this session": 0.0,
    "pause": 0.0,
    "session length": 0.0,
    "history length": 0.0,
    "repeat share": 0.0,
    "last was new": 0.0,
    "last liking": 0.0,
    "last was rated": 0.0,
}
SIGNAL = signal_rows(SIGNALS)


def familiarity(query: Query, tracks: Array) -> Array:
    return _measure(tracks, query.history, query.time, query.profile)


@kernel
def _log_seconds(seconds: float) -> float:
    return float(rough_log(1 + min(max(seconds, 0.0), 3e7))) / 6


@kernel
def _measure(tracks: Array, history: Array, time: float, profile: Profile) -> Array:
    signals = np.zeros((len(SIGNAL), len(tracks)), np.float32)
    if not len(profile.weights):
        return signals
    for i, track in enumerate(tracks):
        at = look_up(profile.tally, track)
        if at >= 0:
            weight = profile.weights[at]
            signals[SIGNAL.heard, i] = 1
            signals[SIGNAL.plays, i] = rough_log(1 + profile.plays[at])
            signals[SIGNAL.weight, i] = math.copysign(rough_log(1 + abs(weight)), weight)
            signals[SIGNAL.skips, i] = rough_log(1 + profile.skips[at])
            signals[SIGNAL.liking, i] = profile.liking[at]
            signals[SIGNAL.just_played, i] = profile.events_ago[at] == 0
            signals[SIGNAL.events_ago, i] = 2 - rough_log(1 + profile.events_ago[at]) / 4
            signals[SIGNAL.time_ago, i] = 3 - _log_seconds(time - profile.last_times[at])
            signals[SIGNAL.in_this_session, i] = profile.events_ago[at] < profile.in_session
    last = history[len(history) - 1]
    signals[SIGNAL.pause] = _log_seconds(time - last["time"]) - 1
    signals[SIGNAL.session_length] = rough_log(1 + profile.in_session) / 2
    signals[SIGNAL.history_length] = rough_log(len(history)) / 3 - 1
    signals[SIGNAL.repeat_share] = 2 * profile.repeat_share
    signals[SIGNAL.last_was_new] = profile.plays[0] <= 1
    signals[SIGNAL.last_liking] = last["liking"] / FULL_LIKING
    signals[SIGNAL.last_was_rated] = not is_play(last["kind"])
    return signals
