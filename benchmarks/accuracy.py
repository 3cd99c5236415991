"""Hit rate and NDCG at 10 on a public log, test-then-train, over the whole catalogue.

python benchmarks/accuracy.py FOLDER next|discover|last|cold [RECOMMENDER...] [--no-context]

FOLDER holds events.csv.gz (user, track, time, and perhaps rating, played_ms and context.KEY), in
time order, and perhaps tracks.csv.gz (track, title, artist, and tags joined by |).

next      2,000 events of the last tenth, each asked about just before it is revealed
discover  the same for first-time plays, with heard tracks excluded
last      each listener's last event, after all the others
cold      a tenth of the tracks are never played: each of their first plays is sought among them
"""

import csv
import gzip
import json
import sys
import time
from collections.abc import Iterator
from pathlib import Path

from common.measuring import Engine, np

from streamrec import Play, Rating, Track
from streamrec.messages.requests import Request

QUESTIONS = 2000


def rows_of(path: Path) -> Iterator[dict[str, str]]:
    if path.exists():
        with gzip.open(path, "rt", encoding="utf-8", newline="") as file:
            yield from csv.DictReader(file)


def read(folder: Path, with_context: bool) -> tuple[list[Track], list[Play | Rating]]:
    tracks = [
        Track(row["track"], row.get("title"), row.get("artist"), tags=tuple(row["tags"].split("|")))
        for row in rows_of(folder / "tracks.csv.gz")
    ]
    events: list[Play | Rating] = []
    for row in rows_of(folder / "events.csv.gz"):
        given = {k[8:]: v for k, v in row.items() if k.startswith("context.") and v != "unknown"}
        shared = {"time": float(row["time"]), "context": given if with_context else None}
        if "rating" in row:
            events.append(Rating(row["user"], row["track"], float(row["rating"]), **shared))
        else:
            played_ms = float(row["played_ms"]) if "played_ms" in row else None
            events.append(Play(row["user"], row["track"], played_ms, **shared))
    return tracks, events


def plan(events: list[Play | Rating], mode: str) -> tuple[list[int], set[int], dict[str, object]]:
    """Return the places to ask about, those never revealed, and the requests' fields."""
    random, fields = np.random.default_rng(0), {"heard": "allow" if mode == "next" else "exclude"}
    if mode == "last":
        lasts = sorted({event.user: n for n, event in enumerate(events)}.values())
        return lasts, set(lasts), fields
    firsts = {(e.user, e.track): n for n, e in reversed(list(enumerate(events)))}.values()
    places, hidden = range(len(events)) if mode == "next" else sorted(firsts), set()
    if mode == "cold":
        tracks = sorted({event.track for event in events})
        fields["candidates"] = cold = tuple(
            random.permutation(tracks)[: len(tracks) // 10].tolist()
        )
        hidden = {n for cold in [set(cold)] for n, e in enumerate(events) if e.track in cold}
        places = [n for n in places if n in hidden]
    late = [n for n in places if n >= 0.9 * len(events)]
    return sorted(random.permutation(late)[:QUESTIONS].tolist()), hidden, fields


def measure(
    folder: Path, mode: str, names: list[str], with_context: bool = True
) -> dict[str, object]:
    engine, (tracks, events) = Engine(), read(folder, with_context)
    names = names or ["blend", *engine.host.runners]
    asked, hidden, fields = plan(events, mode)
    engine.apply(tracks, time.time())
    ranks, revealed = {name: [] for name in names}, 0
    for place in asked:
        until, event = len(events) if mode == "last" else place, events[place]
        if due := [events[n] for n in range(revealed, until) if n not in hidden]:
            engine.apply(due, time.time())
        revealed = until
        for name in names:
            request = Request(
                "r",
                event.user,
                10,
                name,
                time=event.time,
                context=event.context,
                max_per_artist=0,
                **fields,
            )
            listed = [item.track for item in engine.answer(request, 0.0).items]
            ranks[name].append(listed.index(event.track) if event.track in listed else np.inf)
    scores = {
        name: [
            round(np.isfinite(found).mean(), 3),
            round((1 / np.log2(np.add(found, 2))).mean(), 3),
        ]
        for name, found in ranks.items()
    }
    return scores | ({"chance": round(10 / len(fields["candidates"]), 4)} if mode == "cold" else {})


if __name__ == "__main__":
    folder, mode, *names = (argument for argument in sys.argv[1:] if argument != "--no-context")
    print(json.dumps(measure(Path(folder), mode, names, "--no-context" not in sys.argv)))
