"""Every built-in passes the checks that are shipped for plugin authors."""

from importlib.metadata import entry_points

import pytest

from streamrec.host.discovery import discover
from streamrec.settings import Settings
from streamrec.testing import CHECKS, follows_taste

NAMES = [
    point.name
    for point in entry_points(group="streamrec")
    if point.module.startswith("streamrec_plugins.")
]
ASKS = {"mrapp": ["cb"]}


def load(name):
    return discover(Settings()).recommenders[name]


@pytest.mark.parametrize("check", CHECKS)
@pytest.mark.parametrize("name", NAMES)
def test_a_built_in_passes(name, check):
    check(load(name), beside=ASKS.get(name, ()))


@pytest.mark.parametrize("name", [name for name in NAMES if name != "popular"])
def test_a_personal_one_follows_taste(name):
    follows_taste(load(name), beside=ASKS.get(name, ()))


def test_a_chart_does_not():
    with pytest.raises(AssertionError, match="fit the taste"):
        follows_taste(load("popular"))
