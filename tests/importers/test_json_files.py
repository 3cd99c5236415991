"""Files of messages, and other JSON records."""

import json

import pytest

from streamrec.importers import json_files
from support.importing import (
    MESSAGE_LINES,
    MESSAGES,
    imported,
)


@pytest.mark.parametrize(
    "content",
    [MESSAGE_LINES, MESSAGE_LINES.encode("utf-16"), json.dumps(MESSAGES).replace("}, ", "},\n")],
)
def test_messages_keep_their_order_and_impossible_ones_are_not_published(write, content):
    result = imported(write(content))
    assert [play.track for play in result.events] == ["late", "early"]
    assert [report[:3] for report in result.errors] == ["3: ", "4: ", "5: "]
    assert result.report.summary("kept") == "7 read: 2 kept, 2 left out (2 requests), 3 rejected"


@pytest.mark.parametrize("first", ['{"type": "play",', "[1, 2", "# my plays", "{"])
def test_a_bad_first_line_costs_only_itself(write, first):
    result = imported(write(f"{first}\n{MESSAGE_LINES}"))
    assert [play.track for play in result.events] == ["late", "early"]
    assert result.errors[0].startswith("1: ")


def test_a_stray_byte_costs_one_message(write):
    line = '{"type": "play", "user": "Zoë", "track": "t"}\n'
    result = imported(write(line.encode("latin-1") + line.encode()))
    assert [play.user for play in result.events] == ["Zoë"]
    assert "not UTF-8" in result.errors[0]


def test_json_records_keep_what_their_wrappers_say_and_none_is_lost(write):
    nested = [{"user": user, "plays": [{"track": "a"}]} for user in ("ana", "bo")]
    deep = {"user": "cy", "track": "b", "events": [], "x": json.loads("[" * 600 + "]" * 600)}
    plays = imported(write(json.dumps([*nested, deep])), default_user="me").events
    assert [play.user for play in plays] == ["ana", "bo", "cy"]


def test_a_long_json_array_is_read_incrementally_with_its_lines(write, monkeypatch):
    monkeypatch.setattr(json_files, "READ_SIZE", 7)
    rows = [{"user": "u", "track": f"t{n}", "rating": 9 if n == 2 else 3} for n in range(4)]
    result = imported(write(json.dumps(rows, indent=1)[:-12]))
    assert [rating.track for rating in result.events] == ["t0", "t1"]
    assert [report[:16] for report in result.errors] == ["12: `rating` '9'", "20: the JSON is "]
