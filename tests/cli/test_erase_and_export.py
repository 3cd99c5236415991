"""`erase` and `export`."""

import asyncio
import json
import signal
import time
from contextlib import suppress
from urllib.parse import quote

import fsspec
import pytest

from streamrec.engine.engine import Engine
from streamrec.kafka.gaps import LogRange
from streamrec.messages.events import Play, User
from streamrec.settings import Settings
from streamrec.snapshots import manager
from streamrec.snapshots.manager import Snapshots
from streamrec.worker.learner import Learner
from streamrec.worker.rejections import Rejections
from support.faults import LEAN, plays, settled, snapshots
from support.live import run, until

NAME, SECRET = "Zoë Quill/7&", "hidden-town"


def introduce(site, user=NAME):
    site.send("users", {"user": user, "attributes": {"town": SECRET}, "time": 1.7e9})
    site.send("ratings", {"user": user, "track": "t1", "rating": 4, "time": 1.7e9})
    listens = [{"user": user, "track": f"t{n % 9}", "time": 1.7e9 + n} for n in range(1200)]
    site.send("plays", *listens)


def holding(folder):
    """Return the files that hold the listener's name or attributes. Snapshots aren't compressed."""
    found = []
    for path in folder.glob("*/*"):
        with suppress(FileNotFoundError):
            if any(word.encode() in path.read_bytes() for word in (NAME, SECRET)):
                found.append(path)
    return found


def test_an_export_is_taken_back_by_import(served):
    worker = served.workers[0]
    introduce(served)
    worker.wait_for(play=1200, rating=1, user=1)
    exported = run("export", NAME, "--http-port", worker.port)
    assert exported.stdout.encode() == worker.get(f"/export?user={quote(NAME)}")
    messages = [json.loads(line) for line in exported.stdout.splitlines()]
    assert len(messages) == 1202
    assert {message["user"] for message in messages} == {NAME}

    (file := served.folder / "twin.jsonl").write_text(exported.stdout.replace(NAME, "twin"))
    assert run("import", file, *served.options).returncode == 0
    worker.wait_for(play=2400, rating=2, user=2)
    assert run("export", "twin", "--url", worker.url).stdout == file.read_text()

    stranger = run("export", "stranger", "--http-port", worker.port)
    assert (stranger.returncode, stranger.stdout) == (0, "")
    assert "nothing is held" in stranger.stderr


def test_an_erasure_reaches_every_snapshot_and_lasts_through_replays(site):
    shared = site.folder / "shared"
    worker = site.worker(snapshot_seconds=0.2, snapshot_url=shared, **LEAN)
    introduce(site)
    settled(worker, 1200)
    worker.wait(lambda: holding(worker.folder) and holding(shared))
    site.send("plays", *plays(0, 100))
    worker.wait(lambda: len(holding(worker.folder)) >= 2 and len(holding(shared)) >= 2)

    erased = run("erase", NAME, *site.options)
    assert erased.stdout.startswith(f"Erased {NAME}.")
    assert "retention" in erased.stdout
    assert "not unlearned" in erased.stdout
    assert worker.get(f"/export?user={quote(NAME)}") == b""
    worker.wait(lambda: not holding(worker.folder) and not holding(shared))  # with no more events
    assert len(snapshots(worker)) >= 2

    introduce(site)  # the old events again
    worker.stop(signal.SIGKILL)
    for replayed in (worker.start(ready=False), site.worker(ready=False, **LEAN)):
        replayed.wait(lambda replayed=replayed: replayed.get("/ready"))
        assert replayed.get(f"/export?user={quote(NAME)}") == b""
        assert replayed.stats()["listeners"] == 10


def test_erase_gives_no_receipt_without_a_worker_and_a_stop_leaves_no_trace(site):
    shared = site.folder / "shared"
    worker = site.worker(snapshot_url=shared, **LEAN)
    introduce(site)
    worker.wait_for(play=1200, user=1)
    worker.stop()
    assert holding(worker.folder)
    assert holding(shared)
    assert "no worker answers" in run("export", NAME, "--http-port", worker.port).stderr
    unconfirmed = run("erase", NAME, *site.options)
    assert (unconfirmed.returncode, unconfirmed.stdout) == (1, "")
    assert "no worker has confirmed" in unconfirmed.stderr

    worker.start()
    site.send("plays", {"user": "ahead", "track": "t", "time": time.time() + 3600})
    worker.wait_for(play=1201)
    receipt = json.loads(run("erase", "ahead", "--json", *site.options).stdout)
    assert (receipt["user"], receipt["later_events"]) == ("ahead", 0)
    worker.stop()
    assert not holding(worker.folder) + holding(shared)


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_an_erasure_brings_the_next_snapshot_forward_in_an_object_store_too(tmp_path, monkeypatch):
    monkeypatch.setattr(manager, "ERASURE_SECONDS", 0.05)
    bucket, lean = fsspec.filesystem("memory"), tuple(LEAN["disable"].split(","))

    def opened(name):
        folder, url = str(tmp_path / name), f"memory://{tmp_path.name}"
        settings = Settings(
            data_dir=folder, snapshot_url=url, snapshot_seconds=86_400, disable=lean
        )
        return Snapshots(Learner(Engine(settings), Rejections(settings)))

    def shared():
        return [NAME.encode() in bucket.cat(path) for path in bucket.find(tmp_path.name)]

    async def live():
        kept.subject.engine.apply([Play(NAME, "t", time=1), Play("other", "t", time=1)], 2)
        await kept.close(is_leader=True)
        assert shared() == [True]
        tasks = asyncio.gather(kept.write_periodically(), kept.upload_periodically(lambda: True))
        kept.subject.engine.apply([User(NAME, erase=True, time=2)], 2)
        await asyncio.to_thread(until, lambda: shared() == [False, False])
        await asyncio.to_thread(until, lambda: not holding(tmp_path / "first"))
        tasks.cancel()
        await kept.close(is_leader=True)

    kept = opened("first")
    asyncio.run(live())
    (second := opened("second")).restore(LogRange({}, {}, {}))
    assert second.subject.engine.stats()["listeners"] == 1
