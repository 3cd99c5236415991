"""Request to reply, in milliseconds: through each interface, and through Kafka under load.

python benchmarks/latency.py
"""

import http.client
import json
import multiprocessing
import time
import uuid
from collections.abc import Callable
from contextlib import closing
from itertools import islice

import psutil
from common.live import Site, caught_up, local_site, publish, run
from common.measuring import WARM_UP, percentiles, timed
from common.streams import Stream
from confluent_kafka import Producer
from ingest import cpu_seconds

from streamrec import Client

SIZE = 100_000
LOAD, LOAD_SECONDS = 20_000, 10  # events a second
BACKLOG, BURST = 1_000_000, 5000


class RequestTimer:
    """librdkafka, set as the manual advises."""

    def __init__(self, site: Site) -> None:
        self.prefix, self.replies = site.prefix, site.reader("recommendations")
        self.producer = site.producer(linger_ms=0, socket_nagle_disable=True)

    def send(self, topic: str, **fields: object) -> str:
        fields["id"] = message_id = uuid.uuid4().hex
        self.producer.produce(self.prefix + topic, json.dumps(fields), fields["user"])
        self.producer.poll(0)
        return message_id

    def collect(self, ids: set[str]) -> None:
        while ids:
            record = self.replies.poll(60)
            assert record is not None, "no reply came"
            reply = json.loads(record.value())
            assert reply["status"] == "ok", reply
            ids.discard(reply["id"])

    def ask(self, number: int, **fields: object) -> None:
        self.collect({self.send("requests", user=f"u{number * 7 % SIZE}", **fields)})

    def play_and_ask(self, number: int) -> None:
        played = self.send("plays", user=f"u{number * 7 % SIZE}", track=f"t{number}")
        self.ask(number, after=[played], wait_ms=10_000)

    def ask_while(self, going_on: Callable[[], bool]) -> list[float]:
        """Ask about a hundred times a second, and return the seconds that each reply took."""
        seconds = []
        while going_on():
            for _ in range(20):
                time.sleep(0.007)
                started = time.perf_counter()
                self.ask(len(seconds))
                seconds.append(time.perf_counter() - started)
        return seconds


def send_load(broker: str, stream: Stream, sending: object) -> None:
    producer = Producer({"bootstrap.servers": broker, "linger.ms": 5})
    records = iter(list(stream.events(LOAD * LOAD_SECONDS)))
    sending.set()
    started = time.monotonic()
    for tick in range(100 * LOAD_SECONDS):
        publish(producer, islice(records, LOAD // 100))
        time.sleep(max(started + (tick + 1) / 100 - time.monotonic(), 0))
    producer.flush()


def under_load(site: Site, timer: RequestTimer, stream: Stream) -> dict[str, float]:
    context = multiprocessing.get_context("spawn")
    sending = context.Event()
    (load := context.Process(target=send_load, args=(site.broker, stream, sending))).start()
    sending.wait(60)
    stream.columns(LOAD * LOAD_SECONDS)  # moves this copy of the stream on as well
    return percentiles(timer.ask_while(load.is_alive))


def while_draining(site: Site, timer: RequestTimer, stream: Stream) -> dict[str, float]:
    worker, producer = site.workers[0], site.producer(linger_ms=20)
    records, process = list(stream.events(BACKLOG)), psutil.Process(worker.process.pid)
    process.suspend()
    publish(producer, records)
    producer.flush()
    process.resume()
    worker.wait(lambda: worker.stats()["lag"])
    return percentiles(timer.ask_while(lambda: worker.stats()["lag"] > 0))


def other_interfaces(site: Site) -> dict[str, dict[str, float]]:
    def post(number: int) -> None:
        body = json.dumps({"id": "r", "user": f"u{number * 7}"})
        web.request("POST", "/recommend", body, {"Content-Type": "application/json"})
        assert json.load(web.getresponse())["items"]

    with (
        closing(http.client.HTTPConnection("127.0.0.1", site.workers[0].port)) as web,
        Client(site.broker) as client,
    ):
        return {
            "HTTP": timed(post),
            "Python": timed(lambda n: client.recommend(f"u{n * 7}")),
            "CLI": timed(lambda n: run("recommend", f"u{n}", *site.options).check_returncode(), 6),
        }


def measure() -> dict[str, object]:
    stream = Stream(SIZE, SIZE)
    with local_site() as (_, site):
        worker, producer = site.worker(), site.producer(linger_ms=20)
        publish(producer, stream.catalogue())
        publish(producer, stream.events(WARM_UP))
        producer.flush()
        caught_up(worker, SIZE + WARM_UP)
        timer = RequestTimer(site)
        timed(timer.ask, 3000)  # Java compiles the broker's hot paths meanwhile
        result = {"Kafka": timed(timer.ask), "play to reply": timed(timer.play_and_ask)}
        started = cpu_seconds(worker)
        timer.collect({timer.send("requests", user=f"u{n}") for n in range(BURST)})
        result["requests_per_cpu_s"] = round(BURST / (cpu_seconds(worker) - started))
        result["under load"] = under_load(site, timer, stream)
        result["draining"] = while_draining(site, timer, stream)
        return result | other_interfaces(site)


if __name__ == "__main__":
    print(json.dumps(measure()))
