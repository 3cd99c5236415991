"""`export`."""

import sys
from urllib.parse import quote

from streamrec.cli.common.options import (
    HttpPort,
    Listener,
    WorkerUrl,
    check_listener,
)
from streamrec.cli.common.output import plain
from streamrec.cli.common.worker_http import get
from streamrec.settings import load_settings


def export(user: Listener, http_port: HttpPort = None, url: WorkerUrl = None) -> None:
    """Print all that a worker holds about a listener, as JSON Lines that `import` takes back."""
    check_listener(user)
    lines, settings = 0, load_settings(http_port=http_port)
    with get(settings, url, f"/export?user={quote(user, safe='')}") as response:
        while piece := response.read(1 << 16):
            sys.stdout.buffer.write(piece)
            lines += piece.count(b"\n")
    print(f"{lines:,} messages" if lines else f"nothing is held of {plain(user)}", file=sys.stderr)
