"""k-means clusters of tracks by their keywords, for a listener who has no neighbours."""

import numpy as np

from streamrec.toolkit import Array, Catalogue, Saved
from streamrec_plugins.cf.factors import k_means
from streamrec_plugins.cf.matrix import index_of, places_in

VOCABULARY = 128


class Keywords(Saved):
    """A track's keywords are its tags and artists. The commonest of them span the space."""

    saved = ("index", "tracks", "clusters", "centres")

    def __init__(self) -> None:
        self.tracks, self.clusters = np.zeros(0, np.int32), np.zeros(0, np.int64)
        self.index, self.centres = index_of(self.tracks), np.zeros((0, VOCABULARY), np.float32)

    def fit(self, tracks: Array, words: Array, owners: Array, count: int) -> Keywords:
        """Cluster tracks, given what `keywords_of` says of them."""
        distinct, counts = np.unique(words, return_counts=True)
        self.index = index_of(distinct[np.argsort(-counts, kind="stable")[:VOCABULARY]])
        points = self._points(words, owners, len(tracks))
        worded = points.any(axis=1)
        self.tracks = tracks[worded]
        self.centres, self.clusters = k_means(points[worded], count)
        return self

    def nearest(self, catalogue: Catalogue, liked: Array, heard: Array) -> tuple[Array, Array]:
        """Return the unheard tracks of the nearest cluster that has any, and their cosines.

        A cluster may join several kinds, so a track must share a keyword with the liked ones.
        """
        taste = self._points(*keywords_of(catalogue, liked), len(liked)).sum(axis=0)
        taste /= np.linalg.norm(taste) or 1
        unheard = ~np.isin(self.tracks, heard)
        closeness = (self.centres @ taste)[self.clusters] * unheard
        if not closeness.any():
            return self.tracks[:0], np.zeros(0)
        tracks = self.tracks[unheard & (self.clusters == self.clusters[closeness.argmax()])]
        cosines = self._points(*keywords_of(catalogue, tracks), len(tracks)) @ taste
        return tracks[cosines > 0], cosines[cosines > 0]

    def _points(self, words: Array, owners: Array, size: int) -> Array:
        columns, points = places_in(self.index, words), np.zeros((size, VOCABULARY), np.float32)
        points[owners[columns >= 0], columns[columns >= 0]] = 1
        points /= np.sqrt(points.sum(axis=1, keepdims=True).clip(min=1))
        return points


def keywords_of(catalogue: Catalogue, tracks: Array) -> tuple[Array, Array]:
    """Return the tracks' keywords as numbers, and for each its track's place in `tracks`."""
    tags, tagged = catalogue.tags.of_track.gather(tracks)
    artists, credited = catalogue.artists.of_track.gather(tracks)
    return np.concatenate([2 * tags, 2 * artists + 1]), np.concatenate([tagged, credited])
