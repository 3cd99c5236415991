"""The examples, run by their real tools. Several instances start cold at once, and each must get
its own first reply."""

import json
import os
import shutil
import subprocess
from pathlib import Path

import jsonschema
import pytest
from confluent_kafka.admin import AdminClient, NewTopic

from support.live import need

ROOT = Path(__file__).parents[2]
QUICK_START = ["-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC"]
USERS = ("ana", "ben", "cat")


@pytest.fixture(scope="module")
def stocked(served):
    admin = AdminClient({"bootstrap.servers": served.broker, "log_level": 0})
    topics = [NewTopic(served.prefix + n, 2) for n in ("recommendations.spring", "requests.reply")]
    for made in admin.create_topics(topics).values():
        made.result()
    served.send("plays", *({"user": "crowd", "track": f"t{n}"} for n in range(20)))
    served.workers[0].wait_for(play=20)
    return served


def built(example, tmp_path_factory, *command):
    """Return a copy of an example's folder, after running a command in it."""
    folder = tmp_path_factory.mktemp(example)
    shutil.copytree(ROOT / "examples" / example, folder, dirs_exist_ok=True)
    env = {"MAVEN_OPTS": " ".join(QUICK_START)} | os.environ
    result = subprocess.run(command, cwd=folder, env=env, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr
    return folder


@pytest.fixture(scope="module")
def java(tmp_path_factory):
    need("javac")
    goals = ["compile", "dependency:copy-dependencies"]
    folder = built("java", tmp_path_factory, need("mvn"), "--batch-mode", "--quiet", *goals)
    path = f"{folder}/target/classes:{folder}/target/dependency/*"
    return [need("java"), *QUICK_START, "-cp", path]


@pytest.fixture(scope="module")
def node(tmp_path_factory):
    options = ["--prefer-offline", "--no-audit", "--no-fund", "--ignore-scripts"]
    return built("node", tmp_path_factory, need("npm"), "install", *options, "@asyncapi/specs@6")


def check_instances(site, name, command, track=None):
    users = [f"{name}-{user}" for user in USERS]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    instances = [
        subprocess.Popen(
            [*command, site.broker, site.prefix, user, *filter(None, [track])], **pipes
        )
        for user in users
    ]
    for instance in instances:
        site.callback(instance.kill)
    for user, instance in zip(users, instances, strict=True):
        output, errors = instance.communicate(timeout=120)
        assert instance.returncode == 0, errors
        reply = json.loads(output)
        assert (reply["user"], len(reply["items"])) == (user, 10)
        # On a loaded machine the play may come after `wait_ms`, and then the reply says so.
        if track and reply["status"] != "degraded":
            assert reply["profile"]["recent"] == [track]


def test_plain_java(stocked, java):
    check_instances(stocked, "java", [*java, "Plain"], "t1")


def test_springs_replying_kafka_template(stocked, java):
    check_instances(stocked, "spring", [*java, "Spring"])


def test_node(stocked, node):
    check_instances(stocked, "node", [need("node"), node / "plain.js"], "t1")


def test_nestjs(stocked, node):
    check_instances(stocked, "nest", [need("node"), node / "nest.js"])


def test_kcat(stocked):
    need("kcat")
    check_instances(stocked, "kcat", [ROOT / "examples/kcat.sh"], "t1")


def test_the_asyncapi_file_fits_the_official_schema(node):
    official = node / "node_modules/@asyncapi/specs/schemas/3.0.0-without-$id.json"
    document = json.loads((ROOT / "docs/schemas/asyncapi.json").read_text())
    jsonschema.Draft7Validator(json.loads(official.read_text())).validate(document)
