"""`import` and `replay`, run as people run them."""

import json
import random
import re
from pathlib import Path

import pytest

from streamrec.importers.columns import FIELDS, key
from streamrec.system import free_port
from support.importing import EXPECTED, SAMPLES, decoded, imported, songs_played
from support.live import run

MESSAGES = [
    {"type": "play", "user": "ana", "track": "late", "time": 1700000900},
    {"type": "request", "id": "first", "count": 5},
    {"type": "rating", "user": "ana", "track": "x", "rating": 11},
    {"type": "play", "user": "ana", "track": "y", "time": "2099-01-01T00:00:00Z"},
    {"type": "play", "user": "ana"},
    {"type": "play", "user": "bo", "track": "early", "time": 1700000000},
    {"type": "request", "id": "second", "count": 5},
]
LINES = "".join(json.dumps(message) + "\n" for message in MESSAGES)


def test_the_machines_zone_and_locale_change_nothing():
    env = {"TZ": "Asia/Kathmandu", "LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    done = run("import", SAMPLES, "--user", "ana", "--print", env=env, encoding="utf-8")
    events = decoded(line.encode() for line in done.stdout.splitlines())
    for user in ("ana", "007", "user_000001"):
        assert songs_played([e for e in events if getattr(e, "user", user) == user]) == EXPECTED


@pytest.mark.parametrize(
    "content", [LINES, LINES.encode("utf-16"), json.dumps(MESSAGES).replace("}, ", "},\n")]
)
def test_messages_keep_their_order_and_impossible_ones_are_not_published(write, content):
    result = imported(write(content))
    assert [play.track for play in result.events] == ["late", "early"]
    assert [report[:3] for report in result.reports] == ["3: ", "4: ", "5: "]
    assert result.tally.summary("kept") == "7 read: 2 kept, 2 left out (2 requests), 3 rejected"


@pytest.mark.parametrize("first", ['{"type": "play",', "[1, 2", "# my plays", "{"])
def test_a_bad_first_line_costs_only_itself(write, first):
    result = imported(write(f"{first}\n{LINES}"))
    assert [play.track for play in result.events] == ["late", "early"]
    assert result.reports[0].startswith("1: ")


def test_the_manuals_example_and_its_column_names(write):
    manual = (Path(__file__).parents[2] / "docs/importing.md").read_text("utf-8")
    table, printed = (manual.split(f"```{kind}\n")[1].split("```")[0] for kind in ("csv", "json"))
    assert run("import", write(table), "--print", encoding="utf-8").stdout == printed
    rows = dict(re.findall(r"^\| `(\w+)` \| (`.*?) \|", manual, re.MULTILINE))
    assert rows.keys() == FIELDS.keys()
    for field, names in rows.items():
        assert set(map(key, names.split(","))) <= set(FIELDS[field])


def test_a_stray_byte_costs_one_message(write):
    line = '{"type": "play", "user": "Zoë", "track": "t"}\n'
    result = imported(write(line.encode("latin-1") + line.encode()))
    assert [play.user for play in result.events] == ["Zoë"]
    assert "not UTF-8" in result.reports[0]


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


def test_importing_again_changes_nothing_and_an_export_comes_back(site, write):
    worker, ratings = site.worker(), write("track,rating\nt1,4\n")
    for _ in range(2):
        done = run("import", SAMPLES / "rockbox.scrobbler.log", "--user", "ana", *site.options)
        assert "6 read: 6 published, 0 left out, 0 rejected" in done.stderr
    run("import", ratings, "--user", "ana", *site.options)
    worker.wait(lambda: worker.stats()["duplicates"] == 6)
    assert worker.wait_for(rating=1)["events"]["play"] == 6
    export = run("export", "ana", "--http-port", worker.port, encoding="utf-8").stdout
    again = imported(write(export, "export"))
    assert len(again.events) == 7
    assert again.events == decoded(line.encode() for line in export.splitlines())


@pytest.mark.parametrize("piped", [False, True])
def test_replay_answers_each_request_in_its_place(write, piped):
    done = run("replay", "-" if piped else write(LINES), "--user", "ana", input=LINES)
    replies = list(map(json.loads, done.stdout.splitlines()))
    listed = [(reply["id"], {item["track"] for item in reply["items"]}) for reply in replies]
    assert listed == [("first", {"late"}), ("second", {"late", "early"})]
    assert all(f"line {line}: " in done.stderr for line in (3, 4, 5))


def test_one_listeners_export_brings_back_favourites_that_they_stopped_playing(write):
    def plays(titles, start):
        draw = random.Random(start).choice
        return [f"{(t := draw(titles))} band,,{t},{start + 3600 * n}\n" for n in range(200)]

    old, new = ([f"{word} {n}" for n in range(10)] for word in ("Old", "New"))
    once = [f"Other {n},,Once {n},{1590000000 + n}\n" for n in range(30)]
    export = write("".join(once + plays(old, 1600000000) + plays(new, 1700000000)))
    shown = run("replay", export, "--user", "ana").stdout
    assert sum(f" {title} band" in shown for title in old) >= 8


def test_replay_asks_whose_list_to_show(write):
    done = run("replay", write("user,track\nana,a\nbo,b\n"), "--user", "cy")
    assert done.returncode == 1 and "cy is not in the files" in done.stderr
