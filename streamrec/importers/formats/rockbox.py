"""The `.scrobbler.log` of players that run Rockbox."""

import re
from collections.abc import Iterator
from datetime import datetime, timedelta

from streamrec.errors import StreamrecError
from streamrec.importers.options import ImportOptions
from streamrec.importers.report import SkippedRow
from streamrec.importers.tables import Row, Table, TextFile, read_unquoted

HEADER = ["artist", "title", "album", "time", "duration_seconds", "skipped"]


def recognise(text: TextFile, options: ImportOptions) -> Table | None:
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
        for line, row in read_unquoted(text, "\t"):
            if not any(row[1:]) and row[0].strip()[:1] in ("", "#"):  # an artist may start with #
                continue
            if len(row) < 7:
                yield line, SkippedRow(f"the row has {len(row)} cells rather than 8", invalid=True)
                continue
            artist, album, title, _, seconds, mark, time = row[:7]
            if local and time.isdecimal() and len(time) <= 10:
                time = (datetime(1970, 1, 1) + timedelta(seconds=int(time))).isoformat()
            yield line, [artist, title, album, time, seconds, str(mark == "S")]

    return Table(name, "a Rockbox log", HEADER, rows, personal=True)
