"""The scores of an evaluation, as they are written to JSON, and how ranks give them."""

import msgspec
import numpy as np

from streamrec.arrays import Array

STRETCHES = 8  # of the questions, for the plot over time
FEWEST_PER_STRETCH = 25


class ListScores(msgspec.Struct):
    questions: int
    hit_rate: float
    margin: float  # of the hit rate, at 95%
    ndcg: float
    mrr: float
    coverage: float
    hit_rate_by_length: list[float]
    hit_rate_over_time: list[float]


class Scores(msgspec.Struct, omit_defaults=True):
    """One recommender's. What the log has no questions for is None."""

    next: ListScores | None = None
    repeats: ListScores | None = None
    discoveries: ListScores | None = None
    mae: float | None = None
    rmse: float | None = None
    filler: float | None = None  # the share of its lists that it left to popular tracks
    faults: int = 0  # replies that were degraded or errors
    last_fault: str | None = None


class Results(msgspec.Struct):
    files: list[str]
    plays: int
    ratings: int
    listeners: int
    tracks: int
    count: int
    share: float
    rating_questions: int
    recommenders: dict[str, Scores]
    baselines: dict[str, Scores]
    not_loaded: dict[str, str]

    def rows(self) -> list[tuple[str, Scores]]:
        baselines = [(f"baseline: {name}", scores) for name, scores in self.baselines.items()]
        return [*self.recommenders.items(), *baselines]


def list_scores(ranks: Array, count: int, coverage: float) -> ListScores:
    """Score the ranks of the tracks that were played: from 0, and `count` for a miss."""
    hits, size = ranks < count, len(ranks)
    rate, z = hits.mean(), 1.96
    # Wilson's interval, which stays honest with few questions or a rate of zero.
    margin = z * np.sqrt(rate * (1 - rate) / size + (z / 2 / size) ** 2) / (1 + z * z / size)
    stretches = np.array_split(hits, np.clip(size // FEWEST_PER_STRETCH, 1, STRETCHES))
    return ListScores(
        size,
        rounded(rate),
        rounded(margin),
        rounded((hits / np.log2(ranks + 2)).mean()),
        rounded((hits / (ranks + 1)).mean()),
        rounded(coverage),
        [rounded((ranks < length).mean()) for length in range(1, count + 1)],
        [rounded(stretch.mean()) for stretch in stretches],
    )


def rounded(value: float) -> float:
    return round(float(value), 4)
