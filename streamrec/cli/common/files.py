"""What `import`, `replay` and `evaluate` share: options about files, and reading with progress."""

import codecs
import gc
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from typer import Argument, Option

from streamrec.cli.common.options import check_listener
from streamrec.cli.common.output import plain
from streamrec.errors import StreamrecError
from streamrec.importers.options import ImportOptions
from streamrec.importers.report import ImportReport
from streamrec.settings import Settings

if TYPE_CHECKING:
    from streamrec.importers.importer import Importer

LOG_SECONDS = 15  # between lines of progress, where there is no terminal for a bar
DEFAULT_USER = "me"  # an export's listener in `replay` and `evaluate`, which publish nothing

Files = Annotated[
    list[Path],
    Argument(
        metavar="FILE...",
        help="Exports, tables, messages, music, or folders and zips of them. - is standard input.",
        allow_dash=True,
    ),
]
User = Annotated[str | None, Option(metavar="NAME", help="The listener, for files that name none.")]
Map = Annotated[
    list[str] | None,
    Option("--map", metavar="FIELD=COLUMN", help="Such as time=Heard or user=1. May be repeated."),
]
Timezone = Annotated[
    str | None, Option(metavar="ZONE", help="Of times that name none. [default: UTC]")
]
DateOrder = Literal["day-first", "month-first"]
Dates = Annotated[DateOrder | None, Option(help="How to read 03/04/2024.")]
Encoding = Annotated[
    str | None, Option(metavar="NAME", help="Of tables not in Unicode, such as cp1252.")
]


def parse_options(
    user: str | None,
    columns: list[str] | None,
    timezone: str | None,
    dates: DateOrder | None,
    encoding: str | None,
    default_user: str | None = None,
) -> ImportOptions:
    from zoneinfo import ZoneInfo

    if user is not None:
        check_listener(user.strip())
    try:
        zone = ZoneInfo(timezone) if timezone else None
    except KeyError, ValueError, OSError:
        raise StreamrecError(f"--timezone {timezone} is not a name like Europe/Paris.") from None
    try:
        encoding = encoding and codecs.lookup(encoding).name
        "".encode(encoding or "utf-8")  # refuses codecs that are not for text, such as hex
    except LookupError:
        raise StreamrecError(f"--encoding {encoding} is not a name like cp1252.") from None
    day_first = None if dates is None else dates == "day-first"
    return ImportOptions(user, default_user, _parse_map(columns or []), zone, day_first, encoding)


def _parse_map(pairs: list[str]) -> dict[str, str]:
    from streamrec.importers.columns import FIELDS

    columns = {}
    for pair in pairs:
        field, equals, column = (part.strip() for part in pair.partition("="))
        field = field.lower()
        if not equals or not (field in FIELDS or field.removeprefix("context.") not in ("", field)):
            raise StreamrecError(
                f"write --map {pair} as FIELD=COLUMN. The fields are {', '.join(FIELDS)} "
                "and context.KEY."
            )
        columns[field] = column
    return columns


def say(text: str) -> None:
    print(plain(text), file=sys.stderr)


@contextmanager
def progress(label: str, total: int | None = None) -> Iterator[Callable[[int], None]]:
    """Show a bar, or in a log a line now and then, and give the function that advances it."""
    of_total = f" of {total:,}" if total else ""
    if not sys.stderr.isatty():
        done, due = 0, time.monotonic() + LOG_SECONDS

        def log(steps: int) -> None:
            nonlocal done, due
            done += steps
            if time.monotonic() > due:
                say(f"{label}: {done:,}{of_total}")
                due = time.monotonic() + LOG_SECONDS

        yield log
        return
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TimeElapsedColumn, TimeRemainingColumn

    count = "{task.completed:,.0f}" + of_total
    clock = TimeRemainingColumn() if total else TimeElapsedColumn()
    console = Console(stderr=True, soft_wrap=True)
    with Progress(
        label, BarColumn(), count, clock, console=console, transient=True, redirect_stdout=False
    ) as bar:
        task = bar.add_task(label, total=total)
        yield lambda steps: bar.advance(task, steps)


@contextmanager
def read_files(files: list[Path], options: ImportOptions, settings: Settings) -> Iterator[Importer]:
    from streamrec.importers.importer import Importer

    # Rows are many small lists with no cycles. At its usual rate the GC would take half the time.
    gc.set_threshold(200_000, 20, 20)
    with Importer(options, settings, ImportReport(say)) as importer:
        with progress("Reading") as advance:
            importer.read(files, advance)
        gc.collect()  # frees the table readers, whose caches are reference cycles
        yield importer
