"""What `cf` costs in time and memory, on an invented stream of 95% plays and 5% ratings.

    python benchmarks/paper_speed.py

Times are CPU time, refits included. The first quarter of the stream is left out as warm-up.
"""

import json
import sys
import time
from collections import defaultdict

import numpy as np

from streamrec.engine.engine import Engine
from streamrec.engine.warm_up import warm_up
from streamrec.host.discovery import LoadedPlugins
from streamrec.messages.events import Play, Rating, Track
from streamrec.messages.requests import Request
from streamrec_plugins.cf.recommender import Collaborative

EVENTS, LISTENERS, TRACKS, BATCH, REQUESTS = 2_000_000, 50_000, 100_000, 1000, 2000
START, NOW = 1.7e9, 2e9


def stream():
    """Skewed listeners who mostly move on to a nearby track."""
    random, at = np.random.default_rng(0), {}
    for first in range(0, EVENTS, BATCH):
        batch = []
        for number, (who, jump, step) in enumerate(random.random((BATCH, 3)).tolist(), first):
            user, jump, step = f"u{int(LISTENERS * who**2)}", int(TRACKS * jump**3), int(4 * step)
            at[user] = (at.get(user, jump) + step) % TRACKS if step else jump
            event = {"user": user, "track": f"t{at[user]}", "time": START + number}
            batch.append(Play(**event) if number % 20 else Rating(**event, rating=2 + step))
        yield batch


def timed(owner, name, times):
    method = getattr(owner, name)

    def call(*arguments):
        started = time.thread_time()
        result = method(*arguments)
        times[name].append(1e6 * (time.thread_time() - started))
        return result

    setattr(owner, name, call)


def size(saved):
    return sum(map(size, saved.values())) if isinstance(saved, dict) else np.asarray(saved).nbytes


def main():
    found = LoadedPlugins({"cf": Collaborative})
    engine, times = Engine(loaded=found), defaultdict(list)
    warm_up(engine.settings, found)
    engine.trainer.next_sample = sys.maxsize  # `blend` is not measured here
    cf = engine.host.runners["cf"].recommender
    for name in "learn", "recommend", "predict_ratings":
        timed(cf, name, times)
    timed(cf.model, "prepare_refit", times)
    timed(engine.host, "signals", times)
    tracks = [Track(f"t{n}", artist=f"a{n // 12}", tags=(f"g{n // 400}",)) for n in range(TRACKS)]
    engine.apply(tracks, NOW)
    for batch in stream():
        engine.apply(batch, NOW)
    batches = times.pop("learn")[-3 * EVENTS // BATCH // 4 :]
    for play in (Play(f"u{n}", f"t{n}", time=START + EVENTS) for n in range(REQUESTS)):
        engine.apply([play], NOW)
    for event in (batch * REQUESTS)[:REQUESTS]:
        engine.answer(Request("r", event.user), NOW)
    per_request = np.median(np.add(times["recommend"], times["signals"]))
    for event in batch:
        engine.answer(Request("r", event.user, count=1, ratings=True), NOW)
    held, of_listeners = size(cf.save()), cf.model.baseline.listeners.nbytes
    figures = {
        "us_per_event": np.mean(batches) / BATCH,
        "us_per_batch_of_one": np.median(times["learn"]),
        "us_per_blend_request": per_request,
        "us_per_predicted_rating": np.median(times["predict_ratings"]),
        "ms_to_copy_for_a_refit": max(times["prepare_refit"]) / 1000,
        "bytes_per_track": (held - of_listeners) / TRACKS,
        "bytes_per_listener": of_listeners / len(engine.state.listeners),
    }
    print(json.dumps({name: round(float(value), 2) for name, value in figures.items()}))


if __name__ == "__main__":
    main()
