"""Each use of a private member of aiokafka or Faust, against the real broker."""

import asyncio
import subprocess
import sys

import pytest
import uvloop
from aiokafka import AIOKafkaProducer
from aiokafka import client as aiokafka_client
from aiokafka.errors import KafkaConnectionError
from aiokafka.protocol.metadata import MetadataRequest

from streamrec.errors import StreamrecError
from streamrec.kafka import compat
from streamrec.kafka.connection import admin_client, client_options
from streamrec.kafka.topic_ids import describe_topics
from streamrec.kafka.topics import ensure_topics
from streamrec.settings import Settings
from streamrec.system import free_port
from streamrec.worker.app import App


@pytest.mark.parametrize("turns", range(4))
def test_a_write_just_after_a_connection_drops_can_be_retried(broker, turns):
    async def write():
        async with admin_client(Settings(broker=broker), wait_seconds=60) as admin:
            await admin.list_topics()
            (connection,) = admin._client._conns.values()
            connection._writer.transport.abort()
            for _ in range(turns):
                await asyncio.sleep(0)
            with pytest.raises(KafkaConnectionError):
                await connection.send(MetadataRequest([]))
            await admin.list_topics()

    uvloop.run(write())


def test_a_connection_that_drops_while_it_opens_can_be_retried(broker, monkeypatch):
    async def dropped(*_, **__):
        raise RuntimeError("unable to perform operation on <TCPTransport closed=True>")

    async def connect():
        async with admin_client(Settings(broker=broker), wait_seconds=60) as admin:
            with monkeypatch.context() as patch:
                patch.setattr(aiokafka_client, "create_conn", dropped)
                assert not await admin._client.ready(1, group="another")
                with pytest.raises(KafkaConnectionError):
                    await admin._client.bootstrap()
            assert await admin._client.ready(1, group="another")

    uvloop.run(connect())


def test_a_connection_that_drops_while_a_failure_is_diagnosed_is_an_outage(monkeypatch):
    async def dropped(*_, **__):
        raise RuntimeError("unable to perform operation on <TCPTransport closed=True>")

    async def connect():
        async with admin_client(Settings(broker=f"127.0.0.1:{free_port()}")):
            pass

    monkeypatch.setattr(aiokafka_client, "create_conn", dropped)
    monkeypatch.setattr("streamrec.kafka.connection.create_conn", dropped)
    with pytest.raises(StreamrecError, match="closed the connection"):
        uvloop.run(connect())


def test_an_unsupported_protocol_is_not_taken_for_a_dropped_connection(broker, monkeypatch):
    async def unsupported(*_, **__):
        raise NotImplementedError("Support for SaslHandShakeRequest v2 has not yet been added")

    async def connect():
        async with admin_client(Settings(broker=broker), wait_seconds=60) as admin:
            monkeypatch.setattr(aiokafka_client, "create_conn", unsupported)
            with pytest.raises(NotImplementedError):
                await admin._client.ready(1, group="another")

    uvloop.run(connect())


UNTOUCHED = """
import sys
import aiokafka

def members():
    modules = [module for name, module in sys.modules.items() if name.startswith("aiokafka")]
    classes = [v for module in modules for v in vars(module).values() if isinstance(v, type)]
    return {owner: dict(vars(owner)) for owner in modules + classes if owner is not aiokafka}

import aiokafka.admin
before = members()
from streamrec import Client, Play
with Client(sys.argv[1], prefix="untouched.") as client:
    client.publish(Play("ana", "t1"))
after = members()
print([name for owner, old in before.items() for name, value in after[owner].items()
       if callable(value) and old.get(name) is not value])
"""


def test_the_client_leaves_aiokafka_as_it_is_for_the_rest_of_the_program(broker):
    assert subprocess.check_output([sys.executable, "-c", UNTOUCHED, broker], text=True) == "[]\n"


def test_topics_are_described_with_their_ids_and_never_created(site):
    settings, plays = Settings(broker=site.broker, prefix=site.prefix), site.prefix + "plays"

    async def describe():
        async with admin_client(settings, wait_seconds=60) as admin:
            assert await describe_topics(admin, [plays]) == {}
            await ensure_topics(admin, settings)
            return await describe_topics(admin, [plays, site.prefix + "users"])

    found = uvloop.run(describe())
    assert [topic.partitions for topic in found.values()] == [4, 4]
    assert len({topic.id for topic in found.values()} - {"0" * 32}) == 2


def test_a_producer_can_be_stopped_without_a_flush(site):
    settings = Settings(broker=site.broker, prefix=site.prefix)

    async def stop():
        async with admin_client(settings, wait_seconds=60) as admin:
            await ensure_topics(admin, settings)
        producer = AIOKafkaProducer(**client_options(settings))
        await producer.start()
        await producer.send_and_wait(site.prefix + "plays", b"{}")
        await compat.stop_retrying(producer)
        assert producer._sender.sender_task.done()
        await producer.stop()

    uvloop.run(stop())


def test_the_faust_app_runs_agents_and_sends_with_no_consumer_or_folder(site):
    folder, handled, faults = site.folder / "faust", [], []
    settings = Settings(broker=site.broker, prefix=site.prefix, data_dir=str(folder))

    async def run():
        app, done = App(settings, faults.append), asyncio.Event()

        async def handle(batch):
            handled.append(batch)
            await (await app.send(site.prefix + "rejected", None, batch))
            done.set()

        async with admin_client(settings, wait_seconds=60) as admin:
            await ensure_topics(admin, settings)
        put = app.batch_agent("test", handle)
        await app.faust.start()
        app.faust.flow_control.suspend()  # as a rebalance would, with `clear`
        await put([1, 2])
        app.faust.flow_control.clear()
        await asyncio.wait_for(done.wait(), 60)
        await app.faust.stop()

    uvloop.run(run())
    assert (handled, faults, folder.exists()) == ([[1, 2]], [], False)
    assert [record.value() for record in site.read("rejected", 1)] == [b"[1,2]"]
