"""Audio files on the sender's side: their tags, and bytes that fit in a record.

Each function raises RequestError, with the cause as its `message`, for a file that is not audio.
"""

import io
from dataclasses import dataclass
from pathlib import Path

import av

from streamrec.audio import decoding
from streamrec.audio.decoding import bad_audio, open_audio
from streamrec.audio.sources import check_size
from streamrec.messages.replies import RequestError

OPUS_RATE = 24_000  # the lowest Opus sample rate that is no less than the plugins' rate
MAX_BIT_RATE, MIN_BIT_RATE = 96_000, 12_000
HEADROOM = 0.93  # for Ogg's pages, and an encoder that overshoots


@dataclass(frozen=True)
class Tags:
    """A file's metadata, with the text trimmed."""

    title: str | None
    artist: str | None
    album: str | None
    genre: str | None
    date: str | None
    duration_ms: int | None
    video: bool  # cover art doesn't count


def read_tags(path: Path) -> Tags:
    """Return a file's tags, without decoding it."""
    with path.open("rb") as file, open_audio(file) as container:
        # Ogg tags its stream. In other formats, a stream's tags don't describe the track.
        tagged = container.streams.best("audio") if container.format.name == "ogg" else container
        text = {key.lower(): _clean(value) for key, value in tagged.metadata.items()}
        return Tags(
            title=text.get("title"),
            artist=text.get("artist") or text.get("album_artist"),
            album=text.get("album"),
            genre=text.get("genre"),
            date=text.get("date"),
            duration_ms=round(1000 * decoding.duration_seconds(container)) or None,
            video=decoding.has_video(container),
        )


def _clean(tag: str) -> str | None:
    """av gives bytes that aren't UTF-8 as surrogates. Track ids are made with U+FFFD for them."""
    return tag.encode(errors="surrogateescape").decode(errors="replace").strip() or None


def fit_to_record(path: Path, max_bytes: int) -> bytes:
    """Return the file as it is or, if it is larger than `max_bytes`, its sound as mono Opus."""
    check_size(path.stat().st_size)
    data = path.read_bytes()
    seconds = decoding.validate_upload(data)
    if len(data) <= max_bytes:
        return data
    bit_rate = min(MAX_BIT_RATE, HEADROOM * 8 * max_bytes / max(seconds, 1))
    while bit_rate >= MIN_BIT_RATE:  # more than once only if the encoder overshoots
        encoded = _encode_opus(path, int(bit_rate), 0, decoding.MAX_SECONDS + 1)
        if len(encoded) <= max_bytes:
            return encoded
        bit_rate *= HEADROOM * max_bytes / len(encoded)
    raise RequestError("too_large", "the sound is too long to fit in `max_audio_mb`")


def excerpt(path: Path, start: int = 0) -> bytes:
    """Return the part of a clip or video that a worker decodes, from `start` seconds, as Opus."""
    return _encode_opus(path, MAX_BIT_RATE, start, start + decoding.CLIP_SECONDS)


def _encode_opus(path: Path, bit_rate: int, start: int, end: int) -> bytes:
    encoded, position = io.BytesIO(), 0
    options = {"vbr": "constrained", "compression_level": "3"}
    with path.open("rb") as file, open_audio(file) as source, av.open(encoded, "w", "ogg") as ogg:
        stream = ogg.add_stream("libopus", OPUS_RATE, options, layout="mono", bit_rate=bit_rate)
        first = start * OPUS_RATE  # frames last a second
        for frame in decoding.mono_frames(source, OPUS_RATE):
            if position >= end * OPUS_RATE:
                break
            if position >= first:
                frame.pts = position - first
                ogg.mux(stream.encode(frame))
            position += frame.samples
        if position <= first:
            raise bad_audio(f"the sound lasts only {position / OPUS_RATE:.1f} s")
        ogg.mux(stream.encode(None))
    return encoded.getvalue()
