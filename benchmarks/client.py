"""How many events the Python client publishes per CPU-second, through a broker of its own.

python benchmarks/client.py
"""

import json
import tempfile
import time
from pathlib import Path

import msgspec

from streamrec.broker.local import LocalBroker
from streamrec.cli.common.logs import start_logging
from streamrec.client.sync_client import Client
from streamrec.messages.events import Play
from streamrec.system import free_port

EVENTS, LISTENERS, PIECE = 500_000, 100_000, 20_000


def rate(client: Client, events: list) -> int:
    started = time.process_time()
    for start in range(0, len(events), PIECE):
        client.publish(events[start : start + PIECE])
    return round(len(events) / (time.process_time() - started))


def main() -> None:
    start_logging()
    plays = [
        Play(f"listener-{n % LISTENERS}", f"track-{n % 9973}", 200_000, time=1.7e9 + n)
        for n in range(EVENTS)
    ]
    with (
        tempfile.TemporaryDirectory() as folder,
        LocalBroker(free_port(), Path(folder)) as kafka,
        Client(kafka.address) as client,
    ):
        client.publish(plays[0])
        rates = {"structs": rate(client, plays), "dicts": rate(client, msgspec.to_builtins(plays))}
    print(json.dumps({"events_per_cpu_second": rates}))


if __name__ == "__main__":
    main()
