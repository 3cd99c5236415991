"""Deciding which track a clip is, if any: hashes find candidates, which are then verified.

A candidate scores the clip's salience at the track's stored peaks, over the root of their count,
plus a part for its votes. It is accepted when it leads other recordings by a wide margin.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from streamrec.toolkit import Array, Findings, kernel
from streamrec_plugins.gmm.analysis import SALIENCE_QUANTUM, WINDOW_FRAMES
from streamrec_plugins.gmm.index import HashIndex, IndexView
from streamrec_plugins.gmm.peaks import BINS, CLIP, FRAME_RATE, TRACK, pair_hashes
from streamrec_plugins.gmm.segment import VOTE_BITS

CANDIDATES = 24
VOTE_WEIGHT = 1.5
PEAK_PRIOR = 10  # added to a count of peaks, since a handful proves little
RUNNERS_UP = 3  # the next best recordings, whose mean score is what chance gives for this clip
MIN_CHANCE_SCORE = 7.0  # its floor, for a catalogue too small to estimate it
TONAL_PERSISTENCE = 0.25  # that of clean, sustained notes, at which the floor is doubled
MARGIN = 0.7  # the share by which the best must beat chance
COPY_SHARE = 0.3  # tracks that have this many of their peaks in common are one recording
_NEIGHBOURHOOD = np.add.outer(BINS * np.arange(-2, 3), np.arange(-1, 2)).ravel()

SPEED_STEP = 0.003
SPEEDS = tuple(1 + SPEED_STEP * step for step in range(-16, 17) if step)
RETRIED_WINDOWS = 2
LARGE_INDEX = 12 * 3600 * FRAME_RATE  # frames

type PeaksOf = Callable[[int], tuple[Array, Array]]


class HashSearch(NamedTuple):
    peaks: str  # the key of the window's peaks that are paired
    fan_out: int
    max_postings: int  # a hash that has more isn't counted


# Every speed costs a search, so in a large index they are tried with only the peaks that a track
# would keep, and their rarer hashes.
FIRST_TRY = HashSearch("dense_peaks", CLIP.fan_out, 200)
RETRY = HashSearch("dense_peaks", 8, 200)
QUICK_RETRY = HashSearch("sparse_peaks", TRACK.fan_out, 40)


class MatchCandidate(NamedTuple):
    score: float
    track: int
    offset: float  # the track's frame at which the clip starts
    points: Array  # the track's peaks where the window shows them, as frame * BINS + bin

    @property
    def offset_ms(self) -> int:
        return max(round(1000 * self.offset / FRAME_RATE), 0)


class Recognition(NamedTuple):
    """The candidates that are one recording, best first, and their lead over chance."""

    copies: list[MatchCandidate]
    lead: float

    @property
    def confidence(self) -> float:
        """One half at the margin, and 0.94 at twice the margin."""
        return 1 - math.exp2(-((self.lead / MARGIN) ** 2))


def recognise(windows: list[Findings], index: IndexView, peaks_of: PeaksOf) -> Recognition | None:
    """Try each window as it is, the clearest first, then other speeds, until a match is sure."""
    best = Recognition([], 0.0)
    for window, candidates in _attempts(windows, index, peaks_of):
        best = max(best, _decide(candidates, _chance_floor(window)), key=lambda found: found.lead)
        if best.lead >= 2 * MARGIN:
            break
    return best if best.lead >= MARGIN else None


def warm_up() -> None:
    frames, index = np.arange(0, 50, 5, dtype=np.int32), HashIndex(lambda *_: False)
    index.add(0, pair_hashes(frames, frames, 1))
    index.view().most_voted([pair_hashes(frames, frames, 1)], 1, 1)
    _verify(np.zeros((1, BINS), np.int8), frames, frames.astype(np.int16), 0, 1.0)


def _attempts(
    windows: list[Findings], index: IndexView, peaks_of: PeaksOf
) -> Iterator[tuple[Findings, list[MatchCandidate]]]:
    tried = []
    for window in sorted(windows, key=lambda window: -window["clarity"]):
        tried.append((window, _candidates(window, (1.0,), FIRST_TRY, index, peaks_of)))
        yield tried[-1]
    search = QUICK_RETRY if sum(s.frames for s in index.segments) > LARGE_INDEX else RETRY
    for window, at_own_speed in tried[:RETRIED_WINDOWS]:
        yield window, at_own_speed + _candidates(window, SPEEDS, search, index, peaks_of)


def _candidates(
    window: Findings, speeds: Sequence[float], search: HashSearch, index: IndexView, peaks: PeaksOf
) -> list[MatchCandidate]:
    frames, bins = window[search.peaks]
    trials = [_hashes_at(speed, frames, bins, search.fan_out) for speed in speeds]
    candidates = []
    for track, votes, offset, trial in index.most_voted(trials, search.max_postings, CANDIDATES):
        speed = speeds[trial]
        fit, offset, points = _verify(window["salience"], *peaks(track), offset, speed)
        score = SALIENCE_QUANTUM * fit + VOTE_WEIGHT * math.sqrt(votes)
        candidates.append(MatchCandidate(score, track, offset - speed * window["start"], points))
    return candidates


def _hashes_at(speed: float, frames: Array, bins: Array, fan_out: int) -> Array:
    """Return the hashes that the peaks would have, had they not been sped up by this much."""
    frames, bins = np.rint(frames * speed), np.rint(bins / speed)
    order = np.lexsort((bins, frames))
    order = order[bins[order] < BINS]
    return pair_hashes(frames[order].astype(np.int32), bins[order].astype(np.int32), fan_out)


def _chance_floor(window: Findings) -> float:
    """Sustained notes also match other music in the same key and tempo, so they raise the floor."""
    tonality = min(max(float(window["persistence"]) / TONAL_PERSISTENCE, 0), 1)
    length = min(len(window["salience"]) / WINDOW_FRAMES, 1)
    return MIN_CHANCE_SCORE * (1 + tonality * math.sqrt(length))


def _decide(candidates: list[MatchCandidate], chance_floor: float) -> Recognition:
    best_of_track: dict[int, MatchCandidate] = {}
    for candidate in sorted(candidates, key=lambda candidate: -candidate.score):
        best_of_track.setdefault(candidate.track, candidate)
    if not best_of_track:
        return Recognition([], 0.0)
    best, *others = best_of_track.values()
    copies, runners_up = [best], list[float]()
    near_best = np.add.outer(best.points, _NEIGHBOURHOOD)
    for other in others:
        if len(runners_up) == RUNNERS_UP:
            break
        if np.isin(other.points, near_best).sum() > COPY_SHARE * (len(other.points) + PEAK_PRIOR):
            copies.append(other)
        else:
            runners_up.append(other.score)
    chance = (sum(runners_up) + chance_floor * (RUNNERS_UP - len(runners_up))) / RUNNERS_UP
    return Recognition(copies, best.score / max(chance, chance_floor) - 1)


@kernel
def _verify(
    salience: Array, frames: Array, bins: Array, voted: int, speed: float
) -> tuple[float, int, Array]:
    """Return the best fit of a track's peaks near the voted offset, its offset and its points."""
    length, flat = len(salience), salience.reshape(-1)
    first = np.searchsorted(frames, voted - 2)
    points = np.empty(np.searchsorted(frames, voted + 2 * length) - first, np.int64)
    best = -np.inf, voted, points[:0]
    for offset in range(voted - 2, voted + (1 << VOTE_BITS) + 2):
        totals, count = np.zeros(BINS + 2, np.int32), 0
        for i in range(first, first + len(points)):
            frame, bin_ = round((frames[i] - offset) / speed), round(bins[i] * speed)
            if 0 <= frame < length and bin_ < BINS:
                points[count] = frame * BINS + bin_
                totals[bin_ + 1] += flat[points[count]]
                count += 1
        total, loudest = 0, 0
        for bin_ in range(1, BINS + 1):
            total += totals[bin_]
            loudest = max(loudest, totals[bin_ - 1] + totals[bin_] + totals[bin_ + 1])
        # One pitch in common is no evidence, or a test tone would match any track with that note.
        fit = (total - loudest) / math.sqrt(count + PEAK_PRIOR)
        if fit > best[0]:
            best = fit, offset, points[:count].copy()
    return best
