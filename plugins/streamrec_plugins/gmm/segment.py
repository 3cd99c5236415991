"""One unchanging piece of the hash index, and voting in it."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from streamrec.toolkit import Array, kernel
from streamrec_plugins.gmm.peaks import HASH_BITS

PLACE_BITS = 23
MOST_FRAMES = 1 << PLACE_BITS  # 54 hours
LEAD = 512  # empty frames before each track, for a clip that starts before it does
VOTE_BITS = 2  # offsets are counted in bins of four frames
BUCKET = 8  # postings in an average bucket
COMMON = 200  # a bucket with more postings says little, and would take most of the time

VOTES, OFFSET, TRIAL = range(3)


class Segment(NamedTuple):
    """Uploads laid end to end on one timeline, and the places on it where each hash occurs.

    A hash's high bits choose a bucket of `postings`. A posting holds its low bits, then a place.
    """

    uploads: Array
    bounds: Array  # of each upload's stretch of the timeline, in multiples of LEAD
    buckets: Array
    postings: Array

    @classmethod
    def of_upload(cls, upload: int, keys: Array) -> "Segment":
        """Index the result of `pair_hashes`."""
        frames = int((keys & 0xFFFFFFFF).max(initial=0))
        return cls._build(np.array([upload]), np.array([(frames // LEAD + 2) * LEAD]), keys + LEAD)

    @classmethod
    def merged(cls, parts: Sequence["Segment"], standing: Array) -> "Segment":
        """Join the standing uploads of some segments. numpy frees the GIL for all of this."""
        pieces, end = [], 0
        for part in parts:
            places = part.postings & (MOST_FRAMES - 1)
            stays = np.repeat(standing[part.uploads], part.lengths)
            if stays.all():
                pieces.append(part._hashes() << 32 | places + np.uint32(end))
            else:
                moved = end + np.cumsum(stays) - 1
                pieces.append((part._hashes() << 32 | moved[places])[stays[places]])
            end += int(stays.sum())
        uploads = np.concatenate([part.uploads for part in parts])
        lengths = np.concatenate([part.lengths for part in parts])
        kept = standing[uploads]
        return cls._build(uploads[kept], lengths[kept], np.concatenate(pieces))

    @property
    def frames(self) -> int:
        return int(self.bounds[-1])

    @property
    def lengths(self) -> Array:
        return np.diff(self.bounds)

    def vote(self, trials: Sequence[Array]) -> Array:
        """Return a row for each upload: its most votes, and the offset and trial that got them.

        A trial is the hashes of the clip at one speed.
        """
        owners = np.repeat(np.arange(len(self.uploads), dtype=np.int32), self.lengths // LEAD)
        best = np.zeros((len(self.uploads), 3), np.int64)
        counts, low_bits = np.zeros(self.frames >> VOTE_BITS, np.uint8), self._low_bits
        for trial, keys in enumerate(trials):
            cells = _cells(self.buckets, self.postings, low_bits, keys)
            _count(cells, counts, owners, trial, best)
        best[:, OFFSET] -= self.bounds[:-1] + LEAD
        return best

    @property
    def _low_bits(self) -> int:
        return HASH_BITS + 1 - (len(self.buckets) - 1).bit_length()

    def _hashes(self) -> Array:
        high = np.arange(len(self.buckets) - 1) << self._low_bits
        hashes: Array = np.repeat(high, np.diff(self.buckets)) | self.postings >> PLACE_BITS
        return hashes

    @classmethod
    def _build(cls, uploads: Array, lengths: Array, keys: Array) -> "Segment":
        keys.sort()
        low_bits = min(max(HASH_BITS - (len(keys) // BUCKET).bit_length(), 0), 32 - PLACE_BITS)
        buckets = np.searchsorted(keys, np.arange(0, (1 << HASH_BITS) + 1, 1 << low_bits) << 32)
        low = (keys >> 32).astype(np.uint32) & ((1 << low_bits) - 1)
        postings = low << PLACE_BITS | keys.astype(np.uint32)
        bounds = np.concatenate([[0], np.cumsum(lengths)])
        return cls(uploads.astype(np.int32), bounds, buckets.astype(np.int32), postings)


@kernel
def _cells(buckets: Array, postings: Array, low_bits: int, keys: Array) -> Array:
    """Return, for each posting with one of the hashes, the bin of the offset that it implies."""
    # Short loops with no branches let the processor wait for many cache misses at once.
    spans, total = np.empty((len(keys), 3), np.int64), 0
    for i in range(len(keys)):
        bucket = keys[i] >> (32 + low_bits)
        spans[i, 0], spans[i, 1] = buckets[bucket], buckets[bucket + 1]
        spans[i, 1] = spans[i, 1] if spans[i, 1] - spans[i, 0] <= COMMON else spans[i, 0]
        total += spans[i, 1] - spans[i, 0]
    for i in range(len(keys) if total else 0):
        spans[i, 2] = postings[min(spans[i, 0], len(postings) - 1)]
    cells, count = np.empty(total + 1, np.int32), 0
    for i in range(len(keys)):
        low, frame = keys[i] >> 32 & ((1 << low_bits) - 1), keys[i] & 0xFFFFFFFF
        for posting in postings[spans[i, 0] : spans[i, 1]]:
            cells[count] = ((posting & (MOST_FRAMES - 1)) - frame) >> VOTE_BITS
            count += posting >> PLACE_BITS == low
    return cells[:count]


@kernel
def _count(cells: Array, counts: Array, owners: Array, trial: int, best: Array) -> None:
    """Raise `best` where this trial does better. `counts` is all zeros before and after."""
    for cell in cells:
        counts[cell] = min(counts[cell] + 1, 255)
    for cell in cells:
        votes, counts[cell] = counts[cell], 0
        if votes > 1:
            slot = owners[(cell << VOTE_BITS) // LEAD]
            if votes > best[slot, VOTES]:
                best[slot, VOTES], best[slot, TRIAL] = votes, trial
                best[slot, OFFSET] = cell << VOTE_BITS
