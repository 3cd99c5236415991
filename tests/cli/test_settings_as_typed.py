"""Settings as people type them, and what the commands let slip when they fail."""

import logging
import os
import subprocess
from pathlib import Path

import pytest

from streamrec.cli.common.logs import _Formatter
from streamrec.errors import StreamrecError
from streamrec.settings import Settings, load_settings
from support.importing import SAMPLES
from support.live import STREAMREC, run


@pytest.fixture(autouse=True)
def empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_a_home_folder_a_keyword_in_capitals_and_a_trailing_comma(monkeypatch):
    monkeypatch.setenv("HOME", "/home/ana")
    monkeypatch.setenv("STREAMREC_LOG_LEVEL", "DEBUG")
    monkeypatch.setenv("STREAMREC_DISABLE", "cb, cf,")
    Path("streamrec.toml").write_text(
        'data_dir = "~/state"\nplugins = ["~/mine.py", "a.module"]\nsnapshot_url = "s3://b/~x"'
    )
    settings = load_settings()
    assert (settings.data_dir, settings.snapshot_url) == ("/home/ana/state", "s3://b/~x")
    assert settings.plugins == ("/home/ana/mine.py", "a.module")
    assert (settings.log_level, settings.disable) == ("debug", ("cb", "cf"))


@pytest.mark.parametrize(
    ("name", "value"),
    [("rating_max", "inf"), ("taste_half_life_days", "inf"), ("broker", "kafka:99999")],
)
def test_an_impossible_number_is_named(name, value):
    with pytest.raises(StreamrecError, match=name):
        load_settings(**{name: value})


def test_a_password_in_a_url_is_not_repeated():
    done = run("export", "ana", "--url", "http://me:hunter2@127.0.0.1:1")
    assert done.returncode == 1 and "hunter2" not in done.stderr


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="there is no /dev/full")
def test_a_full_disk_is_an_error_in_one_line():
    with Path("/dev/full").open("wb") as full:
        done = subprocess.run(
            [*STREAMREC, "import", SAMPLES / "spreadsheet.csv", "--print"],
            stdout=full,
            stderr=subprocess.PIPE,
            text=True,
            env={name: text for name, text in os.environ.items() if name != "PYTHONUNBUFFERED"},
        )
    assert done.returncode and "No space" in done.stderr and "Traceback" not in done.stderr


def test_users_text_in_a_traceback_cannot_drive_the_terminal():
    fault = (KeyError, ValueError("\x1b[2J"), None)
    record = logging.LogRecord("streamrec", logging.ERROR, "", 0, "failed", (), fault)
    assert _Formatter(Settings()).format(record).endswith("failed\nValueError:  [2J")
