"""A request for recommendations."""

from typing import Annotated, Any, Literal

from msgspec import Meta

from streamrec.messages.values import (
    AudioSource,
    Context,
    Device,
    Id,
    Ids,
    Message,
    Milliseconds,
    Name,
    Names,
    Time,
    as_id,
)

MAX_COUNT = 500


class Filter(Message):
    """Conditions that every item must meet. `tags` and `artists` ask for any one of those named."""

    tags: Names = ()
    not_tags: Names = ()
    artists: Names = ()
    not_artists: Names = ()
    country: Name | None = None
    min_duration_ms: Milliseconds | None = None
    max_duration_ms: Milliseconds | None = None
    explicit: bool | None = None


class Request(Message, tag="request"):
    """Ask for a list of tracks. Only `id` is required."""

    id: Id
    user: Id | None = None
    count: Annotated[int, Meta(ge=1, le=MAX_COUNT)] = 10
    recommender: Name = "blend"
    options: dict[str, Any] = {}
    seeds: Ids = ()
    seed_artists: Names = ()
    context: Context | None = None
    device: Device | None = None
    time: Time | None = None
    heard: Literal["fill", "allow", "exclude"] = "fill"
    exclude: Ids = ()
    candidates: Ids | None = None
    filter: Filter | None = None
    max_per_artist: Annotated[int, Meta(ge=0)] = 3
    ratings: bool = False
    profile: bool = False
    clip: AudioSource | None = None
    after: Ids = ()
    wait_ms: Annotated[float, Meta(ge=0, le=60_000)] = 500
    reply_to: Name | None = None
    reply_partition: Annotated[int, Meta(ge=0)] | None = None
    timeout_ms: Annotated[float, Meta(gt=0)] = 30_000

    def __post_init__(self) -> None:
        self.id = as_id(self.id)
        self.options = {name: value for name, value in self.options.items() if value is not None}
        if self.user is not None:
            self.user = as_id(self.user)
        for field in ("seeds", "exclude", "candidates", "after"):
            if ids := getattr(self, field):
                setattr(self, field, tuple(map(as_id, ids)))
