"""How speed and memory change with size: SIZE listeners, SIZE tracks, and 50 plays for each.

python benchmarks/growth.py 100000

An engine learns the stream in one process. A real worker then starts from its snapshot.
"""

import json
import multiprocessing
import resource
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import psutil
from answering import answer_times
from common.live import local_site
from common.measuring import WARM_UP, Engine, feed
from common.streams import Stream
from latency import RequestTimer

from streamrec.settings import Settings
from streamrec.snapshots.format import write_snapshot
from streamrec.worker.learner import Learner
from streamrec.worker.rejections import Rejections

MEASURED = 1_000_000


def learn(size: int, snapshot: Path) -> dict[str, object]:
    stream, engine = Stream(size, size), Engine()
    feed(engine, stream.catalogue())
    feed(engine, stream.events(max(50 * size - MEASURED, WARM_UP)))
    result = {
        "events_per_cpu_s": feed(engine, stream.events(MEASURED)),
        "blend_ms": answer_times(engine, stream),
        "memory_mb": psutil.Process().memory_info().rss >> 20,
        "peak_mb": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss >> 10,
    }
    snapshot.parent.mkdir(parents=True)
    with snapshot.open("wb") as file:
        write_snapshot(file, Learner(engine, Rejections(Settings())).save())
    return result | {"snapshot_mb": snapshot.stat().st_size >> 20}


def measure(size: int) -> dict[str, object]:
    with local_site() as (_, site):
        snapshot = site.folder / "grown" / "snapshots" / f"{1:020d}.snapshot"
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
            result = process.submit(learn, size, snapshot).result()
        started = time.perf_counter()
        worker = site.worker(name="grown", snapshot_seconds=5)
        result["restart_s"] = round(time.perf_counter() - started, 1)
        result["worker_mb"] = psutil.Process(worker.process.pid).memory_info().rss >> 20
        timer = RequestTimer(site)
        timer.play_and_ask(0)  # a change, so that a snapshot is due
        seconds = timer.ask_while(lambda: len(list(snapshot.parent.glob("*.snapshot"))) < 2)
        return result | {"slowest_reply_in_snapshot_ms": round(1000 * max(seconds))}


if __name__ == "__main__":
    print(json.dumps(measure(int(sys.argv[1]))))
