"""`broker`."""

import logging
import time
from pathlib import Path

from streamrec.cli.common.lifecycle import until_stopped
from streamrec.cli.common.options import (
    DataDir,
    KafkaPort,
)
from streamrec.settings import load_settings

log = logging.getLogger(__name__)


def broker(port: KafkaPort = 9092, data_dir: DataDir = None) -> None:
    """Run a local Apache Kafka until Ctrl-C. The first run fetches it."""
    from streamrec.broker.local import LocalBroker

    settings = load_settings(data_dir=data_dir)
    with until_stopped(settings), LocalBroker(port, Path(settings.data_dir)) as kafka:
        log.info("Kafka is listening on %s", kafka.address)
        while True:
            time.sleep(0.5)
            kafka.check()
