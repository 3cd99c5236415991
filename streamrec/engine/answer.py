"""Answering a request: make a query, ask a recommender, apply the rules, and write the reply."""

from collections import Counter
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import numpy as np
from msgspec import UNSET
from msgspec.structs import replace

from streamrec.engine.lists import fallbacks
from streamrec.engine.lists.builder import ListBuilder
from streamrec.engine.rules import Rules
from streamrec.engine.summary import summarise
from streamrec.host.discovery import BLEND, POPULAR
from streamrec.host.host import Host
from streamrec.messages.replies import Reply, RequestError
from streamrec.messages.requests import Request
from streamrec.messages.values import epoch_seconds, utc_offset
from streamrec.plugin.query import Query
from streamrec.plugin.scores import Explain, Scores
from streamrec.ranking.blend import Blend, BlendOptions
from streamrec.state.contexts import context_at, moment_of, zone_offset
from streamrec.state.history import FIRST_RATING, RATING
from streamrec.state.listener_details import Details
from streamrec.state.state import State

Clip = Mapping[str, bytes]  # what each recommender found in it

BLEND_OPTIONS = frozenset(BlendOptions.__struct_fields__)
_NO_DETAILS = Details()


class Answerer:
    def __init__(self, state: State, host: Host, blend: Blend) -> None:
        self.state, self.host, self.blend = state, host, blend
        self.fallbacks: Counter[str] = Counter()  # lists filled with popular tracks; not saved

    def answer(
        self, request: Request, now: float, clip: Clip | None, searched: Mapping[str, Any] | None
    ) -> Reply:
        query, rules = self._query(request, now, clip)
        if searched:
            query.searched.update(searched)
        with query:
            return self._reply(query, self._list(query, rules))

    def searches(self, request: Request, now: float, clip: Clip) -> dict[str, Callable[[], Any]]:
        """Return inline recommenders' clip searches. The others search on their own threads."""
        with self._query(request, now, clip)[0] as query:
            return {
                runner.name: search
                for runner in self.host.implementing("search_clip")
                if runner.kind.inline and query.request.recommender in (runner.name, BLEND)
                if (search := runner.ask(partial(runner.recommender.search_clip, query), {}))
            }

    def _query(self, request: Request, now: float, clip: Clip | None) -> tuple[Query, Rules]:
        request = self._resolve_recommender(request)
        listener = -1 if request.user is None else self.state.listeners.ids.find(request.user)
        details = self.state.listeners.details.get(listener, _NO_DETAILS)
        if request.time is None:
            # The latest context update applies, even if the listener's clock runs ahead.
            time, context_time = now, max(now, details.last_change())
        else:
            time = context_time = epoch_seconds(request.time)
        offset = utc_offset(request.time)
        if offset is None:
            offset = zone_offset(details.timezone[1], time) if details.timezone else 0.0
        context = context_at(int(moment_of(time + offset))) | details.context_at(context_time)
        context |= request.context or {}
        device = request.device or details.device_at(context_time)
        rules = Rules(request, self.state, listener, device, exclude_heard=request.heard != "allow")
        return Query(request, self.state, listener, time, context, rules, self.host, clip), rules

    def _list(self, query: Query, rules: Rules) -> ListBuilder:
        request, builder = query.request, ListBuilder(query, rules)
        scores, explain = self._rank(query)
        builder.offer(scores.tracks, scores.values, explain)
        if not builder.full:
            own = len(builder.items)
            fallbacks.add_popular(builder)
            fallbacks.add_unknown_candidates(builder)
            if len(builder.items) > own and request.recommender != POPULAR:
                builder.notes.append(f"{request.recommender} found {own}; popular tracks follow")
                self.fallbacks[request.recommender] += 1
        if not builder.full and request.heard == "fill":
            unheard = len(builder.items)
            builder.rules = Rules(
                request, self.state, query.listener, rules.device, exclude_heard=False
            )
            fallbacks.add_heard(builder)
            if len(builder.items) > unheard:
                builder.notes.append(
                    f"unheard tracks ran out at {unheard}; the rest are heard ones"
                )
        if not builder.full:
            builder.notes.append(f"only {len(builder.items)} tracks pass the rules")
        return builder

    def _rank(self, query: Query) -> tuple[Scores, Explain]:
        name = query.request.recommender
        if name == BLEND and query.request.clip:
            name = self._identifier() or BLEND  # the ranker knows what follows plays, not clips
        if name == BLEND:
            return self.blend.rank(query)
        return query.ask(name), lambda track: (name, self.host.reason(name, query, track))

    def _reply(self, query: Query, builder: ListBuilder) -> Reply:
        request, notes = query.request, builder.notes
        if request.ratings and builder.items:
            for item, rating in zip(builder.items, self._ratings(query, builder), strict=True):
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
            items=builder.items,
            notes=[f"{name} {fault}" for name, fault in query.faults.items()] + notes,
            match=match,
            profile=summarise(query) if request.profile else None,
        )

    def _ratings(self, query: Query, builder: ListBuilder) -> list[float]:
        scale, tracks = self.state.scale, np.array(builder.tracks, np.int32)
        ratings = self.host.predict_ratings(query.request.recommender, query, tracks)
        if ratings is None:
            builder.notes.append("no recommender predicts ratings; each is the listener's mean")
            history = self.state.listeners.histories[query.listener]
            given = history["amount"][np.isin(history["kind"], (FIRST_RATING, RATING))]
            ratings = np.full(len(tracks), given.mean() if len(given) else scale.middle)
        return [float(rating) for rating in ratings.clip(scale.low, scale.high)]

    def _identifier(self) -> str | None:
        return next((runner.name for runner in self.host.implementing("identify")), None)

    def _resolve_recommender(self, request: Request) -> Request:
        """Refuse an unknown recommender. A `blend` request with a clip, and with options that
        aren't `blend`'s, goes to the recommender that identifies clips."""
        name = request.recommender
        if name == BLEND and request.clip and request.options.keys() - BLEND_OPTIONS:
            if identifier := self._identifier():
                return replace(request, recommender=identifier)
            raise RequestError("unknown_recommender", "no enabled recommender identifies clips")
        if name != BLEND and name not in self.host.runners:
            known = ", ".join([BLEND, *self.host.runners])
            cause = "failed to load" if name in self.host.broken else "is not enabled"
            message = f"`recommender` {name!r} {cause}; choose from {known}"
            raise RequestError("unknown_recommender", message)
        return request
