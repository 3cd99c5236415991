"""Batches that let a new, changed or failed plugin catch up with the core's state."""

import msgspec
import numpy as np

from streamrec.messages.events import Track, User
from streamrec.plugin.batch import Batch
from streamrec.state.catalogue import UNDESCRIBED
from streamrec.state.history import CLEARED, LATE_WINDOW, WINDOW, windows
from streamrec.state.state import State

BATCH_SIZE = 2000  # tracks or events in one batch, so that answers go on between batches
MAX_SOUNDS = 20  # uploads in one batch


class Rebuild:
    """Walks the catalogue, then the listeners, while the stream goes on.

    Live events reach the plugin only for listeners already walked. Those of the others are in
    their histories by the time the walk gets there, so each is learned once.
    """

    def __init__(self, state: State) -> None:
        self.state = state
        self.next_track = self.next_listener = 0

    @property
    def done(self) -> bool:
        catalogue, listeners = self.state.catalogue, self.state.listeners
        return self.next_track >= len(catalogue) and self.next_listener >= len(listeners)

    def next_batch(self) -> Batch:
        more_tracks = self.next_track < len(self.state.catalogue)
        return self._tracks() if more_tracks else self._listeners()

    def _tracks(self) -> Batch:
        catalogue = self.state.catalogue
        span = range(self.next_track, min(self.next_track + BATCH_SIZE, len(catalogue)))
        sounded = [track for track in span if track in self.state.sounds.results][:MAX_SOUNDS]
        if len(sounded) == MAX_SOUNDS:
            span = range(span.start, sounded[-1] + 1)
        self.next_track = span.stop
        tracks = [track for track in span if catalogue[track] != UNDESCRIBED]
        updates = [
            Track(catalogue.ids.names[track], **msgspec.structs.asdict(catalogue[track]))
            for track in tracks
        ]
        return Batch(described=np.array(tracks, np.int32), updates=updates, sounded=sounded)

    def _listeners(self) -> Batch:
        listeners, first = self.state.listeners, self.next_listener
        sizes = np.cumsum(listeners.histories.lengths[first : first + BATCH_SIZE])
        self.next_listener += min(int(np.searchsorted(sizes, BATCH_SIZE)) + 1, len(sizes))
        span = np.arange(first, self.next_listener, dtype=np.int32)
        rows, owners = listeners.histories.gather(span)
        before, in_session = np.empty((len(rows), WINDOW), np.int32), np.empty(len(rows), np.int32)
        for start, end in zip([0, *sizes], sizes[: len(span)], strict=False):
            windows(rows[start:end], before[start:end], in_session[start:end])
        order = np.argsort(rows["time"], kind="stable")
        order = order[rows["kind"][order] != CLEARED]
        attributed = [listener for listener in span.tolist() if listeners.attributes(listener)]
        return Batch(
            span[owners[order]],
            rows[order],
            np.full(len(order), np.nan, np.float32),
            before[order],
            in_session[order],
            np.full((len(order), LATE_WINDOW), -1, np.int32),
            attributed=np.array(attributed, np.int32),
            updates=[User(listeners.ids.names[i], listeners.attributes(i)) for i in attributed],
        )
