"""Finding recommender classes, in entry points and in files."""

import importlib
import importlib.metadata
import importlib.util
import re
import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

import pluggy

from streamrec.errors import StreamrecError
from streamrec.plugin import hooks
from streamrec.plugin.recommender import Recommender
from streamrec.settings import Settings

NAME = re.compile(r"[a-z0-9][a-z0-9_-]{0,63}")
BLEND, POPULAR = "blend", "popular"  # the latter is also the source of the core's fallbacks


@dataclass
class LoadedPlugins:
    """The recommenders that loaded, and the cause for each plugin that didn't."""

    recommenders: dict[str, type[Recommender]] = field(default_factory=dict)
    broken: dict[str, str] = field(default_factory=dict)


def discover(settings: Settings) -> LoadedPlugins:
    """Load each plugin on its own, so that one bad import costs only that plugin."""
    loaded = LoadedPlugins()
    for source, load in _sources(settings):
        if source in settings.disable:
            continue
        try:
            for kind in _classes(load()):
                _check(kind, loaded)
                if kind.name not in settings.disable:
                    loaded.recommenders[kind.name] = kind
        except (Exception, SystemExit) as error:
            loaded.broken[source] = f"{type(error).__name__}: {error}"
    return loaded


def _sources(settings: Settings) -> Iterator[tuple[str, Callable[[], object]]]:
    points = importlib.metadata.entry_points(group=hooks.PROJECT)
    for point in sorted(
        points, key=lambda p: (not p.module.startswith("streamrec_plugins."), p.name)
    ):
        yield point.name, point.load
    for source in dict.fromkeys(settings.plugins):
        if not source.endswith(".py"):
            yield source, partial(importlib.import_module, source)
        elif Path(source).is_file():
            yield Path(source).stem, partial(_import_file, Path(source))
        else:
            raise StreamrecError(f"the plugin file {source} doesn't exist")


def _import_file(path: Path) -> object:
    # The name doesn't depend on the folder, so pickled state survives a move.
    name = "streamrec_file_plugin_" + re.sub(r"\W", "_", path.stem)
    spec = importlib.util.spec_from_file_location(name, path)
    assert spec and spec.loader
    sys.modules[name] = module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def _classes(module: object) -> list[type[Recommender]]:
    manager = pluggy.PluginManager(hooks.PROJECT)
    manager.add_hookspecs(hooks)
    manager.register(module)
    manager.check_pending()
    lists = manager.hook.streamrec_recommenders()
    if not lists:
        raise TypeError("it has no `streamrec_recommenders` function marked with @hookimpl")
    return [kind for classes in lists for kind in classes]


def _check(kind: object, loaded: LoadedPlugins) -> None:
    if not (isinstance(kind, type) and issubclass(kind, Recommender)):
        raise TypeError(f"{kind!r} is not a subclass of Recommender")
    name = getattr(kind, "name", None)
    if not (isinstance(name, str) and NAME.fullmatch(name)):
        raise TypeError(f"{kind.__name__} needs a `name` of lower-case letters, digits, - and _")
    if kind.__init__ is not Recommender.__init__:
        raise TypeError(f"{kind.__name__} must make its model in `setup`, not `__init__`")
    if name == BLEND or loaded.recommenders.get(name, kind) is not kind:
        raise TypeError(f"the name {name!r} is taken")
