"""The base class of every recommender."""

import io
import pickle
from collections.abc import Callable
from typing import Any, ClassVar

import msgspec

from streamrec.arrays import Array
from streamrec.arrays.saving import Saved
from streamrec.messages.replies import Match, RequestError
from streamrec.plugin.batch import Batch
from streamrec.plugin.query import Query
from streamrec.plugin.scores import Answer
from streamrec.plugin.sound import Sound
from streamrec.state.sounds import Findings
from streamrec.state.state import State

Refit = Callable[[Callable[[], Any], Callable[[Any], None]], bool]

_SET_BY_HOST = ("state", "config", "_refit")


class _Unpickler(pickle.Unpickler):
    """Finds the toolkit's classes under the module names that older snapshots have for them."""

    MOVED = {
        f"streamrec.state.{name}": f"streamrec.arrays.{name}"
        for name in ("id_table", "ids", "kernels", "ragged", "saving", "tally")
    } | {"streamrec.state.arrays": "streamrec.arrays.growth"}

    def find_class(self, module: str, name: str) -> Any:
        return super().find_class(self.MOVED.get(module, module), name)


class Config(msgspec.Struct, forbid_unknown_fields=True):
    """Subclass this, with defaults, and annotate the recommender's `config` with it."""


class Recommender(Saved):
    """Only `name` and `recommend` are required.

    The host calls one method at a time, so a recommender needs no locks. Its attributes are
    pickled into each snapshot, unless `saved` lists those to keep as arrays and plain values.
    """

    name: ClassVar[str]
    # Raise it to have the recommender rebuilt from the histories when old state no longer fits.
    version: ClassVar[int] = 1
    # The rows that `Scores.signals` returns, each with its weight before `blend` has learned.
    signals: ClassVar[dict[str, float]] = {}
    # True runs it on the engine's own thread: quicker, but nothing can cut it short.
    inline: ClassVar[bool] = False

    config: Config

    def __init__(self, state: State, config: Config, refit: Refit) -> None:
        self.state, self.config, self._refit = state, config, refit

    def setup(self) -> None:
        """Make the empty model."""

    def grow(self) -> None:
        """Make room in arrays: there are new tracks or listeners, which queries may name."""

    def learn(self, batch: Batch) -> None:
        """Learn from a batch of columns. This is the fast way."""

    def learn_one(self, event: Any) -> None:
        """Learn from a `Listen`, or a track, user or context event. `event.type` tells which."""

    @classmethod
    def analyse(cls, sound: Sound, config: Any) -> Findings | None:
        """Return arrays and plain values about an upload. It runs once, in another process."""
        return None

    @classmethod
    def analyse_clip(cls, sound: Sound, config: Any) -> Findings | None:
        """The same for a request's clip. The result is `query.clip(self.name)`."""
        return None

    def learn_sound(self, track: int, findings: Findings | None) -> None:
        """Take what `analyse` found, in place of anything from the track's earlier uploads."""

    def forget(self, user: str, listener: int, rows: Array) -> None:
        """Drop what is held about an erased listener. `rows` were their history."""

    def recommend(self, query: Query) -> Answer:
        """Return scores by track id, track ids best first, or `Scores`. Change nothing."""
        raise NotImplementedError(f"{type(self).__name__} has no `recommend` method")

    def search_clip(self, query: Query) -> Callable[[], Any]:
        """Return the slow part of answering the query's clip. `searched` gives its result.

        If the recommender is `inline`, a worker runs that part on a thread, and goes on learning
        and answering meanwhile. So it must work on copies, or on what never changes.
        """
        return lambda: None

    def identify(self, query: Query) -> Match | None:
        """Return the track that is heard in the query's clip, if it is sure of one."""
        return None

    def predict_ratings(self, query: Query, tracks: Array) -> Array | None:
        """Return the listener's likely rating of each track; -1 stands for an unknown track."""
        return None

    def overview(self) -> dict[str, Any] | None:
        """Return a tree of groups of tracks for the dashboard: `label`, `size`, `examples` and
        `children`."""
        return None

    def refit[T](self, compute: Callable[[], T], install: Callable[[T], None]) -> bool:
        """Run `compute` in the background, then `install` its result between batches.

        `compute` must work on copies. Return False, and do nothing, while a refit is under way.
        """
        return self._refit(compute, install)

    def searched(self, query: Query) -> Any:
        """Return the result of `search_clip`'s work, doing it now unless that has been done."""
        if self.name not in query.searched:
            query.searched[self.name] = self.search_clip(query)()
        return query.searched[self.name]

    def read_options[T](self, query: Query, kind: type[T]) -> T:
        """Return the request's options as `kind`, a `Config`, or end it with an error reply."""
        try:
            return msgspec.convert(query.options(self.name), kind)
        except msgspec.ValidationError as error:
            raise RequestError("invalid", f"`options` of {self.name}: {error}") from None

    def save(self) -> dict[str, Any]:
        if self.saved:
            return super().save()
        attributes = {name: value for name, value in vars(self).items() if name not in _SET_BY_HOST}
        return {"pickle": pickle.dumps(attributes)} if attributes else {}

    def load(self, state: dict[str, Any]) -> None:
        if self.saved:
            super().load(state)
        elif state:
            vars(self).update(_Unpickler(io.BytesIO(state["pickle"])).load())
