"""The rules of the HTTP side, the metrics and the log."""

import asyncio
import json
import subprocess
from http.client import HTTPConnection
from pathlib import Path
from types import SimpleNamespace

import pytest
from aiohttp import web
from aiohttp.test_utils import TestClient, TestServer

from streamrec.settings import Settings
from streamrec.worker.web.common import WORKER
from streamrec.worker.web.guard import guard
from support.faults import LEAN, metrics, plays, refusal, settled
from support.live import need, run

TOKEN = "a-token-of-some-length"
JSON = {"Content-Type": "application/json"}
DOCS = Path(__file__).parents[3] / "docs"


def status(worker, path, body=None, **headers):
    connection = HTTPConnection("127.0.0.1", worker.port, timeout=60)
    connection.request("GET" if body is None else "POST", path, body, headers)
    with connection.getresponse() as response:
        return response.status


@pytest.mark.parametrize(
    ("host", "wanted"),
    [
        *((host, 200) for host in ("localhost", "LOCALHOST:8080", "127.0.0.1:1", "[::1]:8080")),
        *((host, 403) for host in ("music.example", "localhost.example", "127.0.0.1.example", "")),
    ],
)
def test_on_loopback_only_loopback_names_are_taken(served, host, wanted):
    assert status(served.workers[0], "/stats", Host=host) == wanted


@pytest.mark.parametrize(
    ("kind", "wanted"),
    [
        ("application/json; charset=utf-8", 200),
        ("text/plain", 415),
        ("application/x-www-form-urlencoded", 415),
        ("multipart/form-data; boundary=x", 415),
        (None, 415),
    ],
)
def test_only_json_may_be_posted(served, kind, wanted):
    headers = {"Content-Type": kind} if kind else {}
    assert status(served.workers[0], "/recommend", b'{"id": "r"}', **headers) == wanted


def test_metrics_are_well_formed_documented_and_true(served):
    worker = served.workers[0]
    repeated = {"user": "u1", "track": "t1", "time": 1.7e9}
    served.send("plays", *plays(0, 199), repeated, repeated)
    settled(worker, 200)
    before = metrics(worker)
    for recommender in ("popular", "popular", "made-up"):
        served.ask(recommender=recommender)
    after = metrics(worker)
    assert after["streamrec_events_total", "play"] == after["streamrec_held_events"] == 200
    assert (after["streamrec_listeners"], after["streamrec_tracks"]) == (10, 50)
    assert (after["streamrec_lag_events"], after["streamrec_ready"]) == (0, 1)
    assert after["streamrec_reply_seconds_count", "popular"] == 2
    assert after["streamrec_reply_seconds_bucket", "+Inf", "popular"] == 2
    assert after["streamrec_replies_total", "ok"] - before["streamrec_replies_total", "ok"] == 2
    assert after["streamrec_replies_total", "unknown_recommender"] == 1
    assert after["streamrec_event_visible_seconds_count"] > 0
    assert after["process_resident_memory_bytes"] > 1e7

    text, page = worker.get("/metrics").decode(), (DOCS / "operations.md").read_text()
    assert "made-up" not in text  # no caller can add labels
    names = [line.split()[2] for line in text.splitlines() if line.startswith("# TYPE streamrec")]
    assert [name for name in names if f"`{name}`" not in page] == []
    subprocess.run([need("promtool"), "check", "metrics"], input=text, text=True, check=True)


def test_a_token_guards_all_but_the_probes_and_stays_out_of_a_json_log(site):
    (plugin := site.folder / "leaky.py").write_text(f"raise ValueError('no\\n{TOKEN}')")
    worker = site.worker(
        "--log-format", "json", http_token=TOKEN, max_audio_mb=1, plugins=plugin, **LEAN
    )
    bearer = {"Authorization": f"Bearer {TOKEN}"}
    for path in ("/stats", "/metrics", "/export?user=a"):
        assert status(worker, path) == 401
        assert status(worker, path, Authorization=f"Bearer {TOKEN}x") == 401
        assert status(worker, path, **bearer) == 200
    assert status(worker, "/health") == 200
    assert status(worker, "/recommend", b'{"id": "r"}', **JSON) == 401
    assert status(worker, "/recommend", b'{"id": "r"}', **JSON, **bearer) == 200
    large = b'{"id": "r"}' + b" " * (1 << 20)
    assert status(worker, "/recommend", large, **JSON, **bearer) == 413
    assert status(worker, "/recommend", iter([large]), **JSON, **bearer) == 413  # in chunks

    assert "STREAMREC_HTTP_TOKEN" in run("export", "a", "--http-port", worker.port).stderr
    listed = run("plugins", "--url", worker.url, env={"STREAMREC_HTTP_TOKEN": TOKEN})
    assert "leaky" in listed.stdout
    assert TOKEN not in listed.stdout
    twin = site.worker(name=worker.folder.name, ready=False, log_format="json", **LEAN)
    assert json.loads(refusal(twin))["level"] == "error"
    worker.stop()
    entries = [json.loads(line) for line in worker.log.splitlines()]
    assert {tuple(entry) for entry in entries} == {("time", "level", "logger", "message")}
    assert "no\n***" in entries[0]["message"]


def test_on_an_open_address_any_name_is_taken_and_only_static_files_need_no_token(tmp_path):
    """The settings are those of an open address, but the test's server stays on 127.0.0.1."""

    async def page(request):
        return web.Response()

    async def statuses():
        app = web.Application(middlewares=[guard])
        app[WORKER] = SimpleNamespace(settings=Settings(http_host="0.0.0.0", http_token=TOKEN))
        app.add_routes([web.get(path, page) for path in ("/", "/ready", "/dashboard/data")])
        app.router.add_static("/static", tmp_path)
        async with TestClient(TestServer(app, host="127.0.0.1")) as client:
            return [
                (await client.get(path, headers={"Host": "music.example"} | headers)).status
                for headers in ({}, {"Authorization": f"bearer {TOKEN}"})
                for path in ("/", "/ready", "/static/page.js", "/dashboard/data")
            ]

    (tmp_path / "page.js").touch()
    assert asyncio.run(statuses()) == [200, 200, 200, 401] + [200] * 4
