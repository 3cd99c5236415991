"""Reaching the broker: TLS and SASL, waiting while it is down, and saying why it refuses."""

import asyncio
import logging
import ssl
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, closing
from functools import cache
from typing import Any

from aiokafka import AIOKafkaConsumer, errors
from aiokafka.admin import AIOKafkaAdminClient
from aiokafka.conn import collect_hosts, create_conn
from aiokafka.protocol.metadata import MetadataRequest

from streamrec.errors import StreamrecError
from streamrec.kafka.compat import as_connection_error, with_retriable_writes
from streamrec.settings import Settings

RETRY_SECONDS = 0.25
TIMEOUT_MS = 10_000
OUTAGES = (errors.KafkaError, OSError)  # a timeout is an OSError
DENIALS = (
    errors.TopicAuthorizationFailedError,
    errors.GroupAuthorizationFailedError,
    errors.ClusterAuthorizationFailedError,
)

log = logging.getLogger(__name__)


class BrokerRefusal(StreamrecError):
    """The broker is there, and trying again would not help."""


def client_options(settings: Settings) -> dict[str, Any]:
    """Return what every aiokafka client needs to connect."""
    servers = [address.strip() for address in settings.broker.split(",")]
    return {"bootstrap_servers": servers, "client_id": "streamrec"} | _security(settings)


def new_consumer(settings: Settings, **options: Any) -> Any:
    return with_retriable_writes(AIOKafkaConsumer(**client_options(settings), **options))


@asynccontextmanager
async def admin_client(settings: Settings, wait_seconds: float = 0) -> AsyncIterator[Any]:
    """Connect, trying again for `wait_seconds` while the broker is down."""
    started, logged = time.monotonic(), False
    admin = AIOKafkaAdminClient(**client_options(settings), request_timeout_ms=TIMEOUT_MS)
    with_retriable_writes(admin)
    try:
        while failure := await _connect(admin, settings):
            waited = time.monotonic() - started
            if isinstance(failure, BrokerRefusal) or waited >= wait_seconds:
                raise failure
            if not logged and waited > 5:
                log.warning("waiting for the broker: %s", failure)
                logged = True
            await asyncio.sleep(RETRY_SECONDS)
        yield admin
    finally:
        await admin.close()


async def retry_forever[T](call: Callable[[], Awaitable[T]]) -> T:
    """Repeat a call until the broker answers it."""
    while True:
        try:
            return await call()
        except DENIALS:
            raise
        except OUTAGES as error:
            log.debug("trying again after %r", error)
        await asyncio.sleep(RETRY_SECONDS)


def explain_denial(error: BaseException) -> BaseException:
    """Turn a missing right into a message for the operator, and leave other errors alone."""
    if not isinstance(error, DENIALS):
        return error
    return BrokerRefusal(
        f"Kafka denies access ({error}). `streamrec topics` lists the rights needed."
    )


def _security(settings: Settings) -> dict[str, Any]:
    options: dict[str, Any] = {"security_protocol": "SSL" if settings.uses_tls else "PLAINTEXT"}
    if settings.uses_tls:
        files = settings.tls_ca_file, settings.tls_cert_file, settings.tls_key_file
        options["ssl_context"] = _tls_context(*files, settings.tls_key_password)
    if settings.sasl_mechanism:
        options |= {
            "security_protocol": "SASL_" + options["security_protocol"],
            "sasl_mechanism": settings.sasl_mechanism,
            "sasl_plain_username": settings.sasl_username,
            "sasl_plain_password": settings.sasl_password,
        }
    return options


@cache  # loading the system's authorities takes longer than a reply may
def _tls_context(
    authority: str | None, certificate: str | None, key: str | None, password: str | None
) -> ssl.SSLContext:
    try:
        context = ssl.create_default_context(cafile=authority)
    except OSError as error:
        raise StreamrecError(f"tls_ca_file {authority} can't be read as PEM: {error}") from None
    try:
        if certificate:
            context.load_cert_chain(certificate, key, password or "")  # None would prompt
    except OSError as error:
        raise StreamrecError(
            f"the client certificate {certificate} can't be loaded: {error}. "
            "Check tls_cert_file, tls_key_file and tls_key_password."
        ) from None
    return context


async def _connect(admin: AIOKafkaAdminClient, settings: Settings) -> StreamrecError | None:
    """Start the client, or else return why that fails."""
    try:
        await admin.start()
    except OUTAGES:
        # aiokafka says "Unable to bootstrap" whatever the cause. A bare connection shows it.
        host, port, _ = collect_hosts(client_options(settings)["bootstrap_servers"])[0]
        try:
            with as_connection_error():
                options = _security(settings) | {"request_timeout_ms": 3000}
                with closing(await create_conn(host, port, **options)) as connection:
                    await connection.send(MetadataRequest([]))
            await admin.start()
        except OUTAGES as error:
            return _diagnosis(error, settings.broker)
    except ValueError as error:
        return BrokerRefusal(f"the broker at {settings.broker} can't be used: {error}")
    return None


def _diagnosis(error: Exception, broker: str) -> StreamrecError:
    cause = error.__cause__ if isinstance(error.__cause__, ssl.SSLError) else error
    if isinstance(cause, ssl.SSLCertVerificationError):
        return BrokerRefusal(
            f"the certificate of {broker} is not trusted ({cause.verify_message}). "
            "Name its authority in tls_ca_file, and use the host name that it holds."
        )
    if isinstance(cause, ssl.SSLError) and "ALERT" in str(cause):
        return BrokerRefusal(
            f"{broker} refused the TLS handshake ({cause.reason}). "
            "If it wants a client certificate, check tls_cert_file and tls_key_file."
        )
    if isinstance(cause, errors.SaslAuthenticationFailed):
        return BrokerRefusal(f"{broker} refused the login. Check sasl_username and sasl_password.")
    if isinstance(cause, errors.UnsupportedSaslMechanismError | errors.IllegalSaslStateError):
        return BrokerRefusal(f"{broker} doesn't offer this sasl_mechanism on that port.")
    if isinstance(cause, errors.KafkaConnectionError | ConnectionResetError | ssl.SSLError):
        return StreamrecError(
            f"{broker} closed the connection. "
            "Check that the tls and sasl settings match those of its listener."
        )
    return StreamrecError(
        f"no Kafka broker answers at {broker}. "
        "Start one with `streamrec up`, or name yours with --broker."
    )
