"""The examples in the client, HTTP and command pages, run as written but for their addresses."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

from support.live import need

DOCS = Path(__file__).parents[2] / "docs"


def outputs(served, page, language, interpreter):
    text = (DOCS / page).read_text().replace("127.0.0.1:9092", served.broker)
    text = text.replace("http://127.0.0.1:8080", served.workers[0].url)
    env = os.environ | {"STREAMREC_BROKER": served.broker, "STREAMREC_PREFIX": served.prefix}
    env |= {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{env['PATH']}", "no_proxy": "*"}
    return [
        subprocess.check_output([*interpreter, code], text=True, env=env, timeout=200)
        for code in re.findall(rf"```{language}\n(.*?)```", text, re.DOTALL)
    ]


def test_python(served):
    blocking, asynchronous = outputs(served, "clients.md", "python", [sys.executable, "-c"])
    assert blocking.startswith("Salt Road ")
    assert asynchronous.startswith("ana ")


def test_curl(served):
    need("curl")
    (output,) = outputs(served, "http.md", "sh", ["sh", "-ec"])
    reply = json.loads(output.removeprefix('{"accepted":3}'))
    assert reply["items"][0]["title"] == "Salt Road"


def test_commands(served):
    (output,) = outputs(served, "commands.md", "sh", ["sh", "-ec"])
    assert json.loads(output.splitlines()[-1])["status"] == "ok"
