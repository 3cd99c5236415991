"""Which column holds which field: by its usual names, or as --map says."""

import re
import unicodedata
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

from streamrec.errors import StreamrecError
from streamrec.importers.options import Unrecognised
from streamrec.importers.tables import Table

# Each field's names, likeliest first, in lower case and without spaces or punctuation.
_NAMES = {
    "user": "userid user listenerid listener uid customerid accountid memberid profileid username",
    "track": "trackid itemid songid movieid recordingid contentid mediaid item",
    "title": "title tracktitle songtitle trackname songname song name track",
    "artist": "artist artistname artists artistnames trackartist trackartists performer band "
    "albumartist",
    "album": "album albumname albumtitle releasename trackalbumname",
    "time": "uts playedat listenedat ratedat startedat starttime timestamp ts datetime eventtime "
    "unixtime epoch timestampms utctime dateplayed playdate time date when createdat lastplayed",
    "end_time": "endtime endtimeutc endedat finishedat",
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
_ACTIONS = {
    "play": "play played listen listened scrobble stream complete completed",
    "skip": "skip skipped",
    "rate": "rate rated rating",
    "like": "like liked love loved favorite favourite thumbsup",
    "dislike": "dislike disliked ban thumbsdown",
}
ACTIONS = {word: action for action, words in _ACTIONS.items() for word in words.split()}
CONTEXTS = ("activity", "place", "weather", "mood", "daytime")
PERSONAL = ("age", "gender", "sex", "country", "city", "occupation", "language", "birthyear")
SECRET = re.compile(r"mail|passw|token|secret|^ip$|ipaddr|useragent")
# What tells who a listener is or how to reach them, and nothing of their taste.
PRIVATE = re.compile(rf"{SECRET.pattern}|phone|mobile|address|name$|birthda|ofbirth|iban|card")
TIMELY = re.compile(r"(?i:(?<![a-z])(time|date|timestamp|played.?at)(?![a-z]))|Time\b|Date\b")
PREFIXED = re.compile(r"(context|attributes)[._ :]+(.+)", re.IGNORECASE)
OF_A_LISTEN = {"time", "end_time", "played_ms", "played_seconds", "skipped", "rating", "liked"}
OF_A_TRACK = {"title", "artist", "album", "tags", "released", "explicit", "countries", "available"}
OF_A_TRACK |= {"track", "duration", "duration_ms", "duration_seconds"}
OF_A_CATALOGUE_TOO = ("createdat", "score")  # which alone don't make a row a listen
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
        is_data = any(re.fullmatch(r"\d{9,}|[^(]*\d:\d\d.*", cell.strip()) for cell in row)
        return 0 if is_data else len(known.intersection(map(key, row)))

    scores = list(map(score, rows))
    return scores.index(max(scores)) if max(scores, default=0) >= 2 else None


def layout_of(table: Table, chosen: Mapping[str, str]) -> Layout:
    """Raise Unrecognised unless the columns make listens, tracks or users."""
    header = table.header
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

    if _describes_people(header, fields, free):
        fields = {f: fields[f] for f in ("user", "timezone") if f in fields}
        fields.setdefault("user", free.get("id", 0))
        return Layout("users", fields, _attributes(header, fields, PRIVATE))
    if not {"track", "title"} & fields.keys():
        raise _unrecognised(table, "there is no column of track ids or titles")
    fields.pop("timezone", None)
    has_ids = "title" in fields and ("track" in fields or not {"id", "track"}.isdisjoint(free))
    holds_listens = "user" in fields or any(
        field in chosen or not has_ids or key(header[fields[field]]) not in OF_A_CATALOGUE_TOO
        for field in OF_A_LISTEN & fields.keys()
    )
    if "track" not in fields and "track" not in chosen:
        _find_track_id(table, fields, free, chosen, holds_listens)
    if not holds_listens:
        fields = {field: place for field, place in fields.items() if field in OF_A_TRACK}
        if {key(header[p]) for p in fields.values()} <= {"track", "name", *FIELDS["duration"]}:
            raise _unrecognised(table, "there is no user, time or artist column")  # a ripper's log
        return Layout("tracks", fields, _attributes(header, fields, SECRET))
    contexts = _contexts(header, free) | contexts
    timely = [p for p in free.values() if p not in contexts.values() and TIMELY.search(header[p])]
    if timely and not {"time", "end_time"} & (fields.keys() | chosen.keys()):
        fields["time"] = timely[0]
    if "action" in fields and not _tells_actions(table, fields["action"]):
        del fields["action"]
    return Layout("listens", fields, contexts, clock)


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
    table: Table,
    fields: dict[str, int],
    free: dict[str, int],
    chosen: Mapping[str, str],
    holds_listens: bool,
) -> None:
    """A column named `track` is a title beside an artist, a place on an album, or else an id."""
    is_titled_track = key(table.header[fields["title"]]) == "track" and "title" not in chosen
    if "track" in free and not ("album" in fields and _numbers(table, free["track"], fields)):
        fields["track"] = free.pop("track")
    elif "id" in free and not holds_listens:
        fields["track"] = free.pop("id")
    elif is_titled_track and "artist" not in fields:
        fields["track"] = fields.pop("title")


def _numbers(table: Table, place: int, fields: dict[str, int]) -> bool:
    """Return whether a column numbers each album's tracks, so that many titles share a number."""
    pairs = set(zip(table.sample(place), table.sample(fields["title"]), strict=True))
    numbers = {number for number, _ in pairs}
    is_small = all(re.fullmatch(r"(\d{1,3}(/\d+)?)?", number) for number in numbers)
    return is_small and len(pairs) > 1.2 * len(numbers)


def _tells_actions(table: Table, place: int) -> bool:
    """A column called `type` may as well hold `track` or `album`."""
    name, kinds = table.header[place].strip(), set(table.sample(place)) - {""}
    if any(key(kind) in ACTIONS for kind in kinds):
        return True
    if len(kinds) > 1 and key(name) != "type":
        raise StreamrecError(
            f"{table.name}: `{name}` holds {', '.join(sorted(kinds)[:4])[:80]}, and none of play, "
            "skip, like, dislike and rate. Rename them, or add --map action= if all are plays."
        )
    return False


def _describes_people(header: Sequence[str], fields: dict[str, int], free: dict[str, int]) -> bool:
    musical = any(
        key(header[place]) not in ("name", "createdat")  # which people have too
        for field, place in fields.items()
        if field in OF_A_TRACK | OF_A_LISTEN
    )
    personal = "timezone" in fields or any(
        name in PERSONAL or name.startswith("attributes") or "email" in name for name in free
    )
    return ("user" in fields or "id" in free) and personal and not musical


def _contexts(header: Sequence[str], free: dict[str, int]) -> dict[str, int]:
    contexts = {name: free[name] for name in CONTEXTS if name in free}
    for place in free.values():
        if (found := PREFIXED.fullmatch(header[place].strip())) and key(found[1]) == "context":
            contexts[found[2].lower()] = place
    return contexts


def _attributes(
    header: Sequence[str], fields: dict[str, int], withheld: re.Pattern[str]
) -> dict[str, int]:
    return {
        "_".join(PREFIXED.sub(r"\2", column.strip()).lower().split()): place
        for place, column in enumerate(header)
        if key(column) and place not in fields.values() and not withheld.search(key(column))
    }


def _unrecognised(table: Table, cause: str) -> Unrecognised:
    columns = ", ".join(column.strip()[:30] for column in table.header[:12])
    return Unrecognised(
        f"{table.name}: {cause} among: {columns}. Name the columns, as in --map track=COLUMN."
    )
