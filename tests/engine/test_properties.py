import itertools
import random

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from streamrec.demo.simulation import SimulatedService
from support.bench import DAY, START, Bench

USERS, TRACKS = st.sampled_from("uv"), st.sampled_from("abcd")
EVENTS = st.one_of(
    st.fixed_dictionaries(
        {"type": st.just("play"), "user": USERS, "track": TRACKS, "skipped": st.booleans()}
    ),
    st.fixed_dictionaries(
        {"type": st.just("rating"), "user": USERS, "track": TRACKS, "rating": st.integers(1, 5)}
    ),
    st.fixed_dictionaries(
        {"type": st.just("rating"), "user": USERS, "track": TRACKS, "clear": st.just(True)}
    ),
    st.fixed_dictionaries(
        {"type": st.just("track"), "track": TRACKS},
        optional={"artist": USERS, "tags": st.lists(TRACKS), "unset": st.just(["title"])},
    ),
    st.fixed_dictionaries({"type": st.just("track"), "track": TRACKS, "title": TRACKS}),
    st.fixed_dictionaries({"type": st.just("user"), "user": st.just("v"), "erase": st.just(True)}),
)


def facts(bench):
    """Return what workers must agree on, by name, and the decayed counts."""
    state = bench.engine.state
    catalogue, counts = state.catalogue, []
    agreed = {
        user: (list(bench.engine.export(user)), bench.ask(user, profile=True)["profile"]["recent"])
        for user in "uv"
    }
    for track in "abcd":
        index = catalogue.ids.find_known([track])
        tagged = catalogue.tags.tracks.gather(catalogue.tags.find([track]))[0]
        agreed[track] = catalogue[track], {catalogue.ids.names[t] for t in tagged}
        counts.append(state.popularity.decayed(index, START + 40 * DAY).sum(axis=1))
    return agreed, np.array(counts)


@settings(max_examples=150)
@given(st.lists(EVENTS, max_size=30), st.randoms(use_true_random=True))
def test_order_batching_and_duplication_change_no_fact(events, rng):
    events = [event | {"time": START + number * DAY} for number, event in enumerate(events)]
    orderly, jumbled = Bench("popular"), Bench("popular")
    orderly.send(*events)
    events += rng.sample(events, len(events) // 2)
    rng.shuffle(events)
    while events:
        size = rng.randint(1, 8)
        jumbled.send(*events[:size])
        del events[:size]
    (wanted, wanted_counts), (found, counts) = facts(orderly), facts(jumbled)
    assert found == wanted
    assert counts == pytest.approx(wanted_counts, abs=1e-9)


def stream(seed):
    service, rng = SimulatedService(listeners=25, seed=seed), random.Random(seed)
    events = list(service.tracks)
    for play in service.plays(1200, until=START):
        events.append(play)
        if rng.random() < 0.2:
            track, rating = rng.choice(service.tracks).track, rng.randint(1, 5)
            rated = {"user": play.user, "track": track, "rating": rating, "time": play.time}
            events.append({"type": "rating"} | rated)
    return events


def answers(bench):
    return [
        bench.ask(f"listener-{n}", recommender=name, ratings=True, context={"activity": "gym"})
        for name in ("blend", *bench.loaded.recommenders)
        for n in range(3)
    ]


@pytest.mark.parametrize("seed", range(3))
def test_saving_and_loading_at_any_point_changes_no_answer(seed):
    events, steady, restarted = stream(seed), Bench(), Bench()
    cuts = [0, *sorted(random.Random(seed).sample(range(len(events)), 4)), len(events)]
    for start, end in itertools.pairwise(cuts):
        for bench in (steady, restarted):
            bench.send(*events[start:end])
        restarted.restart()
        assert answers(restarted) == answers(steady)
    assert {reply["status"] for reply in answers(steady)} == {"ok"}


def test_asking_changes_nothing():
    bench = Bench()
    bench.send(*stream(0))
    before = bench.snapshot()
    answers(bench)
    for name in ("blend", *bench.loaded.recommenders):
        fields = {"seeds": ["new"], "context": {"new": "new"}, "filter": {"not_tags": ["new"]}}
        bench.ask("stranger", recommender=name, candidates=["t1", "newer"], ratings=True, **fields)
    assert bench.snapshot() == before
