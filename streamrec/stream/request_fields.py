"""The keywords of `recommend`, for editors and type checkers. `Request` checks their values."""

from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import Any, Literal, TypedDict

from streamrec.messages.requests import Filter
from streamrec.messages.values import AudioSource, Device


class RequestFields(TypedDict, total=False):
    id: str | int
    count: int
    recommender: str
    options: Mapping[str, Any]
    seeds: Sequence[str | int]
    seed_artists: Sequence[str]
    context: Mapping[str, str] | None
    device: Device | Mapping[str, Any] | None
    time: float | datetime | str | None
    heard: Literal["fill", "allow", "exclude"]
    exclude: Sequence[str | int]
    candidates: Sequence[str | int] | None
    filter: Filter | Mapping[str, Any] | None
    max_per_artist: int
    ratings: bool
    profile: bool
    clip: AudioSource | Mapping[str, Any] | None
    after: Sequence[str | int]
    wait_ms: float
    timeout_ms: float
