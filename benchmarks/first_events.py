"""Plays per CPU-second from a new worker's first event, on a real log, beside Quix Streams.

    python benchmarks/first_events.py FILE...

It takes whatever `streamrec import` does. Describing the tracks counts towards the worker's time.
"""

import json
import subprocess
import sys
from collections import Counter

from common.live import local_site
from ingest import backlog_rate, peer_rate

from streamrec.client.publisher import decode_event, record_of


def measure(arguments: list[str]) -> dict[str, float]:
    command = [sys.executable, "-m", "streamrec", "import", "--print", *arguments]
    lines = subprocess.check_output(command).splitlines()
    records = [record_of(decode_event(line), line) for line in lines]
    plays = Counter(topic for topic, _, _ in records)["plays"]
    with local_site() as (_, site):
        site.worker().stop()  # so that the compiled code is cached
        worker = site.worker()
        rate = backlog_rate(site, worker, records, len(records)) * plays / len(records)
        worker.stop()
        quix = peer_rate("quix", site, plays)
    return {"streamrec": round(rate), "quix": quix, "times_quix": round(rate / quix, 3)}


if __name__ == "__main__":
    print(json.dumps(measure(sys.argv[1:])))
