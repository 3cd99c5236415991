"""Milliseconds per answer in one process, for each recommender, beside implicit's ALS.

python benchmarks/answering.py
"""

import json

from common.measuring import Engine, feed, timed
from common.streams import Stream

from streamrec import Play
from streamrec.messages.requests import Request

SIZE, EVENTS, HEAVY = 100_000, 2_000_000, 100_000


def ask(engine: Engine, user: str, recommender: str = "blend") -> None:
    reply = engine.answer(Request("r", user, recommender=recommender), 0.0)
    assert (reply.status, len(reply.items)) == ("ok", 10), reply


def answer_times(engine: Engine, stream: Stream, recommender: str = "blend") -> dict[str, float]:
    """Listeners ask as often as they play."""
    users = [f"u{listener}" for listener in stream.columns(20_000).listeners[::30].tolist()]
    return timed(lambda n: ask(engine, users[n], recommender))


def heavy_listener(engine: Engine, stream: Stream) -> dict[str, float]:
    columns = stream.columns(HEAVY + 200)
    tracks, times = columns.tracks.tolist(), columns.times.tolist()
    plays = [Play("heavy", f"t{track}", time=at) for track, at in zip(tracks, times, strict=True)]
    engine.apply(plays[:HEAVY], times[-1])
    return timed(lambda _: ask(engine, "heavy"), 200)


def als(engine: Engine) -> dict[str, float]:
    import numpy as np
    from implicit.cpu.als import AlternatingLeastSquares
    from scipy.sparse import csr_matrix

    listeners = engine.state.listeners
    rows, owners = listeners.histories.gather(np.arange(len(listeners), dtype=np.int32))
    plays = csr_matrix((np.ones(len(rows), np.float32), (owners, rows["track"])))
    model = AlternatingLeastSquares(factors=64, iterations=1, num_threads=1, random_state=0)
    model.fit(plays, show_progress=False)  # more passes would not change the time of an answer
    return timed(lambda n: model.recommend(n, plays[n], N=10))


def measure() -> dict[str, dict[str, float]]:
    stream, engine = Stream(SIZE, SIZE), Engine()
    feed(engine, stream.catalogue())
    feed(engine, stream.events(EVENTS))
    result = {name: answer_times(engine, stream, name) for name in ("blend", *engine.host.runners)}
    return result | {"blend, heavy listener": heavy_listener(engine, stream), "ALS": als(engine)}


if __name__ == "__main__":
    print(json.dumps(measure()))
