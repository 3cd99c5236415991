"""Audio files on the sender's side: their tags, and bytes that fit in a record.

Each function raises RequestError, with the cause as its `message`, for a file that is not audio.
"""

import io
from dataclasses import dataclass
from pathlib import Path

import av

from streamrec.audio.decoding import (
    CLIP_SECONDS,
    LONGEST_SECONDS,
    bad_audio,
    checked_seconds,
    has_picture,
    mono_frames,
    opened,
    seconds_of,
)
from streamrec.audio.sources import check_size
from streamrec.messages.replies import RequestError

OPUS_RATE = 24_000  # the lowest of Opus's rates that holds all that plugins hear
BEST_BIT_RATE, WORST_BIT_RATE = 96_000, 12_000
HEADROOM = 0.93  # for Ogg's pages, and an encoder that overshoots


@dataclass(frozen=True)
class Tags:
    """What a file says of itself. The text is as tagged, trimmed."""

    title: str | None
    artist: str | None
    album: str | None
    genre: str | None
    date: str | None
    duration_ms: int | None
    video: bool  # cover art doesn't count


def read_tags(path: Path) -> Tags:
    """Return a file's tags, without decoding it."""
    with path.open("rb") as file, opened(file) as container:
        # Ogg keeps its tags with the stream; in other formats, the stream's name the stream.
        tagged = container.streams.best("audio") if container.format.name == "ogg" else container
        text = {key.lower(): _clean(value) for key, value in tagged.metadata.items()}
        return Tags(
            title=text.get("title"),
            artist=text.get("artist") or text.get("album_artist"),
            album=text.get("album"),
            genre=text.get("genre"),
            date=text.get("date"),
            duration_ms=round(1000 * seconds_of(container)) or None,
            video=has_picture(container),
        )


def _clean(tag: str) -> str | None:
    """av gives bytes that aren't UTF-8 as surrogates. Track ids are made with U+FFFD for them."""
    return tag.encode(errors="surrogateescape").decode(errors="replace").strip() or None


def fitted(path: Path, max_bytes: int) -> bytes:
    """Return the file as it is or, if it is larger than `max_bytes`, its sound as mono Opus."""
    check_size(path.stat().st_size)
    data = path.read_bytes()
    seconds = checked_seconds(data)
    if len(data) <= max_bytes:
        return data
    bit_rate = min(BEST_BIT_RATE, HEADROOM * 8 * max_bytes / max(seconds, 1))
    while bit_rate >= WORST_BIT_RATE:  # more than once only if the encoder overshoots
        encoded = _as_opus(path, int(bit_rate), 0, LONGEST_SECONDS + 1)
        if len(encoded) <= max_bytes:
            return encoded
        bit_rate *= HEADROOM * max_bytes / len(encoded)
    raise RequestError("too_large", "the sound is too long to fit in `max_audio_mb`")


def excerpt(path: Path, start: int = 0) -> bytes:
    """Return as much as a worker listens to of a clip or video, from `start` seconds, as Opus."""
    return _as_opus(path, BEST_BIT_RATE, start, start + CLIP_SECONDS)


def _as_opus(path: Path, bit_rate: int, start: int, end: int) -> bytes:
    encoded, position = io.BytesIO(), 0
    with path.open("rb") as file, opened(file) as source, av.open(encoded, "w", "ogg") as target:
        options = {"vbr": "constrained", "compression_level": "3"}
        stream = target.add_stream("libopus", OPUS_RATE, options, layout="mono", bit_rate=bit_rate)
        first = start * OPUS_RATE  # frames last a second
        for frame in mono_frames(source, OPUS_RATE):
            if position >= end * OPUS_RATE:
                break
            if position >= first:
                frame.pts = position - first
                target.mux(stream.encode(frame))
            position += frame.samples
        if position <= first:
            raise bad_audio(f"the sound lasts only {position / OPUS_RATE:.1f} s")
        target.mux(stream.encode(None))
    return encoded.getvalue()
