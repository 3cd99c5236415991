"""`demo`."""

from typing import Annotated

from typer import Option

from streamrec.cli.serving import start_serving


def demo(keep: Annotated[bool, Option("--keep", help="Stay up until Ctrl-C.")] = False) -> None:
    """Watch simulated listeners stream through a real Kafka, and their answers change."""
    from contextlib import suppress

    from streamrec.cli.demo_tour import run_demo

    start_serving()
    with suppress(KeyboardInterrupt):
        run_demo(keep)
