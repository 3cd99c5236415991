"""Prequential (test, then train) evaluation: ask about an event, and only then learn it."""

import time
from collections import defaultdict
from collections.abc import Callable
from statistics import fmean
from typing import Any, Literal

import numpy as np

from streamrec.engine.engine import Engine
from streamrec.engine.replay import BATCH
from streamrec.errors import StreamrecError
from streamrec.evaluation.baselines import BASELINES, LISTENER_MEAN, Baselines
from streamrec.evaluation.event_log import EventLog
from streamrec.evaluation.results import RecommenderScores, Results, list_scores, rounded
from streamrec.host.discovery import BLEND
from streamrec.messages.replies import Item
from streamrec.messages.requests import Request

type Task = Literal["next", "repeats", "discoveries"]


class Scorecard:
    """One recommender's or baseline's answers so far."""

    def __init__(self, count: int) -> None:
        self.count = count
        self.ranks: defaultdict[Task, list[int]] = defaultdict(list)
        self.shown: defaultdict[Task, set[str]] = defaultdict(set)
        self.rating_errors: list[float] = []
        self.filler: list[float] = []  # the share of each list that popular tracks filled
        self.faults: list[str] = []

    def add_list(self, tasks: list[Task], listed: list[str], played: str) -> None:
        for task in tasks:
            self.ranks[task].append(listed.index(played) if played in listed else self.count)
            self.shown[task].update(listed)

    def scores(self, catalogue_size: int) -> RecommenderScores:
        scores = RecommenderScores(filler=rounded(fmean(self.filler)) if self.filler else None)
        for task, ranks in self.ranks.items():
            coverage = len(self.shown[task]) / catalogue_size
            setattr(scores, task, list_scores(np.array(ranks), self.count, coverage))
        if len(errors := np.array(self.rating_errors)):
            scores.mae = rounded(abs(errors).mean())
            scores.rmse = rounded((errors**2).mean() ** 0.5)
        if self.faults:
            scores.faults, scores.last_fault = len(self.faults), self.faults[-1]
        return scores


class Evaluator:
    """Asks each recommender, and each baseline, the same questions."""

    def __init__(
        self, engine: Engine, log: EventLog, names: list[str], count: int, limit: int, share: float
    ) -> None:
        runners, known = engine.host.runners, [BLEND, *engine.host.runners]
        if unknown := next((name for name in names if name not in known), None):
            cause = engine.host.broken.get(unknown, "it is not enabled")
            raise StreamrecError(f"can't score {unknown}: {cause}. Choose from {', '.join(known)}.")
        self.engine, self.log, self.count = engine, log, count
        self.share = 1.0 if log.holdout == "last" else share
        self.list_questions, self.rating_questions = log.questions(limit, self.share)
        if not self.list_questions | self.rating_questions:
            raise StreamrecError("the files hold no plays or ratings to ask about.")
        self.cards = {name: Scorecard(count) for name in names or known}
        self.baseline_cards = {name: Scorecard(count) for name in BASELINES}
        self.baselines = Baselines(log, engine.state.scale.middle)
        raters = [name for name in runners if runners[name].implements("predict_ratings")]
        self._raters = [name for name in self.cards if name in raters or (name == BLEND and raters)]
        # Without repeats, as in a log of ratings, "next" would only duplicate "discoveries".
        self._has_repeats = log.holdout != "cold" and (log.is_play & ~log.is_first).any()
        cold = np.unique(log.tracks[log.held_out]) if log.holdout == "cold" else ()
        self._candidates = tuple(log.track_ids[track] for track in cold) or None

    def run(self, files: list[str], advance: Callable[[int], None]) -> Results:
        """Go through the log. `advance` is told how many events have been learned."""
        log, learned = self.log, 0
        for number in sorted(self.list_questions | self.rating_questions):
            position = int(log.positions[log.horizon(number)])
            for start in range(learned, position, BATCH):
                events = log.events(start, min(start + BATCH, position))
                self.engine.apply(events, time.time())  # they were checked as they were read
                advance(len(events))
            learned, is_first = position, log.is_first[number]
            # A first play is asked twice: among all tracks, and among the unheard ones.
            if number in self.list_questions and self._has_repeats:
                self._ask_for_lists(number, ["next"] if is_first else ["next", "repeats"])
            if number in self.list_questions and is_first:
                self._ask_for_lists(number, ["discoveries"])
            if number in self.rating_questions:
                self._ask_for_ratings(number)
        tracks, plays = len(log.track_ids), int(log.is_play.sum())
        asked = {n: c for n, c in self.baseline_cards.items() if c.ranks or c.rating_errors}
        return Results(
            files=files,
            plays=plays,
            ratings=len(log) - plays,
            listeners=log.listeners,
            tracks=tracks,
            count=self.count,
            share=self.share,
            rating_questions=len(self.rating_questions),
            recommenders={name: card.scores(tracks) for name, card in self.cards.items()},
            baselines={name: card.scores(tracks) for name, card in asked.items()},
            not_loaded=dict(self.engine.host.broken),
            holdout=log.holdout,
        )

    def _ask_for_lists(self, number: int, tasks: list[Task]) -> None:
        played, exclude_heard = self.log.interaction(number).track, "discoveries" in tasks
        heard = "exclude" if exclude_heard else "allow"
        for name, card in self.cards.items():
            items = self._ask(name, number, heard=heard, candidates=self._candidates)
            card.add_list(tasks, [item.track for item in items], played)
            if name != BLEND and items:
                card.filler.append(fmean(item.source != name for item in items))
        for name, listed in self.baselines.lists(number, self.count, exclude_heard).items():
            self.baseline_cards[name].add_list(tasks, listed, played)

    def _ask_for_ratings(self, number: int) -> None:
        given, means = self.log.ratings[number], self.baselines.ratings(number)
        track = self.log.interaction(number).track
        for name in self._raters:
            items = self._ask(name, number, heard="allow", candidates=(track,), ratings=True)
            # Where there is no prediction, as for a withdrawn track, the question still counts.
            rating = items[0].rating if items else None
            predicted = means[LISTENER_MEAN] if rating is None else rating
            self.cards[name].rating_errors.append(predicted - given)
        for name, mean in means.items():
            self.baseline_cards[name].rating_errors.append(mean - given)

    def _ask(self, name: str, number: int, **fields: Any) -> list[Item]:
        """Send a recommender a request with an interaction's listener, time and context."""
        event = self.log.interaction(number)
        fields |= {"context": event.context, "time": event.time, "max_per_artist": 0}
        request = Request(str(number), event.user, self.count, name, **fields)
        reply = self.engine.answer(request, time.time())
        if reply.status != "ok":
            cause = reply.error.message if reply.error else "; ".join(reply.notes[:1])
            self.cards[name].faults.append(cause)
        return reply.items
