"""Which column holds which field: by its usual names, or as --map says."""

import re
import unicodedata
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

from streamrec.errors import StreamrecError
from streamrec.importers.buffer import Kind
from streamrec.importers.sources import UnknownFormat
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
    Kind.PLAYED: "play played listen listened scrobble stream complete completed",
    Kind.SKIPPED: "skip skipped",
    Kind.RATED: "rate rated rating",
    Kind.LIKED: "like liked love loved favorite favourite thumbsup",
    Kind.DISLIKED: "dislike disliked ban thumbsdown",
}
ACTIONS = {word: action for action, words in _ACTIONS.items() for word in words.split()}
CONTEXT_NAMES = ("activity", "place", "weather", "mood", "daytime")
DEMOGRAPHICS = ("age", "gender", "sex", "country", "city", "occupation", "language", "birthyear")
# Columns that are never published: secrets in any table, and a listener's identifying details.
SECRET = re.compile(r"mail|passw|token|secret|^ip$|ipaddr|useragent")
PRIVATE = re.compile(rf"{SECRET.pattern}|phone|mobile|address|name$|birthda|ofbirth|iban|card")
TIME_NAME = re.compile(r"(?i:(?<![a-z])(time|date|timestamp|played.?at)(?![a-z]))|Time\b|Date\b")
PREFIXED = re.compile(r"(context|attributes)[._ :]+(.+)", re.IGNORECASE)
EVENT_FIELDS = {"time", "end_time", "played_ms", "played_seconds", "skipped", "rating", "liked"}
TRACK_FIELDS = {"track", "title", "artist", "album", "tags", "released", "explicit", "countries"}
TRACK_FIELDS |= {"available", "duration", "duration_ms", "duration_seconds"}
ALSO_IN_CATALOGUES = ("createdat", "score")  # so these alone don't make a row a play or a rating


@dataclass(frozen=True)
class Layout:
    """What a table's rows are, and the index of each column that is used."""

    table: Table
    holds: Literal["interactions", "tracks", "users"]  # an interaction is a play or a rating
    fields: dict[str, int]
    extras: dict[str, int]  # an interaction's context, or the attributes of a track or user
    time_of_day: int | None = None  # where the `time` column has only the date

    def describe(self) -> str:
        """Say how the table is read, so that the user can see a wrong guess."""
        header, kind = [name.strip() for name in self.table.header], self.table.format
        if self.table.personal:
            return kind
        fields = ", ".join(
            field if normalise(header[i]) in (normalise(field), "") else f"{field}={header[i]}"
            for field, i in sorted(self.fields.items(), key=lambda item: item[1])
        )
        if self.holds != "interactions":
            kind += f" ({self.holds})"
        elif not {"time", "end_time"} & self.fields.keys():
            fields += " and no time"
        used = {*self.fields.values(), *self.extras.values(), self.time_of_day}
        unused = [name for i, name in enumerate(header) if i not in used and normalise(name)]
        return f"{kind}, with {fields}" + (f"; unused: {', '.join(unused)}" if unused else "")


def normalise(name: str) -> str:
    return re.sub(r"[\W_]", "", unicodedata.normalize("NFKC", name).casefold())


def find_column(header: Sequence[str], name: str) -> int | None:
    """Return the index of a column that --map gives by its name or its number."""
    if normalise(name) and normalise(name) in (names := list(map(normalise, header))):
        return names.index(normalise(name))
    return int(name) - 1 if name.isdecimal() and 0 < int(name) <= len(header) else None


def find_header(rows: Mapping[int, Sequence[str]], mapped: Mapping[str, str]) -> int | None:
    """Return the line whose row has the most column names that we know, if any has two."""
    known = {name for names in FIELDS.values() for name in names} | {"id", *DEMOGRAPHICS}
    known |= {normalise(name) for name in mapped.values() if name and not name.isdecimal()}

    def score(line: int) -> int:
        is_data = any(re.fullmatch(r"\d{9,}|[^(]*\d:\d\d.*", cell.strip()) for cell in rows[line])
        return 0 if is_data else len(known.intersection(map(normalise, rows[line])))

    return max((line for line in rows if score(line) >= 2), key=score, default=None)


def find_layout(table: Table, mapped: Mapping[str, str]) -> Layout:
    """Raise UnknownFormat unless the columns make interactions, tracks or users."""
    header, names = table.header, list(map(normalise, table.header))
    # --map applies to each table that has the column, but not to a service's export.
    found = {} if table.personal else {f: find_column(header, c) for f, c in mapped.items()}
    fields = {field: column for field, column in found.items() if column is not None}
    # These fields are not looked for under their usual names. `--map time=` is one.
    fixed = {f for f in found if f in fields or not normalise(mapped[f]) or mapped[f].isdecimal()}
    taken = {"", *(names[column] for column in fields.values())}
    unused = {name: names.index(name) for name in names if name not in taken}
    contexts = {f[8:]: fields.pop(f) for f in list(fields) if f.startswith("context.")}
    date, clock = unused.get("date", unused.get("day")), unused.get("time")
    for field, usual in FIELDS.items():
        if field not in fixed and (name := next((n for n in usual if n in unused), None)):
            fields[field] = unused.pop(name)
    if clock is not None and date is not None and fields.get("time") == clock:
        fields["time"] = date
    else:
        clock = None

    if _holds_users(names, fields, unused):
        fields = {f: fields[f] for f in ("user", "timezone") if f in fields}
        fields.setdefault("user", unused.get("id", 0))
        return Layout(table, "users", fields, _attribute_columns(header, fields, PRIVATE))
    if not {"track", "title"} & fields.keys():
        raise _unknown_columns(table, "there is no column of track ids or titles")
    fields.pop("timezone", None)
    has_ids = "title" in fields and ("track" in fields or not {"id", "track"}.isdisjoint(unused))
    holds_interactions = "user" in fields or any(
        field in fixed or not has_ids or names[fields[field]] not in ALSO_IN_CATALOGUES
        for field in EVENT_FIELDS & fields.keys()
    )
    # A column named `track` is a position on an album, a title beside an artist, or else an id.
    if "track" not in fields and "track" not in fixed:
        if "track" in unused and not _holds_album_positions(table, unused["track"], fields):
            fields["track"] = unused.pop("track")
        elif "id" in unused and not holds_interactions:
            fields["track"] = unused.pop("id")
        elif names[fields["title"]] == "track" and "title" not in fixed and "artist" not in fields:
            fields["track"] = fields.pop("title")
    if not holds_interactions:
        fields = {field: column for field, column in fields.items() if field in TRACK_FIELDS}
        if {names[column] for column in fields.values()} <= {"track", "name", *FIELDS["duration"]}:
            raise _unknown_columns(table, "there is no user, time or artist column")  # a CD's log
        return Layout(table, "tracks", fields, _attribute_columns(header, fields, SECRET))
    contexts = _context_columns(header, unused) | contexts
    times = [
        c for c in unused.values() if c not in contexts.values() and TIME_NAME.search(header[c])
    ]
    if times and not {"time", "end_time"} & (fields.keys() | fixed):
        fields["time"] = times[0]
    if "action" in fields and not _holds_actions(table, fields["action"]):
        del fields["action"]
    return Layout(table, "interactions", fields, contexts, clock)


def _holds_album_positions(table: Table, column: int, fields: dict[str, int]) -> bool:
    """Return whether a column numbers each album's tracks, so that many titles share a number."""
    pairs = set(zip(table.sample(column), table.sample(fields["title"]), strict=True))
    numbers = {number for number, _ in pairs}
    is_small = all(re.fullmatch(r"(\d{1,3}(/\d+)?)?", number) for number in numbers)
    return "album" in fields and is_small and len(pairs) > 1.2 * len(numbers)


def _holds_actions(table: Table, column: int) -> bool:
    """A column called `type` may instead hold words such as `track` or `album`."""
    name, kinds = table.header[column].strip(), set(table.sample(column)) - {""}
    if any(normalise(kind) in ACTIONS for kind in kinds):
        return True
    if len(kinds) > 1 and normalise(name) != "type":
        raise StreamrecError(
            f"{table.name}: `{name}` holds {', '.join(sorted(kinds)[:4])[:80]}, and none of play, "
            "skip, like, dislike and rate. Rename them, or add --map action= if all are plays."
        )
    return False


def _holds_users(names: Sequence[str], fields: dict[str, int], unused: dict[str, int]) -> bool:
    musical = {names[fields[field]] for field in fields.keys() & (TRACK_FIELDS | EVENT_FIELDS)}
    musical -= {"name", "createdat"}  # which people have too
    personal = "timezone" in fields or any(
        name in DEMOGRAPHICS or name.startswith("attributes") or "email" in name for name in unused
    )
    return ("user" in fields or "id" in unused) and personal and not musical


def _context_columns(header: Sequence[str], unused: dict[str, int]) -> dict[str, int]:
    contexts = {name: unused[name] for name in CONTEXT_NAMES if name in unused}
    for column in unused.values():
        if (found := PREFIXED.fullmatch(header[column].strip())) and found[1].lower() == "context":
            contexts[found[2].lower()] = column
    return contexts


def _attribute_columns(
    header: Sequence[str], fields: dict[str, int], withheld: re.Pattern[str]
) -> dict[str, int]:
    return {
        "_".join(PREFIXED.sub(r"\2", name.strip()).lower().split()): column
        for column, name in enumerate(header)
        if (key := normalise(name)) and column not in fields.values() and not withheld.search(key)
    }


def _unknown_columns(table: Table, cause: str) -> UnknownFormat:
    columns = ", ".join(column.strip()[:30] for column in table.header[:12])
    return UnknownFormat(
        f"{table.name}: {cause} among: {columns}. Name the columns, as in --map track=COLUMN."
    )
