"""`reanalyse`."""

import sys
from collections import Counter
from typing import Annotated

from typer import Option

from streamrec.cli.common.files import progress
from streamrec.cli.common.logs import start_logging
from streamrec.cli.common.options import Broker, Json, Plugins, Prefix
from streamrec.cli.common.output import plain, print_json
from streamrec.settings import load_settings


def reanalyse(
    processes: Annotated[
        int | None, Option(min=1, help="How many to analyse at once. [default: one a core]")
    ] = None,
    plugins: Plugins = None,
    broker: Broker = None,
    prefix: Prefix = None,
    json: Json = False,
) -> None:
    """Analyse every upload again with today's plugins, and give the workers the results."""
    import asyncio

    from streamrec.worker.reanalysis import reanalysed

    settings = load_settings(broker=broker, prefix=prefix, plugins=plugins)
    counts = Counter(analysed=0, refused=0)

    async def run() -> None:
        with progress("Analysing") as advance:
            async for analysis in reanalysed(settings, processes):
                counts["refused" if analysis.error else "analysed"] += 1
                advance(1)
                if analysis.error:
                    name = analysis.track or "an upload"
                    print(plain(f"{name}: {analysis.error}"), file=sys.stderr)

    start_logging(settings)
    asyncio.run(run())
    if json:
        print_json(dict(counts))
    else:
        print(f"Uploads analysed again: {counts['analysed']:,}. Refused: {counts['refused']:,}.")
