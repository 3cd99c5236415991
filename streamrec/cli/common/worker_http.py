"""Reading from a worker's HTTP side."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO

from streamrec.errors import StreamrecError
from streamrec.settings import Settings
from streamrec.system import LOOPBACK

SECONDS = 30


class WorkerUnavailable(StreamrecError):
    """No worker is ready at the address."""


def worker_url(settings: Settings) -> str:
    """Return the address at which this machine reaches the worker that these settings start."""
    host = {"0.0.0.0": LOOPBACK, "": LOOPBACK, "::": "::1"}.get(settings.http_host)
    host = host or settings.http_host
    return f"http://{f'[{host}]' if ':' in host else host}:{settings.http_port}"


@contextmanager
def get(settings: Settings, url: str | None, path: str) -> Iterator[IO[bytes]]:
    """Open a path at the worker at `url`, or else at the one on this machine."""
    from http.client import HTTPException
    from urllib.error import HTTPError
    from urllib.request import ProxyHandler, Request, build_opener

    base = (url or worker_url(settings)).rstrip("/")
    if "@" in base:  # the errors below would show the password
        raise StreamrecError("--url takes no login. Set STREAMREC_HTTP_TOKEN.")
    if not base.startswith(("http://", "https://")):
        raise StreamrecError(f"--url must start with http:// or https://, unlike {base}.")
    request = Request(base + path)
    if settings.http_token:
        request.add_unredirected_header("Authorization", f"Bearer {settings.http_token}")
    try:
        response = build_opener(ProxyHandler({})).open(request, timeout=SECONDS)
    except HTTPError as error:
        if error.code == 401:
            raise StreamrecError(f"{base} wants its token. Set STREAMREC_HTTP_TOKEN.") from None
        state = "is still starting. Try again" if error.code == 503 else f"answers {error}"
        raise WorkerUnavailable(f"the worker at {base} {state}.") from None
    except OSError, HTTPException, ValueError:
        raise WorkerUnavailable(
            f"no worker answers at {base}. Name one with --http-port or --url."
        ) from None
    with response:
        try:
            yield response
        except HTTPException, ConnectionResetError, TimeoutError:
            raise StreamrecError(f"the answer from {base} was cut short. Try again.") from None
