"""A local broker and real workers, run by the tests' own rig. It needs the `dev` extra."""

import sys
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from streamrec.broker.local import LocalBroker
from streamrec.system import free_port

sys.path.insert(0, str(Path(__file__).parents[2] / "tests"))
from support.live import Site, WorkerProcess, run, until

__all__ = ["Site", "WorkerProcess", "caught_up", "local_site", "publish", "until"]


@contextmanager
def local_site() -> Iterator[tuple[LocalBroker, Site]]:
    with (
        tempfile.TemporaryDirectory() as folder,
        LocalBroker(free_port(), Path(folder)) as kafka,
        Site(kafka.address, "streamrec.", Path(folder)) as site,
    ):
        until(lambda: run("topics", "--create", *site.options).returncode == 0)
        yield kafka, site


def publish(producer: Any, records: Iterable[tuple[str, bytes | None, bytes]]) -> None:
    """Queue records of (topic without its prefix, key, value), without waiting for the broker."""
    for topic, key, value in records:
        while True:
            try:
                producer.produce("streamrec." + topic, value, key)
                break
            except BufferError:
                producer.poll(0.05)


def caught_up(worker: WorkerProcess, messages: int) -> dict[str, Any]:
    """Return the worker's totals once it has read this many messages, and has no lag."""

    def totals() -> dict[str, Any] | None:
        stats = worker.stats()
        read = sum(stats["events"].values()) + stats["duplicates"] + stats["rejected"]
        return stats if read >= messages and not stats["lag"] else None

    return worker.wait(totals)
