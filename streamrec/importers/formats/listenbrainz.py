"""ListenBrainz's exports and API replies."""

from streamrec.importers.formats.base import ExportFormat


def _play(time: str, title: str, artist: str, album: str, ms: str, seconds: str) -> list[str]:
    return [artist, title, album, time, ms or (f"{seconds}000" if seconds.isdecimal() else "")]


EXPORT = ExportFormat(
    "ListenBrainz listens",
    "listened_at track_metadata.track_name",
    "track_metadata.artist_name track_metadata.release_name "
    "track_metadata.additional_info.duration_ms track_metadata.additional_info.duration",
    _play,
    ["artist", "title", "album", "time", "duration_ms"],
)
