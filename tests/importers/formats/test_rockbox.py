"""Rockbox's scrobbler log."""

from zoneinfo import ZoneInfo

import pytest

from streamrec.errors import StreamrecError
from support.importing import (
    SAMPLES,
    imported,
)


def test_a_rockbox_clock_in_local_time_needs_its_zone(write):
    log = write((SAMPLES / "rockbox.scrobbler.log").read_bytes().replace(b"/UTC", b"/UNKNOWN"))
    with pytest.raises(StreamrecError, match="--timezone"):
        imported(log, user="u")
    first = imported(log, user="u", zone=ZoneInfo("Europe/Oslo")).of("play")[0]
    assert first.time.isoformat() == "2024-03-05T19:30:00+01:00"
