"""`recommend`."""

from typing import Annotated, Any

from typer import Argument, Option

from streamrec.cli.logs import start_logging
from streamrec.cli.options import Broker, Json, Prefix
from streamrec.cli.output import print_json, print_reply
from streamrec.errors import StreamrecError
from streamrec.messages.replies import Reply
from streamrec.messages.requests import MAX_COUNT
from streamrec.settings import Settings, load_settings


def recommend(
    user: Annotated[str, Argument(help="The listener's id.")],
    count: Annotated[int, Option(min=1, max=MAX_COUNT, help="How many tracks.")] = 10,
    recommender: Annotated[str, Option(help="See `streamrec plugins`.")] = "blend",
    seeds: Annotated[
        list[str] | None, Option("--seed", metavar="TRACK", help="Start from this track.")
    ] = None,
    context: Annotated[
        list[str] | None, Option(metavar="KEY=VALUE", help="Such as activity=running.")
    ] = None,
    heard: Annotated[str, Option(help="Heard tracks: fill, allow or exclude.")] = "fill",
    broker: Broker = None,
    prefix: Prefix = None,
    json: Json = False,
) -> None:
    """Ask a running worker, through Kafka, what a listener should hear next."""
    pairs = [pair.partition("=") for pair in context or ()]
    if not all(equals for _, equals, _ in pairs):
        raise StreamrecError("write each --context as KEY=VALUE, such as activity=running.")
    reply = ask(
        load_settings(broker=broker, prefix=prefix),
        user=user,
        count=count,
        recommender=recommender,
        seeds=seeds or (),
        context={key: value for key, _, value in pairs} or None,
        heard=heard,
    )
    if json:
        print_json(reply)
    if reply.error:
        raise StreamrecError(reply.error.message)
    if not json:
        print_reply(reply)


def ask(settings: Settings, **fields: Any) -> Reply:
    import asyncio

    import msgspec

    from streamrec.stream.client import AsyncClient

    async def run() -> Reply:
        async with AsyncClient(settings) as client:
            return await client.recommend(**fields)

    start_logging()
    try:
        return asyncio.run(run())
    except msgspec.ValidationError as error:
        raise StreamrecError(f"bad request: {error}") from None


COMMANDS = {"recommend": recommend}
