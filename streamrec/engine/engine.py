"""The one engine behind `worker`, `replay`, `evaluate` and the test kit."""

import logging
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any

import numpy as np

from streamrec.arrays import Array
from streamrec.arrays.saving import Saved
from streamrec.engine.answer import Answerer, Clip
from streamrec.engine.columns import Refusal
from streamrec.engine.export import export
from streamrec.engine.ingest import Ingest
from streamrec.engine.rules import Rules
from streamrec.host.discovery import LoadedPlugins, discover
from streamrec.host.host import Host
from streamrec.messages.analyses import Analysis
from streamrec.messages.events import Event
from streamrec.messages.replies import NOT_REFLECTED, Reply, RequestError
from streamrec.messages.requests import Request
from streamrec.ranking.blend import Blend
from streamrec.ranking.training import Trainer
from streamrec.settings import Settings
from streamrec.state.state import State

log = logging.getLogger(__name__)


class Engine(Saved):
    """Call it from one thread.

    A `live` engine dates undated messages by their arrival, and moves refits and users' plugins
    to other threads. Otherwise all runs inline, and the same input gives the same replies.
    """

    saved = ("state", "ingest", "blend", "trainer", "host")

    def __init__(
        self,
        settings: Settings | None = None,
        *,
        live: bool = False,
        loaded: LoadedPlugins | None = None,
    ) -> None:
        self.settings, self.live = settings or Settings(), live
        self.state = State(self.settings)
        self.host = Host(loaded or discover(self.settings), self.state, self.settings, live)
        self.blend = Blend(self.host)
        self.trainer = Trainer(self.state, self.host, self.blend, Rules)
        self.ingest = Ingest(self.state, self.host, self.trainer)
        self.answerer = Answerer(self.state, self.host, self.blend)

    def apply(self, events: Sequence[Event | Analysis], received: float | Array) -> list[Refusal]:
        """Learn from events that arrived at these times, and return those that were refused."""
        refusals = self.ingest.apply(events, np.broadcast_to(received, len(events)), self.live)
        self.host.advance()
        return refusals

    def answer(
        self,
        request: Request,
        received: float,
        clip: Clip | None = None,
        searched: Mapping[str, Any] | None = None,
    ) -> Reply:
        """Return the reply to a request, given its clip's analysis if it has one.

        It changes nothing, and never raises. `searched` holds any results of `searches`.
        """
        try:
            reply = self.answerer.answer(request, self._now(received), clip, searched)
        except RequestError as error:
            return error.reply(request.id, request.user)
        except Exception as error:
            log.exception("request %r could not be answered", request.id)
            failure = RequestError("internal", f"{type(error).__name__}; see the worker's log")
            return failure.reply(request.id, request.user)
        if missing := self.awaited(request):
            reply.status = "degraded"
            reply.notes.insert(0, f"{NOT_REFLECTED}: {', '.join(missing[:5])}")
        return reply

    def searches(
        self, request: Request, received: float, clip: Clip
    ) -> dict[str, Callable[[], Any]]:
        """Return the slow work on a request's clip, by recommender. Any thread may do it."""
        with suppress(Exception):  # `answer` hits the same fault, and reports it
            return self.answerer.searches(request, self._now(received), clip)
        return {}

    def awaited(self, request: Request) -> list[str]:
        """Return the ids in the request's `after` whose events have not been applied."""
        if not request.after:
            return []
        listeners, shared = self.state.listeners, self.ingest.shared_ids
        listener = -1 if request.user is None else listeners.ids.find(request.user)
        return [i for i in request.after if not (listeners.has_id(listener, i) or i in shared)]

    def export(self, user: str) -> Iterator[Event]:
        """Return all that is held about a listener, as events that `apply` takes back."""
        return export(self.state, user)

    def stats(self) -> dict[str, Any]:
        """Return the totals of all applied so far, and the plugins' health."""
        state = self.state
        return self.ingest.totals.save() | {
            "listeners": len(state.listeners) - state.listeners.erased_count,
            "tracks": len(state.catalogue),
            "sounds": len(state.sounds),
            "ignored_context_values": state.contexts.ignored,
            "plugins": self.host.reports(),
        }

    def _now(self, received: float) -> float:
        return received if self.live else self.ingest.latest
