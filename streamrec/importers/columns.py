"""Which column holds which field: by its usual names, or as --map says."""

import re
import unicodedata
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

from streamrec.importers.options import Unrecognised

# Each field's names, likeliest first, in lower case and without spaces or punctuation.
_NAMES = {
    "user": "userid user listenerid listener uid customerid accountid memberid profileid username",
    "track": "trackid itemid songid movieid recordingid contentid mediaid item",
    "title": "title tracktitle songtitle trackname songname song name track",
    "artist": "artist artistname artists artistnames trackartist performer band albumartist",
    "album": "album albumname albumtitle releasename",
    "time": "uts playedat listenedat ratedat startedat starttime timestamp ts datetime eventtime "
    "unixtime epoch timestampms utctime dateplayed playdate time date when createdat lastplayed",
    "end_time": "endtime endedat finishedat",
    "played_ms": "playedms msplayed playms listenedms mslistened millisecondsplayed playtimems "
    "playdurationms playdurationmilliseconds",
    "played_seconds": "playedseconds secondsplayed playeds playedsec listenedseconds "
    "secondslistened playseconds",
    "duration_ms": "durationms lengthms trackdurationms tracklengthms",
    "duration_seconds": "durationseconds durations durationsec lengthseconds",
    "duration": "duration length trackduration tracklength",
    "skipped": "skipped skip isskipped wasskipped",
    "rating": "rating stars myrating userrating score",
    "liked": "liked like loved isliked",
    "action": "action eventtype event interaction type",
    "tags": "tags genres genre tag trackgenre artistgenres",
    "released": "released releasedate albumreleasedate releaseyear year",
    "explicit": "explicit isexplicit",
    "countries": "countries availablemarkets markets",
    "available": "available isavailable",
    "timezone": "timezone tz",
}
FIELDS = {field: names.split() for field, names in _NAMES.items()}
CONTEXTS = ("activity", "place", "weather", "mood", "daytime")
PERSONAL = ("age", "gender", "sex", "country", "city", "occupation", "language", "birthyear")
PRIVATE = re.compile(r"mail|passw|token|secret|^ip$|ipaddr|useragent|phone|address")
TIMELY = re.compile(r"(?i:(?<![a-z])(time|date|timestamp|played.?at)(?![a-z]))|Time\b|Date\b")
PREFIXED = re.compile(r"(context|attributes)[._ :]+(.+)", re.IGNORECASE)
OF_A_LISTEN = {"time", "end_time", "played_ms", "played_seconds", "skipped", "rating", "liked"}
OF_A_TRACK = {"title", "artist", "album", "tags", "released", "explicit", "countries", "available"}
OF_A_TRACK |= {"track", "duration", "duration_ms", "duration_seconds"}
MOST_TITLE_ROWS = 30


@dataclass(frozen=True)
class Layout:
    """What a table's rows are, and the place of each column that is used."""

    holds: Literal["listens", "tracks", "users"]
    fields: dict[str, int]
    extras: dict[str, int]  # a listen's context, or the attributes of a track or user
    clock: int | None = None  # the time of day, where the `time` column has only the date


def key(name: str) -> str:
    return re.sub(r"[\W_]", "", unicodedata.normalize("NFKC", name).casefold())


def header_place(rows: Sequence[Sequence[str]], chosen: Mapping[str, str]) -> int | None:
    """Return which of a file's first rows names the most columns, if any is a header."""
    known = {name for names in FIELDS.values() for name in names} | {"id", *PERSONAL}
    known |= {key(name) for name in chosen.values() if name and not name.isdecimal()}

    def score(row: Sequence[str]) -> int:
        is_data = any(re.fullmatch(r"\d{9,}|.*\d:\d\d.*", cell.strip()) for cell in row)
        return 0 if is_data else len(known.intersection(map(key, row)))

    scores = list(map(score, rows))
    return scores.index(max(scores)) if max(scores, default=0) >= 2 else None


def layout_of(name: str, header: Sequence[str], chosen: Mapping[str, str]) -> Layout:
    """Raise Unrecognised unless the columns make listens, tracks or users."""
    free: dict[str, int] = {}
    for place, column in enumerate(header):
        if key(column):
            free.setdefault(key(column), place)
    fields = _chosen_fields(header, free, chosen)
    contexts = {f[8:]: fields.pop(f) for f in list(fields) if f.startswith("context.")}
    date, clock = free.get("date", free.get("day")), free.get("time")
    for field, names in FIELDS.items():
        if field not in chosen and (found := next((n for n in names if n in free), None)):
            fields[field] = free.pop(found)
    if clock is not None and date is not None and fields.get("time") == clock:
        fields["time"] = date
    else:
        clock = None
    _find_track_id(header, fields, free, chosen)

    if {"track", "title"} & fields.keys() and not _describes_people(header, fields, free):
        if "user" not in fields and not OF_A_LISTEN & fields.keys():
            named = {key(header[place]) for place in fields.values()}
            if named <= {"track", "name", *FIELDS["duration"]}:  # as in a CD ripper's log
                raise _unrecognised(name, header, "there is no user, time or artist column")
            return Layout("tracks", fields, _attributes(header, fields))
        contexts = _contexts(header, free) | contexts
        timely = [
            p for p in free.values() if p not in contexts.values() and TIMELY.search(header[p])
        ]
        if timely and not {"time", "end_time"} & (fields.keys() | chosen.keys()):
            fields["time"] = timely[0]
        return Layout("listens", fields, contexts, clock)
    if _describes_people(header, fields, free):
        fields = {f: fields[f] for f in ("user", "timezone") if f in fields}
        fields.setdefault("user", free.get("id", 0))
        return Layout("users", fields, _attributes(header, fields))
    raise _unrecognised(name, header, "there is no column of track ids or titles")


def _chosen_fields(
    header: Sequence[str], free: dict[str, int], chosen: Mapping[str, str]
) -> dict[str, int]:
    """Take --map's columns out of `free`. One that is absent may be meant for another file."""
    fields = {}
    for field, column in chosen.items():
        if key(column) in free:
            fields[field] = free[key(column)]
        elif column.isdecimal() and 0 < int(column) <= len(header):
            fields[field] = int(column) - 1
    for place in fields.values():
        free.pop(key(header[place]), None)
    return fields


def _find_track_id(
    header: Sequence[str], fields: dict[str, int], free: dict[str, int], chosen: Mapping[str, str]
) -> None:
    """A column named `track` is a title beside an artist, and otherwise an id."""
    if "track" in fields or "track" in chosen:
        return
    titled_track = "title" in fields and key(header[fields["title"]]) == "track"
    if "track" in free:
        fields["track"] = free.pop("track")
    elif "id" in free and "title" in fields and not ({"user"} | OF_A_LISTEN) & fields.keys():
        if not _describes_people(header, fields, free):
            fields["track"] = free.pop("id")
    elif titled_track and "artist" not in fields and "title" not in chosen:
        fields["track"] = fields.pop("title")


def _describes_people(header: Sequence[str], fields: dict[str, int], free: dict[str, int]) -> bool:
    musical = any(
        key(header[place]) not in ("name", "createdat")  # which people have too
        for field, place in fields.items()
        if field in OF_A_TRACK | OF_A_LISTEN
    )
    personal = "timezone" in fields or any(k in PERSONAL or k[:10] == "attributes" for k in free)
    return ("user" in fields or "id" in free) and personal and not musical


def _contexts(header: Sequence[str], free: dict[str, int]) -> dict[str, int]:
    contexts = {name: free[name] for name in CONTEXTS if name in free}
    for place in free.values():
        if (found := PREFIXED.fullmatch(header[place].strip())) and key(found[1]) == "context":
            contexts[found[2].lower()] = place
    return contexts


def _attributes(header: Sequence[str], fields: dict[str, int]) -> dict[str, int]:
    return {
        "_".join(PREFIXED.sub(r"\2", column.strip()).lower().split()): place
        for place, column in enumerate(header)
        if key(column) and place not in fields.values() and not PRIVATE.search(key(column))
    }


def _unrecognised(name: str, header: Sequence[str], cause: str) -> Unrecognised:
    columns = ", ".join(column.strip()[:30] for column in header[:12])
    return Unrecognised(
        f"{name}: {cause} among: {columns}. Name the columns, as in --map track=COLUMN."
    )
