"""Bytes of audio or video to samples, by FFmpeg's libraries."""

import io
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import IO, Any

import av
import numpy as np

from streamrec.arrays import Array
from streamrec.audio.ogg import PAGE_MAGIC, without_repeated_headers
from streamrec.audio.truncation import is_truncated
from streamrec.messages.replies import RequestError
from streamrec.plugin.sound import RATE, Sound

MIN_SECONDS = 1.0
MAX_SECONDS = 3 * 3600
CLIP_SECONDS = 30  # only this much of a longer clip is decoded
SURROUND_CHANNELS = 8
MAX_BAD_OGG_PACKETS = 10_000

# Containers only. Playlists and concat lists would have FFmpeg open other files and URLs.
OPTIONS = {
    "format_whitelist": (
        "wav,w64,aiff,caf,flac,mp3,ogg,aac,amr,wv,ape,mov,matroska,webm,asf,avi,flv,mpeg,mpegts"
    ),
    "protocol_whitelist": "none",
}
# These may declare no duration. FFmpeg then guesses it from the first packets' bit rate, and the
# guess is many times too long if they are silent.
RAW_STREAM_FORMATS = ("mp3", "aac")
UNDECODABLE = "the file can't be decoded: it is not whole audio or video of a known kind"


def bad_audio(cause: str) -> RequestError:
    return RequestError("bad_audio", cause)


def decode(data: bytes, clip: bool = False) -> Sound:
    """Return an upload's whole sound, or the start of a clip's. Raise RequestError if it's bad."""
    if not data:
        raise bad_audio("the file is empty")
    if not clip:
        validate_upload(data)
    with open_audio(io.BytesIO(data)) as container:
        samples = read_samples(container, CLIP_SECONDS if clip else MAX_SECONDS + 1)
    sound = Sound(np.nan_to_num(samples, copy=False, posinf=0, neginf=0).clip(-8, 8))
    _check_length(sound.seconds)
    if sound.seconds < MIN_SECONDS:
        raise bad_audio(f"the sound lasts {sound.seconds:.2f} s; it needs at least a second")
    return sound


def validate_upload(data: bytes) -> float:
    """Return an upload's seconds, without decoding it. Refuse one that is truncated or too long."""
    if is_truncated(data):
        raise bad_audio("the file is cut short")
    with open_audio(io.BytesIO(data)) as container:
        # A video may be longer than its sound.
        declared = 0.0 if has_video(container) else _declared_seconds(container)
        _check_length(declared)
        _check_length(measured := _measured_seconds(container))
    if measured < 0.95 * declared - 0.5:
        raise bad_audio(f"the file is cut short: {measured:.0f} s of {declared:.0f} s")
    return measured


@contextmanager
def open_audio(file: IO[bytes]) -> Iterator[Any]:
    """Open a container that has sound in it."""
    try:
        with _open(file) as container:
            if not container.streams.audio:
                raise bad_audio("the file has no sound")
            if not container.streams.best("audio"):
                raise bad_audio(UNDECODABLE)
            yield container
    except (av.FFmpegError, OSError) as error:
        raise bad_audio(f"{UNDECODABLE} ({error.strerror})") from None


def _open(file: IO[bytes]) -> Any:
    is_ogg = file.read(len(PAGE_MAGIC)) == PAGE_MAGIC
    file.seek(0)
    if is_ogg:
        file = io.BytesIO(without_repeated_headers(file.read()))
    return av.open(file, "r", options=OPTIONS)


def read_samples(container: Any, seconds: float) -> Array:
    """Return up to `seconds` of mono samples from the container's current position."""
    pieces, wanted = [np.zeros(0, np.float32)], int(seconds * RATE)
    for frame in mono_frames(container, RATE):
        pieces.append(frame.to_ndarray()[0])
        if (wanted := wanted - frame.samples) <= 0:
            break
    return np.concatenate(pieces)[: int(seconds * RATE)]


def mono_frames(container: Any, rate: int) -> Iterator[Any]:
    """Yield the sound as float frames, skipping bad and empty packets as a player does."""
    resampler, layout = None, None
    for packet in _packets(container):
        try:
            frames = packet.decode()
        except av.FFmpegError:
            continue
        for frame in frames:
            frame.pts = None
            if frame.layout.nb_channels > SURROUND_CHANNELS:
                frame = _downmix(frame)
            if layout != (layout := (frame.format.name, frame.layout.name, frame.sample_rate)):
                yield from resampler.resample(None) if resampler else ()
                resampler = av.AudioResampler("flt", "mono", rate, frame_size=rate)
            assert resampler
            yield from resampler.resample(frame)
    if not resampler:
        raise bad_audio("the file's sound is empty or can't be decoded")
    yield from resampler.resample(None)


def _packets(container: Any) -> Iterator[Any]:
    """FFmpeg raises at an empty Ogg packet, such as VLC's last, but can read on after it."""
    stream = container.streams.best("audio")
    for _ in range(MAX_BAD_OGG_PACKETS if container.format.name == "ogg" else 0):
        with suppress(av.InvalidDataError):
            yield from container.demux(stream)
            return
    yield from container.demux(stream)


def _downmix(frame: Any) -> Any:
    """Average the channels. FFmpeg downmixes only known speaker layouts."""
    (packed,) = av.AudioResampler("flt").resample(frame)
    samples = packed.to_ndarray().reshape(frame.samples, -1).mean(axis=1)
    mono = av.AudioFrame.from_ndarray(samples[None], "flt", "mono")
    mono.sample_rate = frame.sample_rate
    return mono


def duration_seconds(container: Any) -> float:
    """Return the sound's length. This may read the container to its end."""
    return _declared_seconds(container) or _measured_seconds(container)


def _measured_seconds(container: Any) -> float:
    """Add up the packets, without decoding them. Their timestamps may have gaps, or restart."""
    stream, total, first, end = container.streams.best("audio"), 0, None, 0
    for packet in _packets(container):
        total += (length := packet.duration or 0)
        if packet.pts is not None:
            first = packet.pts if first is None else first
            end = packet.pts + length
    return float(max(total, end - (first or 0)) * stream.time_base)


def _declared_seconds(container: Any) -> float:
    stream = container.streams.best("audio")
    if container.format.name in RAW_STREAM_FORMATS:
        return 0.0
    if stream.duration:
        return float(stream.duration * stream.time_base)
    # Matroska declares its end time, and a segment of a live stream doesn't start at zero.
    return float(max((container.duration or 0) - (container.start_time or 0), 0) / av.time_base)


def has_video(container: Any) -> bool:
    """Cover art doesn't count."""
    cover = av.stream.Disposition.attached_pic
    return any(not stream.disposition & cover for stream in container.streams.video)


def _check_length(seconds: float) -> None:
    if seconds > MAX_SECONDS:
        raise RequestError("too_large", f"the sound is longer than {MAX_SECONDS // 3600} hours")
