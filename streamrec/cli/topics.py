"""`topics`."""

import sys
from typing import Annotated

from typer import Option

from streamrec.cli.common.logs import start_logging
from streamrec.cli.common.options import Broker, Json, Prefix
from streamrec.cli.common.output import print_json, print_table
from streamrec.settings import Settings, load_settings


def topics(
    create: Annotated[bool, Option("--create", help="Also create the missing topics.")] = False,
    broker: Broker = None,
    prefix: Prefix = None,
    json: Json = False,
) -> None:
    """Print the topics, their settings and the ACLs to ask a Kafka team for."""
    import asyncio

    from streamrec.kafka.acls import acls
    from streamrec.kafka.topics import TOPICS, topic_config

    settings = load_settings(broker=broker, prefix=prefix)
    if create:
        start_logging(settings)
        asyncio.run(_create(settings))
        print(f"all {len(TOPICS)} topics exist on {settings.broker}", file=sys.stderr)
    configs = {settings.prefix + name: topic_config(name, settings) for name in TOPICS}
    count, rules = settings.partitions, acls(settings.prefix)
    if json:
        listed = [{"name": n, "partitions": count, "config": c} for n, c in configs.items()]
        print_json({"topics": listed, "acls": rules})
        return
    print_table(
        ("Topic", "Partitions", "Settings"),
        [(n, count, " ".join(f"{k}={v}" for k, v in c.items())) for n, c in configs.items()],
    )
    print_table(
        ("For", "Resource", "Pattern", "Names", "Allow"),
        [
            (a.principal, a.resource, a.pattern, " ".join(a.names), ", ".join(a.operations))
            for a in rules
        ],
    )


async def _create(settings: Settings) -> None:
    from streamrec.kafka.connection import admin_client
    from streamrec.kafka.topics import ensure_topics

    async with admin_client(settings) as admin:
        await ensure_topics(admin, settings)
