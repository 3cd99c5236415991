"""Test, then train: the log runs through the engine with requests put in before some listens."""

import time
from collections import defaultdict
from collections.abc import Callable
from typing import Literal

import numpy as np

from streamrec.engine.engine import Engine
from streamrec.engine.replay import BATCH
from streamrec.errors import StreamrecError
from streamrec.evaluation import baselines
from streamrec.evaluation.log import Log
from streamrec.evaluation.results import Results, Scores, list_scores, rounded
from streamrec.host.discovery import BLEND
from streamrec.messages.replies import Reply
from streamrec.messages.requests import Request

View = Literal["next", "repeats", "discoveries"]


class Card:
    """One recommender's answers so far."""

    def __init__(self, count: int) -> None:
        self.count = count
        self.ranks: defaultdict[View, list[int]] = defaultdict(list)
        self.shown: defaultdict[View, set[str]] = defaultdict(set)
        self.errors: list[float] = []
        self.filler: list[float] = []
        self.faults: list[str] = []

    def mark(self, views: list[View], listed: list[str], played: str) -> None:
        for view in views:
            self.ranks[view].append(listed.index(played) if played in listed else self.count)
            self.shown[view].update(listed)

    def scores(self, tracks: int) -> Scores:
        scores = Scores(
            faults=len(self.faults), last_fault=self.faults[-1] if self.faults else None
        )
        for view, ranks in self.ranks.items():
            coverage = len(self.shown[view]) / tracks
            setattr(scores, view, list_scores(np.array(ranks), self.count, coverage))
        if len(errors := np.array(self.errors)):
            scores.mae, scores.rmse = (
                rounded(abs(errors).mean()),
                rounded((errors**2).mean() ** 0.5),
            )
        if self.filler:
            scores.filler = rounded(sum(self.filler) / len(self.filler))
        return scores


class Examination:
    """Asks each recommender, and each baseline, the same questions."""

    def __init__(
        self, engine: Engine, log: Log, names: list[str], count: int, most: int, share: float
    ) -> None:
        known = [BLEND, *engine.host.runners]
        if unknown := [name for name in names if name not in known]:
            cause = engine.host.broken.get(unknown[0], "it is not enabled")
            raise StreamrecError(
                f"can't score {unknown[0]}: {cause}. Choose from {', '.join(known)}."
            )
        self.engine, self.log, self.count, self.share = engine, log, count, share
        self.questions = log.questions(most, share)
        if not any(map(len, self.questions)):
            raise StreamrecError("the files hold no plays or ratings to ask about.")
        # In a log of ratings alone, say, the next track is always a discovery.
        self._has_repeats = bool((log.is_play & ~log.is_first).any())
        self.cards = {name: Card(count) for name in names or known}
        self.baseline_cards = {name: Card(count) for name in (*baselines.LISTS, *baselines.RATINGS)}
        self.baselines = baselines.Baselines(log, engine.state.scale.middle)
        raters = [
            n for n, runner in engine.host.runners.items() if runner.implements("predict_ratings")
        ]
        self._raters = [name for name in self.cards if name in raters or (name == BLEND and raters)]

    def run(self, files: list[str], advance: Callable[[int], None]) -> Results:
        """Go through the log. `advance` is told of the events as they are learned."""
        lists, ratings = (set(numbers.tolist()) for numbers in self.questions)
        log, learnt = self.log, 0
        for number in sorted(lists | ratings):
            self._learn(learnt, place := int(log.places[number]), advance)
            learnt = place
            if number in lists:
                self._ask_for_lists(number)
            if number in ratings:
                self._ask_for_ratings(number)
        tracks, plays = len(log.track_ids), int(log.is_play.sum())
        asked = {n: card for n, card in self.baseline_cards.items() if card.ranks or card.errors}
        return Results(
            files=files,
            plays=plays,
            ratings=len(log) - plays,
            listeners=log.listeners,
            tracks=tracks,
            count=self.count,
            share=self.share,
            rating_questions=len(ratings),
            recommenders={name: card.scores(tracks) for name, card in self.cards.items()},
            baselines={name: card.scores(tracks) for name, card in asked.items()},
            not_loaded=dict(self.engine.host.broken),
        )

    def _learn(self, start: int, end: int, advance: Callable[[int], None]) -> None:
        for first in range(start, end, BATCH):
            events = self.log.events(first, min(first + BATCH, end))
            self.engine.apply(events, time.time())  # they were checked as they were read
            advance(len(events))

    def _ask_for_lists(self, number: int) -> None:
        """A first listen is asked twice: among all tracks, and among the unheard ones."""
        is_first = self.log.is_first[number]
        if self._has_repeats:
            self._ask_all(number, ["next"] if is_first else ["next", "repeats"], bar_heard=False)
        if is_first:
            self._ask_all(number, ["discoveries"], bar_heard=True)

    def _ask_all(self, number: int, views: list[View], bar_heard: bool) -> None:
        played = self.log.listen(number).track
        for name, card in self.cards.items():
            request = self._request(number, name)
            request.heard = "exclude" if bar_heard else "allow"
            items = self._answer(request).items
            card.mark(views, [item.track for item in items], played)
            if name != BLEND and items:
                card.filler.append(sum(item.source != name for item in items) / len(items))
        for name, listed in self.baselines.lists(number, self.count, bar_heard).items():
            self.baseline_cards[name].mark(views, listed, played)

    def _ask_for_ratings(self, number: int) -> None:
        given, means = self.log.ratings[number], self.baselines.ratings(number)
        for name in self._raters:
            request = self._request(number, name)
            request.candidates, request.ratings = (self.log.listen(number).track,), True
            items = self._answer(request).items
            # Where there is no prediction, as for a withdrawn track, the question still counts.
            rating = items[0].rating if items else None
            self.cards[name].errors.append(
                (means[baselines.LISTENER_MEAN] if rating is None else rating) - given
            )
        for name, mean in means.items():
            self.baseline_cards[name].errors.append(mean - given)

    def _request(self, number: int, name: str) -> Request:
        listen = self.log.listen(number)
        return Request(
            str(number),
            listen.user,
            self.count,
            name,
            context=listen.context,
            time=listen.time,
            heard="allow",
            max_per_artist=0,
        )

    def _answer(self, request: Request) -> Reply:
        reply = self.engine.answer(request, time.time())
        if reply.status != "ok":
            cause = reply.error.message if reply.error else "; ".join(reply.notes[:1])
            self.cards[request.recommender].faults.append(cause)
        return reply
