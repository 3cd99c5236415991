"""`import` and `replay`."""

import sys
import time
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from streamrec.cli.logs import start_logging
from streamrec.cli.options import Broker, Plugins, Prefix
from streamrec.cli.output import plain, print_json
from streamrec.errors import StreamrecError
from streamrec.importers.jsonl import read_messages
from streamrec.messages.decoding import BadMessage
from streamrec.messages.events import Event
from streamrec.messages.requests import Request
from streamrec.settings import Settings, load_settings

PUBLISHED_AT_ONCE = 20_000


def import_files(
    files: Annotated[list[Path], Argument(help="JSON Lines files of events.")],
    print_only: Annotated[bool, Option("--print", help="Print them; don't publish.")] = False,
    broker: Broker = None,
    prefix: Prefix = None,
) -> None:
    """Publish files of events to Kafka."""
    import asyncio

    counts = {"published": 0, "rejected": 0}

    def events() -> Iterator[Event]:
        for path in files:
            for line, message in read_messages(path):
                if isinstance(message, BadMessage | Request):
                    counts["rejected"] += 1
                    _report(path, line, getattr(message, "reason", "a request is not an event"))
                else:
                    counts["published"] += 1
                    yield message

    start_logging()
    if print_only:
        for event in events():
            print_json(event)
    else:
        asyncio.run(_publish(load_settings(broker=broker, prefix=prefix), events()))
    summary = ", ".join(f"{count:,} {name}" for name, count in counts.items())
    print(f"{sum(counts.values()):,} read: {summary}", file=sys.stderr)
    if not counts["published"]:
        raise StreamrecError("there was nothing to import.")


def replay(
    file: Annotated[Path, Argument(help="JSON Lines of events and requests; - is standard input.")],
    plugins: Plugins = None,
) -> None:
    """Run messages through the engine with no broker, and print one reply a line."""
    from streamrec.audio.replaying import with_sound
    from streamrec.engine.engine import Engine
    from streamrec.engine.replay import replay

    start_logging()
    settings = load_settings(plugins=plugins)
    if settings.audio_root is None:
        settings = load_settings(plugins=plugins, audio_root=str(file.absolute().parent))
    engine, messages = Engine(settings), with_sound(read_messages(file), settings)
    for reply in replay(engine, messages, time.time(), lambda line, why: _report(file, line, why)):
        print_json(reply)


async def _publish(settings: Settings, events: Iterator[Event]) -> None:
    from streamrec.stream.client import AsyncClient

    async with AsyncClient(settings) as client:
        while piece := list(islice(events, PUBLISHED_AT_ONCE)):
            await client.publish(piece)


def _report(path: Path, line: int, reason: str) -> None:
    print(plain(f"{path}, line {line}: {reason}"), file=sys.stderr)


COMMANDS = {"import": import_files, "replay": replay}
