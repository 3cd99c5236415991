"""One unchanging piece of the hash index, and voting in it."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from streamrec.toolkit import Array, free_kernel, kernel, prefetch
from streamrec_plugins.gmm.peaks import HASH_BITS

PLACE_BITS = 23
MOST_FRAMES = 1 << PLACE_BITS  # 54 hours
LEAD = 512  # empty frames before each track, for a clip that starts before it does
VOTE_BITS = 2  # offsets are counted in bins of four frames
BUCKET = 8  # postings in an average bucket
AHEAD = 24  # hashes whose postings are being fetched from memory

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
    def of_upload(cls, upload: int, keys: Array) -> Segment:
        """Index the result of `pair_hashes`."""
        frames = int((keys & 0xFFFFFFFF).max(initial=0))
        return cls._build(np.array([upload]), np.array([(frames // LEAD + 2) * LEAD]), keys + LEAD)

    @classmethod
    def merged(cls, parts: Sequence[Segment], standing: Array) -> Segment:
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

    def vote(self, keys: Array, starts: Array, common: int) -> Array:
        """Return a row for each upload: its most votes, and the offset and trial that got them.

        Trial `i` is `keys[starts[i] : starts[i + 1]]`: the hashes of the clip at one speed.
        A bucket of over `common` postings says little and would take most of the time.
        """
        best = np.zeros((len(self.uploads), 3), np.int64)
        _vote(self.buckets, self.postings, self._low_bits, self.bounds, keys, starts, common, best)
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
    def _build(cls, uploads: Array, lengths: Array, keys: Array) -> Segment:
        keys.sort()
        low_bits = min(max(HASH_BITS - (len(keys) // BUCKET).bit_length(), 0), 32 - PLACE_BITS)
        buckets = np.searchsorted(keys, np.arange(0, (1 << HASH_BITS) + 1, 1 << low_bits) << 32)
        low = (keys >> 32).astype(np.uint32) & ((1 << low_bits) - 1)
        postings = low << PLACE_BITS | keys.astype(np.uint32)
        bounds = np.concatenate([[0], np.cumsum(lengths)])
        return cls(uploads.astype(np.int32), bounds, buckets.astype(np.int32), postings)


@free_kernel
def _vote(
    buckets: Array,
    postings: Array,
    low_bits: int,
    bounds: Array,
    keys: Array,
    starts: Array,
    common: int,
    best: Array,
) -> None:
    """All trials are one call, since a thread may wait milliseconds to get the GIL back."""
    owners = np.empty(bounds[-1] // LEAD, np.int32)
    for slot in range(len(best)):
        owners[bounds[slot] // LEAD : bounds[slot + 1] // LEAD] = slot
    counts = np.zeros(bounds[-1] >> VOTE_BITS, np.uint8)
    for trial in range(len(starts) - 1):
        own = keys[starts[trial] : starts[trial + 1]]
        _count(_cells(buckets, postings, low_bits, own, common), counts, owners, trial, best)


@kernel
def _cells(buckets: Array, postings: Array, low_bits: int, keys: Array, common: int) -> Array:
    """Return, for each posting with one of the hashes, the bin of the offset that it implies."""
    # A short loop with no branches lets the processor wait for many cache misses at once.
    # Unsigned indices spare numba's test for negative ones.
    spans, total = np.zeros((len(keys) + AHEAD, 2), np.uint32), 0
    for i in range(len(keys)):
        bucket = keys[i] >> (32 + low_bits)
        start, end = buckets[bucket], buckets[bucket + 1]
        size = end - start if end - start <= common else 0
        spans[i, 0], spans[i, 1] = start, start + size
        total += size
    cells, count = np.empty(total + 1, np.uint32), 0
    for i in range(len(keys)):
        prefetch(postings, spans[i + AHEAD, 0])
        prefetch(postings, spans[i + AHEAD, 1])
        low, frame = keys[i] >> 32 & ((1 << low_bits) - 1), keys[i] & 0xFFFFFFFF
        for at in range(spans[i, 0], spans[i, 1]):
            posting = postings[np.uint64(at)]
            cells[np.uint64(count)] = ((posting & (MOST_FRAMES - 1)) - frame) >> VOTE_BITS
            count += posting >> PLACE_BITS == low
    return cells[:count]


@kernel
def _count(cells: Array, counts: Array, owners: Array, trial: int, best: Array) -> None:
    """Raise `best` where this trial does better. `counts` is all zeros before and after."""
    repeated, count = np.empty(len(cells), np.uint32), 0
    for cell in cells:
        counts[cell] = min(counts[cell] + 1, 255)
        repeated[np.uint64(count)] = cell
        count += counts[cell] == 2
    for cell in repeated[:count]:
        slot = owners[(cell << VOTE_BITS) // LEAD]
        if counts[cell] > best[slot, VOTES]:
            best[slot, VOTES], best[slot, TRIAL] = counts[cell], trial
            best[slot, OFFSET] = cell << VOTE_BITS
    for cell in cells:
        counts[cell] = 0
