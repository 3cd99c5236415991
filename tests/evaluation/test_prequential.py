"""The measures and the baselines, on logs whose answers are known."""

import io
import math
from datetime import datetime

import numpy as np
import pytest

from streamrec import Recommender
from streamrec.engine.engine import Engine
from streamrec.errors import StreamrecError
from streamrec.evaluation.baselines import AGAIN, FOLLOWED, POPULAR, Baselines
from streamrec.evaluation.event_log import EventLog
from streamrec.evaluation.prequential import Evaluator
from streamrec.evaluation.results import list_scores
from streamrec.evaluation.tables import notes
from streamrec.host.discovery import LoadedPlugins
from streamrec.messages.analyses import Analysis
from streamrec.messages.events import Play, Rating, Track
from streamrec.state.scale import Scale

SCALE = Scale(0.5, 5)


class Latest(Recommender):
    """Lists the last track that it learned of: a hit would show that the answer leaked."""

    name = "latest"

    def setup(self):
        self.tracks = []

    def learn_one(self, event):
        self.tracks = [event.track]

    def recommend(self, query):
        return self.tracks

    def predict_ratings(self, query, tracks):
        return np.full(len(tracks), 3.0)


class Failing(Recommender):
    name = "failing"

    def recommend(self, query):
        raise KeyError("oops")


def plays(pairs):
    return [Play(user, track, time=1e9 + 60 * n) for n, (user, track) in enumerate(pairs.split())]


def log_of(*files, holdout=None):
    return EventLog(files, SCALE, io.BytesIO(), holdout)


def results_of(events, kind=Latest, names=(), holdout=None):
    engine = Engine(loaded=LoadedPlugins({kind.name: kind}))
    log = log_of(events, holdout=holdout)
    evaluator = Evaluator(engine, log, list(names), count=1, limit=99, share=1)
    return evaluator.run([], lambda events: None)


def test_the_measures():
    scores = list_scores(np.array([0, 2, 10, 10]), 10, 0.5)
    assert (scores.hit_rate, scores.ndcg, scores.mrr) == (0.5, 0.375, 0.3333)
    assert scores.hit_rate_by_length[:3] == [0.25, 0.25, 0.5]


def test_a_recommender_is_asked_before_it_learns_and_knows_all_that_came_before():
    scores = results_of(plays("a1 a2 a3 a4")).recommenders["latest"]
    assert (scores.next, scores.repeats) == (None, None)
    assert scores.discoveries.hit_rate == 0
    scores = results_of(plays("a1 a1 a2 a2 b2")).recommenders["latest"]
    assert (scores.repeats.questions, scores.repeats.hit_rate) == (2, 1)
    assert (scores.discoveries.questions, scores.discoveries.hit_rate) == (3, 0.3333)
    assert (scores.next.questions, scores.next.hit_rate, scores.next.coverage) == (5, 0.6, 1)


def test_each_baseline():
    log = log_of(plays("bx by bx by cx cy cy cy ax az aw aw aw ax a?"))
    lists = Baselines(log, 3).lists(len(log) - 1, 2, exclude_heard=False)
    assert lists == {POPULAR: ["x", "y"], AGAIN: ["w", "x"], FOLLOWED: ["z", "y"]}
    lists = Baselines(log, 3).lists(len(log) - 1, 2, exclude_heard=True)
    assert list(lists.values()) == [["y"]] * 3


def test_ratings_are_predicted_before_they_are_seen():
    events = [Rating("a", "x", 5, time=1e9), Rating("a", "y", 1, time=1e9 + 1)]
    results = results_of(events)
    assert (results.recommenders["latest"].mae, results.recommenders["blend"].mae) == (2, 2)
    mean = results.baselines["listener's mean"]
    assert (mean.mae, mean.rmse) == (3.125, round(math.hypot(2.25, 4) / math.sqrt(2), 4))
    assert results.recommenders["latest"].discoveries.questions == 1  # a dislike is no target


def test_skips_are_no_targets_and_the_catalogue_counts_in_coverage():
    events = [Track("unplayed"), *plays("a1 b1"), Play("a", "2", skipped=True)]
    results = results_of(events)
    assert (results.tracks, results.baselines[POPULAR].discoveries.questions) == (3, 2)


def test_last_events_are_asked_about_after_all_others_and_never_learned():
    results = results_of(plays("a1 a9 b2 b9 c9 c3"), holdout="last")
    # Only c's 9 is learned, so it is the latest track for a and b, and 3 is never listed.
    scores = results.recommenders["latest"].discoveries
    assert (scores.questions, scores.hit_rate, results.holdout) == (3, 0.6667, "last")
    # All counts are 1, so the first unheard track wins. Counting a's 9 would make it a hit for b.
    assert results.baselines[POPULAR].discoveries.hit_rate == 0.3333


def test_cold_tracks_are_never_learned_and_are_the_only_candidates():
    events = [
        *map(Track, "0123456789"),
        *plays(" ".join(u + t for u in "ab" for t in "0123456789")),
    ]
    log = log_of(events, holdout="cold")
    (cold,) = {log.track_ids[track] for track in log.tracks[log.held_out]}
    assert cold not in {event.track for event in log.events(0, log.size) if event.type == "play"}
    results = results_of(events, holdout="cold")
    scores = results.recommenders["blend"]
    assert (scores.next, scores.discoveries.questions, scores.discoveries.hit_rate) == (None, 2, 1)
    assert results.baselines[FOLLOWED].discoveries.hit_rate == 0


def test_a_failing_plugin_is_named():
    assert "replies of failing were faulty" in " ".join(notes(results_of(plays("a1 a2"), Failing)))


def test_there_must_be_something_to_score():
    with pytest.raises(StreamrecError, match="no plays or ratings"):
        results_of([Track("t")])
    with pytest.raises(StreamrecError, match="Choose from blend, latest"):
        results_of(plays("a1"), names=["typo"])


def test_files_are_merged_by_time_without_duplicate_plays():
    first, second, third = plays("a1 a2 a3")
    undated = Play("a", "4")
    log = log_of([third, first, undated], [second, first])
    assert (log.events(0, log.size), log.duplicates) == ([first, undated, second, third], 1)


def test_undated_plays_are_duplicates_only_if_they_share_a_listener_and_an_id():
    named = [Play(user, track, id="p") for user, track in ("a1", "a2", "b1")]
    log = log_of([*named, Play("a", "3"), Play("a", "3")])
    assert [event.user + event.track for event in log.events(0, 9)] == ["a1", "b1", "a3", "a3"]


def test_events_come_back_from_the_spool_as_they_were():
    time = datetime.fromisoformat("2024-03-13T19:30:00+05:30")
    events = [
        Track("t", "two\nlines", ("A", "B"), attributes={"bpm": 120}),
        Analysis(format=1, track="t", upload=(0, 0, 1), results={"gmm": b"\n\xff"}),
        Play("a", "t", 4000, context={"mood": "calm"}, time=time),
    ]
    log = log_of(events)
    assert log.events(0, 3) == events
    assert log.interaction(0).time.utcoffset() == time.utcoffset()
