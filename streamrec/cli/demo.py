"""`demo`."""

from typing import Annotated

from typer import Option

from streamrec.cli.common.lifecycle import start_serving
from streamrec.cli.common.output import print_reply


def demo(keep: Annotated[bool, Option("--keep", help="Stay up until Ctrl-C.")] = False) -> None:
    """Watch simulated listeners stream through a real Kafka, and their answers change."""
    from contextlib import suppress

    from streamrec.demo.tour import run_demo

    start_serving()
    with suppress(KeyboardInterrupt):
        run_demo(keep, print_reply)
