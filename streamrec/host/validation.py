"""Validating whatever a recommender returned, and turning it into `Scores`."""

from collections.abc import Mapping

import numpy as np

from streamrec.arrays import Array
from streamrec.arrays.kernels import kernel
from streamrec.plugin.query import Query
from streamrec.plugin.scores import Answer, Scores

DEFAULT_WIDTH = 100
MAX_OFFERED = 10_000
MAX_SIGNAL = 16.0
FAULTS = {1: "a score that is NaN or infinite", 2: "an index outside the catalogue"}


class InvalidAnswer(Exception):
    """A recommender's answer can't be used."""


def validated(answer: Answer, query: Query) -> Scores:
    if answer is None:
        return Scores.none()
    if not isinstance(answer, Scores):
        tracks, values = _columns(answer, query)
        _check(tracks, values, query)
        return query.best(tracks, values, query.width(DEFAULT_WIDTH))
    answer.tracks = np.ascontiguousarray(answer.tracks, np.int32)[:MAX_OFFERED]
    answer.values = np.ascontiguousarray(answer.values, np.float64)[:MAX_OFFERED]
    _check(answer.tracks, answer.values, query)
    return answer


def validated_rows(values: Array, shape: tuple[int, ...], what: str) -> Array:
    """Return signals or predicted ratings as finite float32 of the right shape."""
    values = np.ascontiguousarray(values, np.float32)
    if values.shape != shape:
        raise InvalidAnswer(f"its {what} have the shape {values.shape}, not {shape}")
    if not _is_finite(values.ravel()):
        raise InvalidAnswer(f"its {what} are not all finite")
    return values


def validated_signals(values: Array, shape: tuple[int, ...]) -> Array:
    """A single huge signal would wreck the ranker's weights, so each is clipped."""
    signals = validated_rows(values, shape, "signals")
    _clip(signals.ravel())
    return signals


def _columns(answer: Answer, query: Query) -> tuple[Array, Array]:
    if answer is None or isinstance(answer, Scores | str | bytes):
        raise InvalidAnswer("it returned text, not scores by track id or a list of track ids")
    if not isinstance(answer, Mapping):
        ranked = dict.fromkeys(track for track, _ in zip(answer, range(MAX_OFFERED), strict=False))
        answer = {track: 1 / rank for rank, track in enumerate(ranked, 1)}
    tracks = np.fromiter(map(query.catalogue.ids.find, answer), np.int32, len(answer))
    values = np.fromiter(answer.values(), np.float64, len(answer))
    known = tracks >= 0
    if not known.all():
        request = query.request
        named = {*(request.candidates or ()), *request.seeds}
        for track, is_known in zip(answer, known, strict=True):
            if not is_known and track not in named:
                raise InvalidAnswer(f"it returned the unknown track {track!r:.80}")
    return tracks[known], values[known]


def _check(tracks: Array, values: Array, query: Query) -> None:
    if tracks.shape != values.shape or tracks.ndim != 1:
        raise InvalidAnswer("its tracks and scores differ in length")
    if fault := _fault(tracks, values, len(query.catalogue)):
        raise InvalidAnswer(f"it returned {FAULTS[fault]}")


@kernel
def _is_finite(values: Array) -> bool:
    bad = 0
    for i in range(len(values)):
        bad += not abs(values[i]) < np.inf
    return bad == 0


@kernel
def _fault(tracks: Array, values: Array, size: int) -> int:
    outside = 0
    for i in range(len(tracks)):
        outside += not 0 <= tracks[i] < size
    return 2 if outside else int(not _is_finite(values))


@kernel
def _clip(values: Array) -> None:
    for i in range(len(values)):
        values[i] = min(max(values[i], np.float32(-MAX_SIGNAL)), np.float32(MAX_SIGNAL))
