"""The six events. The topic gives the type on Kafka, and `type` gives it in a file."""

from functools import cache
from typing import Annotated, ClassVar, Literal
from zoneinfo import available_timezones

from msgspec import Meta

from streamrec.messages.values import (
    Attributes,
    AudioSource,
    Context,
    Device,
    Format,
    Id,
    Message,
    Milliseconds,
    Names,
    Text,
    Time,
    as_id,
)

SKIP_UNDER_MS = 30_000

TrackField = Literal[
    "title",
    "artist",
    "album",
    "tags",
    "duration_ms",
    "released",
    "explicit",
    "countries",
    "formats",
    "attributes",
    "available",
]
Released = (
    Annotated[str, Meta(pattern=r"^\d{4}(-\d\d(-\d\d([T ].{1,30})?)?)?$")]
    | Annotated[int, Meta(ge=1000, le=9999)]
)


class BaseEvent(Message, kw_only=True):
    """What every event may carry."""

    time: Time | None = None
    id: Id | None = None

    @property
    def type(self) -> str:
        return str(self.__struct_config__.tag)

    def __post_init__(self) -> None:
        for field in ("user", "track", "id"):
            if isinstance(value := getattr(self, field, None), int):
                setattr(self, field, as_id(value))


class Play(BaseEvent, tag="play"):
    """A listener played a track. Send it once, when it ends."""

    user: Id
    track: Id
    played_ms: Milliseconds | None = None
    duration_ms: Milliseconds | None = None
    skipped: bool | None = None
    context: Context | None = None

    def __post_init__(self) -> None:
        # Plays are nearly all of the stream, so the usual one leaves here after a few checks.
        if isinstance(self.user, int) or isinstance(self.track, int) or isinstance(self.id, int):
            super().__post_init__()
        played = self.played_ms
        if played is not None and played < SKIP_UNDER_MS and self.skipped is None:
            self.skipped = not self.duration_ms or played < self.duration_ms / 2


class Rating(BaseEvent, tag="rating"):
    """A listener rated a track, liked or disliked it, or withdrew their rating."""

    user: Id
    track: Id
    rating: float | None = None
    liked: bool | None = None
    clear: bool = False
    context: Context | None = None

    # Shared with plays, so that a mixed batch turns into columns in one pass.
    skipped: ClassVar[None] = None
    played_ms: ClassVar[None] = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if (self.rating is not None) + (self.liked is not None) + self.clear != 1:
            raise ValueError("give exactly one of `rating`, `liked` and `clear`")


class ContextUpdate(BaseEvent, tag="context"):
    """A listener's situation or device, merged key by key and held for four hours."""

    user: Id
    context: Context | None = None
    device: Device | None = None


class Audio(BaseEvent, tag="audio"):
    """A track's sound."""

    track: Id
    audio: AudioSource


class Track(BaseEvent, tag="track"):
    """A partial description of a track. Fields left out keep their values."""

    track: Id
    title: Text | None = None
    artist: Text | Names | None = None
    album: Text | None = None
    tags: Names | None = None
    duration_ms: Milliseconds | None = None
    released: Released | None = None
    explicit: bool | None = None
    countries: Names | None = None
    formats: Annotated[tuple[Format, ...], Meta(max_length=64)] | None = None
    attributes: Attributes | None = None
    available: bool | None = None
    unset: Annotated[tuple[TrackField, ...], Meta(max_length=64)] = ()

    def __post_init__(self) -> None:
        super().__post_init__()
        for field in self.unset:
            if getattr(self, field) is not None:
                raise ValueError(f"`{field}` is both given and listed in `unset`")


class User(BaseEvent, tag="user"):
    """A listener's attributes or time zone, or the order to erase them."""

    user: Id
    attributes: Attributes | None = None
    timezone: Text | None = None
    erase: bool = False

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.timezone is not None and self.timezone not in _timezones():
            raise ValueError(f"`timezone` {self.timezone!r} is not a name like Europe/Paris")


_timezones = cache(available_timezones)

Event = Play | Rating | ContextUpdate | Audio | Track | User

TOPICS: dict[type[Event], str] = {
    Play: "plays",
    Rating: "ratings",
    ContextUpdate: "contexts",
    Audio: "audio",
    Track: "tracks",
    User: "users",
}
