"""The way of a request: to a query, through a recommender and the rules, to a reply."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import numpy as np
from msgspec import UNSET

from streamrec.engine.lists.builder import Listing
from streamrec.engine.rules import Rules
from streamrec.engine.summary import summarise
from streamrec.host.discovery import BLEND, POPULAR
from streamrec.host.host import Host
from streamrec.messages.replies import Reply, RequestError
from streamrec.messages.requests import Request
from streamrec.messages.values import epoch_seconds, utc_offset
from streamrec.plugin.query import Query
from streamrec.plugin.scores import Explain, Scores
from streamrec.ranking.blend import Blend
from streamrec.state.contexts import context_at, moment_of, zone_offset
from streamrec.state.history import FIRST_RATING, RATING
from streamrec.state.listener_details import Details
from streamrec.state.state import State

Clip = Mapping[str, bytes]  # what each recommender found in it

_NO_DETAILS = Details()


class Answering:
    def __init__(self, state: State, host: Host, blend: Blend) -> None:
        self.state, self.host, self.blend = state, host, blend

    def answer(
        self, request: Request, now: float, clip: Clip | None, searched: Mapping[str, Any] | None
    ) -> Reply:
        query, rules = self._query(request, now, clip)
        if searched:
            query.searched.update(searched)
        with query:
            return self._reply(query, self._list(query, rules))

    def searches(self, request: Request, now: float, clip: Clip) -> dict[str, Callable[[], Any]]:
        """Others than inline recommenders search on their own threads, which can be cut short."""
        with self._query(request, now, clip)[0] as query:
            return {
                name: search
                for name, runner in self.host.runners.items()
                if runner.kind.inline and request.recommender in (name, BLEND)
                if runner.implements("search_clip")
                if (search := runner.ask(query, partial(runner.recommender.search_clip, query)))
            }

    def _query(self, request: Request, now: float, clip: Clip | None) -> tuple[Query, Rules]:
        self._check_recommender(request.recommender)
        listener = -1 if request.user is None else self.state.listeners.ids.find(request.user)
        details = self.state.listeners.details.get(listener, _NO_DETAILS)
        if request.time is None:
            # The listener's latest change holds now, even if their clock runs a little ahead.
            time, situated_at = now, max(now, details.last_change())
        else:
            time = situated_at = epoch_seconds(request.time)
        offset = utc_offset(request.time)
        if offset is None:
            offset = zone_offset(details.timezone[1], time) if details.timezone else 0.0
        context = context_at(int(moment_of(time + offset))) | details.context_at(situated_at)
        context |= request.context or {}
        device = request.device or details.device_at(situated_at)
        rules = Rules(request, self.state, listener, device, bar_heard=request.heard != "allow")
        return Query(request, self.state, listener, time, context, rules, self.host, clip), rules

    def _list(self, query: Query, rules: Rules) -> Listing:
        request, listing = query.request, Listing(query, rules)
        scores, explain = self._rank(query)
        listing.offer(scores.tracks, scores.values, explain)
        if not listing.full:
            own = len(listing.items)
            listing.fill_with_popular()
            listing.fill_with_unknown()
            if len(listing.items) > own and request.recommender != POPULAR:
                listing.notes.append(f"{request.recommender} found {own}; popular tracks follow")
        if not listing.full and request.heard == "fill":
            unheard = len(listing.items)
            listing.fill_with_heard(
                Rules(request, self.state, query.listener, rules.device, bar_heard=False)
            )
            if len(listing.items) > unheard:
                listing.notes.append(
                    f"unheard tracks ran out at {unheard}; the rest are heard ones"
                )
        if not listing.full:
            listing.notes.append(f"only {len(listing.items)} tracks pass the rules")
        return listing

    def _rank(self, query: Query) -> tuple[Scores, Explain]:
        name = query.request.recommender
        if name == BLEND and query.request.clip:
            # The ranker knows what follows plays, not clips: the list is the identifier's.
            hearing = (
                n for n, runner in self.host.runners.items() if runner.implements("identify")
            )
            name = next(hearing, BLEND)
        if name == BLEND:
            return self.blend.rank(query)
        return query.ask(name), lambda track: (name, self.host.reason(name, query, track))

    def _reply(self, query: Query, listing: Listing) -> Reply:
        request, notes = query.request, listing.notes
        if request.ratings and listing.items:
            for item, rating in zip(listing.items, self._ratings(query, listing), strict=True):
                item.rating = round(rating, 3)
        match = self.host.identify(query) if request.clip else UNSET
        if query.seeded and not len(query.history):
            notes.insert(0, "none of the seeds is known")
        elif request.user is not None and not len(query.history):
            notes.insert(0, "nothing is known of this listener's taste yet")
        return Reply(
            id=request.id,
            status="degraded" if query.faults else "ok",
            user=request.user,
            recommender=request.recommender,
            items=listing.items,
            notes=[f"{name} {fault}" for name, fault in query.faults.items()] + notes,
            match=match,
            profile=summarise(query) if request.profile else None,
        )

    def _ratings(self, query: Query, listing: Listing) -> list[float]:
        scale, tracks = self.state.scale, np.array(listing.tracks, np.int32)
        ratings = self.host.predict_ratings(query.request.recommender, query, tracks)
        if ratings is None:
            listing.notes.append("no recommender predicts ratings; each is the listener's mean")
            history = self.state.listeners.histories[query.listener]
            given = history["amount"][np.isin(history["kind"], (FIRST_RATING, RATING))]
            ratings = np.full(len(tracks), given.mean() if len(given) else scale.middle)
        return [float(rating) for rating in ratings.clip(scale.low, scale.high)]

    def _check_recommender(self, name: str) -> None:
        if name != BLEND and name not in self.host.runners:
            known = ", ".join([BLEND, *self.host.runners])
            cause = "failed to load" if name in self.host.broken else "is not enabled"
            message = f"`recommender` {name!r} {cause}; choose from {known}"
            raise RequestError("unknown_recommender", message)
