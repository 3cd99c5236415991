"""Which snapshot a worker starts from, and when it writes, shares and removes them."""

import asyncio
import logging
import time
from collections import Counter
from collections.abc import Callable
from pathlib import Path
from typing import Any, Protocol

from streamrec.errors import StreamrecError
from streamrec.host.executors import in_background
from streamrec.kafka.gaps import LogRange, refuse_gaps
from streamrec.kafka.records import Offsets
from streamrec.settings import Settings
from streamrec.snapshots.format import DamagedSnapshot
from streamrec.snapshots.store import COMPLETE, KEPT, PARTIAL, LocalStore, SharedStore, Store

ERASURE_SECONDS = 600  # after an erasure, two such periods replace both kept snapshots
LAST_UPLOAD_SECONDS = 60

log = logging.getLogger(__name__)


class Subject(Protocol):
    """What snapshots are taken of: an engine, with the offsets that it has reached."""

    settings: Settings
    is_consistent: bool

    def offsets(self) -> Offsets: ...
    def erasures(self) -> int: ...
    def erasures_if_saved(self) -> int | None: ...
    def settle(self) -> None: ...
    def save(self) -> dict[str, Any]: ...
    def check(self, state: dict[str, Any], source: str) -> None: ...
    def load(self, state: dict[str, Any]) -> None: ...


class Snapshots:
    """A snapshot is *stale* if it may hold a listener who has been erased since.

    While any is, new ones are written to replace it, even if the stream is quiet.
    """

    def __init__(self, subject: Subject) -> None:
        self.subject, self.settings = subject, (settings := subject.settings)
        self.local = LocalStore(Path(settings.data_dir))
        url = settings.snapshot_url
        self.shared = SharedStore(url, settings.prefix) if url else None
        self.failures: Counter[str] = Counter(local=0, shared=0)
        self.size = 0  # of the newest, in bytes
        self._saved_offsets: Offsets | None = None
        self._saved_at = time.monotonic()
        # For each snapshot that this process knows, the erasures that it reflects.
        self._erasures: dict[Store, dict[str, int | None]] = {self.local: {}}
        self._restored = self._uploaded = ""
        self._writing, self._sharing = asyncio.Lock(), asyncio.Lock()

    @property
    def age(self) -> float:
        """Seconds since the state was last known to be on disk."""
        return time.monotonic() - self._saved_at

    def restore(self, log_range: LogRange) -> None:
        """Load a snapshot that the log continues: the worker's own, or else a shared one.

        If neither will do, it loads the last one found, and the feed reports the gap. It blocks.
        """
        found, failures = None, []
        for store in filter(None, (self.local, self.shared)):
            try:
                newest = store.newest()
            except Exception as error:
                if isinstance(error, StreamrecError) and not isinstance(error, DamagedSnapshot):
                    raise
                failures.append(f"the snapshots in {store.folder} can't be read ({error})")
                log.warning("%s", failures[-1])
                continue
            if newest:
                self.subject.check(newest[1], store.path(newest[0]))
                found = store, *newest
                if not log_range.gaps(Offsets.of(newest[1])):
                    break
        if not found:
            refuse_gaps(failures, self.settings)
            return
        store, name, state = found
        self.subject.load(state)
        self.size = store.files.size(store.path(name))
        if store is self.local:
            self._restored = name
            self._note_saved(name, self.subject.offsets(), self.subject.erasures_if_saved())
        log.info("restored %s", store.path(name))

    async def write_periodically(self) -> None:
        """Write snapshots until cancelled."""
        period, written = self.settings.snapshot_seconds, time.monotonic()
        while True:
            await asyncio.sleep(min(period, ERASURE_SECONDS))
            stale = any(map(self._stale_test(self.local), self.local.names()))
            if stale or period <= ERASURE_SECONDS or time.monotonic() - written >= period:
                written = time.monotonic()
                await asyncio.shield(self._write(even_unchanged=stale))

    async def upload_periodically(self, is_leader: Callable[[], bool]) -> None:
        """Copy them to the shared store until cancelled. A slow one holds up no local snapshot."""
        while self.shared:
            await asyncio.sleep(min(self.settings.snapshot_seconds, ERASURE_SECONDS) / 2)
            if is_leader():
                await asyncio.shield(self._upload(self.shared))

    async def close(self, is_leader: bool) -> None:
        """Write the last one. No later one will replace stale ones, so they go now."""
        stale = any(map(self._stale_test(self.local), self.local.names()[:1]))
        if await self._write(even_unchanged=stale, last=True) and self.shared and is_leader:
            upload = asyncio.create_task(self._upload(self.shared, last=True))
            await asyncio.wait([upload], timeout=LAST_UPLOAD_SECONDS)

    async def _write(self, even_unchanged: bool, last: bool = False) -> bool:
        """Return whether the state is on disk."""
        subject = self.subject
        async with self._writing:
            if not subject.is_consistent:
                return False
            offsets, erasures = subject.offsets(), subject.erasures_if_saved()
            try:
                if offsets != self._saved_offsets or even_unchanged:
                    subject.settle()
                    self._note_saved(await self.local.write(subject.save), offsets, erasures)
                self._saved_at = time.monotonic()
                self.local.prune(self._stale_test(self.local) if last else _never)
            except OSError as error:
                self._note_failure("local", self.local, error)
                return False
        return True

    async def _upload(self, shared: SharedStore, last: bool = False) -> None:
        async with self._sharing:
            if not (names := self.local.names()) or names[0] not in self._erasures[self.local]:
                return
            if names[0] == self._restored and self.subject.offsets() != self._saved_offsets:
                return  # it may be far older than what is shared already
            erasures, stale = self._erasures[self.local][names[0]], self._stale_test(shared)
            try:
                held = await _on_daemon_thread(lambda: shared.names(COMPLETE, PARTIAL))
                if names[0] != self._uploaded or not held or any(map(stale, held)):
                    name = await _on_daemon_thread(lambda: shared.upload(self.local.path(names[0])))
                    self._uploaded = names[0]
                    self._remember(shared, name, erasures)
                    is_stale = self._stale_test(shared) if last else _never
                    await _on_daemon_thread(lambda: shared.prune(is_stale))
            except Exception as error:  # each file system has errors of its own
                self._note_failure("shared", shared, error)

    def _stale_test(self, store: Store) -> Callable[[str], bool]:
        known, erasures = self._erasures.get(store, {}), self.subject.erasures()
        return lambda name: bool(erasures) and known.get(name) != erasures

    def _note_saved(self, name: str, offsets: Offsets, erasures: int | None) -> None:
        self._saved_offsets, self.size = offsets, self.local.files.size(self.local.path(name))
        self._remember(self.local, name, erasures)

    def _remember(self, store: Store, name: str, erasures: int | None) -> None:
        earlier = list(self._erasures.get(store, {}).items())
        self._erasures[store] = dict([*earlier[-KEPT:], (name, erasures)])

    def _note_failure(self, kind: str, store: Store, error: Exception) -> None:
        self.failures[kind] += 1
        log.error("no snapshot could be written to %s: %s", store.folder, error)


def _never(name: str) -> bool:
    return False


async def _on_daemon_thread[T](work: Callable[[], T]) -> T:
    """On a daemon thread, so that a store that hangs can't keep the process alive."""
    return await asyncio.shield(asyncio.wrap_future(in_background(work)))
