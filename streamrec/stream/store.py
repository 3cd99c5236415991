"""The data folder: one worker's lock, and its latest snapshots."""

import asyncio
import gc
import logging
import os
import signal
import time
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any, NoReturn

from filelock import FileLock, Timeout

from streamrec.errors import StreamrecError
from streamrec.state.snapshot_format import DamagedSnapshot, read_snapshot, write_snapshot

KEPT = 2

log = logging.getLogger(__name__)


class Store:
    def __init__(self, data_dir: Path) -> None:
        self.folder = data_dir / "snapshots"
        try:
            self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            self._lock = FileLock(self.folder / "lock")
            self._lock.acquire(timeout=0)
        except Timeout:
            raise StreamrecError(
                f"another worker is using {data_dir}. Give each its own --data-dir."
            ) from None
        except OSError as error:
            raise StreamrecError(f"the data folder {data_dir} can't be used: {error}") from None
        for unfinished in self.folder.glob("*.partial"):
            unfinished.unlink(missing_ok=True)

    def snapshots(self) -> list[Path]:
        """Return the snapshots, newest first."""
        return sorted(self.folder.glob("*.snapshot"), reverse=True)

    def read(self) -> dict[str, Any] | None:
        """Return the newest snapshot that is whole, or None if there has never been one."""
        paths = self.snapshots()
        for path in paths:
            try:
                with path.open("rb") as file:
                    return read_snapshot(file)
            except DamagedSnapshot as error:
                log.warning("%s is damaged (%s); trying the one before", path, error)
        if paths:
            raise StreamrecError(
                f"every snapshot in {self.folder} is damaged. "
                "Restore one, or remove them to rebuild from what Kafka still holds."
            )
        return None

    async def write(self, state: Callable[[], dict[str, Any]]) -> bool:
        """Save the state as it is at this moment, and return whether that worked.

        A forked child does the writing. Its memory is a copy that costs only the pages that
        the worker changes meanwhile, so answers pause just for the fork.
        """
        path = self.folder / f"{time.time_ns():020d}.snapshot"
        with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
            child = os.fork()  # it takes no lock that another thread could have held
        if not child:
            _write_and_exit(path, state)
        _, status = await asyncio.to_thread(os.waitpid, child, 0)
        if status:
            log.error("the snapshot was not written; the last one and Kafka still hold everything")
            path.with_suffix(".partial").unlink(missing_ok=True)
            return False
        for old in self.snapshots()[KEPT:]:
            old.unlink()
        return True


def _write_and_exit(path: Path, state: Callable[[], dict[str, Any]]) -> NoReturn:
    status = 1
    try:
        gc.disable()
        signal.set_wakeup_fd(-1)
        for stop in (signal.SIGINT, signal.SIGTERM):
            signal.signal(stop, signal.SIG_IGN)
        os.closerange(3, 1 << 16)  # or a restarted worker would find its lock and port taken
        partial = path.with_suffix(".partial")
        with partial.open("wb") as file:
            write_snapshot(file, state())
            file.flush()
            os.fsync(file.fileno())
        partial.rename(path)
        os.fsync(os.open(path.parent, os.O_RDONLY))
        status = 0
    except BaseException as error:
        os.write(2, f"writing {path}: {error}\n".encode())
    finally:
        os._exit(status)
