"""What `cluster` costs, in CPU time and memory, on invented streams. It prints lines of JSON.

python benchmarks/cluster_speed.py [tagged] [untagged] [million] [audio]
"""

import json
import sys
import time
from collections import defaultdict

import numpy as np

from streamrec import Batch, Query, Sound
from streamrec.arrays import codec
from streamrec.engine.engine import Engine
from streamrec.engine.rules import Rules
from streamrec.host.discovery import LoadedPlugins
from streamrec.messages.events import Play, Track
from streamrec.messages.requests import Request
from streamrec_plugins.cluster.recommender import Cluster

NOW = 2e9
BATCH, LISTENERS, POOL = 1000, 20_000, 300
spent = defaultdict(list)


def timed(name, work):
    def run(*arguments):
        began = time.thread_time()
        result = work(*arguments)
        spent[name].append(time.thread_time() - began)
        return result

    return run


class Timed(Cluster):
    def learn(self, batch):
        timed("learn", super().learn)(batch)

    def refit(self, compute, install):
        """Note all of a refit, and its work on the engine's thread."""
        result = timed("compute", compute)()
        timed("install", install)(result)
        spent["stall"].append(spent["copy"][-1] + spent["install"][-1])
        return True

    def _start_refit(self):
        return timed("copy", super()._start_refit)()


def stream(tracks, events, tagged_share):
    """Listeners mostly move on to a nearby track. An artist has 12 tracks and one of 300 tags."""
    random, engine = np.random.default_rng(0), Engine(loaded=LoadedPlugins({"cluster": Timed}))
    engine.trainer.next_sample = sys.maxsize  # `blend` is not measured here
    cluster = engine.host.runners["cluster"].recommender
    has_tags = random.random(tracks // 12 + 1) < tagged_share
    for at in range(0, tracks, BATCH):
        described = [
            Track(
                f"t{n}", artist=f"a{n // 12}", tags=(f"g{n // 12 % 300}",) * int(has_tags[n // 12])
            )
            for n in range(at, min(at + BATCH, tracks))
        ]
        engine.apply(described, NOW)
    current = (tracks * random.random(LISTENERS) ** 3).astype(int)
    for at in range(0, events, BATCH):
        if at == events // 4:
            spent.clear()
        users, steps = (
            (LISTENERS * random.random(BATCH) ** 2).astype(int),
            random.integers(0, 4, BATCH),
        )
        jumps = (tracks * random.random(BATCH) ** 3).astype(int)
        current[users] = np.where(steps, (current[users] + steps) % tracks, jumps)
        pairs = enumerate(zip(users.tolist(), current[users].tolist(), strict=True), at)
        engine.apply([Play(f"u{u}", f"t{t}", time=float(n)) for n, (u, t) in pairs], NOW)
    result = {
        "us_per_event": 1e6 * sum(spent["learn"]) / (0.75 * events),
        "refit_ms": 1e3 * max(spent["compute"]),
        "stall_ms": 1e3 * max(spent["stall"]),
        "bytes_per_track": size_of(cluster.save()) / tracks,
    }
    one = Batch(np.zeros(1, np.int32), engine.state.listeners.histories[0][:1])
    one.before = np.full((1, 16), -1, np.int32)
    result["empty_learn_us"] = microseconds(lambda _: Cluster.learn(cluster, one))
    result["overview_ms"] = microseconds(lambda _: cluster.overview(), 10) / 1000
    return result | {"in_blend_us": request_time(engine, cluster, random)}


def request_time(engine, cluster, random):
    state, request, queries = engine.state, Request("r"), []
    for listener in random.integers(len(state.listeners), size=1000).tolist():
        rules = Rules(request, state, listener, None, exclude_heard=True)
        query = Query(request, state, listener, NOW, {}, rules, engine.host.recommend)
        pool = (len(state.catalogue) * random.random(POOL) ** 3).astype(np.int32)
        queries.append((query, query.profile, pool))

    def ask(number):
        query, _, pool = queries[number]
        if measure := cluster.recommend(query).signals:
            measure(pool)

    return microseconds(ask)


def microseconds(work, count=1000):
    spent["once"].clear()
    for number in range(count):
        timed("once", work)(number)
    return 1e6 * np.median(spent["once"])


def size_of(saved):
    return (
        sum(map(size_of, saved.values())) if isinstance(saved, dict) else np.asarray(saved).nbytes
    )


def audio():
    result, noise = {}, np.random.default_rng(0).random(3600 * Sound.rate, np.float32)
    for name, seconds in ("warm-up", 3), ("four_minutes", 240), ("hour", 3600):
        findings = timed(name, Cluster.analyse)(Sound(noise[: seconds * Sound.rate]), None)
        result[f"{name}_times_real_time"] = seconds / spent[name][-1]
        result[f"{name}_bytes"] = len(codec.encode(findings))
    return {name: value for name, value in result.items() if not name.startswith("warm-up")}


if __name__ == "__main__":
    parts = {
        "tagged": lambda: stream(100_000, 2_000_000, 1.0),
        "untagged": lambda: stream(100_000, 2_000_000, 0.0),
        "million": lambda: stream(1_000_000, 1_000_000, 0.75),
        "audio": audio,
    }
    for name in sys.argv[1:] or parts:
        print(json.dumps({name: {k: round(v, 3) for k, v in parts[name]().items()}}), flush=True)
