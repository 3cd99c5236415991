"""What the README and the first page of the manual tell a newcomer to do."""

import json
import os
import re
import shlex
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

from streamrec.system import free_port
from support.live import run

ROOT = Path(__file__).parents[2]


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)


def test_the_demo_shows_answers_changing_and_ends_by_itself(tmp_path):
    site = {"STREAMREC_SNAPSHOT_URL": str(tmp_path), "STREAMREC_HTTP_TOKEN": "t" * 16}
    result = run("demo", cwd=tmp_path, env=site)
    assert result.returncode == 0, result.stderr
    for words in ("simulated", "those plays counted", "often follows", "five seconds of", "Done."):
        assert words in result.stdout
    assert "Traceback" not in result.stderr
    assert list(tmp_path.iterdir()) == []


def test_the_conversation_in_the_manual_gives_the_reply_shown():
    result = run("replay", "-", input=blocks("docs/messages.md", "jsonl")[0])
    reply, shown = json.loads(result.stdout), json.loads(blocks("docs/messages.md", "json")[0])
    shown["items"][0]["score"] = pytest.approx(shown["items"][0]["score"], abs=0.01)
    assert reply == shown


def test_the_readmes_program_runs_against_a_worker(served):
    env = os.environ | {"STREAMREC_BROKER": served.broker, "STREAMREC_PREFIX": served.prefix}
    command = [sys.executable, "-c", blocks("README.md", "python")[0]]
    assert subprocess.check_output(command, env=env, text=True).startswith("salt-road ")


def test_every_link_in_the_docs_leads_to_a_file():
    for page in [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")]:
        for target in re.findall(r"\]\((?!https?:|#)([^)#]+)", page.read_text()):
            assert (page.parent / target).exists(), f"{page.name}: {target}"


def test_the_wheel_holds_every_file_of_both_packages(tmp_path):
    build = f"-m hatchling build --target wheel --directory {shlex.quote(str(tmp_path))}"
    subprocess.run([sys.executable, *shlex.split(build)], cwd=ROOT, check=True)
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        packed = {name for name in wheel.namelist() if ".dist-info/" not in name}
    assert packed == {
        path.relative_to(package.parent).as_posix()
        for package in (ROOT / "streamrec", ROOT / "plugins" / "streamrec_plugins")
        for path in package.rglob("*")
        if path.is_file() and "__pycache__" not in path.parts
    }


def test_plugins_lists_the_built_ins_without_a_worker():
    reports = json.loads(run("plugins", "--json", "--http-port", free_port()).stdout)
    names = {"popular", "sequence", "cb", "cf", "mrapp", "gmm", "cluster"}
    assert {report["name"] for report in reports if report["status"] == "installed"} == names
