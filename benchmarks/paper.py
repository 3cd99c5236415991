"""The experiments of the paper behind `cf` and `mrapp`, rerun on MovieLens 1M.

    python benchmarks/paper.py DATA/ml-1m success|neighbours|groups [PLOTS]

The folder holds `events.csv.gz` (user, track, time, rating; in time order), `tracks.csv.gz`
(track, title, tags joined by `|`) and `users.csv.gz` (user and attributes). The experiment prints
its tables. Its plot is written to the folder PLOTS, if one is named.
"""

import csv
import gzip
import random
import sys
from collections import defaultdict
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from streamrec.engine.engine import Engine
from streamrec.messages.events import Rating, Track, User
from streamrec.messages.requests import Request
from streamrec.settings import Settings
from streamrec_plugins.cf.associations import AssociationRules
from streamrec_plugins.cf.factors import cluster_points
from streamrec_plugins.cf.matrix import NEUTRAL

NOW, BATCH = 2e9, 2000
TESTED, HELD_OUT, LIKED, SHOWN = 200, 0.2, 4, 5
LENGTHS, NEIGHBOURS, GROUPS = range(14, 31, 2), (5, 10, 18, 24, 30, 50), (1, 6, 12, 18, 24, 36)

LISTS = {
    "CB": ("cb", {}),
    "MRAPP": ("mrapp", {"method": "paper"}),
    "popular": ("popular", {}),
    "cf default": ("cf", {}),
}
PLAIN = {"method": "user", "similarity": "pearson", "attributes": False, "forgetting": False}
COMBINED = {"method": "user", "filled": True, "within_group": True}
METHODS = {
    "Pearson": PLAIN,
    "k-means": PLAIN | {"within_group": True},
    "SVD": PLAIN | {"filled": True},
    "SVD + k-means": COMBINED,
    "cf default": {},
}


def table(path):
    with gzip.open(path, "rt", encoding="utf-8", newline="") as file:
        yield from csv.DictReader(file)


class Experiment:
    """An engine that has seen all but the last fifth of the ratings of 200 listeners."""

    def __init__(self, folder):
        config, others = {"cf": {"sample": 1_100_000}}, ("sequence", "gmm", "cluster")
        self.engine = Engine(Settings(rating_min=1, config=config, disable=others))
        self.engine.trainer.next_sample = sys.maxsize  # `blend` is not measured here
        self.cf = self.engine.host.runners["cf"].recommender
        self.apply([User(row.pop("user"), row) for row in table(folder / "users.csv.gz")])
        rows = table(folder / "tracks.csv.gz")
        self.apply([Track(r["track"], r["title"], tags=tuple(r["tags"].split("|"))) for r in rows])
        self.ratings, by_user = [], defaultdict(list)
        for row in table(folder / "events.csv.gz"):
            event = Rating(row["user"], row["track"], float(row["rating"]), time=float(row["time"]))
            self.ratings.append(event)
            by_user[event.user].append(event)
        tested = random.Random(0).sample(sorted(by_user), TESTED)
        self.held = {u: by_user[u][-round(HELD_OUT * len(by_user[u])) :] for u in tested}

    def apply(self, events):
        for at in range(0, len(events), BATCH):
            self.engine.apply(events[at : at + BATCH], NOW)

    def ask(self, user, recommender, options, **fields):
        time = self.held[user][0].time
        request = Request("r", user, recommender=recommender, options=options, time=time, **fields)
        reply = self.engine.answer(request, NOW)
        assert reply.status == "ok", reply
        return reply.items

    def success_rates(self):
        """Stream the log, and ask for each listener's lists where their held-out ratings begin."""
        waiting, asked, first_hits = [], set(), defaultdict(list)
        for event in self.ratings:
            held = self.held.get(event.user)
            if held and event is held[0]:
                self.apply(waiting)
                waiting, rated = [], {rating.track for rating in held}
                asked.add(event.user)
                for name, choice in LISTS.items():
                    items = self.ask(event.user, *choice, count=max(LENGTHS), heard="exclude")
                    hits = (at for at, item in enumerate(items) if item.track in rated)
                    first_hits[name].append(next(hits, max(LENGTHS)))
            if event.user not in asked:
                waiting.append(event)
        self.apply(waiting)
        model = self.cf.model
        model.install(model.prepare_refit(self.cf.config, 0)())
        self.everyone = model.reader().listeners(np.arange(model.seen), 1000)
        return {n: [np.mean(np.array(h) < k) for k in LENGTHS] for n, h in first_hits.items()}

    def errors(self, options):
        """Return the MAE, and the share liked among each listener's five best predictions."""
        errors, precisions = [], []
        for user, held in self.held.items():
            given = {rating.track: rating.rating for rating in held}
            fields = {"candidates": tuple(given), "count": len(given), "ratings": True}
            items = self.ask(user, "cf", options, **fields)
            errors += [abs(item.rating - given[item.track]) for item in items]
            best = sorted(items, key=lambda item: (-item.rating, item.track))[:SHOWN]
            precisions.append(np.mean([given[item.track] >= LIKED for item in best]))
        return np.mean(errors), np.mean(precisions)

    def by_groups(self, count):
        svd = self.cf.model.svd
        svd.centres = cluster_points(svd.directions(self.everyone), count)[0]
        return self.errors(COMBINED | {"neighbours": 18})

    def rule_quality(self):
        """Return the stated confidence of each listener's ten best rules that lead to unheard
        tracks, and the share of those tracks that they went on to like."""
        state, matrix = self.engine.state, self.everyone
        groups = self.cf.model.svd.groups(matrix)
        associations, stated, liked = AssociationRules().fit(matrix, groups), [], []
        for user, held in self.held.items():
            listener = state.listeners.ids.find(user)
            own = matrix.where(matrix.rows == listener)
            rules = associations.matching(groups[listener], own.tracks[own.stars > NEUTRAL])
            rules = np.sort(rules[~np.isin(rules["then"], own.tracks)], order="confidence")[-10:]
            later = state.catalogue.ids.find_known(r.track for r in held if r.rating >= LIKED)
            stated += rules["confidence"].tolist()
            liked += np.isin(rules["then"], later).tolist()
        return np.mean(stated), np.mean(liked)


def show(title, across, steps, lines):
    print(f"\n{title}\n\n| {across} | " + " | ".join(map(str, steps)) + " |")
    print("|---" * (len(steps) + 1) + "|")
    for name, values in lines.items():
        print(f"| {name} | " + " | ".join(f"{value:.3f}" for value in values) + " |", flush=True)


def report(path, across, steps, panels):
    figure = Figure((5.5 * len(panels), 3.8), layout="constrained")
    for number, (title, lines) in enumerate(panels.items(), 1):
        show(title, across, steps, lines)
        axes = figure.add_subplot(1, len(panels), number, xlabel=across, ylabel=title, xticks=steps)
        for (name, values), marker in zip(lines.items(), "osD^v", strict=False):
            axes.plot(steps, values, marker=marker, markersize=4, label=name)
        axes.grid(alpha=0.3)
    figure.legend(*axes.get_legend_handles_labels(), loc="outside upper center", ncols=5)
    if path:
        figure.savefig(path, dpi=110)


def panels_of(results):
    titles = "MAE", f"Precision at {SHOWN}"
    return {
        title: {name: [pair[i] for pair in pairs] for name, pairs in results.items()}
        for i, title in enumerate(titles)
    }


def main(folder, experiment, plots=None):
    run, path = Experiment(Path(folder)), plots and Path(plots, f"paper-{experiment}.png")
    success_rates = run.success_rates()  # this also trains the engine
    if experiment == "success":
        report(path, "List length", LENGTHS, {"Success rate": success_rates})
    elif experiment == "neighbours":
        results = {
            name: [run.errors(options | {"neighbours": count}) for count in NEIGHBOURS]
            for name, options in METHODS.items()
        }
        report(path, "Neighbours", NEIGHBOURS, panels_of(results))
    else:
        grouped = [(run.by_groups(count), run.rule_quality()) for count in GROUPS]
        errors, rules = zip(*grouped, strict=True)
        report(path, "Groups", GROUPS, panels_of({"SVD + k-means": errors}))
        stated, liked = zip(*rules, strict=True)
        show("Association rules", "Groups", GROUPS, {"Confidence": stated, "Liked later": liked})


if __name__ == "__main__":
    if len(sys.argv) not in (3, 4) or sys.argv[2] not in ("success", "neighbours", "groups"):
        sys.exit(__doc__)
    main(*sys.argv[1:])
