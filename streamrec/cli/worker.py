"""`worker`."""

from streamrec.cli.common.lifecycle import run_worker, until_stopped
from streamrec.cli.common.options import (
    AllowGaps,
    Broker,
    DataDir,
    HttpPort,
    LogFormat,
    Plugins,
    Prefix,
)
from streamrec.settings import load_settings


def worker(
    broker: Broker = None,
    data_dir: DataDir = None,
    http_port: HttpPort = None,
    prefix: Prefix = None,
    plugins: Plugins = None,
    allow_gaps: AllowGaps = None,
    log_format: LogFormat = None,
) -> None:
    """Run one worker against a broker. Start several to share the requests."""
    settings = load_settings(
        broker=broker,
        data_dir=data_dir,
        http_port=http_port,
        prefix=prefix,
        plugins=plugins,
        allow_gaps=allow_gaps,
        log_format=log_format,
    )
    with until_stopped(settings):
        run_worker(settings)
