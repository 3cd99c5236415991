"""An inverted index of the catalogue: each track is listed under its nearest prototype.

The prototypes are k-means centres of the label vectors. They are few however large the
catalogue, and it is they that are clustered.
"""

import numpy as np

from streamrec.toolkit import Array, Saved, grown, kernel
from streamrec_plugins.cluster.hierarchy import Dendrogram, spectral_embedding
from streamrec_plugins.cluster.labels import CHUNK, FIRST_CIRCLE, FIRST_TAG, WIDTH
from streamrec_plugins.common.kmeans import k_means

MAX_PROTOTYPES = 256
MAX_COLUMNS = 2048  # the commonest labels, which are the centres' dimensions
K_MEANS_SAMPLE, K_MEANS_ROUNDS = 16_000, 3
NEWEST = 16  # the latest tracks of each prototype, which are offered whatever their plays
MAX_CLUSTER_SHARE = 0.35  # of the prototypes, where most labels are circles
UNASSIGNED = -1


class PrototypeIndex(Saved):
    saved_as = {
        "cosines": "likeness",
        "printed_clusters": "printed",
        "coarse_clusters": "families",
        "assigned": "homes",
        "members": "stock",
        "newest": "arrivals",
    }
    saved = ("labels", "columns", "centres", "clusters", "sizes", "starts", *saved_as)

    def __init__(self) -> None:
        self.labels = np.zeros(1, np.int32)  # of each column; column 0 stands for all the others
        self.columns = np.zeros(0, np.int32)  # by label
        self.centres = np.zeros((1, 0), np.float32)  # column by prototype, each of unit length
        self.cosines = np.zeros((0, 0), np.float32)  # between prototypes
        # By prototype: the cuts by the repaired and the printed validity index, and a coarser one.
        self.clusters = self.printed_clusters = self.coarse_clusters = np.zeros(0, np.int64)
        self.assigned = np.zeros(0, np.int16)  # each track's prototype plus one, so that 0 is none
        self.sizes = np.zeros(0, np.int64)
        # Prototype `p` had `members[starts[p] : starts[p + 1]]` at the refit, most played first.
        self.starts, self.members = np.zeros(1, np.int64), np.zeros(0, np.int32)
        self.newest = np.zeros((0, NEWEST), np.int32)  # latest first, padded with -1

    def __len__(self) -> int:
        return len(self.sizes)

    def fit(self, vectors: Array, plays: Array, new: Array, random: np.random.Generator) -> None:
        """Fill an empty index with all tracks. The latest of the `new` ones go in `newest` too."""
        self.grow(len(vectors))
        labelled = np.flatnonzero(vectors["share"][:, 0]).astype(np.int32)
        if len(labelled):
            sample = random.choice(labelled, min(len(labelled), K_MEANS_SAMPLE), replace=False)
            self._fit_centres(vectors.take(sample, axis=0))
            self._cluster()
            self._list_members(vectors, labelled, plays)
            self.assign(vectors, new)

    def grow(self, tracks: int) -> None:
        self.assigned = grown(self.assigned, tracks)

    def arrays(self, validity: str) -> tuple[Array, Array, int, Array, Array]:
        """Return its part of `IndexedTracks`."""
        clusters = self.clusters if validity == "repaired" else self.printed_clusters
        return self.assigned, self.columns, len(self.labels), self.cosines, clusters

    def assign(self, vectors: Array, tracks: Array) -> int:
        """Reassign tracks whose labels changed. Return how many have labels but no prototype."""
        nearest = self._nearest(vectors, tracks, self.centres)
        return _reassign(self.assigned, self.sizes, self.newest, vectors, tracks, nearest)

    def _nearest(self, vectors: Array, tracks: Array, centres: Array) -> Array:
        nearest = np.empty(len(tracks), np.int64)
        for at in range(0, len(tracks), CHUNK):
            chunk = slice(at, at + CHUNK)
            _find_nearest(vectors, tracks[chunk], self.columns, centres, nearest[chunk])
        return nearest

    def _fit_centres(self, vectors: Array) -> None:
        """Choose the columns, and run spherical k-means from distinct vectors."""
        from scipy.sparse import csr_array

        mass = np.bincount(vectors["label"].ravel(), vectors["share"].ravel())
        common = np.argsort(-mass, kind="stable")[: min(np.count_nonzero(mass), MAX_COLUMNS)]
        self.labels = np.concatenate([[0], common]).astype(np.int32)
        self.columns = np.zeros(len(mass), np.int32)
        self.columns[common] = np.arange(1, len(self.labels))
        columns = self.columns[vectors["label"]]
        shares = np.where(columns > 0, vectors["share"], 0)
        keys = (np.sin(columns) * shares.round(1)).sum(axis=1).round(9)  # equal for like vectors
        distinct = np.sort(np.unique(keys, return_index=True)[1])[:MAX_PROTOTYPES]
        points = csr_array((shares.ravel(), columns.ravel(), range(0, shares.size + 1, WIDTH)))

        def assign(centres: Array) -> Array:
            nearest = self._nearest(vectors, np.arange(len(vectors), dtype="i4"), centres.T.copy())
            # A rare label that no prototype has is added to one, so that its tracks can be found.
            return np.where(nearest == UNASSIGNED, columns[:, 0] % len(centres), nearest)

        start = points[distinct[shares[distinct].any(axis=1)]].toarray()
        start /= np.linalg.norm(start, axis=1, keepdims=True)
        centres = k_means(points, start, K_MEANS_ROUNDS, spherical=True, assign=assign)
        self.centres = centres.T.copy()

    def _cluster(self) -> None:
        from scipy.sparse.csgraph import connected_components

        self.cosines = self.centres.T @ self.centres
        circles = self.centres[(self.labels >= FIRST_CIRCLE) & (self.labels < FIRST_TAG)]
        if (circles**2).sum() > len(self.cosines) / 2:
            # Few prototypes share any one circle, and circles overlap, so V has no clear peak.
            tree = Dendrogram.of(spectral_embedding(self.cosines))
            count = max(tree.best_count(), tree.balanced_count(MAX_CLUSTER_SHARE))
        else:
            tree = Dendrogram.of(self.centres.T)
            count = tree.best_count()
        # Ward's linkage also merges prototypes that have no label in common. Split those again.
        components = connected_components(self.cosines > 0, directed=False)[1]
        self.clusters, self.printed_clusters, self.coarse_clusters = (
            np.unique(components * k + tree.cut(k), return_inverse=True)[1]
            for k in (count, tree.printed_count(), round(count**0.5))
        )

    def _list_members(self, vectors: Array, tracks: Array, plays: Array) -> None:
        nearest = self._nearest(vectors, tracks, self.centres)
        self.assigned[tracks] = nearest + 1
        tracks, nearest = tracks[nearest != UNASSIGNED], nearest[nearest != UNASSIGNED]
        self.sizes = np.bincount(nearest, minlength=len(self.clusters))
        self.starts = np.concatenate([[0], np.cumsum(self.sizes)])
        # Sorting packed keys (prototype, rarity, track) is ten times as fast as a lexsort.
        rarity = (2**20 / (1 + np.log1p(plays[tracks].clip(min=0)))).astype(np.int64)
        self.members = (np.sort(nearest << 53 | rarity << 32 | tracks) & 0xFFFFFFFF).astype("i4")
        self.newest = np.full((len(self), NEWEST), -1, np.int32)


@kernel
def column_of(columns: Array, label: int) -> int:
    return int(columns[label]) if label < len(columns) else 0


@kernel
def _find_nearest(
    vectors: Array, tracks: Array, columns: Array, centres: Array, nearest: Array
) -> None:
    """Find the prototype with the highest cosine to each track; UNASSIGNED if none is above 0."""
    cosines = np.empty(centres.shape[1], np.float32)
    # Floats that aren't negative sort as their bits do, and a maximum of integers vectorises.
    # The prototype's number replaces the lowest bits.
    bits = cosines.view(np.int32)
    for i, track in enumerate(tracks):
        for prototype in range(len(cosines)):
            cosines[prototype] = 0
        for j in range(WIDTH):
            share = vectors[track, j]["share"]
            if share > 0:
                weights = centres[column_of(columns, vectors[track, j]["label"])]
                for prototype in range(len(cosines)):
                    cosines[prototype] += share * weights[prototype]
        best = np.int32(0)
        for prototype in range(len(bits)):
            best = max(best, np.int32(bits[prototype] & -MAX_PROTOTYPES | prototype))
        nearest[i] = best % MAX_PROTOTYPES if best >= MAX_PROTOTYPES else UNASSIGNED


@kernel
def _reassign(
    assigned: Array, sizes: Array, newest: Array, vectors: Array, tracks: Array, nearest: Array
) -> int:
    unassigned = 0
    for i, track in enumerate(tracks):
        prototype = nearest[i]
        if assigned[track]:
            sizes[assigned[track] - 1] -= 1
        assigned[track] = prototype + 1
        if prototype == UNASSIGNED:
            unassigned += vectors[track, 0]["share"] > 0
            continue
        sizes[prototype] += 1
        displaced = track
        for j in range(NEWEST):  # move it to the front
            newest[prototype, j], displaced = displaced, newest[prototype, j]
            if displaced == track:
                break
    return unassigned
