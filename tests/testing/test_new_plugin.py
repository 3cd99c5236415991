"""`streamrec new-plugin`."""

import subprocess
import sys

import msgspec
import pytest

from streamrec.demo.simulation import SimulatedService
from support.live import run


def test_the_package_installs_passes_its_tests_and_is_evaluated(tmp_path):
    assert run("new-plugin", "deep-cuts", cwd=tmp_path).returncode == 0
    package, target = tmp_path / "deep-cuts", tmp_path / "installed"
    offline = ["--no-index", "--no-deps", "--no-build-isolation", "--target", target]
    subprocess.run([sys.executable, "-m", "pip", "install", "-q", *offline, package], check=True)
    subprocess.run([sys.executable, "-m", "pytest", "-q"], cwd=package, check=True)
    plays = SimulatedService(20).plays(600, until=1.7e9)
    (tmp_path / "plays.jsonl").write_bytes(msgspec.json.Encoder().encode_lines(plays))
    scoring = ["evaluate", "plays.jsonl", "--questions", "20"]
    result = run(*scoring, cwd=tmp_path, env={"PYTHONPATH": str(target)})
    assert "deep-cuts" in result.stdout, result.stderr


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
