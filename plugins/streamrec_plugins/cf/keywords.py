"""k-means clusters of tracks by their keywords, for a listener who has no neighbours."""

import numpy as np

from streamrec.toolkit import Array, Catalogue, Saved
from streamrec_plugins.cf.factors import cluster_points
from streamrec_plugins.common.indexing import index_of, indices_in, most_common

VOCABULARY = 128


class KeywordClusters(Saved):
    """A track's keywords are its tags and artists. The commonest of them span the space."""

    saved = ("index", "tracks", "clusters", "centres")

    def __init__(self) -> None:
        self.tracks, self.clusters = np.zeros(0, np.int32), np.zeros(0, np.int64)
        self.index, self.centres = index_of(self.tracks), np.zeros((0, VOCABULARY), np.float32)

    def fit(self, tracks: Array, words: Array, owners: Array, count: int) -> KeywordClusters:
        """Cluster tracks, given the result of `keywords_of` for them."""
        self.index = index_of(most_common(words, VOCABULARY)[0])
        points = self._points(words, owners, len(tracks))
        described = points.any(axis=1)
        self.tracks = tracks[described]
        self.centres, self.clusters = cluster_points(points[described], count)
        return self

    def nearest(self, catalogue: Catalogue, liked: Array, heard: Array) -> tuple[Array, Array]:
        """Return the unheard tracks of the nearest cluster that has any, and their cosines.

        A cluster may mix several genres, so a track must share a keyword with the liked ones.
        """
        profile = self._points(*keywords_of(catalogue, liked), len(liked)).sum(axis=0)
        profile /= np.linalg.norm(profile) or 1
        unheard = ~np.isin(self.tracks, heard)
        similarity = (self.centres @ profile)[self.clusters] * unheard
        if not similarity.any():
            return self.tracks[:0], np.zeros(0)
        tracks = self.tracks[unheard & (self.clusters == self.clusters[similarity.argmax()])]
        cosines = self._points(*keywords_of(catalogue, tracks), len(tracks)) @ profile
        return tracks[cosines > 0], cosines[cosines > 0]

    def _points(self, words: Array, owners: Array, size: int) -> Array:
        columns, points = indices_in(self.index, words), np.zeros((size, VOCABULARY), np.float32)
        points[owners[columns >= 0], columns[columns >= 0]] = 1
        points /= np.sqrt(points.sum(axis=1, keepdims=True).clip(min=1))
        return points


def keywords_of(catalogue: Catalogue, tracks: Array) -> tuple[Array, Array]:
    """Return the tracks' keywords as numbers, and for each its track's index in `tracks`."""
    tags, tagged = catalogue.tags.of_track.gather(tracks)
    artists, credited = catalogue.artists.of_track.gather(tracks)
    return np.concatenate([2 * tags, 2 * artists + 1]), np.concatenate([tagged, credited])
