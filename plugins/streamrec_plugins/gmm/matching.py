"""Deciding which track a clip is, if any: hashes propose, and the clip's spectrogram verifies.

A candidate scores the clip's salience at the track's stored peaks, over the root of their count,
plus a part for its votes. It is accepted when it leads other recordings by a wide margin.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from streamrec.toolkit import Array, Findings, kernel
from streamrec_plugins.gmm.analysis import SALIENCE_STEP, WINDOW
from streamrec_plugins.gmm.index import Index, View
from streamrec_plugins.gmm.peaks import BINS, CLIP, FRAME_RATE, TRACK, pair_hashes
from streamrec_plugins.gmm.segment import VOTE_BITS

CANDIDATES = 24
VOTE_WEIGHT = 1.5
FEW_PEAKS = 10  # added to their count, since a handful proves little
RIVALS = 3  # the next best recordings, whose mean score is what chance gives for this clip
LEAST_CHANCE = 7.0  # stands in for it in a catalogue too small to tell
CLEAR_NOTES = 0.25  # the persistence of clean, held notes, which doubles that
MARGIN = 0.7  # the share by which the best must beat chance
COPY_SHARE = 0.3  # tracks that have this many of their peaks in common are one recording
_NEIGHBOURHOOD = np.add.outer(BINS * np.arange(-2, 3), np.arange(-1, 2)).ravel()

SPEED_STEP = 0.003
SPEEDS = tuple(1 + SPEED_STEP * step for step in range(-16, 17) if step)
RETRIED_WINDOWS = 2
LARGE_INDEX = 12 * 3600 * FRAME_RATE

PeaksOf = Callable[[int], tuple[Array, Array]]


class Effort(NamedTuple):
    peaks: str  # which of a window's are paired
    partners: int
    common: int  # the most postings that a hash may have, to be counted


# Every speed costs a search, so in a large index they are tried with only the peaks that a track
# would keep, and their rarer hashes.
THOROUGH, RETRY = Effort("many", CLIP.partners, 200), Effort("many", 8, 200)
QUICK_RETRY = Effort("few", TRACK.partners, 40)


class Candidate(NamedTuple):
    score: float
    track: int
    offset: float  # the track's frame at which the clip starts
    points: Array  # the track's peaks where the window shows them, as frame * BINS + bin

    @property
    def offset_ms(self) -> int:
        return max(round(1000 * self.offset / FRAME_RATE), 0)


class Recognition(NamedTuple):
    """The candidates that are one recording, best first, and their lead over chance."""

    copies: list[Candidate]
    lead: float

    @property
    def confidence(self) -> float:
        """One half at the margin, and 0.94 at twice the margin."""
        return 1 - math.exp2(-((self.lead / MARGIN) ** 2))


def recognise(windows: list[Findings], index: View, peaks_of: PeaksOf) -> Recognition | None:
    """Try each window as it is, the clearest first, and other speeds until it is sure."""
    best = Recognition([], 0.0)
    for window, candidates in _attempts(windows, index, peaks_of):
        best = max(best, _judge(candidates, _least_chance(window)), key=lambda found: found.lead)
        if best.lead >= 2 * MARGIN:
            break
    return best if best.lead >= MARGIN else None


def warm_up() -> None:
    frames, index = np.arange(0, 50, 5, dtype=np.int32), Index(lambda *_: False)
    index.add(0, pair_hashes(frames, frames, 1))
    index.view().leaders([pair_hashes(frames, frames, 1)], 1, 1)
    _verify(np.zeros((1, BINS), np.int8), frames, frames.astype(np.int16), 0, 1.0)


def _attempts(
    windows: list[Findings], index: View, peaks_of: PeaksOf
) -> Iterator[tuple[Findings, list[Candidate]]]:
    tried = []
    for window in sorted(windows, key=lambda window: -window["clarity"]):
        tried.append((window, _candidates(window, (1.0,), THOROUGH, index, peaks_of)))
        yield tried[-1]
    effort = QUICK_RETRY if index.frames > LARGE_INDEX else RETRY
    for window, unchanged in tried[:RETRIED_WINDOWS]:
        yield window, unchanged + _candidates(window, SPEEDS, effort, index, peaks_of)


def _candidates(
    window: Findings,
    speeds: Sequence[float],
    effort: Effort,
    index: View,
    peaks_of: PeaksOf,
) -> list[Candidate]:
    frames, bins = window[effort.peaks]
    trials = [_hashes_at(speed, frames, bins, effort.partners) for speed in speeds]
    candidates = []
    for track, votes, offset, trial in index.leaders(trials, effort.common, CANDIDATES):
        speed = speeds[trial]
        fit, offset, points = _verify(window["salience"], *peaks_of(track), offset, speed)
        score = SALIENCE_STEP * fit + VOTE_WEIGHT * math.sqrt(votes)
        candidates.append(Candidate(score, track, offset - speed * window["start"], points))
    return candidates


def _hashes_at(speed: float, frames: Array, bins: Array, partners: int) -> Array:
    """Return the hashes that the peaks would have, had they not been sped up by this much."""
    frames, bins = np.rint(frames * speed), np.rint(bins / speed)
    order = np.lexsort((bins, frames))
    order = order[bins[order] < BINS]
    return pair_hashes(frames[order].astype(np.int32), bins[order].astype(np.int32), partners)


def _least_chance(window: Findings) -> float:
    """Clear notes are easily met by a piece in the same key and tempo, so they must prove more."""
    clearness = min(max(float(window["persistence"]) / CLEAR_NOTES, 0), 1)
    return LEAST_CHANCE * (1 + clearness * math.sqrt(min(len(window["salience"]) / WINDOW, 1)))


def _judge(candidates: list[Candidate], least_chance: float) -> Recognition:
    best_of_track: dict[int, Candidate] = {}
    for candidate in sorted(candidates, key=lambda candidate: -candidate.score):
        best_of_track.setdefault(candidate.track, candidate)
    if not best_of_track:
        return Recognition([], 0.0)
    best, *others = best_of_track.values()
    copies, rivals = [best], list[float]()
    near_best = np.add.outer(best.points, _NEIGHBOURHOOD)
    for other in others:
        if len(rivals) == RIVALS:
            break
        if np.isin(other.points, near_best).sum() > COPY_SHARE * (len(other.points) + FEW_PEAKS):
            copies.append(other)
        else:
            rivals.append(other.score)
    chance = (sum(rivals) + least_chance * (RIVALS - len(rivals))) / RIVALS
    return Recognition(copies, best.score / max(chance, least_chance) - 1)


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
            frame, place = round((frames[i] - offset) / speed), round(bins[i] * speed)
            if 0 <= frame < length and place < BINS:
                points[count] = frame * BINS + place
                totals[place + 1] += flat[points[count]]
                count += 1
        total, loudest = 0, 0
        for place in range(1, BINS + 1):
            total += totals[place]
            loudest = max(loudest, totals[place - 1] + totals[place] + totals[place + 1])
        # One pitch in common is no evidence, or a test tone would match whoever holds that note.
        fit = (total - loudest) / math.sqrt(count + FEW_PEAKS)
        if fit > best[0]:
            best = fit, offset, points[:count].copy()
    return best
