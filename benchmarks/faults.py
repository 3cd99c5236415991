"""Kill workers and the broker at random under a stream, and compare with an undisturbed replay.

    python benchmarks/faults.py [--events 1000000] [--kills 20] [--seed 0]

It exits with 1 unless every worker has the replay's counts and histories, and every request has
a reply. The seed fixes the stream and the order of the kills.
"""

import argparse
import json
import random
import shutil
import signal
import sys
import time
from collections import Counter
from collections.abc import Iterator
from itertools import pairwise
from typing import Any

import msgspec
from common.live import Site, WorkerProcess, caught_up, local_site, publish

from streamrec.broker.local import LocalBroker
from streamrec.engine.engine import Engine
from streamrec.engine.replay import replay
from streamrec.host.discovery import LoadedPlugins
from streamrec.messages.decoding import BadMessage, Decoder

WORKERS, REQUESTS_PER_ROUND = 3, 100
COUNTS = ("events", "duplicates", "rejected", "listeners", "tracks")
COMPARED = [f"u{number}" for number in range(0, 200, 5)]  # whose whole histories are compared
START = 1_700_000_000

Message = tuple[str, bytes | None, bytes]


def stream(count: int, rng: random.Random) -> list[Message]:
    """Plays and ratings: 2% sent twice, 10% late, 20% unkeyed and 0.01% broken."""
    timed = []
    for number in range(count):
        user = f"u{int(count / 50 * rng.random() ** 2)}"
        event = {"user": user, "track": f"t{int(count / 30 * rng.random() ** 3)}"}
        event |= {"time": START + number, "type": "play" if number % 20 else "rating"}
        if not number % 20:
            event["rating"] = rng.randint(1, 5)
        value = msgspec.json.encode(event)[: 20 if rng.random() < 0.0001 else None]
        for _ in range(1 + (rng.random() < 0.02)):
            delay = rng.uniform(0, count / 10) if rng.random() < 0.1 else 0
            key = None if rng.random() < 0.2 else user.encode()
            timed.append((number + delay, (f"{event['type']}s", key, value)))
    return [message for _, message in sorted(timed, key=lambda pair: pair[0])]


def split(messages: list[Message], parts: int) -> list[list[Message]]:
    ends = [len(messages) * number // parts for number in range(parts + 1)]
    return [messages[start:end] for start, end in pairwise(ends)]


def undisturbed(messages: list[Message]) -> dict[str, Any]:
    def decoded() -> Iterator[tuple[int, Any]]:
        decoder: Decoder[Any] = Decoder()
        for place, (_, _, value) in enumerate(messages):
            try:
                yield place, decoder.decode(value)
            except BadMessage as bad:
                yield place, bad

    engine = Engine(loaded=LoadedPlugins())  # no recommender has a say in counts or histories
    list(replay(engine, decoded(), time.time(), lambda place, reason: None))
    exports = [msgspec.json.Encoder().encode_lines(engine.export(user)) for user in COMPARED]
    return {name: engine.stats()[name] for name in COUNTS} | {"histories": exports}


def outcome(worker: WorkerProcess, messages: int) -> dict[str, Any]:
    worker.wait(lambda: worker.get("/ready"))
    stats = caught_up(worker, messages)
    exports = [worker.get(f"/export?user={user}") for user in COMPARED]
    return {name: stats[name] for name in COUNTS} | {"histories": exports}


def disturb(kafka: LocalBroker, site: Site, victim: str, rng: random.Random) -> None:
    if victim == "broker":
        kafka.process.kill()
        kafka.close()
        kafka.__enter__()
        return
    worker = rng.choice(site.workers)
    worker.wait(worker.stats)  # so that every kill meets a worker at work
    worker.stop(signal.SIGKILL)
    if victim == "worker and its disk":
        shutil.rmtree(worker.folder, ignore_errors=True)
    worker.start(ready=False)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--events", type=int, default=1_000_000)
    parser.add_argument("--kills", type=int, default=20)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    started, rng, rounds = time.monotonic(), random.Random(options.seed), options.kills
    messages = stream(options.events, rng)
    kinds = ("broker", "worker", "worker and its disk", "worker", "worker")
    victims = [kinds[number % len(kinds)] for number in range(rounds)]
    rng.shuffle(victims)

    with local_site() as (kafka, site):
        for _ in range(WORKERS):
            site.worker(ready=False, snapshot_seconds=2, snapshot_url=site.folder / "shared")
        for worker in site.workers:
            caught_up(worker, 0)
        producer = site.producer(
            enable_idempotence=True, queue_buffering_max_messages=0, reconnect_backoff_max_ms=500
        )
        asked = []
        for victim, piece in zip(victims, split(messages, rounds), strict=True):
            for number, part in enumerate(split(piece, REQUESTS_PER_ROUND)):
                publish(producer, part)
                asked.append(f"r{len(asked)}")
                request = {"id": asked[-1], "user": f"u{number}", "timeout_ms": 3_600_000}
                publish(producer, [("requests", asked[-1].encode(), msgspec.json.encode(request))])
                time.sleep(rng.uniform(0, 0.03))
            disturb(kafka, site, victim, rng)
        if producer.flush(120):
            sys.exit("the broker didn't take every message")
        wanted = undisturbed(messages)
        outcomes = [outcome(worker, len(messages)) for worker in site.workers]
        statuses = Counter(site.reply(request)["status"] for request in asked)
        restores = sum(worker.log.count("restored") for worker in site.workers)

    differences = [[name for name in wanted if found[name] != wanted[name]] for found in outcomes]
    result = {"messages": len(messages), "kills": Counter(victims), "restores": restores}
    result |= {"replay": {name: wanted[name] for name in COUNTS}, "differences": differences}
    result |= {"requests": len(asked), "replies": statuses}
    print(json.dumps(result | {"seconds": round(time.monotonic() - started)}))
    sys.exit(any(differences) or "error" in statuses)


if __name__ == "__main__":
    main()
