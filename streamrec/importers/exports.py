"""The exports of listening services, each turned into a plain table of plays."""

import re
from collections.abc import Callable, Iterator, Sequence
from datetime import datetime, timedelta
from operator import itemgetter
from typing import NamedTuple

from streamrec.errors import StreamrecError
from streamrec.importers.columns import key
from streamrec.importers.options import Options
from streamrec.importers.tables import Row, Table, Text, too_wide, unquoted
from streamrec.importers.tally import Aside

NOT_MUSIC, NO_ARTIST = Aside("not music"), Aside("without an artist")
SPOTIFY = ["artist", "title", "album", "end_time_utc", "played_ms", "skipped"]
SCROBBLES = ["artist", "title", "album", "time", "duration_ms"]
ROCKBOX = ["artist", "title", "album", "time", "duration_seconds", "skipped"]
# Where an export names its listener. The first two mean that somebody has joined several exports.
LISTENER = ("user", "userid", "username")


class Service(NamedTuple):
    """Only the `columns` that a service names go any further than its file."""

    kind: str
    marks: str  # the columns by which it is known
    others: str
    read: Callable[..., list[str] | Aside]  # takes a cell for each mark, and then each other
    header: list[str]  # of what `read` returns

    @property
    def columns(self) -> list[str]:
        return [*self.marks.split(), *self.others.split()]

    def plays(self, table: Table) -> Table:
        keys = list(map(key, table.header))
        wanted = [*map(key, self.columns), *LISTENER]
        pick = itemgetter(*(keys.index(name) if name in keys else -1 for name in wanted))

        def rows() -> Iterator[Row]:
            for line, row in table.rows():
                if isinstance(row, list) and any(row[len(keys) :]):
                    row = too_wide(row, len(keys))
                elif isinstance(row, list) and any(row):
                    # An absent column is read from the empty cell at the end.
                    *cells, user, user_id, name = pick([*row, *[""] * (len(keys) - len(row)), ""])
                    play = self.read(*cells)
                    row = play if isinstance(play, Aside) else [user or user_id or name, *play]
                yield line, row

        personal = set(keys).isdisjoint(LISTENER[:2])
        return Table(table.name, self.kind, ["user", *self.header], rows, personal)


def _spotify_extended(
    end: str, title: str, artist: str, album: str, played: str, skipped: str, why: str, hidden: str
) -> list[str] | Aside:
    if hidden.lower() in ("true", "1"):
        return Aside("incognito")
    if why == "fwdbtn" and skipped.lower() == "false":
        skipped = ""  # for years Spotify wrote false on every row, so let the length decide
    return _spotify(end, played, title, artist, album, skipped)


def _spotify(
    end: str, played: str, title: str, artist: str, album: str = "", skipped: str = ""
) -> list[str] | Aside:
    if not title:
        return NOT_MUSIC
    if artist in ("", "Unknown Artist"):
        return NO_ARTIST
    return [artist, title, album, end, played, skipped]


def _listenbrainz(
    time: str, title: str, artist: str, album: str, length: str, seconds: str
) -> list[str]:
    return [artist, title, album, time, length or (f"{seconds}000" if seconds.isdecimal() else "")]


def _lastfm_api(time: str, title: str, artist: str, extended: str, album: str) -> list[str]:
    return [artist or extended, title, album, time, ""]


SERVICES = [
    Service(
        "Spotify extended history",
        "ts master_metadata_track_name",
        "master_metadata_album_artist_name master_metadata_album_album_name ms_played skipped "
        "reason_end incognito_mode",
        _spotify_extended,
        SPOTIFY,
    ),
    Service("Spotify account data", "endTime msPlayed trackName", "artistName", _spotify, SPOTIFY),
    Service("Spotify podcasts", "endTime msPlayed podcastName", "", lambda *_: NOT_MUSIC, SPOTIFY),
    Service(
        "ListenBrainz listens",
        "listened_at track_metadata.track_name",
        "track_metadata.artist_name track_metadata.release_name "
        "track_metadata.additional_info.duration_ms track_metadata.additional_info.duration",
        _listenbrainz,
        SCROBBLES,
    ),
    Service(
        "Last.fm scrobbles",
        "date.uts name",
        "artist.#text artist.name album.#text",
        _lastfm_api,
        SCROBBLES,
    ),
]


def service_of(header: Sequence[str]) -> Service | None:
    keys = set(map(key, header))
    return next((s for s in SERVICES if keys.issuperset(map(key, s.marks.split()))), None)


def rockbox(text: Text, options: Options) -> Table | None:
    head, name = text.head(), text.source.name
    if not head.startswith("#AUDIOSCROBBLER/"):
        return None
    local = not re.search(r"^#TZ/UTC", head, re.MULTILINE)
    if local and options.zone is None:
        raise StreamrecError(
            f"{name}: the player's clock kept local time. "
            "Name its zone, as in --timezone Europe/Paris."
        )

    def rows() -> Iterator[Row]:
        for line, row in unquoted(text, "\t"):
            if not any(row[1:]) and row[0].strip()[:1] in ("", "#"):  # an artist may start with #
                continue
            if len(row) < 7:
                yield line, Aside(f"the row has {len(row)} cells rather than 8", bad=True)
                continue
            artist, album, title, _, seconds, mark, time = row[:7]
            if local and time.isdecimal() and len(time) <= 10:
                time = (datetime(1970, 1, 1) + timedelta(seconds=int(time))).isoformat()
            yield line, [artist, title, album, time, seconds, str(mark == "S")]

    return Table(name, "a Rockbox log", ROCKBOX, rows, personal=True)
