"""Several workers in one group."""

import json
import signal
import time
from collections import Counter
from urllib.error import HTTPError

import pytest

from support.faults import LEAN, metrics, plays, settled, values
from support.live import run, until

SLOW_LEARNER = """
import pathlib, time
from streamrec import Recommender, hookimpl

class Slow(Recommender):
    name, inline = "slow", True

    def learn(self, batch):
        if pathlib.Path(__file__).with_name("hold").exists():
            time.sleep(len(batch) / 1000)

    def recommend(self, query):
        return {}

@hookimpl
def streamrec_recommenders():
    return [Slow]
"""


def answered(worker):
    return metrics(worker)["streamrec_replies_total", "ok"]


def ask_many(site, name, count=100, **fields):
    ids = [f"{name}{n}" for n in range(count)]
    for partition in range(4):
        requests = ({"id": i, "user": "u1", "timeout_ms": 1e6} | fields for i in ids[partition::4])
        site.send("requests", *requests, partition=partition)
    return ids


def test_workers_share_requests_agree_and_take_over_from_each_other(site):
    first, second, third = workers = [site.worker(ready=False, **LEAN) for _ in range(3)]
    for worker in workers:
        worker.wait(lambda worker=worker: worker.get("/ready"))
    site.send("plays", *plays(0, 1000), b"bad")
    assert [settled(worker, 1000)["listeners"] for worker in workers] == [10] * 3
    replies = [site.reply(i) for i in ask_many(site, "shared", profile=True)]
    assert {reply["profile"]["plays"] for reply in replies} == {100}
    assert all(answered(worker) for worker in workers)
    assert len(site.read("rejected", 1)) == 1
    until(lambda: [worker.stats()["rejected"] for worker in workers] == [1] * 3)

    # On SIGTERM it answers what it has taken, so nothing is lost and nothing is repeated.
    waiting = ask_many(site, "drained", after=["never"], wait_ms=1000)
    for later in ask_many(site, "later", 4):
        site.reply(later)
    assert first.stop() == 0
    assert {site.reply(i)["status"] for i in waiting} == {"degraded"}
    for later in ask_many(site, "last", 4):
        site.reply(later)
    counts = Counter(reply["id"] for reply in values(site.read("recommendations", 208)))
    assert {counts[i] for i in waiting} == {1}

    second.stop(signal.SIGKILL)
    site.send("plays", *plays(1000, 1100))
    replies = [site.reply(i) for i in ask_many(site, "orphaned")]
    assert {(reply["status"], len(reply["items"])) for reply in replies} == {("ok", 10)}
    settled(third, 1100)


def test_a_worker_takes_no_request_until_it_has_caught_up(site):
    (plugin := site.folder / "slow.py").write_text(SLOW_LEARNER)
    assert run("topics", "--create", *site.options).returncode == 0
    site.send("plays", *plays(0, 100_000))
    site.send("requests", {"id": "early", "user": "u1", "profile": True, "timeout_ms": 1e6})
    worker = site.worker("--plugin", plugin, ready=False, **LEAN)
    worker.wait(lambda: "starting" in worker.log)
    (hold := site.folder / "hold").touch()
    assert worker.wait_for(play=1)["lag"] > 0
    assert json.loads(worker.get("/health")) == {"healthy": True}
    for path in ("/ready", "/export?user=u1"):
        with pytest.raises(HTTPError, match="503"):
            worker.get(path)
    hold.unlink()
    assert site.reply("early")["profile"]["plays"] == 10_000


def test_a_backlog_of_stale_requests_expires_and_fresh_ones_are_answered(site):
    assert run("topics", "--create", *site.options).returncode == 0
    stale = ask_many(site, "stale", 20_000, timeout_ms=100)
    time.sleep(0.1)
    fresh = ask_many(site, "fresh", 4)
    worker = site.worker(**LEAN)
    assert {site.reply(i)["status"] for i in fresh} == {"ok"}
    assert {site.reply(i)["error"]["code"] for i in stale} == {"expired"}
    assert metrics(worker)["streamrec_replies_total", "expired"] == 20_000
    assert len(worker.log.splitlines()) < 10
