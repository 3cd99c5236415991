"""The container files. No image is built: their commands and variables run as plain processes,
with each address moved to 127.0.0.1 and each volume to a temporary folder.
"""

import json
import os
import re
import signal
import subprocess
import sys
import urllib.request
from pathlib import Path

import kubernetes_validate
import pytest
import yaml

from streamrec.broker.local import LocalBroker
from streamrec.settings import Settings
from streamrec.system import free_port
from support.faults import plays, settled
from support.live import HTTP, Site, WorkerProcess, need

ROOT = Path(__file__).parents[2]
TOKEN = "0123456789abcdef"
DOCKERFILE = (ROOT / "deploy" / "Dockerfile").read_text().replace("\\\n", " ")
IMAGE = dict(re.findall(r"^([A-Z]+) (.*)", DOCKERFILE.rpartition("\nFROM")[2], re.MULTILINE))
IMAGE_ENV = dict(pair.split("=") for pair in IMAGE["ENV"].split())
MANIFESTS = [
    manifest
    for path in sorted(ROOT.glob("deploy/kubernetes/*.yaml"))
    for manifest in yaml.safe_load_all(path.read_text())
]
KINDS = {manifest["kind"]: manifest for manifest in MANIFESTS}
POD = KINDS["StatefulSet"]["spec"]["template"]["spec"]


def compose_config(**env):
    command = [need("docker-compose"), "-f", ROOT / "docker-compose.yml", "config"]
    return subprocess.run(command, capture_output=True, text=True, env=os.environ | env)


class Container(WorkerProcess):
    def __init__(self, root, name, arguments, variables, broker):
        super().__init__([], root / name, {})
        variables = IMAGE_ENV | variables
        known = {f"STREAMREC_{field.upper()}" for field in Settings.__struct_fields__}
        assert {name for name in variables if name.startswith("STREAMREC_")} <= known
        volumes = {"/data": str(self.folder), "/shared": str(root / "shared")}
        self.env = {name: volumes.get(value, value) for name, value in variables.items()} | {
            "PATH": str(Path(sys.executable).parent),
            "STREAMREC_BROKER": broker,
            "STREAMREC_HTTP_HOST": "127.0.0.1",
            "STREAMREC_HTTP_PORT": str(self.port),
        }
        del self.env["NUMBA_CACHE_DIR"]  # or every test run would compile the kernels again
        self.command = json.loads(IMAGE["ENTRYPOINT"]) + arguments

    def stats(self):
        request = urllib.request.Request(self.url + "/stats")
        request.add_header("Authorization", f"Bearer {TOKEN}")
        with HTTP.open(request, timeout=30) as response:
            return json.load(response)


def local_properties(variables, ports):
    """Turn variables into properties as Kafka's image does. LocalBroker adds the controller."""
    properties = {}
    for name, value in variables.items():
        value = re.sub(r",CONTROLLER://:\d+", "", value)
        value = re.sub(r"//[\w.]*:(\d+)", lambda port: f"//127.0.0.1:{ports[port[1]]}", value)
        properties[name.removeprefix("KAFKA_").lower().replace("_", ".")] = value
    del properties["controller.quorum.voters"], properties["log.dirs"]
    return properties


def test_compose_wants_a_token():
    result = compose_config()
    assert result.returncode
    assert "STREAMREC_HTTP_TOKEN" in result.stderr


@pytest.mark.parametrize("manifest", MANIFESTS, ids=lambda manifest: manifest["kind"])
def test_the_manifests_fit_the_kubernetes_schemas(manifest):
    assert kubernetes_validate.validate(manifest, "1.34", strict=True)


def test_the_image_and_the_pod_agree_and_run_as_no_root():
    (container,), security = POD["containers"], POD["securityContext"]
    assert IMAGE["USER"] == f"{security['runAsUser']}:{security['runAsGroup']}" == "10001:10001"
    assert container["ports"][0]["containerPort"] == int(IMAGE_ENV["STREAMREC_HTTP_PORT"])
    mounted = {mount["mountPath"] for mount in container["volumeMounts"]}
    assert IMAGE_ENV["STREAMREC_DATA_DIR"] in mounted
    assert KINDS["ConfigMap"]["data"]["STREAMREC_SNAPSHOT_URL"] in mounted
    copied = re.findall(r"^!(.+)", (ROOT / ".dockerignore").read_text(), re.MULTILINE)
    assert all((ROOT / name).exists() for name in copied)


def test_their_commands_and_variables_run(tmp_path):
    result = compose_config(STREAMREC_HTTP_TOKEN=TOKEN)
    assert result.returncode == 0, result.stderr
    services = yaml.safe_load(result.stdout)["services"]
    ports = {port: free_port() for port in ("9092", "19092")}
    variables = services["worker"]["environment"]
    inside = f"127.0.0.1:{ports[variables['STREAMREC_BROKER'].removeprefix('kafka:')]}"
    composed = Container(tmp_path, "composed", json.loads(IMAGE["CMD"]), variables, inside)
    (container,) = POD["containers"]
    variables = KINDS["ConfigMap"]["data"] | {"STREAMREC_HTTP_TOKEN": TOKEN}
    pod = Container(tmp_path, "pod", container["args"], variables, inside)

    properties = local_properties(services["kafka"]["environment"], ports)
    with (
        LocalBroker(ports["9092"], tmp_path, properties) as kafka,
        Site(kafka.address, "streamrec.", tmp_path) as site,
    ):
        site.callback(lambda: composed.stop(signal.SIGKILL))
        composed.start()
        site.send("plays", *plays(0, 100))
        settled(composed, 100)
        check = json.loads(IMAGE["HEALTHCHECK"].partition("CMD")[2])
        assert subprocess.run(check, env=composed.env).returncode == 0
        assert composed.stop() == 0
        assert subprocess.run(check, env=composed.env, capture_output=True).returncode == 1

        site.callback(lambda: pod.stop(signal.SIGKILL))
        pod.start()
        for probe in ("startupProbe", "readinessProbe", "livenessProbe"):
            assert pod.get(container[probe]["httpGet"]["path"])
        assert site.ask(user="u1", profile=True)["profile"]["plays"] == 10
        messages = [json.loads(line)["message"] for line in pod.log.splitlines()]
        assert any(message.startswith(f"restored {tmp_path}/shared") for message in messages)
