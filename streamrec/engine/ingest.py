"""Applying events: first to the state, then to the plugins."""

from collections.abc import Iterator, Sequence

import numpy as np

from streamrec.arrays import Array
from streamrec.arrays.saving import Saved
from streamrec.engine.columns import OTHER, Refusal, TimedEvents, history_rows, validate
from streamrec.engine.totals import SharedIds, Totals
from streamrec.errors import StreamrecError
from streamrec.host.host import Host
from streamrec.messages.analyses import FORMAT, Analysis
from streamrec.messages.events import Audio, BaseEvent, ContextUpdate, Play, Rating, Track, User
from streamrec.plugin.batch import Batch
from streamrec.ranking.training import Trainer
from streamrec.state.history import CLEARED, DUPLICATE, FRESH, PLAY, SKIP
from streamrec.state.state import State


class Ingest(Saved):
    saved = ("totals", "shared_ids", "latest")

    def __init__(self, state: State, host: Host, trainer: Trainer) -> None:
        self.state, self.host, self.trainer = state, host, trainer
        self.totals, self.shared_ids = Totals(), SharedIds()
        self.latest = 0.0  # the latest event time so far

    def apply(self, events: Sequence[BaseEvent], received: Array, live: bool) -> list[Refusal]:
        timed, refusals = validate(
            events, received, None if live else self.latest, self.state.scale
        )
        self.totals.rejected += len(refusals)
        self.latest = float(timed.times.max(initial=self.latest))
        start = 0
        for split in _split_points(timed):
            self._apply(timed.part(start, split))
            start, event = split, timed.events[split]
            if isinstance(event, User) and event.erase:
                self._erase(event, float(timed.times[split]))
                start += 1
        self._apply(timed.part(start, len(timed)))
        return refusals

    def _apply(self, timed: TimedEvents) -> None:
        is_update = timed.types == OTHER
        if is_update.any():
            self._apply_updates(timed.where(is_update))
        if not is_update.all():
            self._apply_listens(*self._accept(timed.where(~is_update)))

    def _accept(self, timed: TimedEvents) -> tuple[TimedEvents, Array]:
        """Return the events that are neither erased nor duplicates, and their listeners."""
        known = self.state.listeners
        if known.erasures:
            erased = known.erased_at([event.user for event in timed.events])
            void = (timed.times < erased) | (timed.dated & (timed.times == erased))
            self.totals.voided += int(void.sum())
            timed = timed.where(~void)
        listeners = known.add([event.user for event in timed.events])
        ids = [event.id for event in timed.events]
        if not any(ids):
            return timed, listeners
        has_id, is_new = np.array(ids, np.bool_), np.ones(len(ids), np.bool_)
        is_new[has_id] = ~known.remember_ids(listeners[has_id], list(filter(None, ids)))
        self.totals.duplicates += int((~is_new).sum())
        return timed.where(is_new), listeners[is_new]

    def _apply_listens(self, listens: TimedEvents, listeners: Array) -> None:
        rows = history_rows(listens, listeners, self.state)
        self.state.contexts.note_owners(rows["situation"], listeners)
        self._grow()
        start = 0
        # The ranker trains on a sampled event before it is applied, so it can't see the answer.
        for sample in self.trainer.choose_samples(rows["kind"]):
            self._record(listeners[start:sample], rows[start:sample], listens.dated[start:sample])
            self.trainer.train_on(int(listeners[sample]), rows[sample])
            start = sample
        self._record(listeners[start:], rows[start:], listens.dated[start:])

    def _record(self, listeners: Array, rows: Array, dated: Array) -> None:
        if not len(rows):
            return
        outcomes, replaced, *steps = self.state.listeners.record(listeners, rows, dated)
        is_play = (rows["kind"] == PLAY) | (rows["kind"] == SKIP)
        plays, duplicates = np.count_nonzero(is_play), np.count_nonzero(outcomes == DUPLICATE)
        self.totals.events["play"] += int(plays - duplicates)
        self.totals.events["rating"] += int(len(rows) - plays)
        self.totals.duplicates += int(duplicates)
        columns = [listeners, rows, np.where(is_play, np.nan, replaced["amount"]), *steps]
        if outcomes.any():
            columns = [column[outcomes == FRESH] for column in columns]
        batch = Batch(*columns)  # type: ignore[arg-type]
        was_standing = replaced["kind"] != CLEARED
        batch.replaced, batch.replaced_of = replaced[was_standing], listeners[was_standing]
        self.state.popularity.count(batch.rows)
        self.state.popularity.count(batch.replaced, -1.0)
        self.host.learn(batch)

    def _apply_updates(self, updates: TimedEvents) -> None:
        is_analysis = np.array([isinstance(event, Analysis) for event in updates.events])
        sounded = self._apply_analyses(updates.where(is_analysis))
        updates = updates.where(~is_analysis)
        of_track = np.array([isinstance(event, Track | Audio) for event in updates.events], bool)
        personal, listeners = self._accept(updates.where(~of_track))
        for event, listener, time in zip(
            personal.events, listeners.tolist(), personal.times.tolist(), strict=True
        ):
            self.state.listeners.update(listener, event, time)
        shared = updates.where(of_track)
        shared = shared.where(np.array([self._is_new(e.id, e.track) for e in shared.events], bool))
        for event in (*personal.events, *shared.events):
            self.totals.events[event.type] += 1
        tracks = shared.where(np.array([isinstance(e, Track) for e in shared.events], bool))
        described = self.state.catalogue.update(tracks.events, tracks.times.tolist())
        attributed = listeners[np.array([isinstance(e, User) for e in personal.events], bool)]
        self._grow()
        events = [*tracks.events, *personal.events]
        self.host.learn(
            Batch(described=described, attributed=attributed, updates=events, sounded=sounded)
        )

    def _apply_analyses(self, analyses: TimedEvents) -> list[int]:
        """Keep the analyses of uploads, and return the tracks whose sound changed."""
        changed = []
        for analysis, time in zip(analyses.events, analyses.times.tolist(), strict=True):
            if analysis.format > FORMAT:  # skipping it would leave a silent gap
                raise StreamrecError(
                    f"an analysis has format {analysis.format}, and this streamrec reads up to "
                    f"{FORMAT}. Upgrade streamrec."
                )
            # An upload is analysed again after a crash, or for a plugin that was added later.
            is_repeat = self.state.sounds.note(analysis.upload)
            if analysis.error or analysis.track is None:
                self.totals.rejected += not is_repeat
                continue
            track = int(self.state.catalogue.add([analysis.track])[0])
            if is_repeat:
                is_current = self.state.sounds.uploads.get(track, [])[1:] == list(analysis.upload)
            elif is_current := self._is_new(analysis.id, analysis.track):
                self.totals.events["audio"] += 1
            if is_current and self.state.sounds.update(track, analysis, time):
                changed.append(track)
        return list(dict.fromkeys(changed))

    def _erase(self, event: User, time: float) -> None:
        if self._is_new(event.id, event.user):
            self.totals.events["user"] += 1
            listener = self.state.listeners.ids.find(event.user)
            rows = self.state.listeners.erase(event.user, time, everything=event.time is None)
            self.state.popularity.count(rows, -1.0)
            if listener >= 0:
                self.host.forget(event.user, listener, rows)
                kept = self.state.listeners.histories[listener]["situation"]
                self.state.contexts.forget(listener, kept)

    def _is_new(self, event_id: str | None, subject: str) -> bool:
        resent = event_id is not None and self.shared_ids.note(event_id, subject)
        self.totals.duplicates += resent
        return not resent

    def _grow(self) -> None:
        self.state.popularity.grow(len(self.state.catalogue))
        self.host.grow()


def _split_points(timed: TimedEvents) -> Iterator[int]:
    """Yield where a batch must be split, since within each part the updates are applied first.

    That is before each erasure, and before an update of a listener who has played in the part.
    """
    listened, seen = set[str](), 0
    for i in np.flatnonzero(timed.types == OTHER).tolist():
        if isinstance(event := timed.events[i], User | ContextUpdate):
            listened.update(e.user for e in timed.events[seen:i] if isinstance(e, Play | Rating))
            seen = i
            if event.user in listened or (isinstance(event, User) and event.erase):
                listened.clear()
                yield i
