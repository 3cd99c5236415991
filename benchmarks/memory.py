"""A worker's memory over a long stream from a fixed population, then over strangers' requests.

    python benchmarks/memory.py [--events 10000000] [--requests 20000]

Histories are capped at 100 plays. It prints the resident megabytes after each tenth of the events,
and after each tenth of the requests.
"""

import argparse
import json
import time
from collections.abc import Iterator

import numpy as np
import psutil
from common.live import caught_up, local_site, publish

STEPS, HISTORY_LIMIT = 10, 100
START = 1_700_000_000
PLAY = b'{"user":"u%d","track":"t%d","time":%d,"context":{"place":"p%d"}}'


def plays(first: int, count: int, listeners: int) -> Iterator[tuple[str, None, bytes]]:
    rng = np.random.default_rng(first)
    users = rng.integers(listeners, size=count)
    tracks = (2 * listeners * rng.random(count) ** 2).astype(int)
    columns = users, tracks, START + first + np.arange(count), users % 7
    for row in zip(*(column.tolist() for column in columns), strict=True):
        yield "plays", None, PLAY % row


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--events", type=int, default=10_000_000)
    parser.add_argument("--listeners", type=int, default=10_000)
    parser.add_argument("--requests", type=int, default=20_000)
    options = parser.parse_args()
    started, after_events, after_requests = time.monotonic(), [], []
    with local_site() as (_, site):
        worker, producer = site.worker(history_limit=HISTORY_LIMIT), site.producer(linger_ms=20)
        process, size = psutil.Process(worker.process.pid), options.events // STEPS
        for step in range(STEPS):
            publish(producer, plays(step * size, size, options.listeners))
            producer.flush(60)
            before = caught_up(worker, (step + 1) * size)
            after_events.append(process.memory_info().rss >> 20)
        for step in range(STEPS):
            ids = [f"stranger-{step}-{number}" for number in range(options.requests // STEPS)]
            site.send("requests", *({"id": i, "user": i, "timeout_ms": 1e6} for i in ids))
            for request in ids:
                site.reply(request)
            after_requests.append(process.memory_info().rss >> 20)
        listeners = [before["listeners"], worker.stats()["listeners"]]
    result = {"mb_after_events": after_events, "mb_after_requests": after_requests}
    print(
        json.dumps(result | {"listeners": listeners, "seconds": round(time.monotonic() - started)})
    )


if __name__ == "__main__":
    main()
