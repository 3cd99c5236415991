"""Sending plain JSON through the Faust app's producer."""

import asyncio
from collections.abc import Sequence
from typing import Any

import msgspec
from faust.exceptions import ProducerSendError

Headers = Sequence[tuple[str, bytes | None]]

_encode = msgspec.json.Encoder().encode


class Outbox:
    def __init__(self, producer: Any) -> None:
        self._producer = producer

    async def send(
        self,
        topic: str,
        key: str | None,
        message: object,
        partition: int | None = None,
        headers: Headers = (),
    ) -> "asyncio.Future[Any]":
        """Queue a message. The future that comes back is done once Kafka has it."""
        encoded_key = None if key is None else key.encode()
        try:
            sent: asyncio.Future[Any] = await self._producer.send(
                topic, encoded_key, _encode(message), partition, None, list(headers)
            )
        except ProducerSendError as error:
            raise error.__cause__ or error from None  # Kafka's own error says more
        return sent
