"""Teaching `blend`'s ranker: on a sample of events, pool the candidates, then see which it was."""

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
from streamrec.plugin.query import Admission, Query
from streamrec.ranking.blend import Blend
from streamrec.state.contexts import context_at
from streamrec.state.history import CLEARED, PLAY, SKIP
from streamrec.state.state import State

# A sample costs as much as a request, so they thin out as the ranker learns.
DENSEST, THINNEST = 6, 6000  # events per sample
THINNING = 200_000  # events over which the spacing first doubles
RATED = 0.08  # of the usual thinning, after a rating: they are rarer and more deliberate

MEMORY = 4000  # samples kept to learn from again
RIVALS, BYSTANDERS = 23, 8  # the best-scored wrong tracks of a sample, and a draw of the rest
GROUP = 1 + RIVALS + BYSTANDERS
GROUPS_PER_STEP = 32
SAMPLES_PER_STEP = 3
HIT_RATE_SPAN = 1000  # samples


class Trainer(Saved):
    saved = (
        *("names", "events", "next_sample", "only_unheard", "samples", "taught"),
        *("signals", "offsets", "hits"),
    )

    def __init__(
        self, state: State, host: Host, blend: Blend, rules: Callable[..., Admission]
    ) -> None:
        self._rules = rules
        self.state, self.host, self.blend = state, host, blend
        self.names = self.blend.ranker.names
        self.events, self.next_sample = 0, DENSEST
        self.only_unheard = False
        self.samples = self.taught = 0
        self.signals = np.zeros((0, GROUP, len(self.names)), np.float32)
        self.offsets = np.zeros((0, GROUP), np.float32)
        # How often each recommender's first ten held the track that was played.
        self.hits = dict.fromkeys([BLEND, *self.blend.names], 0.0)

    def sample_places(self, kinds: Array) -> list[int]:
        """Return which of the next events, of these kinds, are samples."""
        places, end = [], self.events + len(kinds)
        while self.next_sample < end:
            places.append(place := self.next_sample - self.events)
            thinning = min((self.next_sample / THINNING) ** 5, THINNEST / DENSEST)
            spacing = DENSEST * (1 + thinning * (1 if kinds[place] in (PLAY, SKIP) else RATED))
            # Uneven steps, or a stream with a rhythm would always be sampled on the same beat.
            self.next_sample += int(spacing) - 3 + (self.next_sample * 2654435761 >> 16) % 7
        self.events = end
        return places

    def study(self, listener: int, row: Any) -> None:
        """Learn from an event that is about to be applied, if it is the listener's next step."""
        history = self.state.listeners.histories[listener]
        time, track, situation, _, _, kind, moment = row.item()
        if kind in (SKIP, CLEARED) or (len(history) and time < history[-1]["time"]):
            return
        if not self.host.has_time_to_spare():
            return
        request = Request("sample", self.state.listeners.ids.names[listener], heard="allow")
        context = context_at(moment) | self.state.contexts.given(situation)
        heard = bool((history["track"] == track).any())
        # Every other sample is asked as `heard: exclude` asks, so that discoveries get their due.
        self.only_unheard = only_unheard = not self.only_unheard
        if heard and (only_unheard or kind != PLAY):
            return
        rules = self._rules(request, self.state, listener, None, bar_heard=only_unheard)
        with Query(request, self.state, listener, time, context, rules, self.host) as query:
            try:
                tracks, signals = self.blend.pool(query)
            except RequestError:
                return
            scores = self.blend.ranker.serving.forward(signals)[0].astype(np.float64)
            if not only_unheard:
                self._score(query, track, tracks[top(scores, 10)])
        if len(tracks) > 1 and len(found := np.flatnonzero(tracks == track)):
            self._teach(signals, scores, int(found[0]))

    def weights(self) -> dict[str, float]:
        """Return each recommender's share in how `blend` told the latest samples' tracks apart."""
        latest = np.arange(max(self.taught - 50, 0), self.taught) % MEMORY
        return self.blend.influence(self.signals[latest], np.isfinite(self.offsets[latest]))

    def _score(self, query: Query, track: int, blended: Array) -> None:
        self.samples += 1
        rate = 1 / min(self.samples, HIT_RATE_SPAN)
        for name, hits in self.hits.items():
            listed = blended if name == BLEND else query.ask(name).tracks[:10]
            self.hits[name] += rate * ((track in listed.tolist()) - hits)

    def _teach(self, signals: Array, scores: Array, played: int) -> None:
        random = np.random.default_rng(self.taught)
        scores[played] = np.inf
        order = np.argsort(-scores, kind="stable")
        rest = order[1 + RIVALS :]
        group = np.concatenate([order[: 1 + RIVALS], random.permutation(rest)[:BYSTANDERS]])
        slot = self.taught % MEMORY
        self.signals, self.offsets = grown(self.signals, slot + 1), grown(self.offsets, slot + 1)
        self.signals[slot, : len(group)] = signals[:, group].T
        self.offsets[slot] = 0
        # Each bystander stands for its share of the tracks that were left out.
        self.offsets[slot, 1 + RIVALS :] = np.log(max(len(rest) / BYSTANDERS, 1))
        self.offsets[slot, len(group) :] = -np.inf
        self.taught += 1
        if self.taught % SAMPLES_PER_STEP == 0:
            chosen = random.integers(len(self.signals), size=GROUPS_PER_STEP)
            signals = self.signals[chosen].reshape(-1, len(self.names))
            self.blend.ranker.learn(signals, self.offsets[chosen])

    def load(self, state: dict[str, Any]) -> None:
        """With other plugins than before, sampling starts again at its densest."""
        if state["names"] == self.names and state["signals"].shape[1] == GROUP:
            super().load(state)
