import msgspec
import pytest

from support.bench import NOW, START, Bench

SECRET = "secret-listener"


@pytest.fixture
def bench():
    bench = Bench()
    for n in range(5):
        bench.describe(f"t{n}", artist=f"a{n}", tags=["rock"])
    bench.play("ben", "t0", context={"mood": "calm"})
    about = {"type": "user", "user": SECRET, "time": START}
    bench.send(about | {"attributes": {"town": "secret-town"}, "timezone": "Asia/Tokyo"})
    bench.send(about | {"type": "context", "device": {"formats": ["secret-format"]}})
    bench.play(
        SECRET,
        "t1",
        "t1",
        "t2",
        context={"place": "secret-street", "secret-key": "x", "mood": "calm"},
    )
    bench.play(SECRET, "t3", played_ms=900, time="2023-11-15T03:00:00-08:00")
    bench.rate(SECRET, "t4", 3.7)
    return bench


def erase(bench):
    bench.send({"type": "user", "user": SECRET, "erase": True, "id": "e", "time": START + 1e6})


def test_erasure_drops_the_listener_and_their_share_of_the_counts(bench):
    erase(bench)
    reply = bench.ask(SECRET, profile=True, recommender="popular", after=["e"])
    assert reply["status"] == "ok"
    assert (reply["profile"]["plays"], reply["profile"]["ratings"]) == (0, 0)
    assert [item["track"] for item in reply["items"] if item["score"]] == ["t0"]
    assert bench.engine.stats()["listeners"] == 1
    assert list(bench.engine.export(SECRET)) == []


def test_no_snapshot_after_an_erasure_holds_the_listener(bench):
    row = bench.engine.state.listeners.histories[1][0].tobytes()
    assert all(part in bench.snapshot() for part in (b"secret", row))
    erase(bench)
    assert not any(part in bench.snapshot() for part in (b"secret", row))


def test_older_events_stay_void_through_a_restart_and_newer_ones_count(bench):
    events = list(bench.engine.export(SECRET))
    erase(bench)
    bench.restart()
    bench.send(*events)
    assert b"secret" not in bench.snapshot()
    bench.play(SECRET, "t0", time=START + 2e6)
    bench.send(*events)
    assert [event.track for event in bench.engine.export(SECRET)] == ["t0"]


def test_an_erasure_takes_its_turn_within_a_batch():
    bench = Bench("popular")
    first, second = ({"type": "play", "user": "ana", "track": track} for track in "ab")
    bench.send(first, {"type": "user", "user": "ana", "erase": True}, second)
    assert bench.ask("ana", profile=True)["profile"]["recent"] == ["b"]


def test_an_export_brings_the_listener_back_whole(bench):
    exported = msgspec.json.decode(msgspec.json.encode(list(bench.engine.export(SECRET))))
    assert {"rating": 3.7, "track": "t4"}.items() <= exported[-2].items()
    assert exported[-1]["context"] == {"daytime": "night", "weekday": "wednesday"}
    other = Bench("popular")
    other.send(*exported)
    assert list(other.engine.export(SECRET)) == list(bench.engine.export(SECRET))


def test_others_keep_the_context_values_that_they_share(bench):
    erase(bench)
    for _ in range(2):
        bench.play("ben", "t1", context={"place": "secret-street"})
        contexts = [event.context for event in bench.engine.export("ben")]
        assert (contexts[0], contexts[-1]) == ({"mood": "calm"}, {"place": "secret-street"})
        bench.restart()


def test_an_undated_erasure_covers_plays_from_a_fast_clock():
    bench = Bench("popular", live=True)
    bench.play("ana", "a", time=NOW + 5)
    bench.send({"type": "user", "user": "ana", "erase": True})
    assert list(bench.engine.export("ana")) == []
