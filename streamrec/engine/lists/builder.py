"""The final list: ranked tracks under the rules and the artist cap, then filler."""

import numpy as np

from streamrec.arrays import Array
from streamrec.arrays.tally import top
from streamrec.engine.rules import Rules
from streamrec.host.discovery import POPULAR
from streamrec.messages.replies import Item
from streamrec.plugin.query import Query
from streamrec.plugin.scores import Explain
from streamrec.state.history import CLEARED, FULL_LIKING
from streamrec.state.state import DAY

ROUND = 200  # tracks offered at a time from a whole catalogue or history


class Listing:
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
            self._add(track, self.query.catalogue.ids.names[track], value, *explain(track))

    def fill_with_popular(self) -> None:
        query, popularity = self.query, self.query.state.popularity

        def explain(track: int) -> tuple[str, str]:
            return POPULAR, query.popular_reason(track)

        charted = query.popular(query.width(ROUND))
        self.offer(charted.tracks, charted.values, explain)
        if not self.full:
            scope = self.rules.scope
            tracks = np.arange(len(query.catalogue), dtype=np.int32) if scope is None else scope
            self._offer_all(tracks, popularity.scores(tracks), explain)

    def fill_with_unknown(self) -> None:
        find = self.query.catalogue.ids.find
        for track in dict.fromkeys(self.request.candidates or ()):
            if not self.full and find(track) < 0 and self.rules.admits_unknown(track):
                self._add(-1, track, 0.0, POPULAR, "new here")

    def fill_with_heard(self, rules: Rules) -> None:
        """Add heard tracks that `rules` admit, long-unplayed favourites first."""
        history = self.query.state.listeners.histories[self.query.listener]
        history = history[history["kind"] != CLEARED][::-1]
        tracks, latest, which = np.unique(history["track"], return_index=True, return_inverse=True)
        liking = np.bincount(which, history["liking"] / FULL_LIKING, len(tracks))
        days = (self.query.time - history["time"][latest]).clip(min=0) / DAY
        values = np.where(liking > 0, np.log1p(liking.clip(min=0)) * np.log(1.01 + days), liking)

        def explain(track: int) -> tuple[str, str]:
            at = np.searchsorted(tracks, track)
            rested = liking[at] > 0 and days[at] >= 7
            return "history", "a favourite you haven't played lately" if rested else "heard before"

        self.rules = rules
        self._offer_all(tracks, values, explain)

    def _offer_all(self, tracks: Array, values: Array, explain: Explain) -> None:
        """Offer unsorted tracks, round by round, dropping the capped artists' in between."""
        artists, values = self.query.catalogue.artists, self.rules.mask(tracks, values)
        while not self.full and len(places := top(values, ROUND)):
            self.offer(tracks[places], values[places], explain)
            values[places] = -np.inf
            if self._capped and not self.full:
                values[artists.has_any(tracks, np.array(list(self._capped)))] = -np.inf

    def _add(self, track: int, track_id: str, score: float, source: str, reason: str) -> None:
        score = float(f"{score:.6g}")
        if self.items:  # filler has a scale of its own, and must not seem better than what leads
            score = min(score, self.items[-1].score)
        description = self.query.catalogue[track]
        item = Item(track_id, score, source, reason, description.title, description.artist)
        if encoding := self.rules.best_format(track):
            item.format, item.kbps = encoding.format, encoding.kbps
        self.items.append(item)
        self.tracks.append(track)
