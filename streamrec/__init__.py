"""A streaming music recommender on Apache Kafka.

The names here load on first use, so that a client or `--help` never waits for the engine.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from streamrec.plugin.batch import Batch as Batch
    from streamrec.plugin.batch import Listen as Listen
    from streamrec.plugin.hooks import hookimpl as hookimpl
    from streamrec.plugin.query import Query as Query
    from streamrec.plugin.recommender import Config as Config
    from streamrec.plugin.recommender import Recommender as Recommender
    from streamrec.plugin.scores import Scores as Scores
    from streamrec.plugin.sound import Sound as Sound

_HOMES = {
    "Batch": "plugin.batch",
    "Config": "plugin.recommender",
    "Listen": "plugin.batch",
    "Query": "plugin.query",
    "Recommender": "plugin.recommender",
    "Scores": "plugin.scores",
    "Sound": "plugin.sound",
    "hookimpl": "plugin.hooks",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'streamrec' has no attribute {name!r}")
    return getattr(import_module(f"streamrec.{_HOMES[name]}"), name)
