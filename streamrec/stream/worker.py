"""One worker's life: restore, catch up, join the group, serve, snapshot, stop."""

import asyncio
import gc
import logging
import math
import time
from collections.abc import Coroutine
from contextlib import suppress
from pathlib import Path
from typing import Any

from streamrec.audio.pool import Pool
from streamrec.engine.engine import Engine
from streamrec.engine.rehearsal import rehearse
from streamrec.plugin.discovery import discover
from streamrec.settings import Settings
from streamrec.stream.app import App
from streamrec.stream.connection import admin_client
from streamrec.stream.feed import Feed, event_partitions
from streamrec.stream.group_feed import GroupFeed
from streamrec.stream.learner import Learner
from streamrec.stream.merge import Delivery, Record
from streamrec.stream.outbox import Outbox
from streamrec.stream.rejections import Rejections, rejection_of
from streamrec.stream.responder import Responder
from streamrec.stream.store import Store
from streamrec.stream.topics import ANALYSES, AUDIO, REJECTED, REQUESTS, ensure_topics
from streamrec.stream.uploads import analyse_record

# How long one batch may keep the loop: while requests wait behind it, and before any do.
BATCH_SECONDS, CATCH_UP_BATCH_SECONDS = 0.005, 0.03
SMALLEST_BATCH, LARGEST_BATCH = 20, 5000
TURNS_GIVEN_AWAY = 20  # after a slow batch: what a request needs to get in, and its reply out
CAUGHT_UP = 500  # records behind
STOP_SECONDS = 8

log = logging.getLogger(__name__)


class Worker:
    """Make it inside a running event loop."""

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.store = Store(Path(settings.data_dir))
        self.found = discover(settings)
        self.engine = Engine(settings, live=True, found=self.found)
        self.learner = Learner(self.engine, Rejections(settings))
        self.app = App(settings)
        self.outbox = Outbox(self.app.producer)
        self.requests = GroupFeed(settings, REQUESTS, batch=20, most_open=5000)
        self.responder = Responder(self.engine, self.outbox, self.requests.finish, self.crash)
        self.learner.on_applied.append(self.responder.wake)
        self.recent_rejections = self.learner.rejections.recent
        self.reply_seconds = self.responder.reply_seconds
        self.pool = Pool(settings, settings.audio_processes, niceness=10)
        self.uploads = GroupFeed(settings, AUDIO, batch=1, most_open=self.pool.size + 1)
        self.feed: Feed | None = None
        self._to_learner = self.app.batch_agent("events", self._learn, self.crash)
        self._to_responder = self.app.batch_agent("requests", self._respond, self.crash)
        self._to_analyser = self.app.batch_agent("audio", self._analyse, self.crash)
        self._ended: asyncio.Future[None] = asyncio.get_running_loop().create_future()
        self._tasks: set[asyncio.Task[None]] = set()
        self._snapshot_lock = asyncio.Lock()
        self._saved_positions: dict[Any, int] = {}
        self._state_is_whole = True

    @property
    def healthy(self) -> bool:
        return not self._ended.done() and (self.feed is None or self.feed.healthy)

    @property
    def ready(self) -> bool:
        return self.healthy and self.requests.joined

    def stats(self) -> dict[str, Any] | None:
        """Return the totals, or None until the snapshot is restored and the log's end is known."""
        if self.feed is None:
            return None
        return self.engine.stats() | {"lag": self.feed.lag(self.learner.positions)}

    async def run(self) -> None:
        """Work until `stop` is called, or raise what went wrong."""
        self._spawn(self._start())
        try:
            await self._ended
        finally:
            await self._shut_down()

    def stop(self) -> None:
        if not self._ended.done():
            self._ended.set_result(None)

    def crash(self, error: BaseException) -> None:
        if not self._ended.done():
            self._ended.set_exception(error)

    async def snapshot(self) -> None:
        async with self._snapshot_lock:
            positions = dict(self.learner.positions)
            if positions != self._saved_positions and self._state_is_whole:
                self.engine.host.settle()
                if await self.store.write(self.learner.save):
                    self._saved_positions = positions

    async def _start(self) -> None:
        await asyncio.to_thread(self._restore)
        async with admin_client(self.settings, patience=math.inf) as admin:
            await ensure_topics(admin, self.settings)
            feed = Feed(self.settings, await event_partitions(admin, self.settings))
        await self.app.start()
        await feed.start(self.learner.positions)
        self.feed, self._saved_positions = feed, dict(self.learner.positions)
        self._spawn(feed.run(self._to_learner))
        self._spawn(self.learner.rejections.run(self.outbox, self._owns_first_partition))
        self._spawn(self._snapshot_often())
        self._spawn(self._advance_plugins())
        while feed.lag(self.learner.positions) > CAUGHT_UP:
            await asyncio.sleep(0.05)
        log.info("caught up with %s; taking requests", self.settings.broker)
        self._spawn(self.uploads.run(self._to_analyser))
        await self.requests.run(self._to_responder)

    def _restore(self) -> None:
        rehearse(self.settings, self.found)
        if state := self.store.read():
            self.learner.load(state)
        gc.collect()
        gc.freeze()  # what is here now stays, so the collector needn't walk it again
        gc.set_threshold(50_000, 20, 100)

    async def _learn(self, delivery: Delivery) -> None:
        assert self.feed
        started = time.perf_counter()
        self._state_is_whole = False
        self.learner.apply(delivery)
        self._state_is_whole = True
        seconds, size = time.perf_counter() - started, sum(map(len, delivery.runs))
        allowed = BATCH_SECONDS if self.requests.joined else CATCH_UP_BATCH_SECONDS
        if seconds > allowed or size == self.feed.batch_size:
            wanted = int(self.feed.batch_size * min((allowed / seconds) ** 0.3, 1.3))
            self.feed.batch_size = min(max(wanted, SMALLEST_BATCH), LARGEST_BATCH)
        for _ in range(TURNS_GIVEN_AWAY if seconds > BATCH_SECONDS / 2 else 0):
            await asyncio.sleep(0)

    async def _respond(self, records: list[Record]) -> None:
        for record in records:
            await self.responder.take(record)

    async def _analyse(self, records: list[Record]) -> None:
        for record in records:
            self._spawn(self._enrol(record))

    async def _enrol(self, record: Record) -> None:
        """An upload is committed only once Kafka has its analysis."""
        analysis, prefix = await analyse_record(self.pool, record), self.settings.prefix
        if analysis.error:
            rejection = rejection_of(record, analysis.error, analysis.id)
            await (await self.outbox.send(prefix + REJECTED, None, rejection))
        await (await self.outbox.send(prefix + ANALYSES, analysis.track, analysis))
        self.uploads.finish(record)

    def _owns_first_partition(self) -> bool:
        return any(partition.partition == 0 for partition in self.requests.owned)

    async def _snapshot_often(self) -> None:
        while True:
            await asyncio.sleep(self.settings.snapshot_seconds)
            await asyncio.shield(self.snapshot())

    async def _advance_plugins(self) -> None:
        """Keep rebuilds and refits moving while no events arrive."""
        while True:
            await asyncio.sleep(0.001 if self.engine.host.advance() else 0.05)

    def _spawn(self, work: Coroutine[Any, Any, None]) -> None:
        def done(task: asyncio.Task[None]) -> None:
            self._tasks.discard(task)
            if not task.cancelled() and (error := task.exception()):
                self.crash(error)

        self._tasks.add(task := asyncio.create_task(work))
        task.add_done_callback(done)

    async def _shut_down(self) -> None:
        """Snapshot without waiting for the broker, which may be away for good."""
        for task in self._tasks:
            task.cancel()
        if self.feed:
            leaving = asyncio.create_task(self._leave(self.feed))
            await self.snapshot()
            await asyncio.wait([leaving], timeout=STOP_SECONDS)
        self.pool.close()
        self.responder.clips.close()
        self.engine.host.close()

    async def _leave(self, feed: Feed) -> None:
        for step in (self.requests.leave, self.uploads.leave, feed.stop, self.app.stop):
            with suppress(Exception):  # it is on its way out, and the next step must still run
                await step()
