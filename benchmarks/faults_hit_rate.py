"""The hit rate at 10 of one worker and of three, on the end of a listening log.

    python benchmarks/faults_hit_rate.py FOLDER

FOLDER holds events.csv.gz (user, track, time), in time order. All but the last plays are
published first. Each of the last is then asked for, through Kafka, just before it is sent.
"""

import argparse
import csv
import gzip
import json
from pathlib import Path
from typing import Any

import msgspec
from common.live import caught_up, local_site, publish


def hit_rate(plays: list[dict[str, Any]], asked: int, workers: int) -> dict[str, Any]:
    history, hits, previous = plays[:-asked], 0, {}
    with local_site() as (_, site):
        for _ in range(workers):
            site.worker(ready=False)
        for worker in site.workers:
            worker.wait(lambda worker=worker: worker.get("/ready"))
        producer = site.producer(enable_idempotence=True, linger_ms=0)
        publish(producer, (("plays", p["user"].encode(), msgspec.json.encode(p)) for p in history))
        producer.flush(60)
        for worker in site.workers:
            caught_up(worker, len(history))
        for number, play in enumerate(plays[-asked:]):
            request = {"id": f"r{number}", "user": play["user"], "time": play["time"]}
            request |= {"heard": "allow", "max_per_artist": 0, "after": previous.get(play["user"])}
            site.send("requests", request | {"wait_ms": 5000}, producer=producer)
            hits += play["track"] in [item["track"] for item in site.reply(request["id"])["items"]]
            previous[play["user"]] = [f"e{number}"]
            site.send("plays", play | {"id": f"e{number}"}, producer=producer)
    return {"workers": workers, "hit_rate": round(hits / asked, 4)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--asked", type=int, default=1000)
    options = parser.parse_args()
    with gzip.open(options.folder / "events.csv.gz", "rt") as file:
        rows = csv.DictReader(file)
        plays = [{"user": r["user"], "track": r["track"], "time": float(r["time"])} for r in rows]
    print(json.dumps([hit_rate(plays, options.asked, workers) for workers in (1, 3)]))


if __name__ == "__main__":
    main()
