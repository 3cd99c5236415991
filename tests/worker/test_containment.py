"""A plugin's faults, as seen through a live worker."""

import json

import pytest

from support.faults import LEAN, metrics, plays, settled
from support.live import Site, run, until

UNRULY = """
import time
from streamrec import Recommender, hookimpl

def loop(seconds):
    end = time.monotonic() + seconds
    while time.monotonic() < end:
        pass

def unruly(name, answer):
    def recommend(self, query):
        return answer() if query.request.user == name else {"t1": 1.0}
    return type(name, (Recommender,), {"name": name, "recommend": recommend})

class Unteachable(Recommender):
    name = "unteachable"

    def learn(self, batch):
        raise ValueError("it won't learn")

@hookimpl
def streamrec_recommenders():
    return [
        unruly("raises", lambda: 1 / 0),
        unruly("sleeps", lambda: time.sleep(600)),
        unruly("loops", lambda: loop(4)),
        unruly("nan", lambda: {"t1": float("nan")}),
        unruly("invents", lambda: ["no such track"]),
        Unteachable,
    ]
"""

COUNTER = """
import pathlib, time
from collections import Counter
from streamrec import Recommender, hookimpl

class Counts(Recommender):
    name = "counts"

    def setup(self):
        self.plays = Counter()

    def learn_one(self, event):
        while pathlib.Path(__file__).with_name("hold").exists():
            time.sleep(0.05)
        self.plays[event.track] += STEP

    def recommend(self, query):
        return self.plays

@hookimpl
def streamrec_recommenders():
    return [Counts]
"""


@pytest.fixture(scope="module")
def unruly(broker, tmp_path_factory):
    folder = tmp_path_factory.mktemp("unruly")
    (folder / "unruly.py").write_text(UNRULY)
    (folder / "broken.py").write_text("import no_such_module")
    with Site(broker, "unruly.", folder) as site:
        plugins = f"{folder}/unruly.py,{folder}/broken.py"
        worker = site.worker(plugins=plugins, plugin_timeout_ms=500, **LEAN)
        site.send("plays", *plays(0, 500))
        settled(worker, 500)
        yield site


def listed(worker):
    reports = json.loads(run("plugins", "--http-port", worker.port, "--json").stdout)
    return {report["name"]: report for report in reports}


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("raises", "ZeroDivisionError"),
        ("nan", "NaN"),
        ("invents", "unknown track"),
        ("sleeps", "too long"),
        ("loops", "too long"),
    ],
)
def test_a_faulty_answer_costs_only_its_own_part(unruly, name, cause):
    worker = unruly.workers[0]
    for recommender in (name, "blend"):
        reply = unruly.ask(user=name, recommender=recommender)
        assert (reply["status"], len(reply["items"])) == ("degraded", 10)
        assert any(note.startswith(name) for note in reply["notes"])
        assert name not in {item["source"] for item in reply["items"]}
    assert unruly.ask(user=name, recommender="popular")["status"] == "ok"
    assert cause in listed(worker)[name]["last_error"]
    measured = metrics(worker)
    assert measured["streamrec_plugin_errors_total", name] >= 2
    assert measured["streamrec_plugin_seconds_count", name] >= 2
    assert measured["streamrec_fallbacks_total", name] == 1


def test_plugins_that_cannot_load_or_learn_are_shown_and_the_stream_goes_on(unruly):
    worker = unruly.workers[0]
    unruly.send("plays", *plays(500, 1000))
    settled(worker, 1000)
    until(lambda: metrics(worker)["streamrec_plugin_ready", "unteachable"] == 0)
    assert metrics(worker)["streamrec_plugin_ready", "broken"] == 0
    reports = listed(worker)
    assert "no_such_module" in reports["broken"]["last_error"]
    assert "it won't learn" in reports["unteachable"]["last_error"]
    assert reports["popular"]["status"] == "ready"
    assert "failed to load" in unruly.ask(recommender="broken")["error"]["message"]


def test_a_plugin_that_never_returns_holds_up_no_stop_or_snapshot(unruly):
    worker = unruly.workers[0]
    unruly.ask(user="sleeps", recommender="sleeps")
    assert worker.stop() == 0
    assert list(worker.folder.glob("snapshots/*.snapshot"))


def test_a_new_or_changed_plugin_warms_up_while_the_rest_serve(site):
    worker = site.worker(plugin_timeout_ms=500, **LEAN)
    site.send("plays", *plays(0, 10_000))
    settled(worker, 10_000)
    plugin, hold, sent = site.folder / "counts.py", site.folder / "hold", 10_000
    worker.command += ["--plugin", str(plugin)]
    for step in (1, 100):
        worker.stop()
        plugin.write_text(COUNTER.replace("STEP", str(step)))
        hold.touch()
        worker.start()
        assert "counts is warming up" in site.ask(recommender="counts")["notes"]
        assert site.ask(recommender="popular")["status"] == "ok"
        site.send("plays", *plays(sent, sent := sent + 500))
        settled(worker, sent)
        hold.unlink()
        until(lambda: site.ask(recommender="counts")["status"] == "ok")
        scores = {item["score"] for item in site.ask(recommender="counts", count=50)["items"]}
        assert scores == {step * sent / 50}
