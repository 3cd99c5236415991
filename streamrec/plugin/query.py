"""What a recommender is asked."""

import threading
from collections.abc import Mapping
from functools import cached_property
from typing import Any, Protocol

import numpy as np

from streamrec.arrays import Array, codec
from streamrec.arrays.tally import look_up, top
from streamrec.messages.requests import Request
from streamrec.plugin.scores import Scores
from streamrec.state.history import FULL_LIKING, PLAY, ROW
from streamrec.state.profile import Profile
from streamrec.state.sounds import Findings
from streamrec.state.state import State

TRACKS_PER_SEED_ARTIST = 5
SEED_SPACING = 200.0  # seconds, as if the seeds had been played in a row
STILL_POPULAR = 0.2  # the score of one play, six half-lives on


class TrackRules(Protocol):
    """The request's rules, so that a recommender offers no track that they exclude."""

    scope: Array | None

    def mask(self, tracks: Array, values: Array) -> Array:
        """Return the values, with minus infinity for the excluded tracks."""

    def best(self, tracks: Array, values: Array, count: int) -> tuple[Array, Array]:
        """Return the best of the admitted tracks, and their values."""


class Recommenders(Protocol):
    """The host, through which one recommender asks another."""

    def recommend(self, name: str, query: Query) -> Scores: ...

    def named_signals(self, name: str, query: Query, tracks: Array) -> dict[str, Array]: ...


class Query:
    """One request, with what is known of its listener. Nothing in it may be changed."""

    def __init__(
        self,
        request: Request,
        state: State,
        listener: int,
        time: float,
        context: Mapping[str, str],
        rules: TrackRules,
        host: Recommenders,
        clip: Mapping[str, bytes] | None = None,
    ) -> None:
        self.request, self.state, self.catalogue = request, state, state.catalogue
        self.listener = listener  # -1 for an unknown or anonymous one
        self.time = time
        self.context = context
        self.rules = rules
        self.seeded = bool(request.seeds or request.seed_artists)
        # History rows, oldest first. With seeds, it is as if only they had been played.
        self.history = self._seed_history() if self.seeded else state.listeners.histories[listener]
        self.faults: dict[str, str] = {}  # by recommender; each makes the reply `degraded`
        self.answers: dict[str, Scores] = {}
        self.searched: dict[str, Any] = {}  # by recommender: the results of `search_clip`
        self.open = True  # until the reply is made; an overdue plugin may outlast that
        self.lock = threading.RLock()
        self._host, self._clip = host, clip or {}
        self.memo: dict[str, Any] = {}  # for what two calls about one query can share

    @property
    def user(self) -> str | None:
        return self.request.user

    @property
    def blended(self) -> bool:
        """Whether `blend` is asking, which wants a quick, short list from each recommender."""
        return self.request.recommender == "blend"

    @property
    def candidates(self) -> Array | None:
        """The known tracks among the request's `candidates`, if it has that field."""
        return None if self.request.candidates is None else self.rules.scope

    @cached_property
    def profile(self) -> Profile:
        return Profile.of(self.history, self.time, self.state.taste_half_life)

    @property
    def recent(self) -> list[str]:
        """The ids of the tracks just played, latest first."""
        return [self.catalogue.ids.names[track] for track in self.profile.recent.tolist()]

    @property
    def taste(self) -> dict[str, float]:
        """The profile's decayed, signed weights, by track id."""
        tracks = map(self.catalogue.ids.names.__getitem__, self.profile.tracks.tolist())
        return dict(zip(tracks, self.profile.weights.tolist(), strict=True))

    def own_reason(self, track: int) -> str | None:
        """Return how the listener knows a track, in words, or None if it isn't in the profile."""
        profile = self.profile
        if (at := look_up(profile.tally, track)) < 0:
            return None
        if self.seeded:
            return "by an artist that you chose"
        if profile.plays[at] > 1 and profile.weights[at] > 0:
            return "one of your regulars"
        return "you rated it well" if profile.liking[at] > 0.5 else "you have heard it before"

    def popular_reason(self, track: int) -> str:
        """Return the reason to show for a track that is offered for its popularity."""
        score = self.state.popularity.scores(np.array([track], np.int32))[0]
        if score <= 0:
            return "waiting to be discovered"
        return "popular now" if score > STILL_POPULAR else "popular in the past"

    def clip(self, recommender: str) -> Findings | None:
        """Return what the recommender's `analyse_clip` found in the request's clip."""
        return codec.decode(self._clip[recommender]) if recommender in self._clip else None

    def options(self, recommender: str) -> dict[str, Any]:
        """Return the request's options if it asks this recommender directly, and else none."""
        return self.request.options if self.request.recommender == recommender else {}

    def width(self, usual: int) -> int:
        """Return how many tracks to offer: `usual`, or more for a long list."""
        if self.candidates is not None:
            return max(len(self.candidates), 1)
        return max(usual, 2 * self.request.count)

    def best(self, tracks: Array, values: Array, count: int) -> Scores:
        """Return the `count` best of these distinct tracks that the request's rules admit."""
        if len(tracks) != len(values):
            raise ValueError("there must be one value for each track")
        columns = np.ascontiguousarray(tracks, np.int32), np.ascontiguousarray(values, np.float64)
        return Scores(*self.rules.best(*columns, count))

    def popular(self, count: int) -> Scores:
        """Return the most played tracks that the request's rules admit."""
        popularity, scope = self.state.popularity, self.rules.scope
        tracks, levels = (
            popularity.leaders() if scope is None else (scope, popularity.levels(scope))
        )
        tracks = self.best(tracks, levels, count).tracks
        return Scores(tracks, popularity.scores(tracks))

    def ask(self, recommender: str) -> Scores:
        """Return another recommender's answer to this query: none if it is off or fails."""
        if recommender not in self.answers:
            self.answers[recommender] = Scores.none()  # so that a cycle of asking ends
            self.answers[recommender] = self._host.recommend(recommender, self)
        return self.answers[recommender]

    def signals(self, recommender: str, tracks: Array) -> dict[str, Array]:
        """Return another recommender's signals of these tracks, by name. They are zeros if it
        fails, and there are none if it is off."""
        return self._host.named_signals(recommender, self, tracks)

    def __enter__(self) -> Query:
        return self

    def __exit__(self, *_: object) -> None:
        with self.lock:
            self.open = False
            self.memo.clear()
            self.answers.clear()  # their closures point back here, and would wait for the collector

    def _seed_history(self) -> Array:
        artists, seeds = self.catalogue.artists, []
        for artist in artists.find(self.request.seed_artists).tolist():
            tracks = artists.tracks[artist]
            best = top(self.state.popularity.scores(tracks), TRACKS_PER_SEED_ARTIST)
            seeds.append(tracks[best[::-1]])
        tracks = np.concatenate([*seeds, self.catalogue.ids.find_known(self.request.seeds)])
        rows = np.zeros(len(tracks), ROW)
        rows["time"] = self.time - SEED_SPACING * np.arange(len(tracks), 0, -1)
        rows["track"], rows["kind"], rows["liking"] = tracks, PLAY, FULL_LIKING
        rows["amount"] = np.nan
        return rows
