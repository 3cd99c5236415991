"""`GET /metrics`, for Prometheus. docs/operations.md describes each metric."""

from collections.abc import Iterator, Mapping
from itertools import accumulate

from aiohttp import web
from prometheus_client import CollectorRegistry, ProcessCollector, generate_latest
from prometheus_client.core import (
    CounterMetricFamily,
    GaugeMetricFamily,
    HistogramMetricFamily,
    Metric,
    SummaryMetricFamily,
)
from prometheus_client.registry import Collector

from streamrec.worker.meters import BOUNDS, Histogram
from streamrec.worker.web.common import WORKER
from streamrec.worker.worker import Worker

PREFIX = "streamrec_"
TEXT_FORMAT = "text/plain; version=0.0.4; charset=utf-8"


def install(app: web.Application) -> None:
    registry = CollectorRegistry()
    registry.register(_WorkerCollector(app[WORKER]))
    ProcessCollector(registry=registry)

    async def metrics(request: web.Request) -> web.Response:
        return web.Response(body=generate_latest(registry), headers={"Content-Type": TEXT_FORMAT})

    app.router.add_get("/metrics", metrics)


class _WorkerCollector(Collector):
    def __init__(self, worker: Worker) -> None:
        self.worker = worker

    def collect(self) -> Iterator[Metric]:
        worker = self.worker
        yield _gauge("healthy", "1 while alive and consuming.", worker.healthy)
        yield _gauge("ready", "1 while caught up and taking requests.", worker.ready)
        if not (stats := worker.stats()):  # another thread may be loading the state
            return
        yield _gauge("lag_events", "Records in Kafka that are not yet applied.", stats["lag"])
        yield _counters("events", "Events applied.", "type", stats["events"])
        yield _counter("duplicates", "Events dropped as duplicates.", stats["duplicates"])
        yield _counter("rejected", "Messages rejected.", stats["rejected"])
        yield _gauge("listeners", "Listeners held.", stats["listeners"])
        yield _gauge("tracks", "Tracks held.", stats["tracks"])
        held = int(worker.engine.state.listeners.histories.lengths.sum())
        yield _gauge("held_events", "Plays and ratings in all histories.", held)
        yield from self._replies()
        yield from self._plugins()
        snapshots = worker.snapshots
        yield _gauge("snapshot_age_seconds", "Time since the state was on disk.", snapshots.age)
        yield _gauge("snapshot_bytes", "Size of the newest snapshot.", snapshots.size)
        yield _counters("snapshot_failures", "Snapshots not written.", "store", snapshots.failures)

    def _replies(self) -> Iterator[Metric]:
        meters = self.worker.meters
        yield _counters("replies", "Replies, by status or error code.", "outcome", meters.outcomes)
        fallbacks = self.worker.engine.answerer.fallbacks
        yield _counters("fallbacks", "Lists that needed filler.", "recommender", fallbacks)
        times = HistogramMetricFamily(
            PREFIX + "reply_seconds", "Time to make a reply.", labels=["recommender"]
        )
        for name, histogram in meters.reply_times.items():
            times.add_metric([name], _buckets(histogram), histogram.sum)
        yield times
        yield HistogramMetricFamily(
            PREFIX + "event_visible_seconds",
            "Time from Kafka's append until answers reflect it, for each batch's oldest event.",
            _buckets(meters.visible),
            meters.visible.sum,
        )

    def _plugins(self) -> Iterator[Metric]:
        host = self.worker.engine.host
        reports = host.reports()
        yield _counters(
            "plugin_errors", "Plugins' faults.", "plugin", {r.name: r.errors for r in reports}
        )
        ready = GaugeMetricFamily(
            PREFIX + "plugin_ready", "0 while warming, overdue or failed.", labels=["plugin"]
        )
        for report in reports:
            ready.add_metric([report.name], report.status == "ready")
        yield ready
        calls = SummaryMetricFamily(
            PREFIX + "plugin_seconds", "Time in each plugin, for any reply.", labels=["plugin"]
        )
        for name, runner in host.runners.items():
            calls.add_metric([name], runner.asks, runner.ask_seconds)
        yield calls


def _gauge(name: str, meaning: str, value: float) -> Metric:
    return GaugeMetricFamily(PREFIX + name, meaning, value)


def _counter(name: str, meaning: str, value: float) -> Metric:
    return CounterMetricFamily(PREFIX + name, meaning, value)


def _counters(name: str, meaning: str, label: str, values: Mapping[str, int]) -> Metric:
    family = CounterMetricFamily(PREFIX + name, meaning, labels=[label])
    for key, value in values.items():
        family.add_metric([key], value)
    return family


def _buckets(histogram: Histogram) -> list[tuple[str, float]]:
    bounds = [*(str(float(bound)) for bound in BOUNDS), "+Inf"]
    return list(zip(bounds, accumulate(histogram.counts), strict=True))
