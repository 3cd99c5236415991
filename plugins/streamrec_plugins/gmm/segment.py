"""One immutable segment of the inverted index of hashes, and offset voting in it."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from streamrec.toolkit import Array, free_kernel, kernel, prefetch
from streamrec_plugins.gmm.peaks import HASH_BITS

POSITION_BITS = 23
MAX_FRAMES = 1 << POSITION_BITS  # 54 hours
PADDING = 512  # empty frames before each track, for a clip that starts before it does
VOTE_BITS = 2  # offsets are counted in bins of four frames
BUCKET_SIZE = 8  # postings in an average bucket
PREFETCH = 24  # hashes whose postings are being fetched from memory

VOTES, OFFSET, TRIAL = range(3)


class IndexSegment(NamedTuple):
    """Uploads laid end to end on one timeline, and the positions on it where each hash occurs.

    A hash's high bits choose a bucket of `postings`. A posting holds its low bits, then a position.
    """

    uploads: Array
    bounds: Array  # of each upload's part of the timeline, in multiples of PADDING
    buckets: Array
    postings: Array

    @classmethod
    def of_upload(cls, upload: int, keys: Array) -> IndexSegment:
        """Index the result of `pair_hashes`."""
        length = (int((keys & 0xFFFFFFFF).max(initial=0)) // PADDING + 2) * PADDING
        return cls._build(np.array([upload]), np.array([length]), keys + PADDING)

    @classmethod
    def merged(cls, parts: Sequence[IndexSegment], live: Array) -> IndexSegment:
        """Join segments, keeping the `live` uploads. numpy frees the GIL for all of this."""
        pieces, end = [], 0
        for part in parts:
            positions = part.postings & (MAX_FRAMES - 1)
            keep = np.repeat(live[part.uploads], part.lengths)
            if keep.all():
                pieces.append(part.posting_hashes() << 32 | positions + np.uint32(end))
            else:
                moved = end + np.cumsum(keep) - 1
                pieces.append((part.posting_hashes() << 32 | moved[positions])[keep[positions]])
            end += int(keep.sum())
        uploads = np.concatenate([part.uploads for part in parts])
        lengths = np.concatenate([part.lengths for part in parts])
        kept = live[uploads]
        return cls._build(uploads[kept], lengths[kept], np.concatenate(pieces))

    @property
    def frames(self) -> int:
        return int(self.bounds[-1])

    @property
    def lengths(self) -> Array:
        return np.diff(self.bounds)

    def vote(self, keys: Array, starts: Array, max_postings: int) -> Array:
        """Return a row for each upload: its most votes, and the offset and trial that got them.

        Trial `i` is `keys[starts[i] : starts[i + 1]]`: the hashes of the clip at one speed.
        A bucket of over `max_postings` postings says little and would take most of the time.
        """
        best = np.zeros((len(self.uploads), 3), np.int64)
        _vote(self, self._low_bits, keys, starts, max_postings, best)
        best[:, OFFSET] -= self.bounds[:-1] + PADDING
        return best

    @property
    def _low_bits(self) -> int:
        return HASH_BITS + 1 - (len(self.buckets) - 1).bit_length()

    def posting_hashes(self) -> Array:
        high = np.arange(len(self.buckets) - 1) << self._low_bits
        hashes: Array = np.repeat(high, np.diff(self.buckets)) | self.postings >> POSITION_BITS
        return hashes

    @classmethod
    def _build(cls, uploads: Array, lengths: Array, keys: Array) -> IndexSegment:
        keys.sort()
        bucket_bits = (len(keys) // BUCKET_SIZE).bit_length()
        low_bits = min(max(HASH_BITS - bucket_bits, 0), 32 - POSITION_BITS)
        buckets = np.searchsorted(keys, np.arange(0, (1 << HASH_BITS) + 1, 1 << low_bits) << 32)
        low = (keys >> 32).astype(np.uint32) & ((1 << low_bits) - 1)
        postings = low << POSITION_BITS | keys.astype(np.uint32)
        bounds = np.concatenate([[0], np.cumsum(lengths)])
        return cls(uploads.astype(np.int32), bounds, buckets.astype(np.int32), postings)


@free_kernel
def _vote(
    segment: IndexSegment, low_bits: int, keys: Array, starts: Array, max_postings: int, best: Array
) -> None:
    """All trials are one call, since a thread may wait milliseconds to get the GIL back."""
    bounds = segment.bounds
    upload_at = np.empty(bounds[-1] // PADDING, np.int32)
    for slot in range(len(best)):
        upload_at[bounds[slot] // PADDING : bounds[slot + 1] // PADDING] = slot
    counts = np.zeros(bounds[-1] >> VOTE_BITS, np.uint8)
    for trial in range(len(starts) - 1):
        hashes = keys[starts[trial] : starts[trial + 1]]
        bins = _offset_bins(segment, low_bits, hashes, max_postings)
        _count(bins, counts, upload_at, trial, best)


@kernel
def _offset_bins(segment: IndexSegment, low_bits: int, keys: Array, max_postings: int) -> Array:
    """Return, for each posting with one of the hashes, the bin of the offset that it implies."""
    # A short loop with no branches lets the processor wait for many cache misses at once.
    # Unsigned indices spare numba's test for negative ones.
    buckets, postings = segment.buckets, segment.postings
    spans, total = np.zeros((len(keys) + PREFETCH, 2), np.uint32), 0
    for i in range(len(keys)):
        bucket = keys[i] >> (32 + low_bits)
        start, end = buckets[bucket], buckets[bucket + 1]
        size = end - start if end - start <= max_postings else 0
        spans[i, 0], spans[i, 1] = start, start + size
        total += size
    bins, count = np.empty(total + 1, np.uint32), 0
    for i in range(len(keys)):
        prefetch(postings, spans[i + PREFETCH, 0])
        prefetch(postings, spans[i + PREFETCH, 1])
        low, frame = keys[i] >> 32 & ((1 << low_bits) - 1), keys[i] & 0xFFFFFFFF
        for at in range(spans[i, 0], spans[i, 1]):
            posting = postings[np.uint64(at)]
            bins[np.uint64(count)] = ((posting & (MAX_FRAMES - 1)) - frame) >> VOTE_BITS
            count += posting >> POSITION_BITS == low
    return bins[:count]


@kernel
def _count(bins: Array, counts: Array, upload_at: Array, trial: int, best: Array) -> None:
    """Raise `best` where this trial does better. `counts` is all zeros before and after."""
    repeated, count = np.empty(len(bins), np.uint32), 0
    for at in bins:
        counts[at] = min(counts[at] + 1, 255)
        repeated[np.uint64(count)] = at
        count += counts[at] == 2
    for at in repeated[:count]:
        slot = upload_at[(at << VOTE_BITS) // PADDING]
        if counts[at] > best[slot, VOTES]:
            best[slot, VOTES], best[slot, TRIAL] = counts[at], trial
            best[slot, OFFSET] = at << VOTE_BITS
    for at in bins:
        counts[at] = 0
