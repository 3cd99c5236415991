"""streamrec's own messages, one to a line."""

import sys
from collections.abc import Iterator
from contextlib import nullcontext
from pathlib import Path
from typing import Any

from streamrec.errors import StreamrecError
from streamrec.messages.decoding import BadMessage, Decoder
from streamrec.messages.events import Event
from streamrec.messages.requests import Request


def read_messages(path: Path) -> Iterator[tuple[int, Event | Request | BadMessage]]:
    """Yield each line's number and message. `-` is standard input."""
    decoder: Decoder[Any] = Decoder()
    try:
        with nullcontext(sys.stdin.buffer) if str(path) == "-" else path.open("rb") as file:
            for number, line in enumerate(file, 1):
                try:
                    yield number, decoder.decode(line)
                except BadMessage as bad:
                    if line.strip():
                        yield number, bad
    except OSError as error:
        raise StreamrecError(f"{path} can't be read: {error.strerror}") from None
