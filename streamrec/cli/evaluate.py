"""`streamrec evaluate`: score the recommenders on a log."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import chain
from pathlib import Path
from tempfile import TemporaryFile
from typing import TYPE_CHECKING, Annotated, Literal

import msgspec
from typer import Option

from streamrec.cli.common import files as reading
from streamrec.cli.common.logs import start_logging
from streamrec.cli.common.options import Json, Plugins
from streamrec.cli.common.output import plain, print_json, print_table, redirect_plugin_output
from streamrec.errors import StreamrecError
from streamrec.messages.events import Audio, Event
from streamrec.messages.requests import MAX_COUNT
from streamrec.settings import load_settings

if TYPE_CHECKING:
    from streamrec.evaluation.event_log import LogEvent
    from streamrec.evaluation.results import Results
    from streamrec.importers.importer import Importer


def evaluate(
    files: reading.Files,
    user: reading.User = None,
    recommenders: Annotated[
        list[str] | None,
        Option("--recommender", metavar="NAME", help="Score only this one. May be repeated."),
    ] = None,
    plugins: Plugins = None,
    count: Annotated[int, Option(min=1, max=MAX_COUNT, help="The length of each list.")] = 10,
    questions: Annotated[int, Option(min=1, help="How many events to ask about.")] = 2000,
    share: Annotated[
        float, Option(min=0.001, max=1, help="Ask within this last part of the log.")
    ] = 0.1,
    holdout: Annotated[
        Literal["last", "cold"] | None,
        Option(help="Never learn each listener's last event, or a tenth of the tracks."),
    ] = None,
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
    from streamrec.evaluation.event_log import EventLog
    from streamrec.evaluation.prequential import Evaluator
    from streamrec.state.scale import Scale

    settings = load_settings(plugins=plugins)
    start_logging(settings)
    options = reading.parse_options(user, columns, timezone, dates, encoding, reading.DEFAULT_USER)
    with _explaining_write_errors():  # before the long run, rather than after it
        out.mkdir(parents=True, exist_ok=True)
    with TemporaryFile() as spool, redirect_plugin_output():
        with reading.read_files(files, options, settings) as importer:
            streams = (_analyse_audio(stream, importer) for stream in importer.streams())
            log = EventLog(streams, Scale(settings.rating_min, settings.rating_max), spool, holdout)
            importer.report.left_out["duplicates"] += log.duplicates
            reading.say(importer.report.summary("used"))
        del importer, streams  # free the tables' rows before the models grow
        evaluator = Evaluator(Engine(settings), log, recommenders or [], count, questions, share)
        with reading.progress("Evaluating", log.size) as advance:
            results = evaluator.run([plain(file) for file in files], advance)
    (print_json if json else _show)(results)
    _write(results, out)


def _analyse_audio(batches: Iterable[list[Event]], importer: Importer) -> Iterator[LogEvent]:
    """Yield the events, with each upload turned into its analysis."""
    from streamrec.audio.replay import analyse_audio
    from streamrec.messages.decoding import BadMessage

    named = ((e.track if isinstance(e, Audio) else "", e) for e in chain.from_iterable(batches))
    for track, message in analyse_audio(named, importer.settings):
        if isinstance(message, BadMessage):
            importer.report.reject((track, 0), message.reason)
        else:
            yield message  # type: ignore[misc]  # there are no requests


def _show(results: Results) -> None:
    from streamrec.evaluation.tables import notes, overview, score_tables

    print(overview(results), end="\n\n")
    for table in score_tables(results):
        print(f"{table.title}: {table.about}")
        print_table(table.columns, table.rows)
    for note in notes(results):
        print(f"Note: {plain(note)}")


def _write(results: Results, folder: Path) -> None:
    from streamrec.evaluation.report import html_report

    page, data = folder / "evaluation.html", folder / "evaluation.json"
    with _explaining_write_errors():
        data.write_bytes(msgspec.json.format(msgspec.json.encode(results)) + b"\n")
        page.write_text(html_report(results), "utf-8")
    reading.say(f"Wrote {page} and {data}")


@contextmanager
def _explaining_write_errors() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise StreamrecError(
            f"{error.filename} can't be written: {error.strerror}. Choose another --out."
        ) from None
