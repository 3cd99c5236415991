"""`streamrec replay`: run files through the engine, with no broker."""

import sys
import time
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, BinaryIO

from msgspec.structs import replace
from typer import Option

from streamrec.cli.common import files as reading
from streamrec.cli.common.logs import start_logging
from streamrec.cli.common.options import Heard, HeardRule, Json, Plugins
from streamrec.cli.common.output import print_json, print_reply, redirect_plugin_output
from streamrec.errors import StreamrecError
from streamrec.importers.options import ImportOptions
from streamrec.importers.report import ImportReport
from streamrec.messages.decoding import Decoder
from streamrec.messages.requests import MAX_COUNT, Request
from streamrec.settings import Settings, load_settings

if TYPE_CHECKING:
    from streamrec.engine.engine import Engine
    from streamrec.importers.json_files import LocatedMessage

PROGRESS_STEP = 500  # events


def replay(
    files: reading.Files,
    user: Annotated[
        str | None,
        Option(
            metavar="NAME", help="Whose list to show, and the listener in files that name none."
        ),
    ] = None,
    count: Annotated[int, Option(min=1, max=MAX_COUNT, help="How many tracks to show.")] = 10,
    recommender: Annotated[str, Option(help="See `streamrec plugins`.")] = "blend",
    heard: Heard = HeardRule.FILL,
    plugins: Plugins = None,
    columns: reading.Map = None,
    timezone: reading.Timezone = None,
    dates: reading.Dates = None,
    encoding: reading.Encoding = None,
    json: Json = False,
) -> None:
    """Run files through the engine, with no broker, and show what it recommends.

    Each request in a file of messages gets a line of JSON. If there is none, the listener's
    recommendations are shown at the end.
    """
    settings = load_settings(plugins=plugins)
    start_logging(settings)
    options = reading.parse_options(user, columns, timezone, dates, encoding, reading.DEFAULT_USER)
    with redirect_plugin_output() as out:
        engine, answered, only_tables = _replay_files(files, options, settings, out)
        if answered:
            return
        if user is None and not only_tables:
            reading.say("There were no requests. Add --user NAME to see a listener's list.")
            return
        request = Request("replay", _listener(engine, user), count, recommender, heard=heard.value)
        reply = engine.answer(request, time.time())
    if reply.error:
        raise StreamrecError(reply.error.message)
    (print_json if json else print_reply)(reply)


def _replay_files(
    files: list[Path], options: ImportOptions, settings: Settings, out: BinaryIO
) -> tuple[Engine, bool, bool]:
    """Return the engine, whether it answered any request, and whether it read only tables."""
    from streamrec.engine.engine import Engine
    from streamrec.importers.json_files import decode_lines

    with_root = replace(settings, audio_root=settings.audio_root or str(files[0].absolute().parent))
    if list(map(str, files)) == ["-"]:  # streamed, so that a program can wait for each reply
        engine = Engine(with_root)
        messages = decode_lines("standard input", enumerate(sys.stdin.buffer, 1), Decoder[Any]())
        return engine, _run(engine, messages, ImportReport(reading.say), out), False
    with reading.read_files(files, options, settings) as importer:
        engine = Engine(with_root)  # which takes seconds, so a bad file is reported first
        # One `audio_root` can't serve files in several folders, so their audio is embedded.
        messages = importer.messages(embed=len(files) > 1 or files[0].is_dir())
        if only_tables := not importer.message_files:
            messages = _with_progress(messages, importer.size)
        answered = _run(engine, messages, importer.report, out)
        if only_tables:
            reading.say(importer.report.summary("replayed"))
            if not importer.report.kept:
                raise StreamrecError("there was nothing to replay.")
    return engine, answered, only_tables


def _run(
    engine: Engine, messages: Iterator[LocatedMessage], report: ImportReport, out: BinaryIO
) -> bool:
    """Print the reply to each request, and return whether there was any."""
    from streamrec.audio.replay import analyse_audio
    from streamrec.engine.replay import replay

    answered = False
    for reply in replay(
        engine, analyse_audio(messages, engine.settings), time.time(), report.reject
    ):
        print_json(reply, out)
        out.flush()
        answered = True
    return answered


def _with_progress(
    messages: Iterator[LocatedMessage], total: int | None
) -> Iterator[LocatedMessage]:
    with reading.progress("Learning", total) as advance:
        for number, message in enumerate(messages, 1):
            yield message
            if number % PROGRESS_STEP == 0:
                advance(PROGRESS_STEP)


def _listener(engine: Engine, user: str | None) -> str | None:
    """Return whose list to show: `user`, or the only listener that there is."""
    names = [name for name in engine.state.listeners.ids.names if name]
    if user in names or not names:
        return user
    if len(names) == 1:
        if user is not None:
            reading.say(f"The only listener in the files is {names[0]}, so this list is theirs.")
        return names[0]
    cause = "there are several listeners" if user is None else f"{user} is not in the files"
    raise StreamrecError(f"{cause}. Choose one with --user, such as {', '.join(names[:3])}.")
