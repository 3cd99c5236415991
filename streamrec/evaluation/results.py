"""The scores of an evaluation, as they are written to JSON, and the ranking metrics."""

from typing import Literal

import msgspec
import numpy as np

from streamrec.arrays import Array

type Holdout = Literal["last", "cold"]  # each listener's last event, or a tenth of the tracks

MAX_PERIODS, MIN_QUESTIONS_PER_PERIOD = 8, 25  # for the plot over time


class ListScores(msgspec.Struct):
    questions: int
    hit_rate: float
    margin: float  # of the hit rate, at 95%
    ndcg: float
    mrr: float
    coverage: float
    hit_rate_by_length: list[float]
    hit_rate_over_time: list[float]


class RecommenderScores(msgspec.Struct, omit_defaults=True):
    """A score is None if the log has no questions for it."""

    next: ListScores | None = None
    repeats: ListScores | None = None
    discoveries: ListScores | None = None
    mae: float | None = None
    rmse: float | None = None
    filler: float | None = None  # the share of its lists that it left to popular tracks
    faults: int = 0  # replies that were degraded or errors
    last_fault: str | None = None


class Results(msgspec.Struct, omit_defaults=True):
    files: list[str]
    plays: int
    ratings: int
    listeners: int
    tracks: int
    count: int
    share: float
    rating_questions: int
    recommenders: dict[str, RecommenderScores]
    baselines: dict[str, RecommenderScores]
    not_loaded: dict[str, str]
    holdout: Holdout | None = None

    def rows(self) -> list[tuple[str, RecommenderScores]]:
        baselines = [(f"baseline: {name}", scores) for name, scores in self.baselines.items()]
        return [*self.recommenders.items(), *baselines]


def list_scores(ranks: Array, count: int, coverage: float) -> ListScores:
    """Score the ranks of the tracks that were played: from 0, and `count` for a miss."""
    hits, size = ranks < count, len(ranks)
    rate, z = hits.mean(), 1.96
    # Wilson's interval, which holds even with few questions or a rate of zero.
    margin = z * np.sqrt(rate * (1 - rate) / size + (z / 2 / size) ** 2) / (1 + z * z / size)
    periods = np.array_split(hits, np.clip(size // MIN_QUESTIONS_PER_PERIOD, 1, MAX_PERIODS))
    return ListScores(
        size,
        rounded(rate),
        rounded(margin),
        rounded((hits / np.log2(ranks + 2)).mean()),
        rounded((hits / (ranks + 1)).mean()),
        rounded(coverage),
        [rounded((ranks < length).mean()) for length in range(1, count + 1)],
        [rounded(period.mean()) for period in periods],
    )


def rounded(value: float) -> float:
    return round(float(value), 4)
