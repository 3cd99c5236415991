"""`evaluate`."""

from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import msgspec
from typer import Option

from streamrec.cli import _reading as reading
from streamrec.cli.logs import start_logging
from streamrec.cli.options import Json, Plugins
from streamrec.cli.output import plain, print_json, print_table
from streamrec.errors import StreamrecError
from streamrec.messages.requests import MAX_COUNT
from streamrec.settings import load_settings

if TYPE_CHECKING:
    from streamrec.evaluation.log import Learnt
    from streamrec.evaluation.results import Results
    from streamrec.importers.collection import Collection


def evaluate(
    files: reading.Files,
    user: reading.User = None,
    recommenders: Annotated[
        list[str] | None,
        Option("--recommender", metavar="NAME", help="Score only this one. May be repeated."),
    ] = None,
    plugins: Plugins = None,
    count: Annotated[int, Option(min=1, max=MAX_COUNT, help="The length of each list.")] = 10,
    questions: Annotated[int, Option(min=1, help="How many listens to ask about.")] = 2000,
    share: Annotated[
        float, Option(min=0.001, max=1, help="Ask within this last part of the log.")
    ] = 0.1,
    out: Annotated[
        Path, Option(metavar="FOLDER", help="Where evaluation.html and evaluation.json go.")
    ] = Path(),
    columns: reading.Map = None,
    timezone: reading.Timezone = None,
    dates: reading.Dates = None,
    encoding: reading.Encoding = None,
    json: Json = False,
) -> None:
    """Score every recommender on your own log, beside simple baselines."""
    from streamrec.engine.engine import Engine
    from streamrec.evaluation.examining import Examination
    from streamrec.evaluation.log import Log

    start_logging()
    settings = load_settings(plugins=plugins)
    options = reading.options_of(user, columns, timezone, dates, encoding, reading.STAND_IN)
    engine = Engine(settings)
    with reading.gathered(files, options, settings) as collection:
        log = Log(_events(collection), engine.state.scale)
        reading.say(collection.tally.summary("used"))
    examination = Examination(engine, log, recommenders or [], count, questions, share)
    with reading.progress("Evaluating", len(log.events)) as advance:
        results = examination.run([plain(file) for file in files], advance)
    (print_json if json else _show)(results)
    _write(results, out)


def _events(collection: "Collection") -> "list[Learnt]":
    """Return all in time order, with each upload turned into its analysis."""
    from streamrec.audio.replaying import with_sound
    from streamrec.evaluation.log import merged
    from streamrec.messages.decoding import BadMessage
    from streamrec.messages.events import Audio

    runs: list[list[Learnt]] = []
    for part in collection.parts():
        placed = (
            ((event.track, 0) if isinstance(event, Audio) else ("", 0), event)
            for event in chain.from_iterable(part)
        )
        runs.append([])
        for place, message in with_sound(placed, collection.settings):
            if isinstance(message, BadMessage):
                collection.tally.reject(place, message.reason)
            else:
                runs[-1].append(message)  # type: ignore[arg-type]  # there are no requests
    return merged(runs) if collection.streams else list(chain.from_iterable(runs))


def _show(results: "Results") -> None:
    from streamrec.evaluation.tables import notes, overview, score_tables

    print(overview(results), end="\n\n")
    for table in score_tables(results):
        print(f"{table.title}: {table.about}")
        print_table(table.columns, table.rows)
    for note in notes(results):
        print(f"Note: {plain(note)}")


def _write(results: "Results", folder: Path) -> None:
    from streamrec.evaluation.report import html_report

    page, data = folder / "evaluation.html", folder / "evaluation.json"
    try:
        folder.mkdir(parents=True, exist_ok=True)
        data.write_bytes(msgspec.json.format(msgspec.json.encode(results)) + b"\n")
        page.write_text(html_report(results), "utf-8")
    except OSError as error:
        raise StreamrecError(
            f"{error.filename} can't be written: {error.strerror}. Choose another --out."
        ) from None
    reading.say(f"Wrote {page} and {data}")
