"""The rate and the memory of `streamrec import` on an invented CSV of plays.

python benchmarks/importing.py                     a million rows, printed and published
python benchmarks/importing.py 10000000 --print    ten million, printed only
python benchmarks/importing.py 3000000 --evaluate  the same for `streamrec evaluate`
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

from streamrec.broker.local import LocalBroker
from streamrec.system import free_port

LISTENERS, TRACKS, YEAR, CHUNK_ROWS = 50_000, 100_000, 365 * 86_400, 100_000


def write_plays(path: Path, rows: int) -> None:
    """Write a year of plays in no order, with the tracks named by artist and title."""
    random = np.random.default_rng(0)
    with path.open("w") as file:
        file.write("user,artist,title,played_at,ms_played\n")
        for start in range(0, rows, CHUNK_ROWS):
            size = min(CHUNK_ROWS, rows - start)
            columns = (
                random.integers(LISTENERS, size=size),
                (TRACKS * random.random(size) ** 3).astype(int),
                (1_700_000_000 + random.integers(YEAR, size=size)).astype("M8[s]").astype(str),
                random.integers(1000, 300_000, size),
            )
            file.writelines(
                f"u{user},Artist {track // 10},Song {track},{at}Z,{played}\n"
                for user, track, at, played in zip(*(c.tolist() for c in columns), strict=True)
            )


def measure(path: Path, rows: int, name: str, *options: str) -> dict[str, int]:
    command = [sys.executable, "-m", "streamrec", name, str(path), *options]
    started = time.perf_counter()
    _, status, used = os.wait4(subprocess.Popen(command, stdout=subprocess.DEVNULL).pid, 0)
    if status:
        raise SystemExit(f"{name} failed")
    return {
        "rows_per_second": round(rows / (time.perf_counter() - started)),
        "rows_per_cpu_second": round(rows / (used.ru_utime + used.ru_stime)),
        "peak_mb": used.ru_maxrss >> (20 if sys.platform == "darwin" else 10),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rows", type=int, nargs="?", default=1_000_000)
    parser.add_argument("--print", action="store_true", help="don't publish")
    parser.add_argument("--evaluate", action="store_true", help="evaluate instead")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        write_plays(path := Path(folder, "plays.csv"), args.rows)
        results: dict[str, object] = {"rows": args.rows}
        if args.evaluate:
            options = ("--questions", "200", "--out", folder)
            results["evaluated"] = measure(path, args.rows, "evaluate", *options)
        else:
            results["printed"] = measure(path, args.rows, "import", "--print")
        if not (args.print or args.evaluate):
            with LocalBroker(free_port(), Path(folder, "kafka")) as kafka:
                results["published"] = measure(path, args.rows, "import", "--broker", kafka.address)
    print(json.dumps(results))


if __name__ == "__main__":
    main()
