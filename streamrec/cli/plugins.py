"""`plugins`."""

import msgspec

from streamrec.cli.options import HttpPort, Json, Plugins
from streamrec.cli.output import print_json, print_table
from streamrec.ports import LOOPBACK
from streamrec.settings import Settings, load_settings


def plugins(plugins: Plugins = None, http_port: HttpPort = None, json: Json = False) -> None:
    """List the plugins: a running worker's, with their state, or else those that would load."""
    settings = load_settings(plugins=plugins, http_port=http_port)
    reports = (not plugins and _of_worker(settings)) or _installed(settings)
    if json:
        print_json(reports)
    else:
        rows = [(r["name"], r["status"], r["summary"], r["last_error"]) for r in reports]
        print_table(("Plugin", "State", "What it offers", "Last error"), rows)


def _of_worker(settings: Settings) -> list[dict[str, object]] | None:
    import urllib.request

    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    try:
        with opener.open(f"http://{LOOPBACK}:{settings.http_port}/stats", timeout=2) as response:
            return list(msgspec.json.decode(response.read())["plugins"])
    except (OSError, msgspec.DecodeError, KeyError, TypeError):
        return None


def _installed(settings: Settings) -> list[dict[str, object]]:
    from streamrec.engine.engine import Engine

    reports: list[dict[str, object]] = msgspec.to_builtins(Engine(settings).host.reports())
    return [r | {"status": "installed"} if r["status"] == "ready" else r for r in reports]


COMMANDS = {"plugins": plugins}
