"""Every use of a private member of aiokafka or Faust, each with its reason.

Only streamrec's own clients are changed, never the libraries' classes. Faust is imported on first
use, since the Python client has no need of it.
"""

import logging
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager
from typing import Any

import aiokafka.util
from aiokafka import AIOKafkaClient, AIOKafkaProducer
from aiokafka.conn import AIOKafkaConnection, CloseReason
from aiokafka.errors import KafkaConnectionError
from packaging.version import Version


@contextmanager
def as_connection_error() -> Iterator[None]:
    """uvloop raises a plain RuntimeError at a write to a connection that has just dropped."""
    try:
        yield
    except RuntimeError as error:
        if type(error) is not RuntimeError:  # aiokafka's own errors derive from it
            raise
        raise KafkaConnectionError(str(error)) from None


class _Connection(AIOKafkaConnection):  # type: ignore[misc]
    def send(self, request: Any, expect_response: bool = True) -> Any:
        if self._writer and self._writer.is_closing():
            self.close(reason=CloseReason.CONNECTION_BROKEN)
        return super().send(request, expect_response)


class _Client(AIOKafkaClient):  # type: ignore[misc]
    async def bootstrap(self) -> None:
        with as_connection_error():
            await super().bootstrap()

    async def _get_conn(self, *arguments: Any, **options: Any) -> Any:
        try:  # without `as_connection_error`, since every request comes this way
            connection = await super()._get_conn(*arguments, **options)
        except RuntimeError as error:
            if type(error) is not RuntimeError:  # a subclass is no dropped connection
                raise
            return None
        if type(connection) is AIOKafkaConnection:
            connection.__class__ = _Connection
        return connection


def with_retriable_writes[T](client: T) -> T:
    """Make a consumer, producer or admin client retry a write to a dropped connection."""
    inner: Any = client  # unchanged, its background task would end for good at such a write
    (inner.client if isinstance(client, AIOKafkaProducer) else inner._client).__class__ = _Client
    return client


async def send_request(admin: Any, request: Any) -> Any:
    """Send a request for which the admin client has no method, as for topic ids."""
    return await admin._send_request(request)


async def stop_retrying(producer: Any) -> None:
    """End a producer's retries. `stop` does so only after a flush, which waits for the broker."""
    await producer._sender.close()


def prepare_for_faust() -> None:
    """Faust's driver imports a function that aiokafka 0.15 no longer has."""
    vars(aiokafka.util).setdefault("parse_kafka_version", lambda text: Version(text).release)


def faust_app(
    name: str, connection: dict[str, Any], retry: Callable[[Any], Awaitable[None]], **options: Any
) -> Any:
    """Return a Faust app with no consumer, web server or tables. `retry` starts its producer."""
    prepare_for_faust()
    import faust
    from faust.transport.drivers import aiokafka as driver

    class RetryingProducer(AIOKafkaProducer):  # type: ignore[misc]
        async def start(self) -> None:
            """A Faust app that has failed to start can't try again, so this must not fail."""
            await retry(super(RetryingProducer, with_retriable_writes(self)).start)

    class Producer(driver.Producer):  # type: ignore[misc]
        logger = logging.getLogger("faust.producer")
        _producer_type = RetryingProducer

        def _settings_auth(self) -> dict[str, Any]:
            """Faust's own credentials would be a second way to say how to connect."""
            return connection

    class App(faust.App):  # type: ignore[misc]
        logger = logging.getLogger("faust.app")

        class BootStrategy(faust.App.BootStrategy):  # type: ignore[misc]
            enable_kafka_consumer = enable_web = False

        def _new_producer(self) -> Any:
            """No setting names the producer's class."""
            return Producer(self.transport, loop=self.loop, beacon=self.beacon)

        async def _wait_for_table_recovery_completed(self) -> bool:
            """With no consumer, no recovery would ever end the wait."""
            return False

        def _create_directories(self) -> None:
            """Faust keeps nothing on disk here, and would leave empty folders."""

    return App(name, broker="kafka://", **options)


def batch_channel(app: Any) -> Any:
    """Return a channel that holds one batch, outside Faust's flow control, which empties it."""
    import faust
    from mode.utils.queues import FlowControlEvent, ThrowableQueue

    class Channel(faust.Channel):  # type: ignore[misc]
        @property
        def queue(self) -> Any:
            if self._queue is None:  # type: ignore[has-type]
                flow = FlowControlEvent(initially_suspended=False)
                self._queue = ThrowableQueue(maxsize=1, flow_control=flow)
            return self._queue

    return Channel(app, loop=app.loop)
