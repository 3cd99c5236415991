"""One real Kafka broker for the whole run. Each test has a prefix, and so topics, of its own."""

import os
import uuid

import pytest
from hypothesis import settings

for variable in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"):
    os.environ.setdefault(variable, "1")

settings.register_profile("quick", max_examples=40, deadline=None, derandomize=True, database=None)
settings.load_profile("quick")


@pytest.fixture(autouse=True)
def no_outside_settings(monkeypatch):
    for name in list(os.environ):
        if name.startswith("STREAMREC_"):
            monkeypatch.delenv(name)


@pytest.fixture(scope="session")
def broker(tmp_path_factory):
    """The address of the shared broker."""
    from streamrec.broker.local import LocalBroker
    from streamrec.system import free_port

    with LocalBroker(free_port(), tmp_path_factory.mktemp("broker")) as kafka:
        yield kafka.address


@pytest.fixture
def site(broker, tmp_path):
    """Topics of the test's own, with ways to start workers and to act as a stock client."""
    from support.live import Site

    with Site(broker, f"t{uuid.uuid4().hex[:8]}.", tmp_path) as site:
        yield site


@pytest.fixture(scope="module")
def served(broker, tmp_path_factory):
    """A site whose one worker, `served.workers[0]`, is ready and shared by the module's tests."""
    from support.live import Site

    with Site(broker, f"m{uuid.uuid4().hex[:8]}.", tmp_path_factory.mktemp("site")) as site:
        site.worker()
        yield site


def pytest_sessionfinish(session):
    """CI installs every outside program, so a skip there is a failure."""
    reporter = session.config.pluginmanager.get_plugin("terminalreporter")
    if os.environ.get("NO_SKIPS") and reporter and reporter.stats.get("skipped"):
        session.exitstatus = pytest.ExitCode.TESTS_FAILED
