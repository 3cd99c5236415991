"""`recommend`."""

from typing import Annotated, Any

from typer import Argument, Option

from streamrec.cli.common.logs import start_logging
from streamrec.cli.common.options import Broker, Heard, HeardRule, Json, Prefix
from streamrec.cli.common.output import print_json, print_reply
from streamrec.errors import StreamrecError
from streamrec.messages.replies import Reply
from streamrec.messages.requests import MAX_COUNT
from streamrec.settings import Settings, load_settings

Many = list[str] | None


def _many(name: str, metavar: str, text: str) -> Any:
    return Option(name, metavar=metavar, help=text)


def recommend(
    user: Annotated[
        str | None, Argument(help="The listener's id. Without one, an anonymous visitor.")
    ] = None,
    count: Annotated[int, Option(min=1, max=MAX_COUNT, help="How many tracks.")] = 10,
    recommender: Annotated[str, Option(metavar="NAME", help="See `streamrec plugins`.")] = "blend",
    seeds: Annotated[Many, _many("--seed", "TRACK", "Start from this track.")] = None,
    seed_artists: Annotated[Many, _many("--seed-artist", "NAME", "Start from this artist.")] = None,
    context: Annotated[Many, _many("--context", "KEY=VALUE", "Such as activity=running.")] = None,
    heard: Heard = HeardRule.FILL,
    exclude: Annotated[Many, _many("--exclude", "TRACK", "Leave this track out.")] = None,
    candidates: Annotated[Many, _many("--candidate", "TRACK", "Rank only these tracks.")] = None,
    tags: Annotated[Many, _many("--tag", "TAG", "Only tracks with one of these tags.")] = None,
    not_tags: Annotated[Many, _many("--not-tag", "TAG", "No track with this tag.")] = None,
    artists: Annotated[Many, _many("--artist", "NAME", "Only tracks by these artists.")] = None,
    not_artists: Annotated[Many, _many("--not-artist", "NAME", "No track by this artist.")] = None,
    country: Annotated[
        str | None, Option(metavar="CODE", help="Only tracks offered there.")
    ] = None,
    clean: Annotated[bool, Option("--clean", help="Only tracks known to be clean.")] = False,
    max_per_artist: Annotated[int, Option(min=0, help="0 means no cap.")] = 3,
    ratings: Annotated[bool, Option("--ratings", help="Predict a rating for each.")] = False,
    profile: Annotated[bool, Option("--profile", help="Also describe the listener.")] = False,
    broker: Broker = None,
    prefix: Prefix = None,
    json: Json = False,
) -> None:
    """Ask a running worker what a listener should hear next.

    Options that name a track, tag, artist or context may be repeated.
    """
    labels = {"tags": tags, "not_tags": not_tags, "artists": artists, "not_artists": not_artists}
    reply = ask(
        load_settings(broker=broker, prefix=prefix),
        user=user,
        count=count,
        recommender=recommender,
        seeds=seeds,
        seed_artists=seed_artists,
        context=_pairs(context or []) or None,
        heard=heard,
        exclude=exclude,
        candidates=candidates,
        filter=labels | {"country": country, "explicit": False if clean else None},
        max_per_artist=max_per_artist,
        ratings=ratings,
        profile=profile,
    )
    if json:
        print_json(reply)
    if reply.error:
        raise StreamrecError(reply.error.message)
    if not json:
        print_reply(reply)


def ask(settings: Settings, **fields: Any) -> Reply:
    """Send one request through Kafka, and return its reply."""
    import asyncio

    from streamrec.client.async_client import AsyncClient

    async def run() -> Reply:
        async with AsyncClient(settings) as client:
            return await client.recommend(**fields)

    start_logging(settings)
    return asyncio.run(run())


def _pairs(options: list[str]) -> dict[str, str]:
    pairs = [[part.strip() for part in option.partition("=")] for option in options]
    if not all(key and equals for key, equals, _ in pairs):
        raise StreamrecError("write each --context as KEY=VALUE, such as activity=running.")
    return {key: value for key, _, value in pairs}
