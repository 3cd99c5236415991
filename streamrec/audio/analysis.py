"""What runs in a pool process: decode once, then let each plugin analyse the sound."""

import logging
import multiprocessing
import os
import signal
import sys
import threading

from streamrec.arrays import codec
from streamrec.audio.decoding import decode
from streamrec.audio.sources import read_source
from streamrec.host.discovery import discover
from streamrec.host.runner import config_of
from streamrec.messages.values import AudioSource
from streamrec.plugin.recommender import Config, Recommender
from streamrec.settings import Settings

log = logging.getLogger(__name__)

_plugins: list[tuple[type[Recommender], Config]] = []


def initialise(settings: Settings, niceness: int) -> None:
    """Set up a new pool process."""
    # These may be sent to the whole process group, and exiting would reject the upload.
    for stop in signal.SIGINT, signal.SIGTERM:
        signal.signal(stop, signal.SIG_IGN)
    threading.Thread(target=_end_with_parent, daemon=True).start()
    os.nice(niceness)
    sys.stdout = sys.stderr  # the parent's standard output is for results
    plugins = discover(settings).recommenders.values()
    _plugins[:] = [(plugin, config_of(plugin, settings)) for plugin in plugins]


def analyse(source: AudioSource, root: str | None, clip: bool) -> dict[str, bytes]:
    """Return each plugin's encoded features. A plugin that fails is logged and left out."""
    sound, results = decode(read_source(source, root), clip), {}
    for plugin, config in _plugins:
        try:
            features = (plugin.analyse_clip if clip else plugin.analyse)(sound, config)
            if features is not None:
                results[plugin.name] = codec.encode(features)
        except Exception:
            log.exception("plugin %s could not analyse a sound", plugin.name)
    return results


def _end_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(0)
