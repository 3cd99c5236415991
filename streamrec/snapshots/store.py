"""Where snapshots are kept: the worker's data folder, and a store that all workers share."""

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

import fsspec
from fsspec.implementations.local import LocalFileSystem

from streamrec.errors import StreamrecError
from streamrec.snapshots.format import DamagedSnapshot, read_snapshot, write_snapshot
from streamrec.system import lock_folder

KEPT = 2
COMPLETE, PARTIAL = ".snapshot", ".partial"
WRITE_SECONDS = 1200  # after which a plugin's `save` is taken to hang
UNKNOWN_FAULT = 255  # a writer's exit status; any other is an errno

log = logging.getLogger(__name__)


class Store:
    """A folder of snapshots on any fsspec file system. Its methods block."""

    def __init__(self, files: Any, folder: str) -> None:
        self.files, self.folder = files, folder

    def names(self, *endings: str) -> list[str]:
        """Return the names of the whole snapshots, or of files with these endings, newest first."""
        self.files.invalidate_cache()
        try:
            paths = self.files.ls(self.folder, detail=False)
        except FileNotFoundError:
            return []
        names = (path.rpartition("/")[2] for path in paths)
        ours = (n for n in names if n.endswith(endings or COMPLETE) and n.split(".")[0].isdecimal())
        return sorted(ours, reverse=True)

    def path(self, name: str) -> str:
        return f"{self.folder}/{name}"

    def newest(self) -> tuple[str, dict[str, Any]] | None:
        """Return the newest whole snapshot's name and state, or None if there are no snapshots."""
        names = self.names()
        for name in names:
            try:
                with self.files.open(self.path(name), "rb") as file:
                    return name, read_snapshot(file)
            except DamagedSnapshot as error:
                log.warning("%s is damaged (%s); trying the one before", self.path(name), error)
        if names:
            raise DamagedSnapshot(f"every snapshot in {self.folder} is damaged")
        return None

    def prune(self, unwanted: Callable[[str], bool]) -> None:
        """Remove all but the newest snapshot and, unless it is unwanted, the one before."""
        whole = self.names()
        kept = whole[:1] + [name for name in whole[1:KEPT] if not unwanted(name)]
        for name in self.names(COMPLETE, PARTIAL):
            if name not in kept:
                self.files.rm_file(self.path(name))

    def _next_stem(self) -> str:
        """Return the time in ns as a name, raised if need be to sort after every existing one."""
        latest = max((int(name.split(".")[0]) for name in self.names()), default=0)
        return f"{max(time.time_ns(), latest + 1):020d}"


class LocalStore(Store):
    """One worker's snapshots. It holds the data folder's lock."""

    def __init__(self, data_dir: Path) -> None:
        folder = data_dir.absolute() / "snapshots"
        super().__init__(LocalFileSystem(), str(folder))
        self._lock = lock_folder(folder, "worker")
        for name in self.names(PARTIAL):
            (folder / name).unlink(missing_ok=True)

    async def write(self, state: Callable[[], dict[str, Any]]) -> str:
        """Save the state as it is at this moment, and return the snapshot's name.

        A forked child does the writing. Its memory is a copy that costs only the pages that
        the worker changes meanwhile, so answers pause just for the fork.
        """
        path = Path(self.path(self._next_stem() + COMPLETE))
        with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
            child = os.fork()  # it takes no lock that another thread could have held
        if not child:
            _write_and_exit(path, state)
        status = os.waitstatus_to_exitcode((await asyncio.to_thread(os.waitpid, child, 0))[1])
        if status:
            path.with_suffix(PARTIAL).unlink(missing_ok=True)
            known = 0 < status < UNKNOWN_FAULT
            raise OSError(os.strerror(status) if known else f"its writer ended with {status}")
        return path.name


class SharedStore(Store):
    """Copies of one worker's snapshots, for new workers to start from."""

    def __init__(self, url: str, prefix: str) -> None:
        try:
            files, root = fsspec.url_to_fs(url)
            super().__init__(files, f"{root.rstrip('/')}/{prefix}snapshots")
            if isinstance(files, LocalFileSystem):
                Path(self.folder).mkdir(mode=0o700, parents=True, exist_ok=True)
        except Exception as error:  # each file system has errors of its own
            raise StreamrecError(f"snapshot_url can't be used: {error}") from None

    def upload(self, source: str) -> str:
        """Copy a local snapshot in, and return its name here."""
        stem = self._next_stem()
        partial = self.path(stem + PARTIAL)
        self.files.makedirs(self.folder, exist_ok=True)
        try:
            self.files.put_file(source, partial)
            self.files.mv(partial, self.path(stem + COMPLETE))
        finally:
            if self.files.exists(partial):
                self.files.rm_file(partial)
        return stem + COMPLETE


def _write_and_exit(path: Path, state: Callable[[], dict[str, Any]]) -> NoReturn:
    status = UNKNOWN_FAULT
    try:
        gc.disable()
        signal.set_wakeup_fd(-1)
        for stop in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            signal.signal(stop, signal.SIG_IGN)
        signal.signal(signal.SIGALRM, signal.SIG_DFL)
        signal.alarm(WRITE_SECONDS)
        os.closerange(3, 1 << 16)  # else a restarted worker would find its lock and port taken
        partial = path.with_suffix(PARTIAL)
        with partial.open("wb") as file:
            write_snapshot(file, state())
            file.flush()
            os.fsync(file.fileno())
        partial.rename(path)
        os.fsync(os.open(path.parent, os.O_RDONLY))
        status = 0
    except OSError as error:
        status = error.errno or UNKNOWN_FAULT
    except BaseException:
        log.exception("the state can't be saved")
    finally:
        os._exit(status)
