import math

import numpy as np
import pytest

from streamrec.demo.simulation import SimulatedService
from streamrec_plugins.cb.recommender import ContentBased
from streamrec_plugins.mrapp import bayes
from streamrec_plugins.mrapp.counts import HALVE_AT, SLOTS, TIME_FACTS, TOTAL
from streamrec_plugins.mrapp.forecast import LAGS, PRIOR, fit
from support.bench import DAY, START, Bench

MIDNIGHT = START // DAY * DAY


@pytest.fixture
def bench():
    bench = Bench("popular", "sequence", "cb", "mrapp")
    for genre in ("loud", "calm", "folk"):
        for n in range(25):
            bench.describe(f"{genre}{n}", tags=[genre], artist=f"{genre} artist {n}")
    return bench


def genres(bench, user, **fields):
    return {track[:4] for track in bench.tracks(user, count=5, **fields)}


def mrapp_of(bench):
    return bench.engine.host.runners["mrapp"].recommender


def lifts(bench, user, context, *tracks):
    state, counts = bench.engine.state, mrapp_of(bench).counts
    facts = state.contexts.find_facts(context)
    history = state.listeners.histories[state.listeners.ids.find(user)]
    own = bayes.own_counts(counts.parents, state.contexts.arrays, history, facts)
    signals, _ = bayes.lifts(counts.arrays, *own, facts, state.catalogue.ids.find_known(tracks))
    return dict(zip(bayes.SIGNALS, signals, strict=True))


def reasons(bench, user=None, **fields):
    items = bench.ask(user, recommender="mrapp", **fields)["items"]
    return {item["track"]: item["reason"] for item in items}


def play_for_a_week(bench, user, **how):
    for day in range(7):
        for place, genre in {"gym": "loud", "bed": "calm"}.items():
            situation = {"context": {"place": place}}
            if how:
                bench.send({"type": "context", "user": user, "time": bench.clock} | situation)
            bench.play(
                user, *(f"{genre}{(day + n) % 12}" for n in range(6)), **({} if how else situation)
            )


@pytest.mark.parametrize("how", [{}, {"by_events": True}], ids=["in plays", "in context events"])
def test_the_gym_and_the_bed_each_get_their_music(bench, how):
    play_for_a_week(bench, "ana", **how)
    for place, genre in {"gym": "loud", "bed": "calm"}.items():
        for heard in ("allow", "exclude"):
            fields = {"recommender": "mrapp", "heard": heard}
            assert genres(bench, "ana", context={"place": place}, **fields) == {genre}
    bench.send({"type": "context", "user": "ana", "context": {"place": "gym"}})
    first = bench.ask("ana", recommender="mrapp")["items"][0]
    assert (first["track"][:4], first["reason"]) == ("loud", "suits your place: gym")


def test_context_reaches_blend_and_backs_off_to_everybody(bench):
    for user in range(12):
        play_for_a_week(bench, user)
    for recommender in ("mrapp", "blend"):
        for place, genre in {"gym": "loud", "bed": "calm"}.items():
            fields = {"recommender": recommender, "context": {"place": place}}
            assert genres(bench, "stranger", **fields) == {genre}


def test_a_rising_track_outranks_a_fading_one_with_more_plays(bench):
    for track, days in {"fading": (60, 40, 25, 12, 4), "rising": (0, 1, 3, 9, 20)}.items():
        for day, count in enumerate(days):
            for n in range(count):
                bench.play(f"{track}{day}-{n}", track, time=MIDNIGHT + (day + 0.9) * DAY + n)
    assert bench.tracks(recommender="popular")[0] == "fading"
    first = bench.ask(recommender="mrapp", time=MIDNIGHT + 5 * DAY)["items"][0]
    assert (first["track"], first["reason"]) == ("rising", "on the rise")


def test_it_offers_a_new_interest_that_cb_never_would(bench):
    for user in range(20):
        bench.play(user, "folk0")
    bench.play("ana", "loud0", "loud1")
    assert genres(bench, "ana", recommender="cb") == {"loud"}
    for options in ({}, {"method": "paper"}):
        assert genres(bench, "ana", recommender="mrapp", options=options) == {"loud", "folk"}


def test_hits_are_weighted_by_cbs_signals_in_whatever_order_it_lists_them():
    class Reordered(ContentBased):
        signals = dict(reversed(ContentBased.signals.items()))

        def recommend(self, query):
            scores = super().recommend(query)
            if measure := scores.signals:
                scores.signals = lambda tracks: measure(tracks)[::-1]
            return scores

    service, replies = SimulatedService(10), []
    events = [*service.tracks, *service.plays(300, START)]
    for cb in ContentBased, Reordered:
        bench = Bench(cb, "mrapp")
        bench.send(*events)
        replies.append([bench.ask(user, recommender="mrapp", count=50) for user in service.tastes])
    assert replies[0] == replies[1]


def test_on_a_small_log_the_listeners_own_genres_lead_and_hits_still_come():
    bench, service = Bench("cb", "mrapp"), SimulatedService(40)
    bench.send(*service.tracks, *service.plays(1200, START))
    catalogue = bench.engine.state.catalogue
    fits = [
        catalogue[track].tags[0] in genres
        for user, genres in service.tastes.items()
        for track in bench.tracks(user, recommender="mrapp")
    ]
    assert 0.8 < np.mean(fits) < 1


def test_a_context_that_is_new_to_the_listener_is_not_held_against_their_music(bench):
    bench.play("ben", "folk0", context={"place": "train"})
    bench.play("ana", *(f"loud{n % 5}" for n in range(40)), context={"place": "gym"})
    liked, other = lifts(bench, "ana", {"place": "train"}, "loud9", "calm9")["own context"]
    assert liked > other - 0.5


def test_seeds_are_not_taken_for_plays_on_a_monday_night(bench):
    fields = {"recommender": "mrapp", "seeds": ["loud0", "loud1", "calm0"]}
    monday, friday = (
        bench.ask(time=f"2024-01-0{d}", **fields) for d in ("1T01:00:00", "5T13:00:00")
    )
    assert monday["items"] == friday["items"] != []


def test_each_reason_names_what_counted_most(bench):
    bench.play("ana", "folk0", "folk0", "folk0", "loud0", "loud0")
    for user in range(30):
        bench.play(user, "calm0", time=START)
    bench.play("ana", "calm0", skipped=True)
    given = reasons(bench, "ana", heard="allow", count=60)
    assert [given[track] for track in ("folk0", "loud5", "calm0")] == [
        "one of your regulars",
        "loud, like music you enjoy",
        "on the rise",
    ]
    paper = reasons(bench, "ana", heard="allow", options={"method": "paper"})
    assert paper["folk0"] == "on the rise"  # her own plays have no part in it


def test_a_track_in_decline_is_not_said_to_stay_popular():
    bench = Bench("mrapp")
    for track, days in {"steady": (9, 9, 9, 9, 9), "fading": (60, 40, 20, 5, 1)}.items():
        for day, count in enumerate(days):
            for n in range(count):
                bench.play(n, track, time=MIDNIGHT + (day + 0.9) * DAY + n)
    given = reasons(bench, context={"weekday": "any"})
    assert given == {"steady": "set to stay popular", "fading": "popular now"}


def test_the_regression_finds_the_rule_behind_the_counts():
    lags = np.random.default_rng(0).random((2000, LAGS))
    rule = np.array([0.2, 0.7, 0, 0, 0.1])
    assert fit(np.column_stack([lags @ rule, lags])) == pytest.approx(rule, abs=0.05)


def test_the_forecast_weighs_each_periods_plays():
    bench = Bench("mrapp")
    for day, count in enumerate((3, 5)):
        for n in range(count):
            bench.play(n, "a", time=MIDNIGHT + (day + 1) * DAY - 1)
    expected = mrapp_of(bench).forecast.predict(np.array([0], np.int32))[0, 0]
    assert expected == pytest.approx(5 * PRIOR[0] + 3 * PRIOR[1], abs=1e-3)


def test_the_lift_is_a_smoothed_ratio_of_probabilities_and_erasure_takes_it_back():
    bench = Bench("mrapp")
    bench.play("ana", *["a"] * 30, context={"place": "gym"})
    bench.play("ben", *["b"] * 68, context={"place": "bed"})

    def at_the_gym():
        return lifts(bench, "stranger", {"place": "gym"}, "a", "b")["everyone's context"]

    usual = 31 / 100
    smoothing = bayes.SMOOTHING + 1 / usual
    chances = [(held + smoothing * usual) / (n + smoothing) for held, n in ((30, 30), (0, 68))]
    wanted = [math.log(0.02 + 0.98 * chance / usual) for chance in chances]
    assert at_the_gym() == pytest.approx(wanted, abs=0.01)
    bench.send({"type": "user", "user": "ana", "erase": True})
    assert at_the_gym()[0] == pytest.approx(0, abs=0.01)


def test_the_listeners_own_lift_worked_by_hand():
    bench = Bench("mrapp")
    bench.play("ana", *["a"] * 10, context={"place": "gym"})
    bench.play("ana", *["b"] * 10, context={"place": "bed"})
    everyone = (10 + 102 * 0.5) / (10 + 102)  # the gym is as usual for her as for all: a half
    own = (10 + 8 * everyone) / (10 + 8)
    similar = 10 / (10 + 0.4 * 10 + 0.2)
    wanted = [0.02 + 0.98 * everyone / 0.5, 0.02 + 0.98 * own / 0.5, 1 + 50 * similar, 1 + 10]
    found = np.concatenate(list(lifts(bench, "ana", {"place": "gym"}, "a").values()))
    assert found == pytest.approx(np.log(wanted), abs=0.01)


def test_a_rare_fact_takes_no_evidence_from_one_that_shares_its_slot():
    bench = Bench("mrapp")
    bench.play("ana", *["a"] * 300, context={"place": "gym"})
    bench.play("ben", *["b"] * 900, context={"place": "bed"})
    cities = [{"city": str(n)} for n in range(2 * SLOTS)]
    for city in cities:
        bench.play("cy", "c", context=city)
    assert lifts(bench, "stranger", {"place": "gym"}, "a")["everyone's context"] > 1
    for city in cities:
        assert lifts(bench, "stranger", city, "a")["everyone's context"] < 0.1


def test_plays_count_for_the_tags_and_artist_that_a_track_has_now():
    early, late = Bench("mrapp"), Bench("mrapp")
    for bench in early, late:
        bench.describe("a", tags=["wrong"], artist="Nobody")
    early.describe("a", tags=["loud", "live", "third"], artist="Rex")
    for bench in early, late:
        bench.play("ana", "a", "a", "undescribed", context={"place": "gym"})
        bench.describe("a", tags=["loud", "live", "third"], artist="Rex")
        bench.describe("undescribed", tags=["loud"])
        counts = mrapp_of(bench).counts
        assert counts.tags[:, TOTAL].tolist() == [0, 3, 2, 0]
        assert counts.artists[:, TOTAL].tolist() == [0, 2]
    assert (mrapp_of(early).counts.tags == mrapp_of(late).counts.tags).all()


def test_a_full_row_halves():
    bench = Bench("mrapp")
    bench.play("ana", "a")
    counts, rows = mrapp_of(bench).counts, bench.engine.state.listeners.histories[0]
    counts.count(np.repeat(rows, HALVE_AT - 1), 1)
    assert counts.tracks[0, TOTAL] == counts.tracks[0].max() == HALVE_AT // 2
    assert counts.facts[:TIME_FACTS].max() == HALVE_AT


@pytest.mark.parametrize("change", [{"rating": 1}, {"clear": True}])
def test_a_rating_that_is_lowered_or_cleared_stops_counting(change):
    bench = Bench("mrapp")
    bench.rate("ana", "a", 5, context={"place": "gym"})
    bench.rate("ana", "a", **change)
    mrapp = mrapp_of(bench)
    assert not mrapp.counts.tracks.any() and not mrapp.forecast.tracks["counts"].any()


def test_an_erased_listener_leaves_no_count_and_no_order_of_plays():
    bench = Bench("mrapp")
    bench.describe("a", tags=["loud"], artist="Rex")
    bench.play("ana", "a", "b", context={"place": "gym"})
    bench.rate("ana", "c", 5, context={"place": "bed"})
    bench.rate("ana", "c", 4, context={"place": "bus"})
    bench.rate("ana", "d", 5)
    bench.play("ana", "d", time=START)  # late, so the rating no longer stands in for a play
    bench.describe("a", tags=["calm"], artist="Oda")
    bench.send({"type": "user", "user": "ana", "erase": True})
    counts, forecast = mrapp_of(bench).counts, mrapp_of(bench).forecast
    assert not any(table.any() for table in counts.arrays[:-1])
    assert not forecast.tracks["counts"].any() and set(forecast.recent) == {-1}
