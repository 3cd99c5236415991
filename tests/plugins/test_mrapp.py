import math

import numpy as np
import pytest

from streamrec_plugins.mrapp import bayes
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


def live_a_week(bench, user, **how):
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
    live_a_week(bench, "ana", **how)
    for place, genre in {"gym": "loud", "bed": "calm"}.items():
        for heard in ("allow", "exclude"):
            fields = {"recommender": "mrapp", "heard": heard}
            assert genres(bench, "ana", context={"place": place}, **fields) == {genre}
    bench.send({"type": "context", "user": "ana", "context": {"place": "gym"}})
    first = bench.ask("ana", recommender="mrapp")["items"][0]
    assert (first["track"][:4], first["reason"]) == ("loud", "suits your place: gym")


def test_context_reaches_blend_and_backs_off_to_everybody(bench):
    for user in range(12):
        live_a_week(bench, user)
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


def test_the_regression_finds_the_rule_behind_the_counts():
    lags = np.random.default_rng(0).random((2000, LAGS))
    rule = np.array([0.2, 0.7, 0, 0, 0.1])
    assert fit(np.column_stack([lags @ rule, lags])) == pytest.approx(rule, abs=0.05)


def test_the_forecast_weighs_each_periods_plays():
    bench = Bench("mrapp")
    for day, count in enumerate((3, 5)):
        for n in range(count):
            bench.play(n, "a", time=MIDNIGHT + (day + 1) * DAY - 1)
    forecast = bench.engine.host.guests["mrapp"].recommender.forecast
    expected = forecast.predict(np.array([0], np.int32))[0, 0]
    assert expected == pytest.approx(5 * PRIOR[0] + 3 * PRIOR[1], abs=1e-3)


def test_the_lift_is_a_smoothed_ratio_of_chances_and_erasure_takes_it_back():
    bench = Bench("mrapp")
    bench.play("ana", *["a"] * 30, context={"place": "gym"})
    bench.play("ben", *["b"] * 68, context={"place": "bed"})
    state, mrapp = bench.engine.state, bench.engine.host.guests["mrapp"].recommender

    def lifts():
        facts, arrays = (
            state.contexts.find_facts({"place": "gym"}),
            mrapp.counts.arrays(state.catalogue),
        )
        nobody = state.listeners.histories[-1]
        own = bayes.own_counts(*arrays[-3:], state.contexts.arrays, nobody, facts)
        return bayes.lifts(*arrays, *own, facts, np.array([0, 1], np.int32))[bayes.EVERYONE]

    usual = 31 / 100
    chances = [(held + bayes.PULL * usual) / (n + bayes.PULL) for held, n in ((30, 30), (0, 68))]
    assert lifts() == pytest.approx([math.log(0.02 + 0.98 * c / usual) for c in chances], abs=0.01)
    bench.send({"type": "user", "user": "ana", "erase": True})
    assert lifts()[0] == pytest.approx(0, abs=0.01)
