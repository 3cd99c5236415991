"""`evaluate`."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import chain
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO, TYPE_CHECKING, Annotated

import msgspec
from typer import Option

from streamrec.cli.common import files as reading
from streamrec.cli.common.logs import start_logging
from streamrec.cli.common.options import Json, Plugins
from streamrec.cli.common.output import plain, plugins_aside, print_json, print_table
from streamrec.errors import StreamrecError
from streamrec.importers.options import Options
from streamrec.messages.events import Audio, Event
from streamrec.messages.requests import MAX_COUNT
from streamrec.settings import Settings, load_settings

if TYPE_CHECKING:
    from streamrec.evaluation.log import Learnt, Log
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

    settings = load_settings(plugins=plugins)
    start_logging(settings)
    options = reading.options_of(user, columns, timezone, dates, encoding, reading.STAND_IN)
    with _writing():  # before the long run, rather than after it
        out.mkdir(parents=True, exist_ok=True)
    with TemporaryFile() as spool, plugins_aside():
        log = _log_of(files, options, settings, spool)
        names = recommenders or []
        examination = Examination(Engine(settings), log, names, count, questions, share)
        with reading.progress("Evaluating", log.size) as advance:
            results = examination.run([plain(file) for file in files], advance)
    (print_json if json else _show)(results)
    _write(results, out)


def _log_of(files: list[Path], options: Options, settings: Settings, spool: IO[bytes]) -> Log:
    from streamrec.evaluation.log import Log
    from streamrec.state.scale import Scale

    scale = Scale(settings.rating_min, settings.rating_max)
    with reading.gathered(files, options, settings) as collection:
        log = Log((_analysed(part, collection) for part in collection.parts()), scale, spool)
        collection.tally.left_out["duplicates"] += log.resent
        reading.say(collection.tally.summary("used"))
    return log


def _analysed(batches: Iterable[list[Event]], collection: Collection) -> Iterator[Learnt]:
    """Yield the events, with each upload turned into its analysis."""
    from streamrec.audio.replay import with_sound
    from streamrec.messages.decoding import BadMessage

    named = ((e.track if isinstance(e, Audio) else "", e) for e in chain.from_iterable(batches))
    for track, message in with_sound(named, collection.settings):
        if isinstance(message, BadMessage):
            collection.tally.reject((track, 0), message.reason)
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
    with _writing():
        data.write_bytes(msgspec.json.format(msgspec.json.encode(results)) + b"\n")
        page.write_text(html_report(results), "utf-8")
    reading.say(f"Wrote {page} and {data}")


@contextmanager
def _writing() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise StreamrecError(
            f"{error.filename} can't be written: {error.strerror}. Choose another --out."
        ) from None
