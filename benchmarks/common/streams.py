"""A seeded, skewed stream of any size: 95% plays and 5% ratings, in sessions."""

import time
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

ALBUM, ARTIST, GENRES = 10, 20, 400  # tracks per album and per artist, and the number of genres
SESSION = 6  # events, on average
EVENTS_PER_SECOND = 20  # of event time
ACTIVITIES = (b"commute", b"gym", b"work", b"home", b"party")
PIECE = 100_000

Record = tuple[str, bytes, bytes]  # topic without its prefix, key, value


class Columns(NamedTuple):
    listeners: np.ndarray
    tracks: np.ndarray
    times: np.ndarray
    ratings: np.ndarray  # 0 for a play
    played_ms: np.ndarray
    activities: np.ndarray


class Stream:
    """A session mostly runs through an album. The top 1% of tracks start a third of them."""

    def __init__(self, listeners: int, tracks: int, seed: int = 0) -> None:
        self.listeners, self.tracks = listeners, tracks
        self.random = np.random.default_rng(seed)
        self.clock = time.time() - 60 * 86_400

    def catalogue(self) -> Iterator[Record]:
        for n in range(self.tracks):
            artist = n // ARTIST
            tags = artist % GENRES, artist * 7 % 40
            value = b'{"track":"t%d","title":"w%d w%d","artist":"a%d",'
            value += b'"album":"b%d","tags":["g%d","m%d"]}'
            yield (
                "tracks",
                b"t%d" % n,
                value % (n, n * 31 % 5003, n % 97, artist, n // ALBUM, *tags),
            )

    def columns(self, count: int) -> Columns:
        random = self.random
        session = np.cumsum(random.random(count) < 1 / SESSION)
        first = np.searchsorted(session, session)
        sessions, span = session[-1] + 1, count / EVENTS_PER_SECOND
        listeners = (self.listeners * random.random(sessions) ** 2).astype(int)[session]
        starts = (self.tracks * random.random(sessions) ** 4).astype(int)[session]
        moves = np.cumsum(random.choice([1, 2, 7, 40 * ARTIST], count, p=[0.7, 0.1, 0.1, 0.1]))
        offsets = random.random(sessions)[session] * span + 200 * (np.arange(count) - first)
        order = np.argsort(offsets)
        times = self.clock + np.arange(count) / EVENTS_PER_SECOND
        self.clock += span
        return Columns(
            listeners[order],
            ((starts + moves - moves[first]) % self.tracks)[order],
            times,
            random.integers(1, 6, count) * (random.random(count) < 0.05),
            np.where(random.random(count) < 0.1, 8000, 200_000),
            (starts // ARTIST % len(ACTIVITIES))[order],
        )

    def events(self, count: int) -> Iterator[Record]:
        for done in range(0, count, PIECE):
            columns = (column.tolist() for column in self.columns(min(PIECE, count - done)))
            for listener, track, at, rating, played_ms, activity in zip(*columns, strict=True):
                start = b'{"user":"u%d","track":"t%d","time":%.2f,' % (listener, track, at)
                if rating:
                    yield "ratings", b"u%d" % listener, start + b'"rating":%d}' % rating
                else:
                    rest = b'"played_ms":%d,"context":{"activity":"%s"}}'
                    yield (
                        "plays",
                        b"u%d" % listener,
                        start + rest % (played_ms, ACTIVITIES[activity]),
                    )
