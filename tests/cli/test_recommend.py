"""`streamrec recommend` against a real worker, and the help that every command gives."""

import json
import signal
import subprocess
import sys
import threading
from pathlib import Path

import pytest
import typer.main

from streamrec.cli import app
from streamrec.system import free_port
from support.live import run

COMMANDS = typer.main.get_command(app).commands
TITLE = "[bold]:cat: \x1b[31mжд\u200cж"


@pytest.fixture(scope="module")
def recommend(served):
    tracks = [
        {"track": f"t{n}", "artist": f"a{n % 3}", "tags": [f"g{n % 2}"], "explicit": n >= 6}
        for n in range(12)
    ]
    served.send("tracks", *tracks, {"track": "t0", "title": TITLE, "countries": ["SE"]})
    served.send("plays", *({"user": "crowd", "track": f"t{n}"} for n in range(12)))
    served.send("plays", {"user": "ana", "track": "t1"})
    served.workers[0].wait_for(track=13, play=13)
    return lambda *options, **more: run("recommend", *options, *served.options, **more)


@pytest.mark.parametrize(
    ("options", "numbers"),
    [
        ("ana --tag g1 --not-artist a0 --heard exclude", {5, 7, 11}),
        ("--artist a0 --artist a1 --not-tag g1 --clean --country DE", {4}),
        ("--candidate t2 --candidate t3 --candidate t4 --exclude t3", {2, 4}),
        ("--seed t5 --count 20 --max-per-artist 0", set(range(12)) - {5}),
    ],
)
def test_options_become_the_requests_rules(recommend, options, numbers):
    reply = json.loads(recommend(*options.split(), "--json").stdout)
    assert {item["track"] for item in reply["items"]} == {f"t{n}" for n in numbers}


def test_the_table_shows_users_text_as_text(recommend):
    options = ["ana", "--candidate", "t0", "--ratings", "--profile", "--context", "mood=a=b"]
    output = recommend(*options).stdout
    assert "[bold]:cat:  [31mжд\u200cж" in output
    assert all(word in output for word in ("Rating", "Plays", "mood=a=b"))
    assert "[31m????" in recommend(*options, env={"PYTHONIOENCODING": "ascii"}).stdout


def one_line(result):
    assert (result.returncode, result.stdout, result.stderr.count("\n")) == (1, "", 1), result
    return result.stderr


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--recommender", "nope"], "choose from blend"),
        (["--context", "running"], "KEY=VALUE"),
        ([""], "user"),
        (["\udcff"], "bad request"),
    ],
)
def test_a_bad_request_is_one_line(recommend, options, cause):
    assert cause in one_line(recommend(*options))


def test_no_broker_and_no_worker_are_one_line_each(site):
    assert "streamrec up" in one_line(run("recommend", "--broker", f"127.0.0.1:{free_port()}"))
    assert run("topics", "--create", *site.options).returncode == 0
    assert "streamrec worker" in one_line(run("recommend", "ana", *site.options))


def test_a_stalled_worker_is_waited_for(recommend, served):
    process = served.workers[0].process
    process.send_signal(signal.SIGSTOP)
    threading.Timer(4.5, process.send_signal, [signal.SIGCONT]).start()
    assert len(json.loads(recommend("--count", "2", "--json").stdout)["items"]) == 2


def test_help_loads_nothing_heavy():
    code = "import sys, streamrec.cli; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"numpy", "aiokafka", "aiohttp", "pyarrow", "faust"} & set(loaded)


@pytest.mark.parametrize("name", COMMANDS)
def test_each_command_and_option_is_described(name):
    page = (Path(__file__).parents[2] / "docs/commands.md").read_text()
    assert f"| `{name}" in page
    assert COMMANDS[name].help
    assert [option.name for option in COMMANDS[name].params if not option.help] == []


@pytest.mark.parametrize(
    ("words", "completion"), [("rec", "recommend"), ("recommend --heard e", "exclude")]
)
def test_bash_completes(words, completion):
    shell = {"_STREAMREC_COMPLETE": "complete_bash", "COMP_WORDS": f"streamrec {words}"}
    result = run(env=shell | {"COMP_CWORD": str(len(words.split()))})
    assert result.stdout.split() == [completion]
