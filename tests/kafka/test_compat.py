"""A connection that drops between two turns of the event loop."""

import asyncio

import pytest
import uvloop
from aiokafka.errors import KafkaConnectionError
from aiokafka.protocol.metadata import MetadataRequest

from streamrec.kafka.connection import admin_client
from streamrec.settings import Settings


@pytest.mark.parametrize("turns", range(4))
def test_a_write_just_after_a_connection_drops_can_be_retried(broker, turns):
    async def write():
        async with admin_client(Settings(broker=broker), wait_seconds=60) as admin:
            await admin.list_topics()
            (link,) = admin._client._conns.values()
            link._writer.transport.abort()
            for _ in range(turns):
                await asyncio.sleep(0)
            with pytest.raises(KafkaConnectionError):
                await link.send(MetadataRequest([]))
            await admin.list_topics()

    uvloop.run(write())
