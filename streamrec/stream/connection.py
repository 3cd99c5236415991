"""Reaching the broker."""

import asyncio
import logging
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any

from aiokafka.admin import AIOKafkaAdminClient
from aiokafka.errors import KafkaError

from streamrec.errors import StreamrecError
from streamrec.settings import Settings

RETRY_SECONDS = 0.25

log = logging.getLogger(__name__)


def client_options(settings: Settings) -> dict[str, Any]:
    """Return what every aiokafka client needs to connect."""
    return {"bootstrap_servers": settings.broker.split(","), "client_id": "streamrec"}


@asynccontextmanager
async def admin_client(settings: Settings, patience: float = 0) -> AsyncIterator[Any]:
    """Connect, trying again for `patience` seconds while the broker is away."""
    started, told = time.monotonic(), False
    while True:
        admin = AIOKafkaAdminClient(**client_options(settings), request_timeout_ms=10_000)
        try:
            await admin.start()
            break
        except (KafkaError, OSError, ValueError):
            await admin.close()
            if time.monotonic() - started >= patience:
                raise StreamrecError(
                    f"no Kafka broker answers at {settings.broker}. "
                    "Start one with `streamrec up`, or name yours with --broker."
                ) from None
            if not told and time.monotonic() - started > 5:
                log.warning("waiting for the broker at %s", settings.broker)
                told = True
            await asyncio.sleep(RETRY_SECONDS)
    try:
        yield admin
    finally:
        await admin.close()
