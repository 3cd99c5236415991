"""A single Apache Kafka node, as both broker and controller, on 127.0.0.1."""

import base64
import os
import socket
import subprocess
import time
import uuid
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Self

from streamrec.broker.install import java, kafka_jars
from streamrec.errors import StreamrecError
from streamrec.system import LOOPBACK, end_with_parent, free_port, lock_folder, require_free

START_SECONDS = 120
STOP_SECONDS = 25
JVM_OPTIONS = (
    "-Xmx512m",
    "-XX:+UseSerialGC",
    "-Djava.net.preferIPv4Stack=true",
    "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn",
    "-Dorg.slf4j.simpleLogger.showDateTime=true",
)


class LocalBroker(ExitStack):
    """Runs Kafka inside a `with` block. `properties` add to or replace Kafka's settings."""

    def __init__(
        self,
        port: int,
        data_dir: Path,
        properties: Mapping[str, object] | None = None,
        format_options: Sequence[str] = (),
    ) -> None:
        super().__init__()
        self.port, self.address = port, f"{LOOPBACK}:{port}"
        self.folder = data_dir.resolve() / "kafka"
        self.log = self.folder / "kafka.log"
        self.properties, self.format_options = properties or {}, format_options

    def __enter__(self) -> Self:
        try:
            self._start()
        except BaseException:
            self.close()
            raise
        return self

    def check(self) -> None:
        """Raise if Kafka has ended."""
        if self.process.poll() is not None:
            raise self._failure(f"ended with status {self.process.returncode}")

    def _start(self) -> None:
        require_free(self.port, "--port")
        self.callback(lock_folder(self.folder, "broker").release)
        class_path = os.pathsep.join(map(str, kafka_jars()))
        command = [str(java()), *JVM_OPTIONS, "-cp", class_path]
        config = self._write_config()
        output = self.enter_context(self.log.open("wb"))
        if not (self.folder / "logs" / "meta.properties").exists():
            cluster = base64.urlsafe_b64encode(b"S" + uuid.uuid4().bytes[1:]).decode().rstrip("=")
            tool = ["kafka.tools.StorageTool", "format", "-g", "-t", cluster, "-c", config]
            jvm = [command[0], "-XX:TieredStopAtLevel=1", *command[1:]]  # starts sooner
            if subprocess.call([*jvm, *tool, *self.format_options], stdout=output, stderr=output):
                raise self._failure("could not format its folder")
        # A separate session keeps Ctrl-C from stopping Kafka before the worker has stopped.
        self.process = subprocess.Popen(
            [*command, "kafka.Kafka", config],
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            start_new_session=True,
            preexec_fn=end_with_parent,
        )
        self.callback(self._stop)
        self._wait_until_listening()

    def _write_config(self) -> str:
        controller = f"{LOOPBACK}:{free_port()}"
        properties = {
            "process.roles": "broker,controller",
            "node.id": 1,
            "controller.quorum.voters": f"1@{controller}",
            "controller.listener.names": "CONTROLLER",
            "listeners": f"PLAINTEXT://{self.address}",
            "log.dirs": self.folder / "logs",
            "auto.create.topics.enable": "false",
            "group.initial.rebalance.delay.ms": 0,
            "offsets.topic.num.partitions": 1,
            "offsets.topic.replication.factor": 1,
            "transaction.state.log.num.partitions": 1,
            "transaction.state.log.replication.factor": 1,
            "transaction.state.log.min.isr": 1,
            "log.cleaner.dedupe.buffer.size": 16 << 20,
            # After a crash, the node may register again only once its old session has ended.
            "broker.heartbeat.interval.ms": 500,
            "broker.session.timeout.ms": 4000,
            **self.properties,
        }
        properties["listeners"] = f"{properties['listeners']},CONTROLLER://{controller}"
        path = self.folder / "server.properties"
        path.write_text(
            "".join(f"{key}={_escape_property(value)}\n" for key, value in properties.items())
        )
        return str(path)

    def _wait_until_listening(self) -> None:
        deadline = time.monotonic() + START_SECONDS
        while time.monotonic() < deadline:
            self.check()
            with socket.socket() as probe:
                if probe.connect_ex((LOOPBACK, self.port)) == 0:
                    return
            time.sleep(0.1)
        raise self._failure(f"didn't start within {START_SECONDS} s")

    def _stop(self) -> None:
        self.process.terminate()
        try:
            self.process.wait(STOP_SECONDS)
        except subprocess.TimeoutExpired:
            self.process.kill()
            self.process.wait()

    def _failure(self, what: str) -> StreamrecError:
        return StreamrecError(f"Kafka {what}. Its log is {self.log}.")


def _escape_property(value: object) -> str:
    """Java reads a properties file as Latin-1, with UTF-16 escapes."""
    units = memoryview(str(value).encode("utf-16")).cast("H")[1:]
    return "".join(chr(u) if 32 <= u < 127 and u != 92 else f"\\u{u:04x}" for u in units)
