"""Request to reply through Kafka, in milliseconds: idle, and during uploads and clips.

python benchmarks/audio_latency.py FOLDER    # of Ogg files
"""

import base64
import json
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from common.live import Site, caught_up, local_site, publish
from common.measuring import percentiles, timed
from common.streams import Stream
from latency import RequestTimer

from streamrec import Client
from streamrec.demo.synthesis import as_wav, compose

SIZE, EVENTS, UPLOADS, CLIPS = 5000, 30_000, 25, 40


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
        timer, rounds = RequestTimer(site), iter(range(30))
        timed(timer.ask, 2000)  # Java compiles the broker's hot paths meanwhile
        idle = timer.ask_while(lambda: next(rounds, None) is not None)
        site.send("audio", *uploads)

        def analysing() -> bool:
            stats = worker.stats()
            return stats["events"]["audio"] + stats["rejected"] < len(uploads)

        seconds = {"idle": idle, "analysing": timer.ask_while(analysing)}
        seconds["identifying"] = while_identifying(site, timer)
        return {name: percentiles(taken) for name, taken in seconds.items()}


def while_identifying(site: Site, timer: RequestTimer) -> list[float]:
    """Thirty seconds of unknown music take the longest search."""
    clip = {"data": as_wav(compose(0, 30))}
    with Client(broker=site.broker, prefix=site.prefix) as client, ThreadPoolExecutor(1) as thread:
        client.recommend(clip=clip)  # it starts the clips' process
        asked = [thread.submit(client.recommend, clip=clip) for _ in range(CLIPS)]
        return timer.ask_while(lambda: not asked[-1].done())


if __name__ == "__main__":
    print(json.dumps(measure(Path(sys.argv[1]))))
