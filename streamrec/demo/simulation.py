"""An invented music service, for the demo and the tests."""

import random
from collections.abc import Iterator
from itertools import product

from streamrec.messages.events import Play, Track

# Each genre, with the activity in which people tend to play it.
GENRES = {
    "jazz": "dinner",
    "techno": "running",
    "folk": "driving",
    "metal": "gym",
    "ambient": "sleeping",
    "soul": "cooking",
}
ARTISTS_PER_GENRE, TRACKS_PER_ALBUM = 6, 8

_MOODS = "Amber Hollow Quiet Paper Velvet Copper Distant Winter Electric Slow Bitter Golden "
_MOODS += "Northern Broken Silver Midnight Wild Pale"
_THINGS = "River Lantern Harbour Engine Orchard Signal Window Meadow Compass Thunder Mirror "
_THINGS += "Garden Letter Bridge Ember Station Feather Current"
_FIRST_NAMES = ("Ines", "Tomas", "Oda", "Rafi", "Mirela", "Kwame")
_LAST_NAMES = ("Valdor", "Okenby", "Lindqar", "Marrowe", "Tessik", "Brandao")


class SimulatedService:
    """Listeners like two genres each, and mostly let an album run."""

    def __init__(self, listeners: int, seed: int = 0) -> None:
        self.random = rng = random.Random(seed)
        titles = [" ".join(words) for words in product(_MOODS.split(), _THINGS.split())]
        artists = [" ".join(names) for names in product(_FIRST_NAMES, _LAST_NAMES)]
        rng.shuffle(titles)
        rng.shuffle(artists)
        self.tracks: list[Track] = []
        self.albums: dict[str, list[list[Track]]] = {genre: [] for genre in GENRES}
        for genre, _ in product(GENRES, range(ARTISTS_PER_GENRE)):
            artist, album = artists.pop(), titles.pop()
            for _ in range(TRACKS_PER_ALBUM):
                length = 1000 * rng.randrange(150, 260)
                number = len(self.tracks) + 1
                self.tracks.append(
                    Track(f"t{number}", titles.pop(), artist, album, (genre,), length)
                )
            self.albums[genre].append(self.tracks[-TRACKS_PER_ALBUM:])
        self.tastes = {f"listener-{n}": rng.sample(list(GENRES), 2) for n in range(listeners)}

    def plays(self, count: int, until: float, days: float = 14) -> list[Play]:
        """Return `count` plays in time order, from the days before `until`."""
        plays: list[Play] = []
        while len(plays) < count:
            plays += self._session(until - 7200 - self.random.uniform(0, days * 86_400))
        return sorted(plays[:count], key=lambda play: play.time or 0)

    def _session(self, time: float) -> Iterator[Play]:
        rng = self.random
        user = rng.choice(list(self.tastes))
        genre = rng.choice(self.tastes[user])
        for _ in range(rng.randint(1, 2)):
            album = self.albums[genre][int(ARTISTS_PER_GENRE * rng.random() ** 2)]
            start = 0 if rng.random() < 0.6 else rng.randrange(TRACKS_PER_ALBUM)
            for track in album[start : start + rng.randint(2, TRACKS_PER_ALBUM)]:
                played_ms = 5000 if rng.random() < 0.08 else track.duration_ms or 0
                yield Play(
                    user, track.track, played_ms, context={"activity": GENRES[genre]}, time=time
                )
                time += played_ms / 1000
