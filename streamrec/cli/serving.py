"""`broker`, `worker` and `up`."""

import logging
import signal
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from streamrec.cli._worker_http import worker_url
from streamrec.cli.logs import start_logging
from streamrec.cli.options import (
    AllowGaps,
    Broker,
    DataDir,
    HttpPort,
    KafkaPort,
    LogFormat,
    Plugins,
    Prefix,
)
from streamrec.errors import StreamrecError
from streamrec.ports import LOOPBACK, require_free
from streamrec.settings import Settings, load_settings

log = logging.getLogger(__name__)


def broker(port: KafkaPort = 9092, data_dir: DataDir = None) -> None:
    """Run a local Apache Kafka until Ctrl-C. The first run fetches it."""
    from streamrec.stream.broker import LocalBroker

    settings = load_settings(data_dir=data_dir)
    with _until_stopped(settings), LocalBroker(port, Path(settings.data_dir)) as kafka:
        log.info("Kafka is listening on %s", kafka.address)
        while True:
            time.sleep(0.5)
            kafka.check()


def worker(
    broker: Broker = None,
    data_dir: DataDir = None,
    http_port: HttpPort = None,
    prefix: Prefix = None,
    plugins: Plugins = None,
    allow_gaps: AllowGaps = None,
    log_format: LogFormat = None,
) -> None:
    """Run one worker against a broker. Start more for more."""
    settings = load_settings(
        broker=broker,
        data_dir=data_dir,
        http_port=http_port,
        prefix=prefix,
        plugins=plugins,
        allow_gaps=allow_gaps,
        log_format=log_format,
    )
    with _until_stopped(settings):
        run_worker(settings)


def up(
    port: KafkaPort = 9092,
    data_dir: DataDir = None,
    http_port: HttpPort = None,
    prefix: Prefix = None,
    plugins: Plugins = None,
    allow_gaps: AllowGaps = None,
    log_format: LogFormat = None,
) -> None:
    """Run a local Kafka and a worker until Ctrl-C. Their state survives a restart."""
    from streamrec.stream.broker import LocalBroker

    settings = load_settings(
        broker=f"{LOOPBACK}:{port}",
        data_dir=data_dir,
        http_port=http_port,
        prefix=prefix,
        plugins=plugins,
        allow_gaps=allow_gaps,
        log_format=log_format,
    )
    require_free(settings.http_port, "--http-port")
    with _until_stopped(settings), LocalBroker(port, Path(settings.data_dir)) as kafka:
        log.info("Kafka is listening on %s", kafka.address)
        run_worker(settings, watch=kafka.check)


@contextmanager
def _until_stopped(settings: Settings) -> Iterator[None]:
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

    from streamrec.stream.worker import Worker
    from streamrec.web.server import serving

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
