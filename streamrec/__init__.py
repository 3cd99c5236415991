"""A streaming music recommender on Apache Kafka.

The names here load on first use, so that a client or `--help` never waits for the engine.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from streamrec.client.async_client import AsyncClient as AsyncClient
    from streamrec.client.async_client import NoReply as NoReply
    from streamrec.client.publisher import TooLarge as TooLarge
    from streamrec.client.sync_client import Client as Client
    from streamrec.errors import StreamrecError as StreamrecError
    from streamrec.messages.events import Audio as Audio
    from streamrec.messages.events import ContextUpdate as ContextUpdate
    from streamrec.messages.events import Play as Play
    from streamrec.messages.events import Rating as Rating
    from streamrec.messages.events import Track as Track
    from streamrec.messages.events import User as User
    from streamrec.messages.replies import Item as Item
    from streamrec.messages.replies import Reply as Reply
    from streamrec.messages.requests import Filter as Filter
    from streamrec.messages.values import AudioSource as AudioSource
    from streamrec.messages.values import Device as Device
    from streamrec.messages.values import Format as Format
    from streamrec.plugin.batch import Batch as Batch
    from streamrec.plugin.batch import Listen as Listen
    from streamrec.plugin.hooks import hookimpl as hookimpl
    from streamrec.plugin.query import Query as Query
    from streamrec.plugin.recommender import Config as Config
    from streamrec.plugin.recommender import Recommender as Recommender
    from streamrec.plugin.scores import Scores as Scores
    from streamrec.plugin.sound import Sound as Sound

_HOMES = {
    "errors": ["StreamrecError"],
    "messages.events": ["Audio", "ContextUpdate", "Play", "Rating", "Track", "User"],
    "messages.replies": ["Item", "Reply"],
    "messages.requests": ["Filter"],
    "messages.values": ["AudioSource", "Device", "Format"],
    "plugin.batch": ["Batch", "Listen"],
    "plugin.hooks": ["hookimpl"],
    "plugin.query": ["Query"],
    "plugin.recommender": ["Config", "Recommender"],
    "plugin.scores": ["Scores"],
    "plugin.sound": ["Sound"],
    "client.async_client": ["AsyncClient", "NoReply"],
    "client.publisher": ["TooLarge"],
    "client.sync_client": ["Client"],
}


def __getattr__(name: str) -> Any:
    for module, names in _HOMES.items():
        if name in names:
            return getattr(import_module(f"streamrec.{module}"), name)
    raise AttributeError(f"module 'streamrec' has no attribute {name!r}")
