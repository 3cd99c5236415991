"""`erase`."""

import uuid
from contextlib import suppress
from datetime import UTC, datetime
from typing import Annotated

from typer import Option

from streamrec.cli.common.logs import start_logging
from streamrec.cli.common.options import Broker, Json, Listener, Prefix, check_listener
from streamrec.cli.common.output import plain, print_json
from streamrec.errors import StreamrecError
from streamrec.messages.events import User
from streamrec.messages.replies import NOT_REFLECTED, ProfileSummary
from streamrec.settings import Settings, load_settings

CAVEATS = (
    "Other workers apply it as they read it, and within an hour no snapshot holds the listener.",
    "Their raw events, requests and replies leave Kafka with each topic's retention.",
    "Weights that all listeners share are not unlearned.",
)


def erase(
    user: Listener,
    wait: Annotated[int, Option(min=1, max=60, help="Seconds to wait for a worker.")] = 30,
    broker: Broker = None,
    prefix: Prefix = None,
    json: Json = False,
) -> None:
    """Erase a listener, and print a receipt once a worker has done so."""
    import asyncio

    check_listener(user)
    settings = load_settings(broker=broker, prefix=prefix)
    start_logging(settings)
    erasure = f"erase-{uuid.uuid4().hex}"
    left = asyncio.run(_erase(settings, user, erasure, wait))
    time, later = f"{datetime.now(UTC):%Y-%m-%dT%H:%M:%SZ}", left.plays + left.ratings
    if json:
        receipt = {"user": user, "id": erasure, "confirmed": time, "later_events": later}
        print_json(receipt | {"notes": CAVEATS})
        return
    print(f"Erased {plain(user)}. A worker confirmed it at {time} (receipt {erasure}).")
    if later:
        print(f"  {later} of their plays and ratings are dated after the erasure, and remain.")
    for caveat in CAVEATS:
        print(f"  {caveat}")


async def _erase(settings: Settings, user: str, erasure: str, seconds: int) -> ProfileSummary:
    """Return what is left of the listener once the erasure has been applied."""
    from streamrec.client.async_client import AsyncClient, NoReply

    reply, waiting = None, 1000 * seconds
    async with AsyncClient(settings) as client:
        await client.publish(User(user, erase=True, id=erasure))
        with suppress(NoReply):
            reply = await client.recommend(
                user, profile=True, after=[erasure], wait_ms=waiting, timeout_ms=waiting
            )
    if not reply or not reply.profile or any(n.startswith(NOT_REFLECTED) for n in reply.notes):
        raise StreamrecError(
            "the erasure is in Kafka, but no worker has confirmed it. "
            "It takes effect when one reads it; run this again then for a receipt."
        )
    return reply.profile
