"""Timings and outcomes of requests and events. Other metrics are read when they are scraped."""

from bisect import bisect_left
from collections import Counter, defaultdict, deque

from streamrec.messages.replies import Reply

BOUNDS = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10, 60)  # seconds


class Histogram:
    """Counts per bound, and one past the last. One thread uses it, so it needs no lock."""

    def __init__(self) -> None:
        self.counts, self.sum = [0] * (len(BOUNDS) + 1), 0.0

    def observe(self, seconds: float) -> None:
        self.counts[bisect_left(BOUNDS, seconds)] += 1
        self.sum += seconds


class Meters:
    """Every key is one of a few known names: a reply names a recommender only if it exists."""

    def __init__(self) -> None:
        self.reply_seconds: deque[float] = deque(maxlen=1000)
        self.reply_times: defaultdict[str, Histogram] = defaultdict(Histogram)
        self.visible = Histogram()  # from Kafka's append to applied, for each batch's oldest event
        self.outcomes = Counter({"ok": 0, "degraded": 0, "expired": 0, "internal": 0})

    def answered(self, reply: Reply, seconds: float) -> None:
        self.count(reply)
        self.reply_seconds.append(seconds)
        if reply.recommender:
            self.reply_times[reply.recommender].observe(seconds)

    def count(self, reply: Reply) -> None:
        self.outcomes[reply.error.code if reply.error else reply.status] += 1
