"""Events learned per CPU-second in one process, beside river's BiasedMF and rtrec's SLIM.

python benchmarks/learning.py
"""

import json
import time

from common.measuring import WARM_UP, Engine, feed
from common.streams import Stream
from river.reco import BiasedMF
from rtrec.models import SLIM

SIZE = 10_000
SLIM_HISTORY, SLIM_BATCH, SLIM_BATCHES = 100_000, 500, 3


def interactions(stream: Stream, count: int) -> list[tuple[int, int, float, float]]:
    listeners, tracks, times, ratings, *_ = (column.tolist() for column in stream.columns(count))
    return list(zip(listeners, tracks, times, (rating or 4.0 for rating in ratings), strict=True))


def biased_mf(stream: Stream) -> int:
    model, events = BiasedMF(seed=0), interactions(stream, 200_000)
    started = time.process_time()
    for listener, track, _, rating in events:
        model.learn_one(listener, track, rating)
    return round(len(events) / (time.process_time() - started))


def slim(stream: Stream) -> int:
    """It refits the tracks of each batch, on all that it holds."""
    model = SLIM(nn_feature_selection=50)
    model.add_interactions(interactions(stream, SLIM_HISTORY))
    batches = [interactions(stream, SLIM_BATCH) for _ in range(SLIM_BATCHES)]
    started = time.process_time()
    for batch in batches:
        model.fit(batch, progress_bar=False)
    return round(SLIM_BATCH * SLIM_BATCHES / (time.process_time() - started))


def measure() -> dict[str, int]:
    stream, engine = Stream(SIZE, SIZE), Engine()
    feed(engine, stream.catalogue())
    return {
        "warm_up": feed(engine, stream.events(WARM_UP)),
        "streamrec": feed(engine, stream.events(1_000_000)),
        "river": biased_mf(stream),
        "rtrec": slim(stream),
    }


if __name__ == "__main__":
    print(json.dumps(measure()))
