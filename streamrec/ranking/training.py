"""Training `blend`'s ranker: for a sample of plays, the track played should rank first."""

from collections.abc import Callable
from typing import Any

import numpy as np

from streamrec.arrays import Array
from streamrec.arrays.growth import grown
from streamrec.arrays.saving import Saved
from streamrec.arrays.tally import top
from streamrec.host.discovery import BLEND
from streamrec.host.host import Host
from streamrec.messages.replies import RequestError
from streamrec.messages.requests import Request
from streamrec.plugin.query import Query, TrackRules
from streamrec.ranking.blend import Blend
from streamrec.state.contexts import context_at
from streamrec.state.history import CLEARED, PLAY, SKIP
from streamrec.state.state import State

# A sample costs as much as a request, so the interval between them grows as the ranker learns.
MIN_INTERVAL, MAX_INTERVAL = 6, 6000  # events per sample
FIRST_DOUBLING = 200_000  # events after which the interval has doubled
RATING_GROWTH = 0.08  # after a rating, the interval grows by only this share: ratings are rarer

BUFFER_SIZE = 4000  # examples in the replay buffer
HARD_NEGATIVES, RANDOM_NEGATIVES = 23, 8  # the best-scored wrong tracks, and a draw of the rest
GROUP_SIZE = 1 + HARD_NEGATIVES + RANDOM_NEGATIVES
GROUPS_PER_STEP = 32
SAMPLES_PER_STEP = 3
HIT_RATE_SPAN = 1000  # samples


class Trainer(Saved):
    saved = (
        *("names", "events", "next_sample", "only_unheard", "samples", "examples"),
        *("signals", "offsets", "hits"),
    )
    saved_as = {"examples": "taught"}

    def __init__(
        self, state: State, host: Host, blend: Blend, rules: Callable[..., TrackRules]
    ) -> None:
        self.state, self.host, self.blend, self._rules = state, host, blend, rules
        self.names = self.blend.ranker.names
        self.events, self.next_sample = 0, MIN_INTERVAL
        self.only_unheard = False
        self.samples = self.examples = 0
        self.signals = np.zeros((0, GROUP_SIZE, len(self.names)), np.float32)
        self.offsets = np.zeros((0, GROUP_SIZE), np.float32)
        # How often each recommender's first ten held the track that was played.
        self.hits = dict.fromkeys([BLEND, *self.blend.names], 0.0)

    def choose_samples(self, kinds: Array) -> list[int]:
        """Return which of the next events, of these kinds, are samples."""
        places, end = [], self.events + len(kinds)
        while self.next_sample < end:
            places.append(place := self.next_sample - self.events)
            growth = min((self.next_sample / FIRST_DOUBLING) ** 5, MAX_INTERVAL / MIN_INTERVAL)
            interval = MIN_INTERVAL * (
                1 + growth * (1 if kinds[place] in (PLAY, SKIP) else RATING_GROWTH)
            )
            # Jitter, or a periodic stream would always be sampled in the same phase.
            self.next_sample += int(interval) - 3 + (self.next_sample * 2654435761 >> 16) % 7
        self.events = end
        return places

    def train_on(self, listener: int, row: Any) -> None:
        """Learn from an event that is about to be applied, if it is the listener's next step."""
        history = self.state.listeners.histories[listener]
        time, track, situation, _, _, kind, moment = row.item()
        if kind in (SKIP, CLEARED) or (len(history) and time < history[-1]["time"]):
            return
        if not self.host.can_sample():
            return
        request = Request("sample", self.state.listeners.ids.names[listener], heard="allow")
        context = context_at(moment) | self.state.contexts.given(situation)
        heard = bool((history["track"] == track).any())
        # Every other sample excludes heard tracks, so that the ranker learns discovery too.
        self.only_unheard = only_unheard = not self.only_unheard
        if heard and (only_unheard or kind != PLAY):
            return
        rules = self._rules(request, self.state, listener, None, exclude_heard=only_unheard)
        with Query(request, self.state, listener, time, context, rules, self.host) as query:
            try:
                tracks, signals = self.blend.pool(query)
            except RequestError:
                return
            scores = self.blend.ranker.serving.forward(signals)[0].astype(np.float64)
            if not only_unheard:
                self._count_hits(query, track, tracks[top(scores, 10)])
        if len(tracks) > 1 and len(found := np.flatnonzero(tracks == track)):
            self._add_example(signals, scores, int(found[0]))

    def weights(self) -> dict[str, float]:
        """Return each recommender's share in `blend`'s ranking of the latest examples."""
        latest = np.arange(max(self.examples - 50, 0), self.examples) % BUFFER_SIZE
        return self.blend.influence(self.signals[latest], np.isfinite(self.offsets[latest]))

    def _count_hits(self, query: Query, track: int, blended: Array) -> None:
        self.samples += 1
        rate = 1 / min(self.samples, HIT_RATE_SPAN)
        for name, hits in self.hits.items():
            listed = blended if name == BLEND else query.ask(name).tracks[:10]
            self.hits[name] += rate * ((track in listed.tolist()) - hits)

    def _add_example(self, signals: Array, scores: Array, played: int) -> None:
        random = np.random.default_rng(self.examples)
        scores[played] = np.inf
        order = np.argsort(-scores, kind="stable")
        rest = order[1 + HARD_NEGATIVES :]
        group = np.concatenate(
            [order[: 1 + HARD_NEGATIVES], random.permutation(rest)[:RANDOM_NEGATIVES]]
        )
        slot = self.examples % BUFFER_SIZE
        self.signals, self.offsets = grown(self.signals, slot + 1), grown(self.offsets, slot + 1)
        self.signals[slot, : len(group)] = signals[:, group].T
        self.offsets[slot] = 0
        # Sampled softmax: each random negative stands for a share of the tracks left out.
        self.offsets[slot, 1 + HARD_NEGATIVES :] = np.log(max(len(rest) / RANDOM_NEGATIVES, 1))
        self.offsets[slot, len(group) :] = -np.inf
        self.examples += 1
        if self.examples % SAMPLES_PER_STEP == 0:
            chosen = random.integers(len(self.signals), size=GROUPS_PER_STEP)
            signals = self.signals[chosen].reshape(-1, len(self.names))
            self.blend.ranker.learn(signals, self.offsets[chosen])

    def load(self, state: dict[str, Any]) -> None:
        """With other plugins than before, sampling starts again at the shortest interval."""
        if state["names"] == self.names and state["signals"].shape[1] == GROUP_SIZE:
            super().load(state)
