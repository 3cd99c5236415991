"""`streamrec import`: publish files to Kafka."""

import sys
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated

import msgspec
from typer import Option

from streamrec.cli.common import files as reading
from streamrec.cli.common.logs import start_logging
from streamrec.cli.common.options import Broker, Prefix
from streamrec.errors import StreamrecError
from streamrec.importers.options import ImportOptions
from streamrec.messages.events import TOPICS, Event
from streamrec.settings import Settings, load_settings


def import_(
    files: reading.Files,
    user: reading.User = None,
    print_only: Annotated[
        bool, Option("--print", help="Print the messages as JSON Lines; publish nothing.")
    ] = False,
    columns: reading.Map = None,
    timezone: reading.Timezone = None,
    dates: reading.Dates = None,
    encoding: reading.Encoding = None,
    broker: Broker = None,
    prefix: Prefix = None,
) -> None:
    """Publish listening histories, ratings, catalogues and music."""
    import asyncio

    settings = load_settings(broker=broker, prefix=prefix)
    start_logging(settings)
    options = reading.parse_options(user, columns, timezone, dates, encoding)
    batches = _batches(files, options, settings, "printed" if print_only else "published")
    if print_only:
        encoder = msgspec.json.Encoder()
        for events in batches:
            sys.stdout.buffer.write(encoder.encode_lines(events))
    else:
        asyncio.run(_publish(settings, batches))


async def _publish(settings: Settings, batches: Iterator[list[Event]]) -> None:
    from streamrec.client.async_client import AsyncClient

    # Connecting comes first, so that nobody waits for a long read to hear that Kafka is down.
    async with AsyncClient(settings) as client:
        for events in batches:
            await client.publish(events)


def _batches(
    files: list[Path], options: ImportOptions, settings: Settings, verb: str
) -> Iterator[list[Event]]:
    """Yield the files' events, and give the counts once the last have been taken."""
    kinds: Counter[type[Event]] = Counter()
    with reading.read_files(files, options, settings) as importer:
        with reading.progress("Importing", importer.size) as advance:
            for events in importer.batches():
                yield events
                kinds.update(map(type, events))
                advance(len(events))
        reading.say(importer.report.summary("published"))
    if not kinds:
        raise StreamrecError("there was nothing to import.")
    counts = ", ".join(f"{TOPICS[kind]} {count:,}" for kind, count in kinds.most_common())
    reading.say(f"Messages {verb}: {counts}")
