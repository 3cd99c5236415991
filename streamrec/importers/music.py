"""Audio files as `track` and `audio` events. The sound travels in the event itself."""

import re
from dataclasses import dataclass
from pathlib import Path, PurePath

import xxhash

from streamrec.importers import cells
from streamrec.importers.options import Unrecognised
from streamrec.importers.sources import Source
from streamrec.importers.tally import Aside
from streamrec.messages.events import Audio, Track
from streamrec.messages.replies import RequestError
from streamrec.messages.values import AudioSource
from streamrec.settings import Settings

# A damaged file with one of these endings is reported as bad audio, not passed over as unknown.
SOUNDS = {".aac", ".aif", ".aiff", ".flac", ".m4a", ".mp3", ".oga", ".ogg", ".opus", ".wav", ".wma"}
ENVELOPE = 16 << 10  # bytes of a record that are kept for all but the sound
LONGEST_TAG = 2000
NUMBER_ONLY = re.compile(r"(audio ?)?track ?\d+", re.IGNORECASE)  # what rippers put for a title
SAME_LENGTH = range(-2, 3)  # seconds by which two releases of one recording may differ


@dataclass(frozen=True)
class Song:
    source: Source

    def events(self, settings: Settings, enrolled: set[str]) -> tuple[Track, Audio] | Aside:
        """Return the song's events, and add its ids to those `enrolled`.

        One with an earlier song's name is a copy if it is as long. Otherwise it is another
        recording, such as a live one or a second "Allegro", and its length joins its id.
        """
        from streamrec.audio.encoding import read_tags

        try:
            with self.source.on_disk() as path:
                tags = read_tags(path)
                if tags.video and not self.source.named:
                    return Aside("videos")
                title, artist, album, genre = (
                    _clean(tag or "") for tag in (tags.title, tags.artist, tags.album, tags.genre)
                )
                tagged = bool(artist and title) and not NUMBER_ONLY.fullmatch(title)
                title = title or _clean(PurePath(self.source.name).stem)
                # Many files are called "Track 01", so their content tells them apart.
                name = title if tagged else f"{title} {self._digest()}"
                seconds = (tags.duration_ms or 0) // 1000
                if any(_timed_id(artist, name, seconds + off) in enrolled for off in SAME_LENGTH):
                    return Aside("duplicates")
                sound = _sound(path, settings)
        except (RequestError, OSError) as error:
            return Aside(_cause(error), bad=True)
        plain, timed = cells.song_id(artist, name), _timed_id(artist, name, seconds)
        track = timed if plain in enrolled else plain
        enrolled |= {plain, timed}
        released = re.match(r"\d{4}(-\d\d){0,2}", tags.date or "", re.ASCII)
        description = Track(
            track,
            title or None,
            artist or None,
            album or None,
            cells.names(genre),
            tags.duration_ms,
            released[0] if released else None,
        )
        return description, Audio(track, sound)

    def _digest(self) -> str:
        digest = xxhash.xxh32()
        with self.source.open() as file:
            while block := file.read(1 << 20):
                digest.update(block)
        return digest.hexdigest()


def is_named_as_sound(source: Source) -> bool:
    return PurePath(source.name).suffix.lower() in SOUNDS


def song_of(source: Source) -> Song:
    """Return the song in a file that isn't text, whatever its name."""
    from streamrec.audio.encoding import read_tags

    try:
        with source.on_disk() as path:
            read_tags(path)
    except RequestError:
        raise Unrecognised(f"{source.name} is not text, a table or audio.") from None
    return Song(source)


def carried(event: Audio, folder: Path | None, settings: Settings) -> Audio | Aside:
    """Return the event with the sound itself in place of a `uri` that lies beside its file."""
    uri = event.audio.uri
    if uri is None:
        too_large = len(event.audio.data or b"") > _room(settings)
        return Aside("`data` is larger than `max_audio_mb` allows", True) if too_large else event
    if "://" in uri or PurePath(uri).is_absolute():
        return event
    try:
        path = folder and (folder / uri).resolve()
        if folder and path and path.is_relative_to(folder.resolve()) and path.is_file():
            return Audio(event.track, _sound(path, settings), time=event.time, id=event.id)
    except (RequestError, OSError, ValueError) as error:
        return Aside(f"`uri`: {_cause(error)}", bad=True)
    if settings.audio_root:
        return event
    return Aside("`uri` names no file in this file's folder, and `audio_root` is not set", True)


def _timed_id(artist: str, name: str, seconds: int) -> str:
    return cells.song_id(artist, f"{name} ({seconds // 60}:{seconds % 60:02})")


def _sound(path: Path, settings: Settings) -> AudioSource:
    from streamrec.audio.encoding import fitted

    return AudioSource(data=fitted(path, _room(settings)))


def _room(settings: Settings) -> int:
    return (settings.max_record_bytes - ENVELOPE) * 3 // 4  # base64 takes four bytes for three


def _clean(tag: str) -> str:
    return cells.text(tag.encode(errors="replace").decode())[:LONGEST_TAG]


def _cause(error: Exception) -> str:
    return str(getattr(error, "message", None) or getattr(error, "strerror", None) or error)
