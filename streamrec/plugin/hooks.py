"""The one hook: a plugin module lists its recommender classes."""

from typing import TYPE_CHECKING

import pluggy

if TYPE_CHECKING:
    from streamrec.plugin.recommender import Recommender

PROJECT = "streamrec"  # also the entry-point group

hookspec = pluggy.HookspecMarker(PROJECT)
hookimpl = pluggy.HookimplMarker(PROJECT)


@hookspec
def streamrec_recommenders() -> list[type[Recommender]]:  # type: ignore[empty-body]
    """Return the `Recommender` subclasses that this plugin provides."""
