"""Audio files as `track` and `audio` events. The sound travels in the event itself."""

import hashlib
import re
from dataclasses import dataclass
from pathlib import Path, PurePath

import xxhash

from streamrec.importers import cells
from streamrec.importers.report import SkippedRow
from streamrec.importers.sources import Source
from streamrec.messages.decoding import BadMessage
from streamrec.messages.events import Audio, Track
from streamrec.messages.replies import RequestError
from streamrec.messages.values import AudioSource
from streamrec.settings import Settings

# A damaged file with one of these suffixes is reported as bad audio, not passed over as unknown.
AUDIO_SUFFIX = re.compile(r"\.(aac|aiff?|flac|m4a|mp3|og[ag]|opus|wav|wma)$", re.IGNORECASE)
RECORD_OVERHEAD = 16 << 10  # bytes of a Kafka record that are reserved for all but the sound
MAX_TAG_LENGTH = 2000
PLACEHOLDER_TITLE = re.compile(r"(audio ?)?track ?\d+", re.IGNORECASE)  # as CD rippers write
TOLERANCE = range(-2, 3)  # seconds by which two releases of one recording may differ


@dataclass(frozen=True)
class AudioFile:
    source: Source

    def events(self, settings: Settings, used_ids: set[str]) -> tuple[Track, Audio] | SkippedRow:
        """Return the file's events, and add its ids to `used_ids`.

        One with an earlier file's name is a duplicate if it is as long. Otherwise it is another
        recording, such as a live one or a second "Allegro", and its duration joins its id.
        """
        from streamrec.audio.encoding import read_tags  # slow to import, and tables don't need it

        try:
            with self.source.on_disk() as path:
                tags = read_tags(path)
                if tags.video and not self.source.named:
                    return SkippedRow("videos")
                title, artist, album, genre = map(
                    _clean, (tags.title, tags.artist, tags.album, tags.genre)
                )
                tagged = bool(artist and title) and not PLACEHOLDER_TITLE.fullmatch(title)
                title = title or _clean(PurePath(self.source.name).stem)
                # Many files are called "Track 01", so a hash of their content tells them apart.
                name = title if tagged else f"{title} {_hash(path)}"
                seconds = (tags.duration_ms or 0) // 1000
                if any(_timed_id(artist, name, seconds + off) in used_ids for off in TOLERANCE):
                    return SkippedRow("duplicates")
                sound = _read_sound(path, settings)
        except (RequestError, OSError) as error:
            return SkippedRow(_cause(error), invalid=True)
        plain_id, timed_id = cells.song_id(artist, name), _timed_id(artist, name, seconds)
        track_id = timed_id if plain_id in used_ids else plain_id
        used_ids |= {plain_id, timed_id}
        date = re.match(r"\d{4}(-\d\d){0,2}", tags.date or "", re.ASCII)
        track = Track(track_id, title or None, artist or None, album or None, cells.names(genre))
        track.duration_ms, track.released = tags.duration_ms, date[0] if date else None
        return track, Audio(track_id, sound)


def is_audio(source: Source) -> bool:
    from streamrec.audio.encoding import read_tags

    try:
        with source.on_disk() as path:
            read_tags(path)
    except RequestError:
        return False
    return True


def embed_audio(event: Audio, folder: Path | None, settings: Settings) -> Audio | BadMessage:
    """Return the event with the sound itself in place of a `uri` that lies under `folder`."""
    uri = event.audio.uri
    if uri is None and len(event.audio.data or b"") > _max_audio_bytes(settings):
        return BadMessage("`data` is larger than `max_audio_mb` allows")
    if uri is None or "://" in uri or PurePath(uri).is_absolute():
        return event
    try:
        path = folder and (folder / uri).resolve()
        if folder and path and path.is_relative_to(folder.resolve()) and path.is_file():
            return Audio(event.track, _read_sound(path, settings), time=event.time, id=event.id)
    except (RequestError, OSError, ValueError) as error:
        return BadMessage(f"`uri`: {_cause(error)}")
    if settings.audio_root:
        return event
    return BadMessage("`uri` names no file in this file's folder, and `audio_root` is not set")


def _timed_id(artist: str, name: str, seconds: int) -> str:
    return cells.song_id(artist, f"{name} ({seconds // 60}:{seconds % 60:02})")


def _hash(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, xxhash.xxh32).hexdigest()


def _read_sound(path: Path, settings: Settings) -> AudioSource:
    from streamrec.audio.encoding import fit_to_record

    return AudioSource(data=fit_to_record(path, _max_audio_bytes(settings)))


def _max_audio_bytes(settings: Settings) -> int:
    return (settings.max_record_bytes - RECORD_OVERHEAD) * 3 // 4  # base64 takes 4 bytes for 3


def _clean(tag: str | None) -> str:
    return cells.text((tag or "").encode(errors="replace").decode())[:MAX_TAG_LENGTH]


def _cause(error: Exception) -> str:
    return str(getattr(error, "message", None) or getattr(error, "strerror", None) or error)
