"""Events per CPU-second through real Kafka, with every plugin learning, beside three peers.

python benchmarks/ingest.py
"""

import json
import subprocess
import sys
import time
from pathlib import Path

import psutil
from common.live import Site, WorkerProcess, caught_up, local_site, publish
from common.measuring import WARM_UP
from common.streams import Stream

SIZE, MEASURED = 100_000, 1_500_000
PEERS = {"bare": 1_000_000, "quix": 500_000, "faust": 40_000}  # plays that each reads


def cpu_seconds(worker: WorkerProcess) -> float:
    """Return the worker's CPU time, with that of the children that wrote its snapshots."""
    return sum(psutil.Process(worker.process.pid).cpu_times()[:4])


def backlog_rate(site: Site, worker: WorkerProcess, records: object, total: int) -> int:
    """Hold the worker still while the records are published, then time it as it drains them."""
    process, producer = psutil.Process(worker.process.pid), site.producer(linger_ms=20)
    done = sum(worker.stats()["events"].values())
    process.suspend()
    publish(producer, records)
    producer.flush()
    started = cpu_seconds(worker)
    process.resume()
    caught_up(worker, total)
    return round((total - done) / (cpu_seconds(worker) - started))


def peer_rate(peer: str, site: Site, count: int) -> int:
    script = Path(__file__).parent / "common/readers.py"
    command = [sys.executable, "-Wignore", script, peer, site.broker, str(count), site.folder]
    return int(subprocess.check_output(command, timeout=300))


def measure() -> dict[str, float]:
    stream = Stream(SIZE, SIZE)
    with local_site() as (_, site):
        site.worker().stop()  # so that the compiled code is cached
        started = time.perf_counter()
        worker = site.worker()
        result = {"start_s": round(time.perf_counter() - started, 1)}
        result["tracks"] = backlog_rate(site, worker, stream.catalogue(), SIZE)
        result["warm_up"] = backlog_rate(site, worker, stream.events(WARM_UP), SIZE + WARM_UP)
        total = SIZE + WARM_UP + MEASURED
        result["streamrec"] = backlog_rate(site, worker, stream.events(MEASURED), total)
        worker.stop()
        for peer, count in PEERS.items():
            result[peer] = peer_rate(peer, site, count)
    return result | {"times_quix": round(result["streamrec"] / result["quix"], 2)}


if __name__ == "__main__":
    print(json.dumps(measure()))
