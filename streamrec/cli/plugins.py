"""`plugins`."""

import msgspec

from streamrec.cli.common.options import HttpPort, Json, Plugins, WorkerUrl
from streamrec.cli.common.output import print_json, print_table, redirect_plugin_output
from streamrec.cli.common.worker_http import WorkerUnavailable, get
from streamrec.settings import Settings, load_settings


def plugins(
    plugins: Plugins = None, http_port: HttpPort = None, url: WorkerUrl = None, json: Json = False
) -> None:
    """List the plugins: a running worker's, with their state, or else those that would load."""
    settings = load_settings(plugins=plugins, http_port=http_port)
    reports = (not plugins and _of_worker(settings, url)) or _installed(settings)
    if json:
        print_json(reports)
    else:
        rows = [(r["name"], r["status"], r["summary"], r["last_error"]) for r in reports]
        print_table(("Plugin", "State", "What it offers", "Last error"), rows)


def _of_worker(settings: Settings, url: str | None) -> list[dict[str, object]] | None:
    try:
        with get(settings, url, "/stats") as response:
            return list(msgspec.json.decode(response.read())["plugins"])
    except WorkerUnavailable:
        if url:
            raise
    except msgspec.DecodeError, KeyError, TypeError:  # another program has the port
        pass
    return None


def _installed(settings: Settings) -> list[dict[str, object]]:
    from streamrec.engine.engine import Engine

    with redirect_plugin_output():
        reports: list[dict[str, object]] = msgspec.to_builtins(Engine(settings).host.reports())
    return [r | {"status": "installed"} if r["status"] == "ready" else r for r in reports]
