"""`streamrec replay`, run as people run it."""

import json
import random

import pytest

from support.importing import (
    MESSAGE_LINES,
    write_file,
)
from support.live import run


@pytest.mark.parametrize("piped", [False, True])
def test_replay_answers_each_request_in_its_place(tmp_path, piped):
    done = run(
        "replay",
        "-" if piped else write_file(tmp_path, MESSAGE_LINES),
        "--user",
        "ana",
        input=MESSAGE_LINES,
    )
    replies = list(map(json.loads, done.stdout.splitlines()))
    listed = [(reply["id"], {item["track"] for item in reply["items"]}) for reply in replies]
    assert listed == [("first", {"late"}), ("second", {"late", "early"})]
    assert all(f"line {line}: " in done.stderr for line in (3, 4, 5))


def test_one_listeners_export_brings_back_favourites_that_they_stopped_playing(tmp_path):
    def plays(titles, start):
        draw = random.Random(start).choice
        return [f"{(t := draw(titles))} band,,{t},{start + 3600 * n}\n" for n in range(200)]

    old, new = ([f"{word} {n}" for n in range(10)] for word in ("Old", "New"))
    once = [f"Other {n},,Once {n},{1590000000 + n}\n" for n in range(30)]
    export = write_file(tmp_path, "".join(once + plays(old, 1600000000) + plays(new, 1700000000)))
    shown = run("replay", export, "--user", "ana").stdout
    assert sum(f" {title} band" in shown for title in old) >= 8


def test_replay_asks_whose_list_to_show(tmp_path):
    done = run("replay", write_file(tmp_path, "user,track\nana,a\nbo,b\n"), "--user", "cy")
    assert done.returncode == 1 and "cy is not in the files" in done.stderr
