"""The `streamrec` command. Each command imports what it needs when it runs, so help is quick."""

import os
import sys
from importlib import import_module

import typer

from streamrec.cli.common.output import plain
from streamrec.errors import StreamrecError

app = typer.Typer(
    help="A streaming music recommender on Apache Kafka. Start with `streamrec demo`.",
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)
# In the order of `--help`. Each is the function of that name in the module of that name.
COMMANDS = (
    *("demo", "up", "import_", "recommend", "identify", "replay", "evaluate", "plugins"),
    *("new_plugin", "worker", "broker", "topics", "erase", "export", "reanalyse", "schemas"),
)
for module in COMMANDS:
    command = getattr(import_module(f"streamrec.cli.{module}"), module)
    name = module.strip("_").replace("_", "-")
    app.command(name, short_help=(command.__doc__ or "").partition("\n")[0])(command)


def main() -> None:
    # The matrices here are small, so more threads would only spin. numpy reads this on import.
    for variable in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"):
        os.environ.setdefault(variable, "1")
    try:
        app(prog_name="streamrec")
    except (StreamrecError, OSError) as error:  # the latter for a full disk, say
        sys.exit(f"streamrec: {plain(error)}")
