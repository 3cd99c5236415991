"""The `streamrec` command. Each command imports what it needs when it runs, so help is quick."""

import os
import sys
from collections.abc import Callable

import typer

from streamrec.cli import (
    asking,
    demo,
    evaluating,
    identify,
    importing,
    new_plugin,
    plugins,
    privacy,
    reanalysing,
    replaying,
    schemas,
    serving,
    topics,
)
from streamrec.cli.output import plain
from streamrec.errors import StreamrecError

app = typer.Typer(
    help="A streaming music recommender on Apache Kafka. Start with `streamrec demo`.",
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)
COMMANDS: dict[str, Callable[..., None]] = {
    "demo": demo.demo,
    "up": serving.up,
    "import": importing.import_files,
    "recommend": asking.recommend,
    "identify": identify.identify,
    "replay": replaying.replay,
    "evaluate": evaluating.evaluate,
    "plugins": plugins.plugins,
    "new-plugin": new_plugin.new_plugin,
    "worker": serving.worker,
    "broker": serving.broker,
    "topics": topics.topics,
    "erase": privacy.erase,
    "export": privacy.export,
    "reanalyse": reanalysing.reanalyse,
    "schemas": schemas.schemas,
}
for name, command in COMMANDS.items():
    app.command(name, short_help=(command.__doc__ or "").partition("\n")[0])(command)


def main() -> None:
    # The matrices here are small, so more threads would only spin. numpy reads this on import.
    for variable in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"):
        os.environ.setdefault(variable, "1")
    try:
        app(prog_name="streamrec")
    except (StreamrecError, OSError) as error:  # the latter for a full disk, say
        sys.exit(f"streamrec: {plain(error)}")
