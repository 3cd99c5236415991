"""What a process claims from the operating system: ports, folders and children."""

import errno
import ipaddress
import signal
import socket
import sys
from pathlib import Path
from typing import TYPE_CHECKING

from streamrec.errors import StreamrecError

if TYPE_CHECKING:
    from filelock import BaseFileLock

LOOPBACK = "127.0.0.1"


def is_loopback(host: str) -> bool:
    """Whether a host name or address can only mean this machine."""
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"


def free_port() -> int:
    with socket.create_server((LOOPBACK, 0)) as server:
        return int(server.getsockname()[1])


def require_free(port: int, option: str) -> None:
    try:
        socket.create_server((LOOPBACK, port)).close()
    except OSError as error:
        raise port_error(port, option, error) from None


def port_error(port: int, option: str, error: OSError) -> StreamrecError:
    in_use = error.errno == errno.EADDRINUSE
    cause = "is in use" if in_use else f"can't be opened ({error.strerror})"
    return StreamrecError(
        f"port {port} {cause}. Stop what holds it, or choose another with {option}."
    )


def lock_folder(folder: Path, holder: str) -> BaseFileLock:
    """Make a private folder, and hold it until the lock is released or the process ends."""
    from filelock import FileLock, Timeout  # here, to keep `--help` quick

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


def end_with_parent() -> None:
    """Have Linux stop a child process even if its parent is killed outright."""
    import ctypes

    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(1, signal.SIGTERM)  # PR_SET_PDEATHSIG
