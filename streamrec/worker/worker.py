"""A worker's lifecycle: restore, catch up, join the group, serve, snapshot, stop."""

import asyncio
import gc
import logging
import math
import time
from collections.abc import Coroutine
from contextlib import AsyncExitStack, suppress
from typing import Any

from streamrec.audio.pool import AnalysisPool
from streamrec.engine.engine import Engine
from streamrec.engine.warm_up import warm_up
from streamrec.host.discovery import discover
from streamrec.kafka.connection import admin_client, explain_denial
from streamrec.kafka.feed import Feed
from streamrec.kafka.group_feed import GroupFeed
from streamrec.kafka.merge import Delivery
from streamrec.kafka.monitor import TopicMonitor
from streamrec.kafka.records import Offsets, Record
from streamrec.kafka.topics import ANALYSES, AUDIO, REJECTED, REQUESTS
from streamrec.settings import Settings
from streamrec.snapshots.manager import Snapshots
from streamrec.worker.app import App
from streamrec.worker.learner import Learner
from streamrec.worker.meters import Meters
from streamrec.worker.rejections import Rejections, rejection_of
from streamrec.worker.responder import Responder
from streamrec.worker.uploads import analyse_record

# How long one batch may block the event loop: while taking requests, and while catching up.
BATCH_SECONDS, CATCH_UP_BATCH_SECONDS = 0.005, 0.03
MIN_BATCH, MAX_BATCH = 20, 5000
LOOP_YIELDS = 20  # after a slow batch: enough for a request to be read and answered
CAUGHT_UP_LAG = 500  # records behind
STOP_SECONDS = 8

log = logging.getLogger(__name__)


class Worker:
    """Make it inside a running event loop."""

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.plugins = discover(settings)
        self.engine = Engine(settings, live=True, loaded=self.plugins)
        self.learner = Learner(self.engine, Rejections(settings))
        self.snapshots = Snapshots(self.learner)
        self.meters = Meters()
        self.app = App(settings, self.crash)
        self.requests = GroupFeed(settings, REQUESTS, batch=20, max_in_flight=5000)
        self.responder = Responder(self.engine, self.app, self.meters, self.requests.finish)
        self.learner.on_applied.append(self.responder.wake)
        self.pool = AnalysisPool(settings, settings.audio_processes, niceness=10)
        self.uploads = GroupFeed(settings, AUDIO, batch=1, max_in_flight=self.pool.size + 1)
        self.feed: Feed | None = None
        self._to_learner = self.app.batch_agent("events", self._learn)
        self._to_responder = self.app.batch_agent("requests", self._respond)
        self._to_analyser = self.app.batch_agent("audio", self._analyse)
        self._ended: asyncio.Future[None] = asyncio.get_running_loop().create_future()
        self._tasks: set[asyncio.Task[None]] = set()  # cancelled on stop; pending replies are not
        self._connections = AsyncExitStack()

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
        stats = self.engine.stats()
        for report in stats["plugins"]:  # a plugin's error may quote anything
            report.last_error = self.settings.redact(report.last_error)
        return stats | {"lag": self.feed.lag(self.learner.positions)}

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
            self._ended.set_exception(explain_denial(error))

    def _spawn(self, work: Coroutine[Any, Any, None]) -> None:
        self._tasks.add(task := self.app.spawn(work))
        task.add_done_callback(self._tasks.discard)

    async def _start(self) -> None:
        settings, learner = self.settings, self.learner
        admin = await self._connections.enter_async_context(admin_client(settings, math.inf))
        monitor, feed = TopicMonitor(settings, admin), Feed(settings, admin)
        await monitor.prepare()
        await feed.connect()
        self._connections.push_async_callback(feed.stop)
        await asyncio.to_thread(self.snapshots.restore, await feed.log_range())
        await asyncio.to_thread(warm_up, settings, self.plugins)
        _tune_garbage_collector()
        await self.app.faust.start()
        self._connections.push_async_callback(self.app.faust.stop)
        log_range = await feed.log_range()  # again, since all that can take minutes
        learner.move_to(feed.seek(learner.offsets(), log_range))
        self.feed = feed
        self._spawn(feed.run(self._to_learner))
        self._spawn(monitor.run(feed, (self.requests, self.uploads)))
        self._spawn(learner.rejections.run(self.app, self._is_leader))
        self._spawn(self.snapshots.write_periodically())
        self._spawn(self.snapshots.upload_periodically(self._is_leader))
        self._spawn(self._advance_plugins())
        await self._catch_up(feed)
        log.info("caught up with %s; taking requests", settings.broker)
        self._spawn(self.uploads.run(self._to_analyser))
        await self.requests.run(self._to_responder)

    async def _catch_up(self, feed: Feed) -> None:
        """Wait until all that was there at the start is applied, and little has come since."""
        backlog = [(partition, cursor, cursor.end) for partition, cursor in feed.cursors.items()]
        while feed.lag(self.learner.positions) > CAUGHT_UP_LAG or any(
            feed.cursors.get(partition) is cursor and self.learner.positions[partition] < end
            for partition, cursor, end in backlog
        ):
            await asyncio.sleep(0.05)

    async def _learn(self, delivery: Delivery | Offsets) -> None:
        assert self.feed
        if isinstance(delivery, Offsets):
            self.learner.move_to(delivery)
            return
        # CPU time: on a busy machine, wall time would shrink batches and so add to the work.
        started = time.thread_time()
        self.learner.apply(delivery)
        if delivery.runs and self.requests.joined:
            self.meters.visible.observe(time.time() - delivery.runs[0][0].timestamp / 1000)
        seconds, size = time.thread_time() - started + 1e-9, sum(map(len, delivery.runs))
        allowed = BATCH_SECONDS if self.requests.joined else CATCH_UP_BATCH_SECONDS
        if seconds > allowed or size == self.feed.batch_size:
            wanted = int(self.feed.batch_size * min((allowed / seconds) ** 0.3, 1.3))
            self.feed.batch_size = min(max(wanted, MIN_BATCH), MAX_BATCH)
        for _ in range(LOOP_YIELDS if seconds > BATCH_SECONDS / 2 else 0):
            await asyncio.sleep(0)

    async def _respond(self, records: list[Record]) -> None:
        for record in records:
            await self.responder.handle(record)

    async def _analyse(self, records: list[Record]) -> None:
        for record in records:
            self._spawn(self._publish_analysis(record))

    async def _publish_analysis(self, record: Record) -> None:
        """An upload is committed only once Kafka has its analysis."""
        analysis, prefix = await analyse_record(self.pool, record), self.settings.prefix
        if analysis.error:
            rejection = rejection_of(record, analysis.error, analysis.id)
            await (await self.app.send(prefix + REJECTED, None, rejection))
        await (await self.app.send(prefix + ANALYSES, analysis.track, analysis))
        self.uploads.finish(record)

    def _is_leader(self) -> bool:
        """Whether this is the one worker that publishes rejections and shares its snapshots."""
        return self.requests.is_leader and self.feed is not None and self.feed.healthy

    async def _advance_plugins(self) -> None:
        """Keep rebuilds and refits moving while no events arrive."""
        while True:
            await asyncio.sleep(0.001 if self.engine.host.advance() else 0.05)

    async def _shut_down(self) -> None:
        """Snapshot without waiting for the broker, which may be down for good."""
        for task in self._tasks:
            task.cancel()
        is_leader = self._is_leader() and not (self._ended.cancelled() or self._ended.exception())
        leaving = asyncio.create_task(self._leave())
        if self.feed:
            await self.snapshots.close(is_leader)
        await asyncio.wait([leaving], timeout=STOP_SECONDS)
        self.pool.close()
        self.responder.clips.close()
        self.engine.host.close()

    async def _leave(self) -> None:
        for step in (self.requests.leave, self.uploads.leave, self._connections.aclose):
            with suppress(Exception):  # the next step must still run
                await step()


def _tune_garbage_collector() -> None:
    gc.collect()
    gc.freeze()  # the restored state is long-lived, so the collector needn't scan it again
    gc.set_threshold(50_000, 20, 100)
