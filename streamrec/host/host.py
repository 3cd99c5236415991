"""All the enabled recommenders."""

import logging
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any

import msgspec
import numpy as np

from streamrec.arrays import Array
from streamrec.arrays.saving import Saved
from streamrec.errors import StreamrecError
from streamrec.host.discovery import BLEND, LoadedPlugins
from streamrec.host.runner import PluginRunner, Status
from streamrec.host.validation import InvalidAnswer, validated, validated_rows, validated_signals
from streamrec.messages.replies import Match, RequestError
from streamrec.plugin.batch import Batch
from streamrec.plugin.query import Query
from streamrec.plugin.recommender import Recommender
from streamrec.plugin.scores import Scores
from streamrec.settings import Settings
from streamrec.state.state import State

MAX_WAIT_SHARE = 0.2  # of wall time, that training may spend waiting for plugins' threads

log = logging.getLogger(__name__)


class PluginReport(msgspec.Struct):
    """One plugin's health, as `streamrec plugins` and `/stats` show it."""

    name: str
    status: Status
    summary: str = ""
    errors: int = 0
    last_error: str = ""


class TrackGroup(msgspec.Struct):
    """A node of the tree that `Recommender.overview` returns."""

    label: str
    size: int
    examples: list[str] = []
    children: list[TrackGroup] = []


class Host(Saved):
    """Calls each recommender on its own, and contains its faults."""

    def __init__(self, loaded: LoadedPlugins, state: State, settings: Settings, live: bool) -> None:
        self.state, self.live, self.broken = state, live, loaded.broken
        self.runners = {
            name: PluginRunner(kind, state, settings, live)
            for name, kind in loaded.recommenders.items()
        }
        self._sizes = 0, 0
        self._waited = self._busy_until = 0.0
        if unknown := settings.config.keys() - {*self.runners, *self.broken, *settings.disable}:
            raise StreamrecError(
                f"[config.{min(unknown)}] names no plugin; see `streamrec plugins`."
            )
        for name, cause in loaded.broken.items():
            log.warning("plugin %s was not loaded: %s", name, cause)

    def implementing(self, method: str) -> list[PluginRunner]:
        return [runner for runner in self.runners.values() if runner.implements(method)]

    def grow(self) -> None:
        sizes = len(self.state.catalogue), len(self.state.listeners)
        if sizes != self._sizes:
            self._sizes = sizes
            for runner in self.runners.values():
                runner.update(runner.recommender.grow)

    def learn(self, batch: Batch) -> None:
        for runner in self.runners.values():
            runner.learn(batch)

    def forget(self, user: str, listener: int, rows: Array) -> None:
        for runner in self.runners.values():
            runner.forget(user, listener, rows)

    def can_sample(self) -> bool:
        """Return whether plugins may be asked for a training sample.

        Waiting for their threads gets a bounded share of the time, or one slow plugin would set
        the pace of the whole stream.
        """
        if not self.live:
            return True
        waited = sum(
            runner.ask_seconds for runner in self.runners.values() if not runner.kind.inline
        )
        now, since, self._waited = time.monotonic(), waited - self._waited, waited
        self._busy_until = max(self._busy_until, now - 1) + min(since, 1) / MAX_WAIT_SHARE
        return self._busy_until <= now

    def advance(self) -> bool:
        """Do some pending work, or all of it when not live. Return whether more may remain."""
        while (worked := sum(r.advance() for r in self.runners.values())) and not self.live:
            pass
        return worked > 0

    def recommend(self, name: str, query: Query) -> Scores:
        """Return a recommender's validated answer: none if it is off or fails."""
        if name not in self.runners:
            return Scores.none()
        recommender = self.runners[name].recommender
        scores = self._ask(name, query, lambda: validated(recommender.recommend(query), query))
        return Scores.none() if scores is None else scores

    def signals(self, name: str, query: Query, tracks: Array) -> Array:
        """Return the recommender's signals of the tracks, or zeros if it gives none."""
        shape = len(self.runners[name].kind.signals), len(tracks)
        measure = query.ask(name).signals
        rows = measure and self._ask(name, query, lambda: validated_signals(measure(tracks), shape))
        return np.zeros(shape, np.float32) if rows is None else rows

    def named_signals(self, name: str, query: Query, tracks: Array) -> dict[str, Array]:
        if name not in self.runners:
            return {}
        rows = self.signals(name, query, np.ascontiguousarray(tracks, np.int32))
        return dict(zip(self.runners[name].kind.signals, rows, strict=True))

    def reason(self, name: str, query: Query, track: int) -> str:
        explain = query.ask(name).reason
        reason = explain and self._ask(name, query, lambda: str(explain(track)))
        return reason or f"chosen by {name}"

    def identify(self, query: Query) -> Match | None:
        """Return the best match of the query's clip, by the recommender asked or, for `blend`,
        by any."""

        def identify(recommender: Recommender) -> Match | None:
            match = recommender.identify(query)
            if match and not (query.catalogue.ids.find(match.track) >= 0 <= match.confidence <= 1):
                raise InvalidAnswer(f"it returned {match!r:.200}")
            return match

        matches = [
            self._ask(runner.name, query, partial(identify, runner.recommender))
            for runner in self.implementing("identify")
            if query.request.recommender in (runner.name, BLEND)
        ]
        return max(filter(None, matches), key=lambda match: match.confidence, default=None)

    def predict_ratings(self, first: str, query: Query, tracks: Array) -> Array | None:
        """Return the predictions of recommender `first`, or else of any that makes them."""

        def predict(recommender: Recommender) -> Array | None:
            ratings = recommender.predict_ratings(query, tracks)
            return None if ratings is None else validated_rows(ratings, tracks.shape, "ratings")

        for runner in sorted(self.implementing("predict_ratings"), key=lambda r: r.name != first):
            ratings = self._ask(runner.name, query, partial(predict, runner.recommender))
            if ratings is not None:
                return ratings
        return None

    def overview(self) -> TrackGroup | None:
        """Return the tree of the first recommender that gives one."""

        def overview(recommender: Recommender) -> TrackGroup | None:
            tree: TrackGroup | None = msgspec.convert(recommender.overview(), TrackGroup | None)
            return tree

        for runner in self.implementing("overview"):
            with suppress(RequestError):
                if tree := runner.ask(partial(overview, runner.recommender), {}):
                    return tree
        return None

    def reports(self) -> list[PluginReport]:
        loaded = [
            PluginReport(r.name, r.status, _summary(r.kind), r.errors, r.last_error)
            for r in self.runners.values()
        ]
        return loaded + [
            PluginReport(name, "failed", "", 1, why) for name, why in self.broken.items()
        ]

    def settle(self) -> None:
        for runner in self.runners.values():
            runner.settle()

    def save(self) -> dict[str, Any]:
        return {name: runner.save() for name, runner in self.runners.items()}

    def load(self, saved: dict[str, Any]) -> None:
        for name, runner in self.runners.items():
            runner.start(saved.get(name))
        self.advance()

    def close(self) -> None:
        for runner in self.runners.values():
            runner.executor.close()

    def _ask[T](self, name: str, query: Query, work: Callable[[], T]) -> T | None:
        runner = self.runners[name]
        if not runner.kind.inline:
            return runner.ask(work, query.faults)
        # Another plugin's thread may use an inline model only while the engine is on this query.
        with query.lock:
            return runner.ask(work, query.faults) if query.open else None


def _summary(kind: type[Recommender]) -> str:
    return (kind.__doc__ or "").strip().partition("\n")[0]
