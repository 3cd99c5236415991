import threading
from collections import Counter

import numpy as np
import pytest

from streamrec import Config, Recommender, Scores, StreamrecError
from streamrec.host import rebuild, runner
from streamrec.host.discovery import discover
from streamrec.settings import Settings
from streamrec.toolkit import signal_rows
from support.bench import Bench
from support.live import until

PLUGIN = """
from streamrec import Recommender, hookimpl

class Mine(Recommender):
    name = {name!r}

    def recommend(self, query):
        return ["a"]

@hookimpl
def streamrec_recommenders():
    return [Mine]
"""


class Tally(Recommender):
    name = "tally"

    def setup(self):
        self.plays, self.events = Counter(), []

    def learn_one(self, event):
        self.events.append(event)
        if event.type == "play":
            self.plays[event.track] += 1

    def recommend(self, query):
        return self.plays


def model(bench, name="tally"):
    bench.engine.host.settle()
    return bench.engine.host.runners[name].recommender


def status(bench, name):
    return next(report for report in bench.engine.stats()["plugins"] if report.name == name)


def answering(answer):
    return type("Odd", (Recommender,), {"name": "odd", "recommend": lambda _, query: answer(query)})


@pytest.mark.parametrize("live", [False, True])
@pytest.mark.parametrize(
    ("answer", "cause"),
    [
        (lambda _: 1 / 0, "ZeroDivisionError"),
        (lambda _: exit(1), "SystemExit"),
        (lambda _: {"a": float("nan")}, "NaN"),
        (lambda _: {"a": "high"}, "ValueError"),
        (lambda _: ["nowhere"], "unknown track 'nowhere'"),
        (lambda _: "a", "text"),
        (lambda _: 7, "TypeError"),
        (lambda _: Scores(np.array([99]), np.array([1.0])), "outside the catalogue"),
    ],
)
def test_a_bad_answer_degrades_only_its_own_part(answer, cause, live):
    bench = Bench("popular", answering(answer), live=live, plugin_timeout_ms=20_000)
    bench.play("ben", "a", "b")
    for recommender in ("blend", "odd"):
        reply = bench.ask("ana", recommender=recommender)
        assert (reply["status"], len(reply["items"])) == ("degraded", 2)
        assert reply["notes"][0].startswith("odd failed")
    assert bench.ask("ana", recommender="popular")["status"] == "ok"
    assert cause in status(bench, "odd").last_error


@pytest.mark.parametrize("busy", [False, True], ids=["sleeping", "looping"])
def test_a_stalled_plugin_is_skipped_until_it_returns(busy):
    released = threading.Event()

    def stall(_):
        while not released.wait(0 if busy else 60):
            pass
        return ["a"]

    bench = Bench("popular", answering(stall), live=True)
    bench.play("ben", "a")
    try:
        for _ in range(3):
            reply = bench.ask("ana")
            assert (reply["notes"][0], len(reply["items"])) == ("odd took too long", 1)
        assert status(bench, "odd").status == "overdue"
    finally:
        released.set()
    until(lambda: bench.ask("ana", recommender="odd")["items"][0]["source"] == "odd")


def test_duplicates_and_superseded_ratings_never_reach_a_plugin():
    bench = Bench(Tally)
    bench.play("ana", "a", "a", time=5, played_ms=1000)
    for rating, time in ((4, 20), (1, 10), (4, 20), (2.3, 30)):
        bench.rate("ana", "a", rating, time=time)
    bench.rate("ana", "a", clear=True, time=40)
    seen = [(e.type, e.skipped, e.rating, e.previous) for e in model(bench).events]
    assert seen == [
        ("play", True, None, None),
        ("rating", False, 4, None),
        ("rating", False, 2.3, 4),
        ("rating", False, None, 2.3),
    ]


@pytest.mark.parametrize("live", [False, True])
def test_attributes_survive_a_restart(live):
    bench = Bench(Tally, live=live, plugin_timeout_ms=20_000)
    bench.play("ana", "a", "b", "b")
    bench.ask(recommender="tally")
    model(bench).note = "a rebuild would lose this"
    bench.restart()
    assert bench.tracks(recommender="tally") == ["b", "a"]
    assert model(bench).note


def test_state_that_cannot_be_saved_costs_only_a_rebuild():
    class Hoarder(Tally):
        saved = ("plays", "lock")

        def setup(self):
            super().setup()
            self.lock = threading.Lock()

    bench = Bench(Hoarder)
    bench.play("ana", "a", "b", "b")
    bench.restart()
    assert model(bench).plays == {"a": 1, "b": 2}


def test_a_new_plugin_warms_up_from_the_histories_while_the_stream_goes_on(monkeypatch):
    monkeypatch.setattr(rebuild, "BATCH_SIZE", 3)
    old, new = Bench("popular"), Bench("popular", Tally, live=True, plugin_timeout_ms=20_000)
    old.describe("a", title="Song")
    for user in range(20):
        old.play(user, "a", "b")
    new.engine.load(old.engine.save())
    reply = new.ask("0", recommender="tally")
    assert (reply["status"], reply["notes"][0]) == ("degraded", "tally is warming up")
    for user in range(25):
        new.play(user, "c")
    until(lambda: new.engine.host.advance() is None or status(new, "tally").status == "ready")
    assert new.ask(recommender="tally")["status"] == "ok"
    assert model(new).plays == {"a": 20, "b": 20, "c": 25}
    assert model(new).events[0].title == "Song"


def test_a_plugin_whose_learning_fails_is_rebuilt_whole():
    faults = [RuntimeError("once")]

    class Fragile(Tally):
        def learn(self, batch):
            if len(batch) and faults:
                raise faults.pop()

    bench = Bench("popular", Fragile)
    bench.play("ana", "a")
    assert (status(bench, "tally").status, bench.ask()["status"]) == ("failed", "degraded")
    bench.play("ana", *["b"] * runner.FIRST_RETRY)
    assert model(bench).plays == {"a": 1, "b": runner.FIRST_RETRY}


def test_config_is_typed_and_a_change_of_it_rebuilds():
    class Weighing(Config):
        weight: int = 1

    class Weighed(Tally):
        config: Weighing

        def learn_one(self, event):
            self.plays[event.track] += self.config.weight

    old, new = Bench(Weighed), Bench(Weighed, config={"tally": {"weight": 5}})
    old.play("ana", "a")
    new.engine.load(old.engine.save())
    assert (model(old).plays["a"], model(new).plays["a"]) == (1, 5)
    for config, cause in (({"tally": {"weight": "x"}}, "weight"), ({"taly": {}}, "taly")):
        with pytest.raises(StreamrecError, match=cause):
            Bench(Weighed, config=config)


@pytest.mark.parametrize("live", [False, True])
def test_a_refit_is_installed_between_batches(live):
    class Refitting(Recommender):
        name = "refitting"
        best = ()

        def learn(self, batch):
            self.refit(lambda: ["a"], lambda best: setattr(self, "best", best))

        def recommend(self, query):
            return self.best

    bench = Bench(Refitting, live=live)
    bench.play("ana", "a")
    until(lambda: bench.engine.host.advance() is None or model(bench, "refitting").best)
    assert model(bench, "refitting").best == ["a"]


def test_one_recommender_can_ask_another():
    bench = Bench(
        "popular", answering(lambda q: q.ask("popular")), live=True, plugin_timeout_ms=2e4
    )
    bench.play("ben", "a", "b", "b")
    assert [(i["track"], i["source"]) for i in bench.ask(recommender="odd")["items"]] == [
        ("b", "odd"),
        ("a", "odd"),
    ]


def test_each_plugin_file_loads_or_fails_on_its_own(tmp_path):
    sources = {
        "good": PLUGIN.format(name="mine"),
        "syntax": "def",
        "hookless": "",
        "init": PLUGIN.format(name="init").replace("recommend(self, query)", "__init__(self)"),
        "taken": PLUGIN.format(name="popular"),
        "misnamed": PLUGIN.format(name="My Plugin"),
    }
    for name, source in sources.items():
        (tmp_path / f"{name}.py").write_text(source)
    found = discover(Settings(plugins=tuple(str(tmp_path / f"{name}.py") for name in sources)))
    assert {"mine", "popular"} <= set(found.recommenders)
    causes = {"syntax": "SyntaxError", "hookless": "hookimpl", "taken": "taken", "misnamed": "name"}
    assert "setup" in found.broken["init"]
    assert all(cause in found.broken[name] for name, cause in causes.items())
    with pytest.raises(StreamrecError, match="doesn't exist"):
        discover(Settings(plugins=("missing.py",)))


def test_a_plugin_that_lags_behind_an_erasure_still_learns_the_right_id():
    released = threading.Event()

    class Lagging(Tally):
        def learn(self, batch):
            released.wait(60)

    bench = Bench(Lagging, live=True, plugin_timeout_ms=20_000)
    bench.play("ana", "a")
    bench.send({"type": "user", "user": "ana", "erase": True})
    released.set()
    bench.ask(recommender="tally")
    assert [event.user for event in model(bench).events] == ["ana"]


def test_a_plugin_that_cannot_forget_is_rebuilt_rather_than_saved():
    bench = Bench(Tally)
    bench.play("secret", "a")
    bench.play("ben", "b")
    bench.send({"type": "user", "user": "secret", "erase": True})
    assert b"secret" not in bench.snapshot()
    bench.restart()
    assert model(bench).plays == {"b": 1}


def test_a_slow_plugin_is_asked_for_few_training_samples():
    asked = []
    slow = answering(lambda query: asked.append(threading.Event().wait(0.1)))
    bench = Bench("popular", slow, live=True, plugin_timeout_ms=20_000)
    bench.play("ana", *map(str, range(600)))
    assert 0 < len(asked) < 50


@pytest.mark.parametrize("live", [False, True])
def test_the_overview_is_that_of_the_first_recommender_with_a_valid_one(live):
    def giving(name, overview):
        return type(name, (Tally,), {"name": name, "overview": lambda _: overview()})

    tree = {"label": "all", "size": 2, "children": [{"label": "jazz", "size": 1}]}
    plugins = giving("raises", lambda: 1 / 0), giving("odd", dict), giving("good", lambda: tree)
    bench = Bench("popular", *plugins, live=live, plugin_timeout_ms=20_000)
    assert bench.engine.host.overview().children[0].label == "jazz"
    assert [status(bench, name).errors for name in ("raises", "odd", "good")] == [1, 1, 0]
    assert Bench("popular").engine.host.overview() is None


@pytest.mark.parametrize(("divisor", "expected"), [(2, [0.5, 0.5]), (0, [0, 0])])
def test_a_recommender_reads_anothers_signals_by_name(divisor, expected):
    class Measuring(Recommender):
        name = "measuring"
        signals = {"first": 0.0, "second one": 0.0}

        def recommend(self, query):
            scores = query.popular(5)
            scores.signals = lambda tracks: np.outer([3, 1 / divisor], np.ones(len(tracks)))
            return scores

    seen = {}

    def read(query):
        seen.update({name: query.signals(name, [0, 1]) for name in ("measuring", "off")})

    bench = Bench(Measuring, answering(read))
    bench.play("ben", "a", "b")
    bench.ask(recommender="odd")
    assert (seen["measuring"]["second one"].tolist(), seen["off"]) == (expected, {})
    assert status(bench, "odd").errors == 0


def test_signal_rows_are_named_after_the_signals():
    rows = signal_rows({"share": 0.5, "artist's plays": 0.0, "half-life": 0.0})
    assert (rows.share, rows.artist_plays, rows.half_life) == (0, 1, 2)
