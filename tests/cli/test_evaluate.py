"""`evaluate` from a file to its table, its JSON and its report in a browser."""

import json

import pytest
from playwright.sync_api import sync_playwright

from support.live import need, run

PLUGIN = """
from streamrec import Recommender, hookimpl

class Always(Recommender):
    name = "always-t0"

    def recommend(self, query):
        return ["t0"]

@hookimpl
def streamrec_recommenders():
    return [Always]
"""


@pytest.fixture(scope="module")
def evaluated(tmp_path_factory):
    """Six listeners go round the same twenty tracks, and a seventh joins at the end."""
    folder = tmp_path_factory.mktemp("evaluate")
    rows = [(f"u{n % 6}", n // 6 % 20) for n in range(540)] + [("new", n) for n in range(20)]
    lines = [f"{user},t{track},{1700000000 + 60 * n}\n" for n, (user, track) in enumerate(rows)]
    (folder / "<i>plays.csv").write_text("user,track,time\n" + "".join(lines))
    (folder / "always.py").write_text(PLUGIN)
    done = run("evaluate", "<i>plays.csv", "--plugin", "always.py", "--count", 2, cwd=folder)
    assert done.returncode == 0, done.stderr
    return done.stdout, folder


def test_every_recommender_is_scored_beside_the_baselines(evaluated):
    table, folder = evaluated
    results = json.loads((folder / "evaluation.json").read_bytes())
    scores = results["recommenders"]
    assert {"blend", "popular", "sequence", "always-t0"} <= scores.keys()
    assert results["baselines"]["what followed last time"]["repeats"]["mrr"] == 1
    assert scores["blend"]["next"]["hit_rate"] > 0.9 > scores["always-t0"]["next"]["hit_rate"]
    assert scores["blend"]["discoveries"]["questions"] == 20
    for word in ("Next track", "Repeats", "Discoveries", "always-t0", "baseline: play it again"):
        assert word in table


@pytest.fixture
def page():
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=need("chromium"))
        yield browser.new_page(viewport={"width": 390, "height": 800})
        browser.close()


def test_the_report_needs_no_other_file_and_fits_a_phone(evaluated, page):
    requested = []
    page.on("request", lambda request: requested.append(request.url))
    page.goto((evaluated[1] / "evaluation.html").as_uri())
    assert len(requested) == 1
    assert "<i>plays.csv" in page.inner_text("body")
    assert "always-t0" in page.inner_text("#discoveries table")
    assert page.locator("#next svg").count() == 3
    assert page.evaluate("document.documentElement.scrollWidth") <= 390
