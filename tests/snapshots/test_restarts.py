"""Each event counts once, whatever happens to the worker or its disk."""

import resource
import signal
from contextlib import suppress

import psutil

from support.faults import LEAN, metrics, plays, refusal, settled, snapshots

SLOW_SAVER = """
import pathlib, time
from streamrec import Recommender, hookimpl

class Slow(Recommender):
    name = "slow"

    def recommend(self, query):
        return {}

    def save(self):
        while pathlib.Path(__file__).with_name("hold").exists():
            time.sleep(0.05)
        return super().save()

@hookimpl
def streamrec_recommenders():
    return [Slow]
"""


def damage(path):
    data = bytearray(path.read_bytes())
    data[len(data) // 2 : len(data) // 2 + 400] = b"\xa5" * 400
    path.write_bytes(data)


def test_a_crash_during_a_snapshot_loses_nothing(site):
    (plugin := site.folder / "slow.py").write_text(SLOW_SAVER)
    worker = site.worker("--plugin", plugin, snapshot_seconds=0.2, **LEAN)
    site.send("plays", *plays(0, 500))
    settled(worker, 500)
    worker.wait(lambda: snapshots(worker))
    (hold := site.folder / "hold").touch()
    site.send("plays", *plays(500, 900))
    worker.wait(lambda: list(worker.folder.glob("*/*.partial")))
    assert site.ask(user="u1")["items"]  # it answers while it writes

    writers = psutil.Process(worker.process.pid).children()
    worker.stop(signal.SIGKILL)
    for writer in writers:
        with suppress(psutil.NoSuchProcess):
            writer.kill()
    left = list(worker.folder.glob("*/*.partial"))
    hold.unlink()
    site.send("plays", *plays(900, 1000))
    settled(worker.start(ready=False), 1000)
    assert "restored" in worker.log
    assert left
    assert not any(path.exists() for path in left)


def test_a_damaged_snapshot_falls_back_and_two_are_refused(site):
    worker = site.worker(snapshot_seconds=0.1, **LEAN)
    for sent in (100, 200, 300):
        before = snapshots(worker)[-1:]
        site.send("plays", *plays(sent - 100, sent))
        settled(worker, sent)
        worker.wait(lambda before=before: snapshots(worker)[-1:] != before)
    assert worker.stop() == 0
    older, newer = snapshots(worker)
    damage(newer)
    settled(worker.start(ready=False), 300)
    assert f"{newer} is damaged" in worker.log
    assert f"restored {older}" in worker.log

    worker.stop()
    for path in snapshots(worker):
        path.write_bytes(path.read_bytes()[:1000])
    assert "is damaged" in refusal(worker.start(ready=False))
    worker.command.append("--allow-gaps")
    settled(worker.start(ready=False), 300)


def test_a_full_disk_stops_snapshots_and_nothing_else(site):
    worker = site.worker(snapshot_seconds=0.1, **LEAN)
    site.send("plays", *plays(0, 100))
    settled(worker, 100)
    worker.wait(lambda: snapshots(worker))

    # A limit on file size fails a write half-way, as a full disk does, and needs no mount.
    process, unlimited = psutil.Process(worker.process.pid), resource.RLIM_INFINITY
    process.rlimit(
        resource.RLIMIT_FSIZE, (snapshots(worker)[-1].stat().st_size + 20_000, unlimited)
    )
    site.send("plays", *plays(100, 20_000))
    settled(worker, 20_000)
    failures = "streamrec_snapshot_failures_total", "local"
    worker.wait(lambda: metrics(worker)[failures] >= 2)
    worker.wait(lambda: metrics(worker)["streamrec_snapshot_age_seconds"] > 0.5)
    assert "no snapshot could be written" in worker.log
    assert "File too large" in worker.log
    assert site.ask(user="u1", profile=True)["profile"]["plays"] == 2000

    worker.stop()
    assert not list(worker.folder.glob("*/*.partial"))
    settled(worker.start(ready=False), 20_000)
    assert "restored" in worker.log


def test_a_data_folder_serves_one_worker_one_prefix_and_one_rating_scale(site):
    first = site.worker(name="data", **LEAN)
    site.send("plays", *plays(0, 10))
    assert "another worker is using" in refusal(site.worker(name="data", ready=False, **LEAN))
    settled(first, 10)
    first.stop()
    kept = snapshots(first)

    other = site.worker(
        "--prefix", f"x{site.prefix}", "--allow-gaps", name="data", ready=False, **LEAN
    )
    assert f"prefix = '{site.prefix}', not 'x{site.prefix}'" in refusal(other)
    other = site.worker(name="data", ready=False, rating_max=10, **LEAN)
    assert "rating_max = 5" in refusal(other)
    assert snapshots(first) == kept
