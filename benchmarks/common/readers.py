"""Peers for ingest. Each reads COUNT plays, and prints how many it read per CPU-second.

python benchmarks/common/readers.py bare|faust|quix BROKER COUNT FOLDER
"""

import asyncio
import gc
import logging
import os
import sys
import time
from typing import Any

TOPIC = "streamrec.plays"


class Stopwatch:
    """Starts at the first record, and ends the process at the last."""

    def __init__(self, count: int) -> None:
        self.count, self.seen, self.started = count, 0, 0.0

    def add(self, records: int) -> None:
        self.started = self.started or time.process_time()
        self.seen += records
        if self.seen >= self.count:
            print(round(self.seen / (time.process_time() - self.started)), flush=True)
            os._exit(0)


async def bare(broker: str, watch: Stopwatch) -> None:
    """aiokafka and msgspec, keeping nothing: no Python consumer can do better."""
    from aiokafka import AIOKafkaConsumer

    from streamrec.messages.decoding import Decoder
    from streamrec.messages.events import Play

    decoder = Decoder(Play)
    async with AIOKafkaConsumer(
        TOPIC, bootstrap_servers=broker, auto_offset_reset="earliest"
    ) as source:
        while True:
            for records in (await source.getmany(timeout_ms=100, max_records=2000)).values():
                watch.add(len(decoder.decode_all([record.value for record in records])))


async def faust_table(broker: str, watch: Stopwatch, folder: str) -> None:
    """Faust as its manual shows it: a Record, and a Table of counts."""
    import faust

    from streamrec.kafka.compat import prepare_for_faust

    prepare_for_faust()

    class Play(faust.Record):
        user: str
        track: str

    options = {"web_enabled": False, "datadir": folder, "topic_partitions": 4}
    app = faust.App("peer", broker=f"kafka://{broker}", loop=asyncio.get_running_loop(), **options)
    counts = app.Table("counts", default=int)

    @app.agent(app.topic(TOPIC, key_type=bytes, value_type=Play))
    async def count(plays: Any) -> None:
        async for play in plays:
            counts[play.user] += 1
            watch.add(1)

    await app.start()
    await asyncio.sleep(300)


def quix(broker: str, watch: Stopwatch, folder: str) -> None:
    """Quix Streams, with one decayed counter per listener."""
    from quixstreams import Application

    def count(_: Any, state: Any) -> None:
        state.set("count", 1 + 0.99 * state.get("count", 0.0))
        watch.add(1)

    options = {"auto_offset_reset": "earliest", "state_dir": folder, "loglevel": "ERROR"}
    app = Application(broker, consumer_group=f"quix{os.getpid()}", **options)
    app.dataframe(app.topic(TOPIC)).update(count, stateful=True)
    app.run()


def main(peer: str, broker: str, count: str, folder: str) -> None:
    logging.disable(logging.ERROR)
    gc.set_threshold(50_000, 20, 100)  # as a streamrec worker does
    watch = Stopwatch(int(count))
    if peer == "quix":
        quix(broker, watch, folder)
    else:
        asyncio.run(bare(broker, watch) if peer == "bare" else faust_table(broker, watch, folder))


if __name__ == "__main__":
    main(*sys.argv[1:])
