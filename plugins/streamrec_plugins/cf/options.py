"""`cf`'s settings, and the options of one request."""

from typing import Annotated, Literal

from msgspec import Meta

from streamrec import Config

SimilarityMeasure = Literal["baseline", "pearson", "cosine", "adjusted_cosine", "jaccard"]


class CfConfig(Config):
    """The settings under `[config.cf]`."""

    rank: Annotated[int, Meta(ge=1, le=64)] = 14
    groups: Annotated[int, Meta(ge=1, le=256)] = 18
    sample: Annotated[int, Meta(ge=1000, le=10_000_000)] = 100_000  # events read for a refit


class CfOptions(Config):
    """A request's `options`."""

    method: Literal["combined", "user", "item", "svd", "rules"] = "combined"
    similarity: SimilarityMeasure = "baseline"
    neighbours: Annotated[int, Meta(ge=1, le=200)] = 30
    attributes: bool = True
    forgetting: bool = True
    filled: bool = False
    within_group: bool = False
