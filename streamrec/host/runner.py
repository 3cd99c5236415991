"""Running one recommender, so that a failure in it affects no other."""

import inspect
import logging
import time
import typing
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any, Literal

import msgspec
from xxhash import xxh3_64_hexdigest

from streamrec.arrays import Array, codec
from streamrec.errors import StreamrecError
from streamrec.host.executors import Executor, ThreadExecutor, in_background
from streamrec.host.rebuild import BATCH_SIZE, Rebuild
from streamrec.messages.replies import RequestError
from streamrec.plugin.batch import Batch
from streamrec.plugin.recommender import Config, Recommender
from streamrec.settings import Settings
from streamrec.state.state import State

Status = Literal["ready", "warming", "overdue", "failed"]

MAX_BACKLOG = 200_000  # events that may wait for a plugin's thread
FIRST_RETRY = 100  # events before a failed plugin is rebuilt; ten times more after each failure
IDLE_WAIT_SECONDS = 0.1

log = logging.getLogger(__name__)


class PluginRunner:
    """Makes every call to a recommender. In `live` use, slow work leaves the engine's thread."""

    def __init__(self, kind: type[Recommender], state: State, settings: Settings, live: bool):
        self.kind, self.name, self.state, self.live = kind, kind.name, state, live
        self.config = config_of(kind, settings)
        self.fingerprint = _fingerprint(kind, self.config)
        self.timeout = settings.plugin_timeout_ms / 1000
        self.errors, self.last_error = 0, ""
        self.asks, self.ask_seconds = 0, 0.0
        self.executor = Executor()
        self._failures = self._retry_in = 0
        self.start()

    @property
    def status(self) -> Status:
        if self.failed:
            return "failed"
        return "warming" if self.rebuild else "overdue" if self.executor.overdue else "ready"

    def implements(self, method: str) -> bool:
        return getattr(self.kind, method) is not getattr(Recommender, method)

    def start(self, saved: dict[str, Any] | None = None) -> None:
        """Start over: from saved state if it fits, and else from the core's histories."""
        self.executor.close()
        self.executor = (
            ThreadExecutor(self.name) if self.live and not self.kind.inline else Executor()
        )
        self.failed = self._holds_erased_listener = False
        self._refit: tuple[Future[Any], Callable[[Any], None]] | None = None
        self.recommender = recommender = self.kind(self.state, self.config, self._start_refit)
        self.update(recommender.setup)
        rebuild = Rebuild(self.state)
        learns = any(map(self.implements, ("learn", "learn_one", "learn_sound")))
        self.rebuild = rebuild if learns and not rebuild.done else None
        if saved and saved["fingerprint"] == self.fingerprint:
            self.rebuild = None
            self.update(partial(recommender.load, saved["state"]))
        self.update(recommender.grow)

    def learn(self, batch: Batch) -> None:
        if self.failed:
            self._retry_in -= len(batch) + len(batch.updates)
        elif self.executor.backlog > MAX_BACKLOG:
            self._fail(TimeoutError("it fell too far behind the stream"))
        else:
            batch = batch.of_listeners_below(self.rebuild.next_listener) if self.rebuild else batch
            self._submit_batch(batch)

    def forget(self, user: str, listener: int, rows: Array) -> None:
        """Without a `forget` of its own, a plugin is no longer saved, and a restart rebuilds it."""
        has_learned = not self.rebuild or listener < self.rebuild.next_listener
        if self.implements("forget"):
            self.update(
                partial(self.recommender.forget, user, listener, rows if has_learned else rows[:0])
            )
        elif has_learned and not (self.kind.inline and self.kind.saved):
            self._holds_erased_listener = self.implements("learn") or self.implements("learn_one")

    def advance(self) -> bool:
        """Do one piece of pending work, and return whether there was any."""
        if self.failed:
            if self._retry_in > 0:
                return False
            self.start()
        if self._refit and self._refit[0].done():
            (future, install), self._refit = self._refit, None
            self.update(lambda: install(future.result()))
        if not self.rebuild or self.failed or self.executor.backlog > BATCH_SIZE:
            return False
        if self.rebuild.done:
            self.rebuild = None
        else:
            self._submit_batch(self.rebuild.next_batch())
        return True

    def update(self, work: Callable[[], object], weight: int = 1) -> None:
        """Run a call that changes the model. If it raises, the model is rebuilt later."""
        recommender = self.recommender

        def guarded() -> None:
            if self.failed or recommender is not self.recommender:
                return
            try:
                work()
            except (Exception, SystemExit) as error:
                if recommender is self.recommender:
                    self._fail(error)

        self.executor.submit(guarded, weight)

    def ask[T](self, work: Callable[[], T], faults: dict[str, str]) -> T | None:
        """Run a call that only reads. A fault is noted in `faults`, and gives None."""
        if self.failed or self.rebuild:
            faults[self.name] = "has failed" if self.failed else "is warming up"
            return None
        started = time.perf_counter()
        try:
            return self.executor.call(work, self.timeout)
        except RequestError:
            raise
        except TimeoutError:
            faults[self.name] = "took too long"
            self.errors, self.last_error = self.errors + 1, "it took too long to answer"
        except (Exception, SystemExit) as error:
            faults[self.name] = f"failed ({type(error).__name__})"
            self._count_error(error)
        finally:
            self.asks += 1
            self.ask_seconds += time.perf_counter() - started
        return None

    def settle(self) -> None:
        """Give a plugin's thread a moment to finish its work, so that it can be saved."""
        with suppress(TimeoutError):
            self.executor.call(lambda: None, IDLE_WAIT_SECONDS)

    def save(self) -> dict[str, Any] | None:
        """Return the state if the plugin has caught up. On None, a restart rebuilds it."""
        if self.status != "ready" or self.executor.backlog or self._holds_erased_listener:
            return None
        try:
            state = self.recommender.save()
            if not self.kind.inline:
                codec.encode(state, [])  # so that what can't be saved costs only this plugin
            return {"fingerprint": self.fingerprint, "state": state}
        except Exception as error:
            self._count_error(error)
            return None

    def _submit_batch(self, batch: Batch) -> None:
        # By the time that a plugin's thread gets to the batch, an erasure may have blanked an id.
        names = self.state.listeners.ids.names
        users = [names[i] for i in batch.listeners.tolist()] if self.implements("learn_one") else []
        self.update(
            partial(self._learn, self.recommender, batch, users), len(batch) + len(batch.updates)
        )

    def _learn(self, recommender: Recommender, batch: Batch, users: list[str]) -> None:
        for track in batch.sounded:
            recommender.learn_sound(track, self.state.sounds.findings(track, self.name))
        recommender.learn(batch)
        if self.implements("learn_one"):
            for event in batch.events(self.state, users):
                try:
                    recommender.learn_one(event)
                except Exception as error:  # a rebuild would only hit the same event again
                    self._count_error(error)

    def _start_refit(self, compute: Callable[[], Any], install: Callable[[Any], None]) -> bool:
        if self._refit:
            return False
        if self.live:
            self._refit = in_background(compute), install
        else:
            install(compute())
        return True

    def _fail(self, error: BaseException) -> None:
        self.failed = True
        self._retry_in = FIRST_RETRY * 10 ** min(self._failures, 5)
        self._failures += 1
        self._count_error(error)

    def _count_error(self, error: BaseException) -> None:
        self.errors += 1
        self.last_error = f"{type(error).__name__}: {error}"[:300]
        if self.errors & (self.errors - 1) == 0:  # the 1st, 2nd, 4th, 8th...
            trace = error if self.errors == 1 else None
            log.warning(
                "plugin %s, error %d: %s", self.name, self.errors, self.last_error, exc_info=trace
            )


def config_of(kind: type[Recommender], settings: Settings) -> Config:
    try:
        config_class = typing.get_type_hints(kind)["config"]
        config: Config = msgspec.convert(settings.config.get(kind.name, {}), config_class)
    except (msgspec.ValidationError, TypeError, NameError) as error:
        raise StreamrecError(f"bad setting under [config.{kind.name}]: {error}") from None
    return config


def _fingerprint(kind: type[Recommender], config: Config) -> str:
    """Saved state is loaded only if this matches: version, config and, for a pickle, source."""
    source = b""
    if not kind.saved:
        with suppress(OSError, TypeError):
            source = Path(inspect.getfile(kind)).read_bytes()
    settings = msgspec.json.encode(config, enc_hook=repr, order="sorted")
    return f"{kind.version}-{xxh3_64_hexdigest(settings + source)}"
