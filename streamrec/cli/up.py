"""`up`."""

import logging
from pathlib import Path

from streamrec.cli.common.lifecycle import run_worker, until_stopped
from streamrec.cli.common.options import (
    AllowGaps,
    DataDir,
    HttpPort,
    KafkaPort,
    LogFormat,
    Plugins,
    Prefix,
)
from streamrec.settings import load_settings
from streamrec.system import LOOPBACK, require_free

log = logging.getLogger(__name__)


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
    from streamrec.broker.local import LocalBroker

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
    with until_stopped(settings), LocalBroker(port, Path(settings.data_dir)) as kafka:
        log.info("Kafka is listening on %s", kafka.address)
        run_worker(settings, watch=kafka.check)
