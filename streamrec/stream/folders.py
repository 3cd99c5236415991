"""Data folders, each private to its owner and used by one process at a time."""

from pathlib import Path

from filelock import BaseFileLock, FileLock, Timeout

from streamrec.errors import StreamrecError


def lock_folder(folder: Path, holder: str) -> BaseFileLock:
    """Make the folder if need be, and hold it until the lock is released or the process ends."""
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        (lock := FileLock(folder / "lock")).acquire(timeout=0)
    except Timeout:
        raise StreamrecError(
            f"another {holder} is using {folder.parent}. Stop it, or give each its own --data-dir."
        ) from None
    except OSError as error:
        raise StreamrecError(f"the data folder {folder.parent} can't be used: {error}") from None
    return lock
