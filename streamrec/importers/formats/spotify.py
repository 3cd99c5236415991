"""Spotify's extended streaming history, and the shorter one in its account data."""

from streamrec.importers.formats.base import ExportFormat
from streamrec.importers.report import SkippedRow

ACCOUNT_COLUMN = "createdfromfacebook"  # only the file of account details has it
HEADER = ["artist", "title", "album", "end_time_utc", "played_ms", "skipped"]
NOT_MUSIC = SkippedRow("not music")


def _play(
    end: str, ms: str, title: str, artist: str, album: str = "", skipped: str = ""
) -> list[str] | SkippedRow:
    if not title:
        return NOT_MUSIC
    if artist in ("", "Unknown Artist"):
        return SkippedRow("without an artist")
    return [artist, title, album, end, ms, skipped]


def _extended_play(
    end: str, title: str, artist: str, album: str, ms: str, skipped: str, why: str, incognito: str
) -> list[str] | SkippedRow:
    if incognito.lower() in ("true", "1"):
        return SkippedRow("incognito")
    if why == "fwdbtn" and skipped.lower() == "false":
        skipped = ""  # for years Spotify wrote false on every row, so the time played decides
    return _play(end, ms, title, artist, album, skipped)


EXPORTS = (
    ExportFormat(
        "Spotify extended history",
        "ts master_metadata_track_name",
        "master_metadata_album_artist_name master_metadata_album_album_name ms_played skipped "
        "reason_end incognito_mode",
        _extended_play,
        HEADER,
    ),
    ExportFormat("Spotify account data", "endTime msPlayed trackName", "artistName", _play, HEADER),
    ExportFormat(
        "Spotify podcasts", "endTime msPlayed podcastName", "", lambda *_: NOT_MUSIC, HEADER
    ),
)
