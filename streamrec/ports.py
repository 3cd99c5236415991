"""TCP ports on this machine."""

import ipaddress
import socket

from streamrec.errors import StreamrecError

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
    cause = "is in use" if "in use" in str(error) else f"can't be opened ({error.strerror})"
    return StreamrecError(
        f"port {port} {cause}. Stop what holds it, or choose another with {option}."
    )
