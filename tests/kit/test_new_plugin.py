"""`streamrec new-plugin`."""

import json
import subprocess
import sys

import pytest

from support.live import run


def test_the_package_installs_passes_its_tests_and_is_found(tmp_path):
    assert run("new-plugin", "deep-cuts", cwd=tmp_path).returncode == 0
    package, target = tmp_path / "deep-cuts", tmp_path / "installed"
    offline = ["--no-index", "--no-deps", "--no-build-isolation", "--target", target]
    subprocess.run([sys.executable, "-m", "pip", "install", "-q", *offline, package], check=True)
    subprocess.run([sys.executable, "-m", "pytest", "-q"], cwd=package, check=True)
    plays = [{"type": "play", "user": u, "track": t} for u, t in ("ax", "ay", "bx")]
    request = {"type": "request", "id": "r", "user": "b", "recommender": "deep-cuts"}
    lines = "\n".join(map(json.dumps, [*plays, request]))
    reply = json.loads(run("replay", "-", input=lines, env={"PYTHONPATH": str(target)}).stdout)
    assert (reply["items"][0]["track"], reply["items"][0]["source"]) == ("y", "deep-cuts")


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("Deep Cuts", "lower-case"),
        ("../up", "lower-case"),
        ("cuts-", "lower-case"),
        ("popular", "taken"),
        ("plugins", "taken"),
        ("mine", "exists"),
    ],
)
def test_a_name_that_would_not_work_is_refused(tmp_path, name, cause):
    (tmp_path / "mine").mkdir()
    result = run("new-plugin", name, cwd=tmp_path)
    assert result.returncode == 1
    assert cause in result.stderr
    assert [path.name for path in tmp_path.rglob("*")] == ["mine"]
