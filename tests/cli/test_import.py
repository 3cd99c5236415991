"""`streamrec import`, run as people run it."""

import re
from pathlib import Path

import pytest

from streamrec.importers.columns import FIELDS, normalise
from streamrec.system import free_port
from support.importing import (
    EXPECTED,
    SAMPLES,
    decoded,
    imported,
    songs_played,
    write_file,
)
from support.live import run


def test_the_machines_zone_and_locale_change_nothing():
    env = {"TZ": "Asia/Kathmandu", "LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    done = run("import", SAMPLES, "--user", "ana", "--print", env=env, encoding="utf-8")
    events = decoded(line.encode() for line in done.stdout.splitlines())
    for user in ("ana", "007", "user_000001"):
        assert songs_played([e for e in events if getattr(e, "user", user) == user]) == EXPECTED


def test_the_manuals_example_and_its_column_names(tmp_path):
    manual = (Path(__file__).parents[2] / "docs/importing.md").read_text("utf-8")
    table, printed = (manual.split(f"```{kind}\n")[1].split("```")[0] for kind in ("csv", "json"))
    assert run("import", write_file(tmp_path, table), "--print", encoding="utf-8").stdout == printed
    rows = dict(re.findall(r"^\| `(\w+)` \| (`.*?) \|", manual, re.MULTILINE))
    assert rows.keys() == FIELDS.keys()
    for field, names in rows.items():
        assert set(map(normalise, names.split(","))) <= set(FIELDS[field])


@pytest.mark.parametrize(
    ("arguments", "content", "cause"),
    [
        (["--print"], "user,track,time\n", "nothing to import"),
        (["--print", "--timezone", "Mars"], "", "--timezone Mars"),
        (["--print", "--encoding", "hex"], "", "--encoding hex"),
        (["--print", "--map", "who=A"], "", "The fields are user, track"),
        (["--broker", f"127.0.0.1:{free_port()}"], "user,track\na,b\n", "Kafka"),
    ],
)
def test_errors_are_one_line(arguments, content, cause):
    done = run("import", "-", *arguments, input=content)
    assert done.returncode == 1 and cause in done.stderr.splitlines()[-1]
    assert "Traceback" not in done.stderr


def test_importing_again_changes_nothing_and_an_export_comes_back(site, tmp_path):
    worker, ratings = site.worker(), write_file(tmp_path, "track,rating\nt1,4\n")
    for _ in range(2):
        done = run("import", SAMPLES / "rockbox.scrobbler.log", "--user", "ana", *site.options)
        assert "6 read: 6 published, 0 left out, 0 rejected" in done.stderr
    run("import", ratings, "--user", "ana", *site.options)
    worker.wait(lambda: worker.stats()["duplicates"] == 6)
    assert worker.wait_for(rating=1)["events"]["play"] == 6
    export = run("export", "ana", "--http-port", worker.port, encoding="utf-8").stdout
    again = imported(write_file(tmp_path, export, "export"))
    assert len(again.events) == 7
    assert again.events == decoded(line.encode() for line in export.splitlines())
