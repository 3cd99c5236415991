"""Checks that every recommender must pass. Each check takes its class, and `Sandbox`'s keywords."""

from collections.abc import Iterator
from functools import cache
from typing import Any

import numpy as np

from streamrec.arrays import Array, codec
from streamrec.messages.events import Play, Rating, Track, User
from streamrec.messages.replies import Reply
from streamrec.plugin.recommender import Recommender
from streamrec.testing.sandbox import Sandbox
from streamrec.testing.stream import END, SampleStream

RecommenderClass = type[Recommender]

BATCH = 300
_stream = cache(SampleStream)


def cold_start(kind: RecommenderClass, **options: Any) -> None:
    """It answers with nothing learned, with tracks but no plays, and after the first play."""
    sandbox = Sandbox(kind, **options)
    for events in ([], [Track("t1"), User("listener-0")], [Play("listener-0", "t2")]):
        sandbox.send(*events)
        _answers(sandbox)


def finite_scores(kind: RecommenderClass, **options: Any) -> None:
    """Its scores, signals and ratings are finite and of known tracks, after odd events too."""
    sandbox = _trained(kind, options)
    _answers(sandbox)
    sandbox.send(
        *[Play("listener-1", "t1", skipped=True)] * 50,
        Track("t2", unset=("artist", "album", "tags", "released", "duration_ms")),
        Track("t3", available=False),
        Track("new", artist=("A", "B"), released=1999, duration_ms=0, tags=()),
        Rating("listener-2", "only rated", liked=False),
        Play("listener-3", "t4", played_ms=0, time=0),
    )
    _answers(sandbox)


def asking_changes_nothing(kind: RecommenderClass, **options: Any) -> None:
    """Questions, strangers' included, leave its state, the core's and its answers as they were."""
    sandbox = _trained(kind, options)
    own, core = sandbox.dump(), codec.encode(sandbox.engine.state.save())
    answers = _answers(sandbox)
    _require(sandbox.dump() == own, "answering changed its state. Is a defaultdict being read?")
    _require(
        codec.encode(sandbox.engine.state.save()) == core, "answering changed the core's state"
    )
    _require(_answers(sandbox) == answers, "the same questions got other answers the second time")


def restart_gives_the_same_answers(kind: RecommenderClass, **options: Any) -> None:
    """A snapshot holds all of it: it answers, and goes on learning, as if it had never stopped."""
    listening = _stream(0).listening
    uninterrupted, restarted = (_trained(kind, options, until=-BATCH) for _ in range(2))
    answers = _answers(uninterrupted)
    _require(_answers(restarted) == answers, "one stream gave two models. Is randomness seeded?")
    restarted.restart()
    _require(_answers(restarted) == answers, "a restart changed its answers. Is all state saved?")
    for sandbox in (uninterrupted, restarted):
        sandbox.send(*listening[-BATCH:])
    _require(_answers(restarted) == _answers(uninterrupted), "it learned otherwise after a restart")


def learns(kind: RecommenderClass, **options: Any) -> None:
    """It offers tracks, different ones for a different stream, and some after a rebuild."""
    sandbox = _trained(kind, options)
    found = _own_tracks(sandbox)
    _require(any(found), "it offered no track of its own after a whole stream")
    _require(
        _own_tracks(_trained(kind, options, seed=1)) != found, "two streams gave the same answers"
    )
    sandbox.restart(rebuild=True)
    _require(
        any(_own_tracks(sandbox)), "it offered no track once it was rebuilt from the histories"
    )


def forgets(kind: RecommenderClass, **options: Any) -> None:
    """An erased listener's id and rows leave its state, and they are answered as a stranger is."""
    sandbox, user = _trained(kind, options), _stream(0).listeners[-1]
    sandbox.send(User("blank"))
    ids = sandbox.engine.state.listeners.ids
    listener, blank = ids.find(user), ids.find("blank")
    held = {name: (a[listener].tobytes(), a[blank].tobytes()) for name, a in _by_listener(sandbox)}
    sandbox.send(User(user, erase=True, time=END + 1))
    _require(user.encode() not in sandbox.dump(), "it keeps an erased id. Implement `forget`.")
    for name, array in _by_listener(sandbox):
        learned, untouched = held.get(name, (None, None))
        is_kept = array[listener].tobytes() == learned != untouched
        _require(not is_kept, f"`{name}` keeps an erased listener's row. Clear it in `forget`.")
    erased, stranger = (sandbox.ask(name, ratings=True).items for name in (user, "stranger"))
    _require(erased == stranger, "an erased listener is not answered as a stranger is")
    _answers(sandbox)


def follows_taste(kind: RecommenderClass, **options: Any) -> None:
    """Most of what it finds is of the listener's two genres, of six. Not in `CHECKS`, since a
    chart isn't meant to be personal."""
    sandbox = _trained(kind, options)
    catalogue = sandbox.engine.state.catalogue
    fits = [
        bool(set(catalogue[track].tags or ()) & set(genres))
        for user, genres in _stream(0).service.tastes.items()
        for track in sandbox.tracks(user, count=3)
    ]
    _require(2 * sum(fits) > len(fits), f"only {sum(fits)} of {len(fits)} tracks fit the taste")


CHECKS = (
    cold_start,
    finite_scores,
    asking_changes_nothing,
    restart_gives_the_same_answers,
    learns,
    forgets,
)


def _trained(
    kind: RecommenderClass, options: dict[str, Any], seed: int = 0, until: int | None = None
) -> Sandbox:
    sandbox, stream = Sandbox(kind, **options), _stream(seed)
    sandbox.send(*stream.descriptions)
    if sandbox.engine.host.implementing("analyse"):
        for number, track in enumerate(stream.sounded):
            sandbox.send(sandbox.analyse(track.track, stream.samples(number)))
    listening = stream.listening[:until]
    for start in range(0, len(listening), BATCH):
        sandbox.send(*listening[start : start + BATCH])
    return sandbox


def _answers(sandbox: Sandbox) -> list[Reply]:
    questions: list[dict[str, Any]] = [
        *({"user": user, "ratings": True} for user in _stream(0).listeners[:8]),
        {},
        {"user": "stranger", "ratings": True},
        {"seeds": ["t1", "t9"], "heard": "allow"},
        {"seeds": ["no such track"], "seed_artists": ["no such artist"]},
        {"user": "listener-0", "count": 500, "context": {"place": "never seen"}},
        {"user": "listener-0", "candidates": ["t1", "t50", "no such track"], "ratings": True},
        {"user": "listener-0", "candidates": []},
        {"user": "listener-1", "filter": {"tags": ["jazz"]}, "heard": "exclude"},
        {"user": "listener-1", "recommender": "blend"},
        {"user": "listener-2", "time": END + 1e9},
    ]
    if sandbox.engine.host.implementing("analyse_clip"):
        samples = _stream(0).samples(0)
        questions += [{"clip": samples[: len(samples) // 2]}, {"clip": np.zeros(len(samples))}]
    replies = [sandbox.ask(**question) for question in questions]
    for question, reply in zip(questions, replies, strict=True):
        _require(reply.status == "ok", f"{question} got {reply.error or reply.notes}")
    return replies


def _own_tracks(sandbox: Sandbox) -> list[list[tuple[str, float]]]:
    """Return its own tracks and scores, without the filler or the rules that vary by stream."""
    asked: list[dict[str, Any]] = [{}, *({"seeds": [t.track]} for t in _stream(0).sounded[::4])]
    asked += [{"user": user} for user in _stream(0).listeners[:8]]
    replies = [sandbox.ask(**question, heard="allow", max_per_artist=0) for question in asked]
    name = sandbox.kind.name
    return [[(i.track, i.score) for i in reply.items if i.source == name] for reply in replies]


def _by_listener(sandbox: Sandbox) -> Iterator[tuple[str, Array]]:
    """Yield its arrays that have a row for each listener."""
    recommender, listeners = sandbox.recommender, len(sandbox.engine.state.listeners)
    waiting = list((recommender.save() if recommender.saved else vars(recommender)).items())
    while waiting:
        name, value = waiting.pop()
        if isinstance(value, dict):
            waiting += [(f"{name}.{key}", inner) for key, inner in value.items()]
        elif isinstance(value, np.ndarray) and value.shape[:1] == (listeners,):
            yield name, value


def _require(condition: bool, fault: str) -> None:
    if not condition:  # not `assert`, which -O would drop
        raise AssertionError(fault)
