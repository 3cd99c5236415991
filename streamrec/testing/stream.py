"""The invented stream behind the checks: every kind of event, and a sound for each genre."""

import random
from datetime import UTC, datetime

import numpy as np

from streamrec.arrays import Array
from streamrec.demo.simulation import GENRES, SimulatedService
from streamrec.messages.events import ContextUpdate, Event, Play, Rating, User
from streamrec.plugin.sound import RATE
from streamrec.state.state import DAY

END = datetime(2024, 6, 1, tzinfo=UTC).timestamp()
LISTENERS, PLAYS = 41, 1200  # an odd count, so that per-listener arrays are known by length
SOUNDED_PER_ALBUM, SOUND_SECONDS = 1, 12


class SampleStream:
    """Streams of different seeds share their ids, and differ in all else."""

    def __init__(self, seed: int = 0) -> None:
        self.seed, self.service = seed, SimulatedService(LISTENERS, seed)
        self.listeners = list(self.service.tastes)
        rng = random.Random(seed)
        albums = [album for albums in self.service.albums.values() for album in albums]
        for album in albums:
            released = datetime.fromtimestamp(END - DAY * rng.randrange(15, 400), UTC)
            for track in album:
                track.released = released.date().isoformat()
        self.sounded = [track for album in albums for track in album[:SOUNDED_PER_ALBUM]]
        self.descriptions: list[Event] = [*self.service.tracks]
        for user, genres in self.service.tastes.items():
            self.descriptions.append(User(user, {"age": rng.randrange(16, 70), "likes": genres[0]}))
        self.listening: list[Event] = []
        for play in self.service.plays(PLAYS, END):
            self.listening.append(play)
            if rng.random() < 0.2:
                stars = rng.choice((1, 2) if play.skipped else (4, 4.5, 5))
                self.listening.append(Rating(play.user, play.track, stars, time=play.time))
        user, first = self.listeners[0], self.service.tracks[0].track
        self.listening += [
            ContextUpdate(user, {"activity": "running"}),
            Rating(user, first, 5),
            Rating(user, first, 3),  # replaced,
            Rating(user, first, clear=True),  # then withdrawn
            Play(user, "undescribed ♫"),
            Play(user, first, time=END - 3000 * DAY),  # late
        ]

    def samples(self, number: int) -> Array:
        """Return the sound of `sounded[number]`: notes in its genre's register, pace and timbre."""
        rng = np.random.default_rng([self.seed, number])
        genre = list(GENRES).index((self.sounded[number].tags or ())[0])
        time = np.arange(RATE // (2 + genre)) / RATE
        pitches = 110 * 2 ** (genre / 2 + rng.integers(12, size=SOUND_SECONDS * (2 + genre)) / 12)
        phases = 2 * np.pi * np.outer(pitches, time).astype(np.float32)
        notes = np.sin(phases + genre / 2 * np.sin(2 * phases)) * np.exp(-(2 + genre) * time)
        return np.asarray(0.3 * notes.ravel() + rng.normal(0, 0.003, notes.size), np.float32)
