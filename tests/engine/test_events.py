import pytest

from streamrec.state.listeners import ID_WINDOW
from support.bench import DAY, NOW, START, Bench


@pytest.fixture
def bench():
    return Bench("popular", "sequence")


def play(track="a", user="ana", **fields):
    return {"type": "play", "user": user, "track": track} | fields


def profile(bench, user="ana", **fields):
    return bench.ask(user, profile=True, **fields)["profile"]


def counts(bench, user="ana"):
    return [profile(bench, user)[name] for name in ("plays", "skips", "ratings")]


def test_impossible_events_are_refused_and_their_neighbours_count(bench):
    reasons = bench.send(
        play("a"),
        play("b", time="2099-01-01T00:00:00Z"),
        play("c", time=1e300),
        play("d", time="1901-01-01T00:00:00Z"),
        {"type": "rating", "user": "ana", "track": "e", "rating": 11},
        play("f", time=NOW + DAY),
    )
    causes = "2099-01-01", "a day ahead", "before 1970", "off the scale of 0.5 to 5"
    assert all(cause in reason for cause, reason in zip(causes, reasons, strict=True))
    stats = bench.engine.stats()
    assert (stats["events"]["play"], stats["rejected"], stats["tracks"]) == (2, 4, 2)


def test_duplicates_count_once(bench):
    bench.send(play("a", id="1"), play("b", id="1"), play("a", user="ben", id="1"))
    bench.send(play("c", time=START), play("c", time=START * 1000), play("c", time=START + 1))
    bench.send(play("d"), play("d"))
    assert bench.engine.stats()["duplicates"] == 2
    assert profile(bench)["recent"] == ["d", "d", "c", "c", "a"]
    assert counts(bench, "ben") == [1, 0, 0]


def test_an_id_is_remembered_for_the_stated_window(bench):
    bench.send(*(play(id=n) for n in range(ID_WINDOW + 1)))
    bench.send(play(id=1), play(id=0))
    assert counts(bench)[0] == ID_WINDOW + 2


def test_histories_sort_by_event_time_and_ties_by_arrival(bench):
    bench.send(play("late", time=30), play("first", time=10), play("x", time=20))
    bench.send(play("y", time=20), play("undated"))
    assert profile(bench)["recent"] == ["undated", "late", "y", "x", "first"]


def test_the_latest_rating_stands(bench):
    bench.play("ben", "a", "b")
    bench.rate("ana", "a", 1, time=20)
    bench.rate("ana", "a", 5, time=10)
    assert bench.tracks("ana") == ["b"]
    bench.rate("ana", "a", clear=True, time=30)
    bench.rate("ana", "a", 1, time=25)
    assert counts(bench) == [0, 0, 0]
    assert set(bench.tracks("ana", heard="exclude")) == {"a", "b"}


def test_history_is_capped_but_counts_and_dislikes_are_not():
    bench = Bench("popular", history_limit=5)
    bench.rate("ana", "hated", liked=False)
    bench.play("ana", *(f"t{n}" for n in range(40)))
    assert counts(bench) == [40, 0, 1]
    assert len(bench.engine.state.listeners.histories[0]) == 6
    assert "hated" not in bench.tracks("ana", heard="allow", count=100)


def test_a_skip_counts_against_a_track(bench):
    for user in "xyz":
        bench.play(user, "skipped", played_ms=2000)
    bench.play("x", "skipped", "played")
    bench.describe("unplayed")
    assert bench.tracks(recommender="popular") == ["played", "unplayed", "skipped"]
    assert counts(bench, "x") == [3, 1, 0]


def test_only_a_first_rating_that_is_no_dislike_counts_as_a_play(bench):
    bench.play("ana", "played", time=START)
    for track, rating in {"played": 5, "liked": 4, "disliked": 2}.items():
        bench.rate("ana", track, rating, time=START)
    bench.rate("ana", "liked", 5, time=START)
    items = bench.ask(recommender="popular")["items"]
    assert {i["track"]: i["score"] for i in items} == {"played": 1, "liked": 1, "disliked": 0}


def test_track_updates_are_partial_and_the_latest_time_wins(bench):
    bench.describe("a", title="New", time=20)
    bench.describe("a", title="Old", artist="Someone", album="First", time=10)
    bench.describe("a", unset=["album"], time=15)
    bench.describe("a", album="Late", time=12)
    description = bench.engine.state.catalogue["a"]
    assert (description.title, description.artist, description.album) == ("New", "Someone", None)


def test_context_is_merged_key_by_key_for_four_hours(bench):
    def situate(time, **context):
        bench.send({"type": "context", "user": "ana", "context": context, "time": time})

    def context(time, **given):
        found = profile(bench, time=time, context=given)["context"]
        return {key: found[key] for key in found.keys() - {"daytime", "weekday"}}

    situate(START, place="gym", mood="calm")
    situate(START + 3600, mood="bright")
    assert context(START + 10) == {"place": "gym", "mood": "calm"}
    assert context(START + 7200, place="home") == {"place": "home", "mood": "bright"}
    assert context(START + 4.5 * 3600) == {"mood": "bright"}
    assert context(START + 6 * 3600) == {}


def test_daytime_comes_from_the_offset_then_the_time_zone_then_utc(bench):
    def when(time):
        context = profile(bench, time=time)["context"]
        return context["weekday"], context["daytime"]

    assert when("2024-03-01T23:00:00Z") == ("friday", "evening")
    bench.send({"type": "user", "user": "ana", "timezone": "Asia/Tokyo"})
    assert when("2024-03-01T23:00:00Z") == ("saturday", "morning")
    assert when("2024-03-01T15:00:00-08:00") == ("friday", "afternoon")


def test_context_values_past_the_limit_are_left_out_and_the_play_counts(bench, monkeypatch):
    monkeypatch.setattr("streamrec.state.contexts.MAX_VALUES_PER_KEY", 10)
    bench.send(*(play(context={"session": str(n), "place": "gym"}) for n in range(25)))
    assert counts(bench)[0] == 25
    assert bench.engine.stats()["ignored_context_values"] == 15
    assert list(bench.engine.export("ana"))[-1].context == {"place": "gym"}


def test_after_is_met_by_the_users_events_and_the_catalogues(bench):
    bench.send(play(id="mine"), play(user="ben", id="his"))
    bench.describe("a", id="catalogue")
    assert bench.ask("ana", after=["mine", "catalogue"])["status"] == "ok"
    reply = bench.ask("ana", after=["his"])
    assert reply["status"] == "degraded"
    assert "his" in reply["notes"][0]


@pytest.mark.parametrize("dated", [True, False])
def test_each_play_gets_the_context_that_came_before_it_in_a_batch(bench, dated):
    places, events = ["gym", "bed"] * 15, []
    for day, place in enumerate(places):
        when = {"time": START + day * DAY} if dated else {}
        events += [
            {"type": "context", "user": "ana", "context": {"place": place}} | when,
            play(**when),
        ]
    bench.send(*events)
    assert [e.context["place"] for e in bench.engine.export("ana") if e.type == "play"] == places


def test_contexts_wait_for_plays_that_arrive_after_them_all(bench):
    for day in range(30):
        bench.send(
            {"type": "context", "user": "ana", "context": {"day": str(day)}, "time": day * DAY}
        )
    bench.send(*(play(time=day * DAY + 60) for day in range(30)))
    days = [e.context["day"] for e in bench.engine.export("ana") if e.type == "play"]
    assert days == list(map(str, range(30)))


def test_a_request_may_be_dated_in_the_year_one_and_have_null_options(bench):
    bench.send({"type": "user", "user": "ana", "timezone": "America/New_York"})
    assert bench.ask("ana", time="0001-01-01T00:00:00Z", options={"boost": None})["status"] == "ok"


def test_reasons_claim_no_more_than_the_history_shows():
    bench = Bench("mrapp", "popular")
    bench.play("ben", "past", time=START - 400 * DAY)
    bench.play("ana", "often", "once", "often")
    bench.rate("ana", "rated", 5)

    def reasons(recommender):
        items = bench.ask("ana", recommender=recommender, heard="allow")["items"]
        return {item["track"]: item["reason"] for item in items}

    assert [reasons("mrapp")[track] for track in ("often", "once", "rated")] == [
        "one of your regulars",
        "you have heard it before",
        "you rated it well",
    ]
    assert [reasons("popular")[t] for t in ("once", "past")] == [
        "popular now",
        "popular in the past",
    ]
