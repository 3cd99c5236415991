"""How well `cluster` labels, clusters and recommends. Each part prints a line of JSON.

    python benchmarks/cluster_quality.py DATA [genres] [propagation] [validity] [strategies] [plays]

DATA holds `gtzan/GENRE/*.ogg`, `lastfm-tags/{artists,listeners}.csv.gz`,
`lastfm/{tracks,events}.csv.gz` and `{30music,ml-1m}/events.csv.gz`.
"""

import csv
import gzip
import json
import sys
import time
from collections import Counter, defaultdict
from pathlib import Path

import numpy as np

from streamrec.arrays import codec
from streamrec.audio.decoding import decode
from streamrec.engine.engine import Engine
from streamrec.host.discovery import LoadedPlugins
from streamrec.messages.analyses import FORMAT, Analysis
from streamrec.messages.events import Play, Track
from streamrec.messages.requests import Request
from streamrec_plugins.cluster.hierarchy import Dendrogram
from streamrec_plugins.cluster.recommender import Cluster
from streamrec_plugins.cluster.strategies import SINGLE_CATEGORY_SHARE

NOW = 2e9
FOLDS = 5
BATCH = 500


def new_engine():
    engine = Engine(loaded=LoadedPlugins({"cluster": Cluster}))
    engine.trainer.next_sample = sys.maxsize  # `blend` is not measured here
    return engine, engine.host.runners["cluster"].recommender


def feed(engine, events):
    for at in range(0, len(events), BATCH):
        engine.apply(events[at : at + BATCH], NOW)


def table(path):
    with gzip.open(path, "rt", encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


def tags_in(row):
    return tuple(filter(None, row["tags"].split("|")))


def genres(data):
    """Upload every clip, with a fifth of them untagged, and read those tracks' top genre.

    Then upload them with no tags, and ask for five tracks like each.
    """
    paths, uploads, cpu, seconds = sorted(data.glob("gtzan/*/*.ogg")), [], 0.0, 0.0
    Cluster.analyse(decode(paths[0].read_bytes()), None)
    for n, path in enumerate(paths):
        sound, began = decode(path.read_bytes()), time.process_time()
        results = {"cluster": codec.encode(Cluster.analyse(sound, None))}
        cpu, seconds = cpu + time.process_time() - began, seconds + sound.seconds
        uploads.append(Analysis(format=FORMAT, track=path.stem, upload=(0, 0, n), results=results))
    scores = []
    for seed in range(5):
        folds = np.random.default_rng(seed).permuted(
            np.arange(len(paths)).reshape(-1, FOLDS) % FOLDS, axis=1
        )
        right = 0
        for fold in range(FOLDS):
            engine, cluster = new_engine()
            hidden = dict(zip(paths, folds.ravel() == fold, strict=True))
            feed(engine, [Track(p.stem, tags=(p.parent.name,)) for p in paths if not hidden[p]])
            feed(engine, uploads)
            for path in filter(hidden.get, paths):
                found = cluster.genres(engine.state.catalogue.ids.find(path.stem))
                right += next(iter(found), None) == path.parent.name
        scores.append(right / len(paths))
    engine, alike = new_engine()[0], []
    feed(engine, uploads)
    genre_of = {path.stem: path.parent.name for path in paths}
    for seed, genre in genre_of.items():
        reply = engine.answer(Request("r", count=5, recommender="cluster", seeds=(seed,)), NOW)
        alike += [genre_of[item.track] == genre for item in reply.items]
    result = {"top_label": np.mean(scores), "by_split": scores, "times_real_time": seconds / cpu}
    return result | {"same_genre_with_no_tags": np.mean(alike)}


def propagation(data):
    """Hide half of the artists' tags. An artist is a track, played once by each listener."""
    random = np.random.default_rng(0)
    tags = {row["artist_id"]: tags_in(row) for row in table(data / "lastfm-tags/artists.csv.gz")}
    hidden = {artist for artist in tags if tags[artist] and random.random() < 0.5}
    shown = {artist: of for artist, of in tags.items() if artist not in hidden}
    engine, cluster = new_engine()
    feed(engine, [Track(artist, tags=of) for artist, of in shown.items()])
    rows = table(data / "lastfm-tags/listeners.csv.gz")
    feed(engine, [Play(r["user"], r["artist_id"], time=n) for n, r in enumerate(rows)])
    commonest = [tag for tag, _ in Counter(t for of in shown.values() for t in of).most_common(3)]

    def precision(guess):
        return np.mean([len(set(guess(a)[:3]) & set(tags[a])) / 3 for a in hidden])

    ours = precision(lambda a: list(cluster.genres(engine.state.catalogue.ids.find(a))))
    base = precision(lambda _: commonest)
    return {"precision_at_3": ours, "commonest_tags": base, "ratio": ours / base}


def validity(_data):
    """Ten sets of Gaussian blobs for each k from 3 to 20, of 30 points each in 10 dimensions."""
    from sklearn.datasets import make_blobs

    cases = [(k, seed) for k in range(3, 21) for seed in range(10)]
    repaired = printed = 0
    for k, seed in cases:
        tree = Dendrogram.of(make_blobs(30 * k, 10, centers=k, random_state=100 * k + seed)[0])
        repaired += tree.best_count() == k
        printed += tree.printed_count() == k
    return {"sets": len(cases), "repaired": repaired / len(cases), "printed": printed / len(cases)}


def strategies(data):
    """Before each hundredth play of the log's second half, ask for 20 tracks not yet heard.

    They are compared with the new tracks among the listener's next 200 plays.
    """
    engine, cluster = new_engine()
    tracks, rows = (table(data / f"lastfm/{name}.csv.gz") for name in ("tracks", "events"))
    feed(engine, [Track(r["track"], r["title"], r["artist"], tags=tags_in(r)) for r in tracks])
    plays = [Play(row["user"], row["track"], time=float(row["time"])) for row in rows]
    histories, positions = defaultdict(list), []
    for play in plays:
        positions.append(len(histories[play.user]))
        histories[play.user].append(play.track)
    find, results = engine.state.catalogue.ids.find, defaultdict(list)

    def cluster_shares(names):
        counts = Counter(cluster.cluster_of(find(name)) for name in names)
        return {number: count / len(names) for number, count in counts.items()}

    feed(engine, plays[: len(plays) // 2])
    for at in range(len(plays) // 2, len(plays), 100):
        user = plays[at].user
        past, future = histories[user][: positions[at]], histories[user][positions[at] :][:200]
        if past and (new := set(future) - set(past)):
            kind = (
                "single"
                if max(cluster_shares(past[-1000:]).values()) >= SINGLE_CATEGORY_SHARE
                else "multi"
            )
            wanted = cluster_shares(new)
            for strategy in ("overall", "multi", "auto"):
                options = {"strategy": strategy}
                request = Request("r", user, count=20, recommender="cluster", options=options)
                listed = [item.track for item in engine.answer(request, NOW).items]
                overlap = sum(min(s, wanted.get(c, 0)) for c, s in cluster_shares(listed).items())
                results[f"{kind}-category, {strategy}"].append((bool(new & set(listed)), overlap))
        feed(engine, plays[at : at + 100])
    return {
        name: dict(zip(("hit", "overlap"), np.mean(rows, axis=0).round(3), strict=True))
        | {"questions": len(rows)}
        for name, rows in sorted(results.items())
    }


def plays(data):
    """Cluster by four fifths of a log's plays alone. See how often the rest stay in a cluster."""
    results = {}
    for name in ("30music", "lastfm", "ml-1m"):
        rows, (engine, cluster) = table(data / f"{name}/events.csv.gz"), new_engine()
        past, future = rows[: len(rows) * 4 // 5], rows[len(rows) * 4 // 5 :]
        feed(engine, [Play(row["user"], row["track"], time=float(row["time"])) for row in past])
        find, last, steps = engine.state.catalogue.ids.find, {}, []
        for row in future:
            before, last[row["user"]] = last.get(row["user"], -1), find(row["track"])
            if -1 != before != last[row["user"]] != -1:
                steps.append((cluster.cluster_of(before), cluster.cluster_of(last[row["user"]])))
        here, there = np.transpose(steps)
        sizes = np.bincount(cluster.prototypes.clusters, cluster.prototypes.sizes)
        results[name] = {
            "clusters": len(sizes),
            "largest": round(sizes.max() / sizes.sum(), 2),
            "stays": round(np.mean(here == there), 2),
            "by_chance": round(np.mean(here == np.random.default_rng(0).permutation(there)), 2),
        }
    return results


if __name__ == "__main__":
    parts = {part.__name__: part for part in (genres, propagation, validity, strategies, plays)}
    for name in sys.argv[2:] or parts:
        print(json.dumps({name: parts[name](Path(sys.argv[1]))}), flush=True)
