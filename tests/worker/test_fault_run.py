"""Short forms of the fault and memory benchmarks."""

import json
import os
import subprocess
import sys
from pathlib import Path

from support.faults import LEAN

BENCHMARKS = Path(__file__).parents[2] / "benchmarks"


def benchmark(script, arguments, **env):
    command = [sys.executable, BENCHMARKS / script, *arguments.split()]
    result = subprocess.run(command, capture_output=True, text=True, env=os.environ | env)
    assert result.returncode == 0, result.stdout + result.stderr
    return json.loads(result.stdout)


def test_random_kills_change_no_count_and_lose_no_request():
    result = benchmark("faults.py", "--events 40000 --kills 4", STREAMREC_DISABLE=LEAN["disable"])
    assert result["kills"] == {"broker": 1, "worker": 2, "worker and its disk": 1}
    assert result["differences"] == [[], [], []]
    assert result["replay"]["duplicates"] > 0
    assert sum(result["replies"].values()) == result["requests"] == 400


def test_memory_levels_off_and_strangers_add_none():
    result = benchmark("memory.py", "--events 400000 --listeners 300 --requests 2000")
    assert result["listeners"] == [300, 300]
    assert result["mb_after_requests"][-1] < 1.1 * result["mb_after_events"][4]
