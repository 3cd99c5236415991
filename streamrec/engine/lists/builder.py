"""The list of a reply: ranked tracks, under the rules and the artist cap."""

import numpy as np

from streamrec.arrays import Array
from streamrec.arrays.tally import top
from streamrec.engine.rules import Rules
from streamrec.messages.replies import Item
from streamrec.plugin.query import Query
from streamrec.plugin.scores import Explain

ROUND = 200  # tracks offered at a time from a whole catalogue or history


class ListBuilder:
    """Takes tracks, best first, until it is full."""

    def __init__(self, query: Query, rules: Rules) -> None:
        self.query, self.rules, self.request = query, rules, query.request
        self.items: list[Item] = []
        self.tracks: list[int] = []  # -1 for an unknown candidate
        self.notes: list[str] = []
        request = query.request
        exempt = request.candidates is not None or (request.filter and request.filter.artists)
        self._cap = 0 if exempt else request.max_per_artist
        self._per_artist: dict[int, int] = {}
        self._capped: set[int] = set()
        self._taken: set[int] = set()

    @property
    def full(self) -> bool:
        return len(self.items) >= self.request.count

    def offer(self, tracks: Array, values: Array, explain: Explain) -> None:
        """Take those of the ranked tracks that the rules and the cap let in."""
        artists_of = self.query.catalogue.artists.of_track
        values = self.rules.mask(tracks, values)
        for track, value in zip(tracks.data, values.data, strict=True):
            if self.full:
                return
            if value == -np.inf or track in self._taken:
                continue
            artists = artists_of[track].tolist() if self._cap else ()
            if not self._capped.isdisjoint(artists):
                continue
            for artist in artists:
                self._per_artist[artist] = count = self._per_artist.get(artist, 0) + 1
                if count >= self._cap:
                    self._capped.add(artist)
            self._taken.add(track)
            self.add(track, self.query.catalogue.ids.names[track], value, *explain(track))

    def offer_unsorted(self, tracks: Array, values: Array, explain: Explain) -> None:
        """Offer unsorted tracks, round by round, dropping the capped artists' in between."""
        artists, values = self.query.catalogue.artists, self.rules.mask(tracks, values)
        while not self.full and len(places := top(values, ROUND)):
            self.offer(tracks[places], values[places], explain)
            values[places] = -np.inf
            if self._capped and not self.full:
                values[artists.has_any(tracks, np.array(list(self._capped)))] = -np.inf

    def add(self, track: int, track_id: str, score: float, source: str, reason: str) -> None:
        score = float(f"{score:.6g}")
        if self.items:  # a fallback scores on another scale, and scores must never rise down a list
            score = min(score, self.items[-1].score)
        description = self.query.catalogue[track]
        item = Item(track_id, score, source, reason, description.title, description.artist)
        if encoding := self.rules.best_format(track):
            item.format, item.kbps = encoding.format, encoding.kbps
        self.items.append(item)
        self.tracks.append(track)
