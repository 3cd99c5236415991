"""The plugins that docs/plugins.md shows, run as they are written."""

import inspect
import json
import re
from pathlib import Path

import pytest

import streamrec
from streamrec import toolkit
from streamrec.host.discovery import discover
from streamrec.settings import Settings
from streamrec.testing import CHECKS, Sandbox
from support.live import run

ROOT = Path(__file__).parents[2]
PAGE = (ROOT / "docs/plugins.md").read_text()
EXAMPLE = ROOT / "examples/new_releases.py"


def block_with(text):
    return next(b for b in re.findall(r"```python\n(.*?)```", PAGE, re.DOTALL) if text in b)


def load(path, name):
    return discover(Settings(plugins=(str(path),))).recommenders[name]


def written(folder, text, name):
    (path := folder / f"{name}.py").write_text(block_with(text))
    return path


def test_the_first_example_runs_from_the_command_line(tmp_path):
    plugin = written(tmp_path, "class MostSkipped", "most_skipped")
    plays = [
        {"type": "play", "user": u, "track": t, "skipped": True} for u, t in ("ax", "by", "cy")
    ]
    request = {"type": "request", "id": "r", "recommender": "most-skipped"}
    lines = "\n".join(map(json.dumps, [*plays, request]))
    reply = json.loads(run("replay", "-", "--plugin", plugin, input=lines).stdout)
    assert [(item["track"], item["score"]) for item in reply["items"]] == [("y", 2), ("x", 1)]


@pytest.mark.parametrize("check", CHECKS)
def test_each_example_passes(check, tmp_path):
    check(load(written(tmp_path, "class MostSkipped", "most_skipped"), "most-skipped"))
    check(load(written(tmp_path, "class Finished", "finished"), "finished"))
    check(load(EXAMPLE, "new-releases"))


def test_the_page_quotes_the_tutorials_file():
    assert block_with("class NewReleases") in EXAMPLE.read_text()


def test_the_pages_own_test_passes():
    names = {"NewReleases": load(EXAMPLE, "new-releases")}
    exec(block_with("import CHECKS").replace("from new_releases import NewReleases", ""), names)
    names["test_the_listeners_artist_comes_first"]()


def test_a_release_is_new_from_its_day_until_the_configured_age():
    sandbox = Sandbox(load(EXAMPLE, "new-releases"), config={"days": 200})
    dates = {
        "year": 2024,
        "month": "2024-03",
        "moment": "2024-05-01T10:00:00Z",
        "old": "2023-01-01",
        "announced": "2024-07-01",
        "impossible": "2024-13-40",
        "retracted": "2024-05-05",
    }
    sandbox.send(*({"type": "track", "track": t, "released": d} for t, d in dates.items()))
    sandbox.send({"type": "track", "track": "retracted", "unset": ["released"]})
    assert sandbox.tracks(time="2024-06-01T00:00:00Z") == ["moment", "month", "year"]


def test_the_page_names_the_whole_api():
    names = set(toolkit.__all__)
    for kind in ("Recommender", "Query", "Batch", "Listen", "Scores", "Sound"):
        home = getattr(streamrec, kind)
        names |= {*vars(home), *inspect.get_annotations(home)}
    quoted = set(re.findall(r"\w+", " ".join(re.findall(r"`([^`\n]+)`", PAGE))))
    hosts_own = {"of_listeners_below"}
    assert {name for name in names if not name.startswith("_")} - quoted - hosts_own == set()
