"""Running a broker or a worker until a signal stops it."""

import logging
import signal
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from streamrec.cli.common.logs import start_logging
from streamrec.cli.common.worker_http import worker_url
from streamrec.errors import StreamrecError
from streamrec.settings import Settings

log = logging.getLogger(__name__)


@contextmanager
def until_stopped(settings: Settings) -> Iterator[None]:
    start_serving(settings)
    try:
        yield
    except KeyboardInterrupt:
        pass
    except Exception as error:  # through the log, which keeps its format and hides secrets
        log.error("%s", error, exc_info=not isinstance(error, StreamrecError))
        raise SystemExit(1) from None


def start_serving(settings: Settings | None = None) -> None:
    """Start the log, and have SIGTERM and a closed terminal stop things as Ctrl-C does."""
    start_logging(settings)
    for stop in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(stop, signal.default_int_handler)


def run_worker(settings: Settings, watch: Callable[[], None] = lambda: None) -> None:
    """Run until a signal comes, or until `watch` or the worker raises."""
    import asyncio

    import uvloop

    from streamrec.worker.web.server import serving
    from streamrec.worker.worker import Worker

    async def run() -> None:
        worker = Worker(settings)
        for stop in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            loop.add_signal_handler(stop, worker.stop)
        async with serving(worker):
            log.info("the worker is starting; see %s", worker_url(settings))
            running = asyncio.create_task(worker.run())
            while not (await asyncio.wait([running], timeout=0.5))[0]:
                try:
                    watch()
                except Exception as error:
                    worker.crash(error)
            await running
        log.info("the worker has stopped")

    # Not asyncio.run: that waits for every task and thread, which a lost broker can hang.
    loop = uvloop.new_event_loop()
    asyncio.set_event_loop(loop)
    loop.run_until_complete(run())
