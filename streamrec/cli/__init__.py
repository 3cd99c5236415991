"""The `streamrec` command. Each command imports what it needs when it runs, so help is quick."""

import os
import sys
from collections.abc import Callable

import typer

from streamrec.cli import (
    broker,
    demo,
    erase,
    evaluate,
    export,
    identify,
    import_,
    new_plugin,
    plugins,
    reanalyse,
    recommend,
    replay,
    schemas,
    topics,
    up,
    worker,
)
from streamrec.cli.common.output import plain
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
    "up": up.up,
    "import": import_.import_files,
    "recommend": recommend.recommend,
    "identify": identify.identify,
    "replay": replay.replay,
    "evaluate": evaluate.evaluate,
    "plugins": plugins.plugins,
    "new-plugin": new_plugin.new_plugin,
    "worker": worker.worker,
    "broker": broker.broker,
    "topics": topics.topics,
    "erase": erase.erase,
    "export": export.export,
    "reanalyse": reanalyse.reanalyse,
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
