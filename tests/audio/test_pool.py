"""Stopping the processes that analyse audio."""

import subprocess
import sys
from contextlib import closing

import psutil
import pytest

from streamrec.audio import pool as pool_module
from streamrec.audio.pool import AnalysisPool
from streamrec.messages.replies import RequestError
from streamrec.messages.values import AudioSource
from streamrec.settings import Settings
from support.live import until

CLOSE_AND_EXIT = """
import atexit, multiprocessing, sys, threading, time
from streamrec.audio.pool import AnalysisPool
from streamrec.messages.values import AudioSource
from streamrec.settings import Settings

pool = AnalysisPool(Settings(), 1)
job = pool.analyse_clip(AudioSource(data=b"not sound"))
while not (job.done() if sys.argv[1] == "idle" else multiprocessing.active_children()):
    time.sleep(0.01)

@atexit.register
def report():
    others = [thread for thread in threading.enumerate() if thread != threading.main_thread()]
    print(others, multiprocessing.active_children())

pool.close()
"""


def pool_processes():
    return {child for child in psutil.Process().children() if is_spawned(child)}


def is_spawned(process):
    try:
        return "--multiprocessing-fork" in process.cmdline()
    except psutil.NoSuchProcess:
        return False


@pytest.mark.parametrize("state", ["idle", "busy"])
def test_closing_leaves_no_thread_or_process_for_the_exit_handlers(state):
    command = [sys.executable, "-c", CLOSE_AND_EXIT, state]
    result = subprocess.run(command, capture_output=True, text=True, timeout=120)
    assert (result.returncode, result.stdout, result.stderr) == (0, "[] []\n", "")


def test_a_process_that_takes_too_long_is_killed_and_replaced(monkeypatch):
    before, clip = pool_processes(), AudioSource(data=b"not sound")
    with closing(AnalysisPool(Settings(), 1)) as pool:
        with monkeypatch.context() as patch, pytest.raises(RequestError, match="crashed or hung"):
            patch.setattr(pool_module, "CLIP_TIMEOUT", 0)
            pool.analyse_clip(clip).result()
        until(lambda: pool_processes() <= before)
        with pytest.raises(RequestError, match="be decoded"):
            pool.analyse_clip(clip).result()
