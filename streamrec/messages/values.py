"""The values that several messages share: ids, times, contexts, devices and sounds."""

from datetime import UTC, datetime
from typing import TYPE_CHECKING, Annotated

import msgspec
from msgspec import Meta

MAX_ID = 256
MAX_LIST = 10_000
MILLISECONDS_FROM = 1e11  # as seconds, that would be the year 5138

Name = Annotated[str, Meta(min_length=1, max_length=MAX_ID)]
Text = Annotated[str, Meta(max_length=2000)]
Names = Annotated[tuple[Text, ...], Meta(max_length=500)]
Integer = Annotated[int, Meta(ge=-(2**63), le=2**63 - 1)]  # what a snapshot can hold
Milliseconds = Annotated[float, Meta(ge=0, le=1e10)]
Time = Annotated[float, Meta(ge=0)] | datetime
Context = Annotated[
    dict[Annotated[str, Meta(min_length=1, max_length=64)], Annotated[str, Meta(max_length=128)]],
    Meta(max_length=32),
]
Attributes = Annotated[dict[Name, Text | bool | Integer | float | Names], Meta(max_length=200)]

if TYPE_CHECKING:
    Id = str  # every message turns an integer into its digits as it is made
else:
    Id = Name | int
Ids = Annotated[tuple[Id, ...], Meta(max_length=MAX_LIST)]


class Message(msgspec.Struct, forbid_unknown_fields=True, omit_defaults=True, gc=False):
    """The base of everything that users send."""


class Device(Message):
    """What the listener's player can take."""

    formats: Names | None = None
    max_kbps: Annotated[float, Meta(gt=0)] | None = None


class Format(Message):
    """One encoding in which a track can be streamed."""

    format: Name
    kbps: Annotated[float, Meta(gt=0)] | None = None


class AudioSource(Message):
    """Sound, as base64 `data` or as a `uri` under the audio root."""

    data: bytes | None = None
    uri: Annotated[str, Meta(min_length=1, max_length=4096)] | None = None

    def __post_init__(self) -> None:
        if (self.data is None) == (self.uri is None):
            raise ValueError("give exactly one of `data` and `uri`")


def as_id(value: str | int) -> str:
    """Return an id as text: 42 and "42" are one id."""
    text = str(value)
    if len(text) > MAX_ID:
        raise ValueError(f"an id is longer than {MAX_ID} characters")
    return text


def epoch_seconds(time: float | datetime) -> float:
    """Return any spelling of a time as seconds since 1970."""
    if isinstance(time, datetime):
        return (time if time.tzinfo else time.replace(tzinfo=UTC)).timestamp()
    return time / 1000 if time >= MILLISECONDS_FROM else time


def utc_offset(time: float | datetime | None) -> float | None:
    """Return the seconds east of UTC that a time names, if it names any.

    `Z` is how programs write any instant, and says nothing of where the listener is.
    """
    offset = time.utcoffset() if isinstance(time, datetime) else None
    return offset.total_seconds() if offset else None
