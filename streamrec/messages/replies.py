"""What workers publish: replies, and the reasons for rejected messages."""

from typing import Literal

import msgspec
from msgspec import UNSET, UnsetType

ErrorCode = Literal[
    "invalid", "unknown_recommender", "bad_audio", "too_large", "expired", "internal"
]


NOT_REFLECTED = "`after`: not yet reflected"  # starts the note that names such events


class Outgoing(msgspec.Struct, omit_defaults=True, gc=False):
    """The base of what workers send. Readers should ignore fields they don't know."""


class Item(Outgoing):
    """One recommended track, with the recommender and the reason behind it."""

    track: str
    score: float
    source: str
    reason: str
    title: str | None = None
    artist: str | tuple[str, ...] | None = None
    format: str | None = None
    kbps: float | None = None
    rating: float | None = None


class Match(Outgoing):
    """The track heard in a clip, and where in it the clip starts."""

    track: str
    confidence: float
    offset_ms: int

    def summary(self, title: str | None = None, artist: str | tuple[str, ...] | None = None) -> str:
        name = title or self.track
        if artist:
            name += f" by {artist if isinstance(artist, str) else ', '.join(artist)}"
        minutes, seconds = divmod(round(self.offset_ms / 1000), 60)
        return f"Match: {name}, from {minutes}:{seconds:02}, confidence {self.confidence:.2f}"


class ProfileSummary(Outgoing):
    """What is known of a listener. `plays` includes skips."""

    plays: int
    skips: int
    ratings: int
    top_tracks: list[str]
    top_artists: list[str]
    top_tags: list[str]
    recent: list[str]
    context: dict[str, str]


class Error(Outgoing):
    """Why a request has no list."""

    code: ErrorCode
    message: str


class Reply(Outgoing, kw_only=True):
    """The answer to the request with the same `id`."""

    id: str
    status: Literal["ok", "degraded", "error"]
    user: str | None = None
    recommender: str | None = None
    items: list[Item]
    notes: list[str] = []
    match: Match | UnsetType | None = UNSET
    profile: ProfileSummary | None = None
    error: Error | None = None


class Rejection(Outgoing, kw_only=True):
    """A message that was not applied, with its cause and its place in the log."""

    reason: str
    topic: str
    partition: int
    offset: int
    id: str | None = None
    value: str | None = None


class RequestError(Exception):
    """Raised anywhere on the way to an answer, to end it with an error reply."""

    def __init__(self, code: ErrorCode, message: str) -> None:
        super().__init__(code, message)
        self.code, self.message = code, message

    def reply(self, request_id: str, user: str | None = None) -> Reply:
        error = Error(self.code, self.message)
        return Reply(id=request_id, status="error", user=user, items=[], error=error)
