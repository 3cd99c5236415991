"""Every built-in passes the checks that are shipped for plugin authors."""

from importlib.metadata import entry_points

import pytest

from streamrec.plugin.discovery import discover
from streamrec.settings import Settings
from streamrec.testing import CHECKS, follows_taste

NAMES = [
    point.name
    for point in entry_points(group="streamrec")
    if point.module.startswith("streamrec_plugins.")
]
ASKS = {"mrapp": ["cb"]}


@pytest.mark.parametrize("check", [*CHECKS, follows_taste])
@pytest.mark.parametrize("name", NAMES)
def test_a_built_in_passes(name, check):
    kind = discover(Settings()).recommenders[name]
    if (name, check) == ("popular", follows_taste):
        with pytest.raises(AssertionError, match="fit the taste"):
            check(kind)
    else:
        check(kind, beside=ASKS.get(name, ()))
