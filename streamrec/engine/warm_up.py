"""A short invented stream, run once at start so that no real request waits for the compiler."""

import msgspec

from streamrec.engine.engine import Engine
from streamrec.host.discovery import BLEND, LoadedPlugins
from streamrec.messages.events import Event, Play, Rating, Track, User
from streamrec.messages.requests import Filter, Request
from streamrec.settings import Settings

TRACKS, LISTENERS, PLAYS = 24, 5, 150


def warm_up(settings: Settings, loaded: LoadedPlugins) -> None:
    """Users' plugins are left out: they might be slow, or have side effects."""
    inline = LoadedPlugins(
        {name: kind for name, kind in loaded.recommenders.items() if kind.inline}
    )
    config = {name: table for name, table in settings.config.items() if name in inline.recommenders}
    engine = Engine(
        msgspec.structs.replace(settings, history_limit=25, config=config), loaded=inline
    )
    events: list[Event] = [
        Track(f"t{n}", f"title {n}", f"a{n % 6}", f"b{n % 6}", (f"g{n % 3}",) if n % 4 else ())
        for n in range(TRACKS)
    ]
    events += [User(f"u{n}", {"age": n}) for n in range(LISTENERS)]
    for n in range(PLAYS):
        user, track = f"u{n % LISTENERS}", f"t{n * n % 23}"
        events.append(Play(user, track, context={"place": f"p{n % 2}"}, time=60.0 * n, id=str(n)))
        if n % 7 == 0:
            events.append(Rating(user, f"t{n % TRACKS}", liked=n % 2 == 0, time=60.0 * n))
    engine.apply(events, 60.0 * PLAYS)
    for name in (BLEND, *inline.recommenders):
        for request in (
            Request("r", "u1", recommender=name, ratings=True, profile=True, count=TRACKS),
            Request("r", "u2", recommender=name, seeds=("t1",), filter=Filter(tags=("g1",))),
            Request("r", "u3", recommender=name, candidates=("t1", "t2"), heard="allow"),
            Request("r", recommender=name, seed_artists=("a1",), context={"place": "p1"}),
        ):
            engine.answer(request, 0.0)
