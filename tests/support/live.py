"""Real workers as processes, and librdkafka as the stock client that talks to them."""

import json
import os
import shutil
import signal
import subprocess
import sys
import time
import urllib.request
import uuid
from contextlib import ExitStack, suppress

import pytest
from confluent_kafka import OFFSET_BEGINNING, Consumer, Producer, TopicPartition

from streamrec.system import free_port

STREAMREC = [sys.executable, "-m", "streamrec"]
HTTP = urllib.request.build_opener(urllib.request.ProxyHandler({}))


def need(program):
    """Return the path of an outside program, or skip the test."""
    return shutil.which(program) or pytest.skip(f"{program} is not installed")


def until(check, seconds=90):
    """Return the first true result of `check`. A refused connection counts as not yet."""
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline:
        with suppress(OSError):
            if result := check():
                return result
        time.sleep(0.05)
    raise AssertionError(f"still not true after {seconds} s")


def run(*arguments, env=None, **options):
    """Run a streamrec command to its end."""
    command = [*STREAMREC, *map(str, arguments)]
    env = os.environ | (env or {})
    return subprocess.run(command, capture_output=True, text=True, timeout=240, env=env, **options)


class WorkerProcess:
    def __init__(self, arguments, folder, env):
        self.port, self.folder, self.env = free_port(), folder, env
        self.url = f"http://127.0.0.1:{self.port}"
        self.command = [*STREAMREC, "worker", "--data-dir", str(folder), *map(str, arguments)]
        self.command += ["--http-port", str(self.port)]
        self.log_path = folder.with_name(f"{folder.name}-{self.port}.log")

    def start(self, ready=True):
        with self.log_path.open("ab") as log:
            env = os.environ | self.env
            self.process = subprocess.Popen(self.command, stdout=log, stderr=log, env=env)
        if ready:
            self.wait(lambda: self.get("/ready"))
        return self

    def stop(self, how=signal.SIGTERM):
        self.process.send_signal(how)
        return self.process.wait(60)

    def wait(self, check):
        """Like `until`, but it fails at once, with the log, if the worker ends."""

        def alive_and_true():
            assert self.process.poll() is None, self.log
            return check()

        return until(alive_and_true, 180)

    def wait_for(self, **events):
        """Wait until at least this many of each event are applied, and return the totals."""

        def reached():
            stats = self.stats()
            return all(stats["events"][kind] >= count for kind, count in events.items()) and stats

        return self.wait(reached)

    @property
    def log(self):
        return self.log_path.read_text()

    def get(self, path):
        with HTTP.open(self.url + path, timeout=30) as response:
            return response.read()

    def stats(self):
        return json.loads(self.get("/stats"))


class Site(ExitStack):
    def __init__(self, broker, prefix, folder):
        super().__init__()
        self.broker, self.prefix, self.folder = broker, prefix, folder
        self.options = ["--broker", broker, "--prefix", prefix]
        self.workers, self._replies, self._inbox = [], None, {}
        self._producer = self.producer()

    def worker(self, *arguments, ready=True, name=None, **settings):
        """Start a worker. Keywords become `STREAMREC_*` variables."""
        env = {f"STREAMREC_{key.upper()}": str(value) for key, value in settings.items()}
        folder = self.folder / (name or f"worker{len(self.workers)}")
        worker = WorkerProcess([*self.options, *arguments], folder, env)
        self.workers.append(worker)
        self.callback(lambda: worker.stop(signal.SIGKILL))
        return worker.start(ready)

    def producer(self, **settings):
        base = {"bootstrap.servers": self.broker, "log_level": 0, "message.max.bytes": 64 << 20}
        return Producer(base | {key.replace("_", "."): value for key, value in settings.items()})

    def send(self, topic, *messages, producer=None, **record):
        """Publish dicts as JSON, keyed by user or track, and anything else as it is."""
        producer = self._producer if producer is None else producer
        for message in messages:
            keyed = {}
            if isinstance(message, dict):
                key = message.get("user", message.get("track"))
                keyed, message = {"key": key and str(key)}, json.dumps(message)
            producer.produce(self.prefix + topic, message, **(keyed | record))
        assert producer.flush(60) == 0

    def reader(self, topic):
        """Return a consumer at the start of a topic."""
        settings = {"group.id": "unused", "enable.auto.commit": False, "fetch.wait.max.ms": 50}
        consumer = Consumer({"bootstrap.servers": self.broker, "log_level": 0} | settings)
        self.callback(consumer.close)
        name = self.prefix + topic
        partitions = consumer.list_topics(name, 10).topics[name].partitions
        consumer.assign([TopicPartition(name, number, OFFSET_BEGINNING) for number in partitions])
        return consumer

    def read(self, topic, count, seconds=60):
        """Return a topic's records once there are `count`, with any that follow at once."""
        reader = self.reader(topic)
        return reader.consume(count, seconds) + reader.consume(1000, 0.5)

    def ask(self, **request):
        request = {"id": uuid.uuid4().hex} | request
        self.send("requests", request)
        return self.reply(request["id"])

    def reply(self, request_id, seconds=90):
        if self._replies is None:
            self._replies = self.reader("recommendations")
        deadline = time.monotonic() + seconds
        while request_id not in self._inbox:
            assert time.monotonic() < deadline, f"no reply to {request_id}"
            if (record := self._replies.poll(0.2)) is not None and not record.error():
                reply = json.loads(record.value())
                self._inbox[reply["id"]] = reply
        return self._inbox.pop(request_id)
