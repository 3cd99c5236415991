"""The catalogue arranged for browsing: each track is on the shelf of its nearest prototype.

The prototypes are few however large the catalogue, and it is they that are clustered.
"""

import numpy as np

from streamrec.toolkit import Array, Saved, grown, kernel
from streamrec_plugins.cluster.hierarchy import Dendrogram, spectral
from streamrec_plugins.cluster.labels import FIRST_CIRCLE, FIRST_TAG, PIECE, WIDTH

MOST_PROTOTYPES = 256
MOST_COLUMNS = 2048
SAMPLE = 16_000  # tracks that place the prototypes
PASSES = 3  # of k-means
ARRIVALS = 16  # the latest tracks of each shelf, which are offered whatever their plays
LARGEST_SHARE = 0.35  # of the prototypes, in one cluster of circles
NOWHERE = -1


class Shelves(Saved):
    saved = (
        *("labels", "columns", "centres", "likeness", "clusters", "printed", "families"),
        *("homes", "sizes", "starts", "stock", "arrivals"),
    )

    def __init__(self) -> None:
        self.labels = np.zeros(1, np.int32)  # of each column; column 0 stands for all the others
        self.columns = np.zeros(0, np.int32)  # by label
        self.centres = np.zeros((1, 0), np.float32)  # column by shelf, each shelf of unit length
        self.likeness = np.zeros((0, 0), np.float32)  # the cosines between shelves
        # By shelf: the cut by the repaired index, by the printed one, and a coarser cut.
        self.clusters = self.printed = self.families = np.zeros(0, np.int64)
        self.homes = np.zeros(0, np.int16)  # each track's shelf plus one, so that 0 is nowhere
        self.sizes = np.zeros(0, np.int64)
        # Shelf `s` held `stock[starts[s] : starts[s + 1]]` at the refit, most played first.
        self.starts, self.stock = np.zeros(1, np.int64), np.zeros(0, np.int32)
        self.arrivals = np.zeros((0, ARRIVALS), np.int32)  # latest first, padded with -1

    def __len__(self) -> int:
        return len(self.sizes)

    @classmethod
    def of(
        cls, rows: Array, plays: Array, newcomers: Array, random: np.random.Generator
    ) -> Shelves:
        """Arrange all tracks. The latest `newcomers` of each shelf stay among its arrivals."""
        shelves = cls()
        shelves.grow(len(rows))
        labelled = np.flatnonzero(rows["share"][:, 0]).astype(np.int32)
        if len(labelled):
            sample = random.choice(labelled, min(len(labelled), SAMPLE), replace=False)
            shelves._find_prototypes(rows.take(sample, axis=0))
            shelves._cluster()
            shelves._fill(rows, labelled, plays)
            shelves.place(rows, newcomers)
        return shelves

    def grow(self, tracks: int) -> None:
        self.homes = grown(self.homes, tracks)

    def shelf_of(self, track: int) -> int:
        return int(self.homes[track]) - 1

    def place(self, rows: Array, tracks: Array) -> int:
        """Shelve tracks whose labels changed, and return how many have labels that fit nowhere."""
        found = self._nearest(rows, tracks)
        return _move(self.homes, self.sizes, self.arrivals, rows, tracks, found)

    def _nearest(self, rows: Array, tracks: Array) -> Array:
        found = np.empty(len(tracks), np.int64)
        for at in range(0, len(tracks), PIECE):
            piece = slice(at, at + PIECE)
            nearest(rows, tracks[piece], self.columns, self.centres, found[piece])
        return found

    def _find_prototypes(self, rows: Array) -> None:
        """Run spherical k-means, starting from distinct vectors."""
        mass = np.bincount(rows["label"].ravel(), rows["share"].ravel())
        common = np.argsort(-mass, kind="stable")[: min(np.count_nonzero(mass), MOST_COLUMNS)]
        self.labels = np.concatenate([[0], common]).astype(np.int32)
        self.columns = np.zeros(len(mass), np.int32)
        self.columns[common] = np.arange(1, len(self.labels))
        columns = self.columns[rows["label"]]
        shares = np.where(columns > 0, rows["share"], 0)
        keys = (np.sin(columns) * shares.round(1)).sum(axis=1).round(9)  # equal for like vectors
        firsts = np.unique(keys, return_index=True)[1]
        seeds = np.sort(firsts)[:MOST_PROTOTYPES]
        self._centre(columns[seeds], shares[seeds], np.arange(len(seeds)))
        for _ in range(PASSES):
            found = self._nearest(rows, np.arange(len(rows), dtype=np.int32))
            # A rare label that no prototype has is taken in by one, so that it can be found.
            found = np.where(found == NOWHERE, columns[:, 0] % self.centres.shape[1], found)
            self._centre(columns, shares, found)

    def _centre(self, columns: Array, shares: Array, shelves: Array) -> None:
        count = shelves.max() + 1
        cells = (columns * count + shelves[:, None]).ravel()
        sums = np.bincount(cells, shares.ravel(), len(self.labels) * count).reshape(-1, count)
        sums = sums.astype(np.float32)
        lengths = np.sqrt(np.einsum("ij,ij->j", sums, sums))
        self.centres = sums.compress(lengths > 0, axis=1) / lengths[lengths > 0]

    def _cluster(self) -> None:
        from scipy.sparse.csgraph import connected_components

        self.likeness = self.centres.T @ self.centres
        circles = self.centres[(self.labels >= FIRST_CIRCLE) & (self.labels < FIRST_TAG)]
        if (circles**2).sum() > len(self.likeness) / 2:
            # Few prototypes share any one circle, and circles shade into each other, so that V
            # has no clear peak.
            tree = Dendrogram.of(spectral(self.likeness))
            count = max(tree.best_count(), tree.even_count(LARGEST_SHARE))
        else:
            tree = Dendrogram.of(self.centres.T)
            count = tree.best_count()
        # Ward's linkage must merge something, even prototypes that have no label in common.
        islands = connected_components(self.likeness > 0, directed=False)[1]
        self.clusters, self.printed, self.families = (
            np.unique(islands * k + tree.cut(k), return_inverse=True)[1]
            for k in (count, tree.printed_count(), round(count**0.5))
        )

    def _fill(self, rows: Array, tracks: Array, plays: Array) -> None:
        found = self._nearest(rows, tracks)
        self.homes[tracks] = found + 1
        tracks, found = tracks[found != NOWHERE], found[found != NOWHERE]
        self.sizes = np.bincount(found, minlength=len(self.clusters))
        self.starts = np.concatenate([[0], np.cumsum(self.sizes)])
        # One sort of packed keys, by shelf, then plays, then track, is ten times a lexsort's speed.
        rarity = (2**20 / (1 + np.log1p(plays[tracks].clip(min=0)))).astype(np.int64)
        self.stock = (np.sort(found << 53 | rarity << 32 | tracks) & 0xFFFFFFFF).astype(np.int32)
        self.arrivals = np.full((len(self), ARRIVALS), -1, np.int32)


@kernel
def column_of(columns: Array, label: int) -> int:
    return int(columns[label]) if label < len(columns) else 0


@kernel
def nearest(rows: Array, tracks: Array, columns: Array, centres: Array, found: Array) -> None:
    """Find the prototype with the highest cosine to each track, or NOWHERE if none is above 0."""
    cosines = np.empty(centres.shape[1], np.float32)
    # Floats that aren't negative sort as their bits do, and a maximum of integers vectorises.
    bits = cosines.view(np.int32)
    for i, track in enumerate(tracks):
        for shelf in range(len(cosines)):
            cosines[shelf] = 0
        for j in range(WIDTH):
            share = rows[track, j]["share"]
            if share > 0:
                centre = centres[column_of(columns, rows[track, j]["label"])]
                for shelf in range(len(cosines)):
                    cosines[shelf] += share * centre[shelf]
        best = np.int32(0)
        for shelf in range(len(bits)):
            best = max(best, np.int32(bits[shelf] & -MOST_PROTOTYPES | shelf))
        found[i] = best % MOST_PROTOTYPES if best >= MOST_PROTOTYPES else NOWHERE


@kernel
def _move(
    homes: Array, sizes: Array, arrivals: Array, rows: Array, tracks: Array, found: Array
) -> int:
    strays = 0
    for i, track in enumerate(tracks):
        shelf = found[i]
        if homes[track]:
            sizes[homes[track] - 1] -= 1
        homes[track] = shelf + 1
        if shelf == NOWHERE:
            strays += rows[track, 0]["share"] > 0
            continue
        sizes[shelf] += 1
        pushed = track
        for j in range(ARRIVALS):
            arrivals[shelf, j], pushed = pushed, arrivals[shelf, j]
            if pushed == track:
                break
    return strays
