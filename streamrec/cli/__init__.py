"""The `streamrec` command. Each command imports what it needs when it runs, so help is quick."""

import os
import pkgutil
import sys
from importlib import import_module

import typer

from streamrec.errors import StreamrecError

app = typer.Typer(
    help="A streaming music recommender on Apache Kafka. Start with `streamrec demo`.",
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)
for module in pkgutil.iter_modules(__path__):
    if not module.name.startswith("_"):
        for name, command in getattr(
            import_module(f"{__name__}.{module.name}"), "COMMANDS", {}
        ).items():
            app.command(name)(command)


def main() -> None:
    # The matrices here are small, so more threads would only spin. numpy reads this on import.
    for variable in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"):
        os.environ.setdefault(variable, "1")
    try:
        app(prog_name="streamrec")
    except StreamrecError as error:
        sys.exit(f"streamrec: {error}")
