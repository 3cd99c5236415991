"""`broker` and `up`, and getting Kafka and Java.

No vendor can be reached from a test. A server on 127.0.0.1 stands in, and offers an archive
whose `java` runs this machine's own.
"""

import io
import json
import os
import signal
import socket
import ssl
import subprocess
import tarfile
import threading
from contextlib import contextmanager
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from unittest.mock import Mock, call

import psutil
import pytest

from streamrec.broker import install
from streamrec.broker.install import java, kafka_jars
from streamrec.errors import StreamrecError
from streamrec.system import free_port, require_free
from support.certificates import Authority
from support.faults import LEAN, plays, settled
from support.live import STREAMREC, Site, WorkerProcess, run, until


@contextmanager
def file_server(folder, certificate=None):
    handler = partial(SimpleHTTPRequestHandler, directory=folder)
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        if certificate:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(certificate)
            server.socket = context.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http{'s' if certificate else ''}://127.0.0.1:{server.server_port}"
        server.shutdown()


def one_line(result):
    assert result.returncode == 1
    assert "Traceback" not in result.stderr
    return result.stderr.splitlines()[-1]


@pytest.mark.parametrize(
    ("command", "option"), [("broker", "--port"), ("up", "--http-port"), ("worker", "--http-port")]
)
def test_a_taken_port_is_named_with_the_option_to_change(tmp_path, command, option):
    env = {"STREAMREC_BROKER": f"127.0.0.1:{free_port()}", "STREAMREC_DISABLE": LEAN["disable"]}
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        message = one_line(run(command, option, port, "--data-dir", tmp_path, env=env))
    assert f"port {port} is in use" in message
    assert option in message


def test_a_failed_download_says_so(tmp_path):
    with file_server(tmp_path) as proxy:  # it refuses every tunnel, so nothing leaves the machine
        env = {"XDG_CACHE_HOME": str(tmp_path), "M2_REPO": str(tmp_path / "maven")}
        for name, value in {"https_proxy": proxy, "http_proxy": proxy, "no_proxy": ""}.items():
            env |= {name: value, name.upper(): value}
        message = one_line(run("broker", "--port", free_port(), "--data-dir", tmp_path, env=env))
    assert "could not be fetched from Maven Central" in message


def test_a_download_that_differs_from_its_checksum_is_refused(tmp_path, monkeypatch):
    jars = kafka_jars()
    (altered := tmp_path / jars[0].name).write_bytes(jars[0].read_bytes() + b"!")
    download = type("Download", (), {"all_jars": [altered, *jars[1:]]})
    monkeypatch.setattr("jgo.build", lambda *_, **__: download)
    monkeypatch.setattr(install, "user_cache_path", lambda *_, **__: tmp_path)
    with pytest.raises(StreamrecError, match=f"{altered.name} doesn't match its checksum"):
        kafka_jars()


def fake_java(home, version):
    (path := home / "bin" / "java").parent.mkdir(parents=True)
    path.write_text(f"#!/bin/sh\necho 'openjdk version \"{version}\"' >&2\n")
    path.chmod(0o755)
    return path


@pytest.mark.parametrize("variable", ["PATH", "JAVA_HOME"])
@pytest.mark.parametrize(
    ("version", "is_used"),
    [
        *((version, True) for version in ("17", "17.0.15", "21.0.7", "25.0.3", "27")),
        *((version, False) for version in ("1.8.0_292", "11.0.27", "16.0.2", "")),
    ],
)
def test_an_installed_java_is_used_from_17_on_and_else_25_is_fetched(
    tmp_path, monkeypatch, variable, version, is_used
):
    installed, fetched = fake_java(tmp_path / "own", version), fake_java(tmp_path / "new", "25")
    monkeypatch.setattr("cjdk.java_home", fetch := Mock(return_value=tmp_path / "new"))
    monkeypatch.setenv("PATH", str(installed.parent if variable == "PATH" else tmp_path))
    monkeypatch.setenv("JAVA_HOME", str(tmp_path / "own") if variable == "JAVA_HOME" else "")
    assert java() == (installed if is_used else fetched)
    assert fetch.call_args_list == ([] if is_used else [call(version="25", vendor="zulu")])


def test_java_is_fetched_when_there_is_none_and_ctrl_c_stops_kafka(tmp_path):
    kafka_jars()
    authority, port = Authority(tmp_path), free_port()
    script = f'#!/bin/sh\nexec "{java()}" "$@"\n'.encode()
    with tarfile.open(tmp_path / "jdk.tgz", "w:gz") as archive:
        member = tarfile.TarInfo("jdk/bin/java")
        member.size, member.mode = len(script), 0o755
        archive.addfile(member, io.BytesIO(script))
    arguments = ["broker", "--port", str(port), "--data-dir", str(tmp_path / "data")]

    with file_server(tmp_path, authority.issue("vendor")) as url:
        env = {"PATH": str(tmp_path), "JAVA_HOME": "", "CJDK_CACHE_DIR": str(tmp_path / "cjdk")}
        env |= {"CJDK_INDEX_URL": f"{url}/index.json", "CJDK_OS": "linux", "CJDK_ARCH": "amd64"}
        env |= {"REQUESTS_CA_BUNDLE": str(authority.file), "no_proxy": "127.0.0.1"}
        assert "apt install default-jre-headless" in one_line(run(*arguments, env=env))

        index = {"linux": {"amd64": {"jdk@zulu": {"25.0.1": f"tgz+{url}/jdk.tgz"}}}}
        (tmp_path / "index.json").write_text(json.dumps(index))
        with (log := tmp_path / "log").open("w") as output:
            broker = subprocess.Popen(
                [*STREAMREC, *arguments],
                env=os.environ | env,
                stderr=output,
                start_new_session=True,
            )
        try:
            until(lambda: "listening" in log.read_text() or broker.poll() is not None)
            (kafka,) = psutil.Process(broker.pid).children()
            assert list(tmp_path.glob("cjdk/**/bin/java"))
            listening = [c.laddr.ip for c in kafka.net_connections() if c.status == "LISTEN"]
            assert listening == ["127.0.0.1"] * 2
            second = run("broker", "--port", free_port(), *arguments[3:])
            assert "another broker is using" in one_line(second)
            os.killpg(broker.pid, signal.SIGINT)  # as a terminal does
            assert broker.wait(60) == 0
        finally:
            broker.kill()
    assert not kafka.is_running()
    assert "Traceback" not in log.read_text()
    require_free(port, "--port")


def test_up_keeps_its_state_through_ctrl_c(tmp_path):
    port = free_port()
    up = WorkerProcess(["--port", port], tmp_path / "data", {"STREAMREC_DISABLE": LEAN["disable"]})
    up.command[len(STREAMREC)] = "up"
    with Site(f"127.0.0.1:{port}", "streamrec.", tmp_path) as site:
        site.callback(lambda: up.stop(signal.SIGTERM))
        for sent in (100, 200):
            up.start()
            site.send("plays", *plays(sent - 100, sent), producer=site.producer())
            settled(up, sent)
            family = psutil.Process(up.process.pid).children(recursive=True)
            assert up.stop(signal.SIGINT) == 0
            assert not psutil.wait_procs(family, 5)[1]
    assert "restored" in up.log
    assert len(up.log.splitlines()) < 12, up.log
