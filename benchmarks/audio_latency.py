"""Request to reply through Kafka, in milliseconds: idle, and while uploads are analysed.

python benchmarks/audio_latency.py FOLDER    # of Ogg files
"""

import base64
import json
import sys
from pathlib import Path

from _live import caught_up, local_site, publish
from _measuring import percentiles, timed
from _streams import Stream
from latency import Asker

SIZE, EVENTS, UPLOADS = 5000, 30_000, 25


def measure(folder: Path) -> dict[str, dict[str, float]]:
    stream, files = Stream(SIZE, SIZE), sorted(folder.rglob("*.ogg"))[:UPLOADS]
    uploads = [
        {"track": f"t{n}", "audio": {"data": base64.b64encode(path.read_bytes()).decode()}}
        for n, path in enumerate(files)
    ]
    with local_site() as (_, site):
        worker, producer = site.worker(), site.producer(linger_ms=20)
        publish(producer, [*stream.catalogue(), *stream.events(EVENTS)])
        producer.flush()
        caught_up(worker, SIZE + EVENTS)
        asker, rounds = Asker(site), iter(range(30))
        timed(asker.ask, 2000)  # Java compiles the broker's hot paths meanwhile
        idle = asker.ask_while(lambda: next(rounds, None) is not None)
        site.send("audio", *uploads)

        def analysing() -> bool:
            stats = worker.stats()
            return stats["events"]["audio"] + stats["rejected"] < len(uploads)

        return {"idle": percentiles(idle), "analysing": percentiles(asker.ask_while(analysing))}


if __name__ == "__main__":
    print(json.dumps(measure(Path(sys.argv[1]))))
