"""Standard output holds results alone."""

import json

import pytest

from support.live import run

CHATTY = """
from streamrec import Recommender, hookimpl

print("chat on import")

class Chatty(Recommender):
    name = "chatty"

    def learn_one(self, event):
        print("chat on learning")

    def recommend(self, query):
        print("chat on asking")

@hookimpl
def streamrec_recommenders():
    return [Chatty]
"""


@pytest.mark.parametrize(
    "command", ["replay plays.csv", "replay ask.jsonl", "evaluate plays.csv", "plugins"]
)
def test_what_a_plugin_prints_goes_to_standard_error(tmp_path, command):
    rows = "".join(f"ana,t{n % 7},{1700000000 + 60 * n}\n" for n in range(200))
    (tmp_path / "plays.csv").write_text(f"user,track,time\n{rows}")
    (tmp_path / "ask.jsonl").write_text('{"type": "request", "id": "r"}')
    (tmp_path / "chatty.py").write_text(CHATTY)
    done = run(*command.split(), "--plugin", "chatty.py", "--json", cwd=tmp_path)
    assert json.loads(done.stdout)
    assert "chat on import" in done.stderr
