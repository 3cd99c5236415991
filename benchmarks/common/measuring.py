"""Timing, and feeding an engine in this process."""

import gc
import os
import time
from collections.abc import Callable, Iterable
from itertools import islice

for variable in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"):
    os.environ.setdefault(variable, "1")  # as the `streamrec` command does

import numpy as np  # noqa: E402

from streamrec.engine.engine import Engine  # noqa: E402
from streamrec.messages.decoding import Decoder  # noqa: E402
from streamrec.messages.events import TOPICS  # noqa: E402

BATCH = 2000
WARM_UP = 1_000_000  # events, after which the ranker's samples have thinned out


def percentiles(seconds: Iterable[float]) -> dict[str, float]:
    """Return the median and the 99th percentile, in milliseconds."""
    return {f"p{p}": round(1000 * float(np.percentile(list(seconds), p)), 3) for p in (50, 99)}


def timed(action: Callable[[int], object], count: int = 500) -> dict[str, float]:
    """Time `action(n)` for each n, after a few calls to warm it up."""
    seconds = []
    for number in range(count + min(count // 2, 20)):
        started = time.perf_counter()
        action(number)
        seconds.append(time.perf_counter() - started)
    return percentiles(seconds[-count:])


def feed(engine: Engine, records: Iterable[tuple[str, bytes, bytes]]) -> int:
    """Decode and apply records, and return how many that did per CPU-second."""
    gc.set_threshold(50_000, 20, 100)  # as a worker does
    decoders = {topic: Decoder(kind).decode for kind, topic in TOPICS.items()}
    records, count, seconds = iter(records), 0, 0.0
    while batch := list(islice(records, BATCH)):
        started = time.process_time()
        engine.apply([decoders[topic](value) for topic, _, value in batch], time.time())
        count, seconds = count + len(batch), seconds + time.process_time() - started
    return round(count / seconds)
