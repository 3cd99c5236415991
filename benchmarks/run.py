"""Run the speed benchmarks one after another, print their results, and plot them.

python benchmarks/run.py [RESULTS.json [PLOT.png]]

Parts that RESULTS.json already holds are not run again. All of them take about 20 minutes, and
need the `bench` extra, 12 GB of memory and an otherwise quiet machine.
"""

import json
import subprocess
import sys
from pathlib import Path
from typing import Any

from matplotlib.figure import Figure

SIZES = (10_000, 100_000, 1_000_000)
PARTS = ("ingest", "learning", "answering", "latency", *(f"growth {size}" for size in SIZES))


def run_part(part: str) -> dict[str, Any]:
    name, *arguments = part.split()
    script = Path(__file__).with_name(f"{name}.py")
    return json.loads(subprocess.check_output([sys.executable, script, *arguments]))


def plot(results: dict[str, Any], path: Path) -> None:
    ingest, learning = results["ingest"], results["learning"]
    panels = {
        "Ingest from Kafka (events per CPU-second)": {
            "aiokafka, keeping nothing": ingest["bare"],
            "streamrec": ingest["streamrec"],
            "Quix Streams counter": ingest["quix"],
            "Faust Table counter": ingest["faust"],
        },
        "Learning (events per CPU-second)": {
            "streamrec": learning["streamrec"],
            "river BiasedMF": learning["river"],
            "rtrec SLIM": learning["rtrec"],
        },
        "Answering (median ms)": {name: ms["p50"] for name, ms in results["answering"].items()},
        "Learning by size (events per CPU-second)": {
            f"{size:,} of each": results[f"growth {size}"]["events_per_cpu_s"] for size in SIZES
        },
    }
    figure = Figure(figsize=(11, 6), layout="constrained")
    for axes, (title, values) in zip(figure.subplots(2, 2).flat, panels.items(), strict=True):
        peers = ("aiokafka", "Quix", "Faust", "river", "rtrec", "ALS")
        colours = ["#9aa5b1" if name.startswith(peers) else "#2a6fdb" for name in values]
        bars = axes.barh(list(values), list(values.values()), color=colours)
        axes.bar_label(
            bars, [f"{v:,}" if v >= 50 else f"{v:.2f}" for v in values.values()], padding=3
        )
        axes.set(title=title, xticks=[], xmargin=0.2)
        axes.invert_yaxis()
        axes.spines[["top", "right", "bottom"]].set_visible(False)
    figure.savefig(path, dpi=100)


def main(saved: str = "results.json", picture: str = "results.png") -> None:
    path = Path(saved)
    results = json.loads(path.read_text()) if path.exists() else {}
    for part in PARTS:
        if part not in results:
            results[part] = run_part(part)
            path.write_text(json.dumps(results, indent=1))
        print(part, json.dumps(results[part]), flush=True)
    plot(results, Path(picture))


if __name__ == "__main__":
    main(*sys.argv[1:])
