"""Parsing a table's rows into the event buffer."""

import math
import time
from array import array
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import cache, partial
from itertools import chain
from typing import Any

import numpy as np

from streamrec.errors import StreamrecError
from streamrec.importers import cells, times
from streamrec.importers.buffer import INTERACTION, YEAR_1971, EventBuffer, Kind
from streamrec.importers.chunks import KEY_SEPARATOR, Chunk, chunks_of
from streamrec.importers.columns import ACTIONS, TRACK_FIELDS, Layout, normalise
from streamrec.importers.metadata import MetadataParser
from streamrec.importers.options import ImportOptions
from streamrec.messages.events import Track
from streamrec.settings import Settings

DAY = 86_400
MAX_CACHED_SPELLINGS = 1 << 20
OTHER_ACTION, NO_ACTION, NO_OPINION = -2, -1, 0  # codes beside those of Kind
SKIP_KINDS = {None: Kind.PLAYED, True: Kind.SKIPPED, False: Kind.NOT_SKIPPED}
LIKE_KINDS = {None: NO_OPINION, True: Kind.LIKED, False: Kind.DISLIKED}
UNKNOWN_CONTEXT = {"unknown", *cells.MISSING}


class TableReader:
    def __init__(
        self, layout: Layout, options: ImportOptions, settings: Settings, buffer: EventBuffer
    ) -> None:
        self.table, self.layout, self.fields = layout.table, layout, layout.fields
        self.options, self.settings, self.buffer = options, settings, buffer
        self.metadata = MetadataParser(layout)
        self._user, self._context = cache(self._user_number), cache(self._context_number)
        self._spelling = cache(self._spelling_number)
        # The track's number and duration for each spelling of a track. Bad rows get the first.
        self._tracks, self._durations = array("i", [0]), array("f", [math.nan])
        self._track_fields = [field for field in self.fields if field in TRACK_FIELDS]
        self._time_field = "time" if "time" in self.fields else "end_time"
        self._time_parser: times.TimeParser | None = None
        self._renamed_users: set[str] = set()  # an export's listeners, whom --user replaces
        self._undated_rows = 0
        # In a table of plays, a row without a rating is a play rather than a mistake.
        self._has_plays = bool(
            {"played_ms", "played_seconds", "skipped"} & self.fields.keys()
            or not {"rating", "liked"} & self.fields.keys()
            or any(word in normalise(self._name(self._time_field)) for word in ("play", "listen"))
        )

    def read(self) -> Iterator[Chunk]:
        """Read the whole table, yielding each chunk once it is parsed."""
        interactions = []
        for chunk in chunks_of(self.table):
            if self.layout.holds == "interactions":
                interactions.append(self._read_interactions(chunk))
            else:
                self._read_metadata(chunk)
            if self._spelling.cache_info().currsize > MAX_CACHED_SPELLINGS:
                self._spelling.cache_clear()
            yield chunk
        self.buffer.add_interactions(interactions)

    def _read_metadata(self, chunk: Chunk) -> None:
        chunk.skip(list(map(_is_total, chunk.rows)), "totals")
        for index, event in enumerate(chunk.parse(chunk.rows, self.metadata.parse_row, None)):
            if event is None or index in chunk.skipped:
                continue
            if isinstance(event, Track):
                self.buffer.add_track(event, from_catalogue=True)
            else:
                self.buffer.users.append(event)

    def _read_interactions(self, chunk: Chunk) -> np.ndarray:
        """Return a play, a rating, or a play and then a rating for each row that is kept."""
        actions = self._column(chunk, "action", _action, NO_ACTION)
        chunk.skip(actions == OTHER_ACTION, "of other kinds")
        plays = self._as_plays(chunk)
        plays["kind"][actions == Kind.SKIPPED] = Kind.SKIPPED

        stars = self._column(chunk, "rating", self._rating, math.nan)
        opinions = self._column(chunk, "liked", lambda c: LIKE_KINDS[cells.flag(c)], NO_OPINION)
        if self._has_plays:  # beside a play, "not liked" means only that nobody clicked the heart
            opinions[opinions == Kind.DISLIKED] = NO_OPINION
        opinions = np.where(actions > Kind.RATED, actions, opinions)
        opinions[~np.isnan(stars)] = Kind.RATED
        is_play, is_rating = np.full(len(chunk), self._has_plays), opinions != NO_OPINION
        if "action" in self.fields:
            is_play = (actions < Kind.RATED) & ((actions != NO_ACTION) | ~is_rating)
        chunk.skip(~is_play & ~is_rating, "there is no rating", invalid=True)
        self._set_times(chunk, plays, is_play)

        ratings = plays.copy()
        ratings["kind"], ratings["amount"], ratings["starts_row"] = opinions, stars, ~is_play
        kept = np.stack([is_play, is_rating], axis=1)
        kept[list(chunk.skipped)] = False
        return np.asarray(np.stack([plays, ratings], axis=1)[kept])

    def _as_plays(self, chunk: Chunk) -> np.ndarray:
        """Return each row as an undated play."""
        plays = np.zeros(len(chunk), INTERACTION)
        plays["starts_row"] = True
        users = chunk.columns[self.fields["user"]] if "user" in self.fields else [""] * len(chunk)
        plays["user"] = chunk.parse(users, self._user, 0, self._name("user"))
        tracks = chunk.keys(self.fields[field] for field in self._track_fields)
        spellings = np.array(chunk.parse(tracks, self._spelling, 0), np.int32)
        plays["track"] = np.frombuffer(self._tracks, np.int32)[spellings]
        plays["duration"] = np.frombuffer(self._durations, np.float32)[spellings]
        if self.layout.extras:
            contexts = chunk.keys(self.layout.extras.values())
            plays["context"] = chunk.parse(contexts, self._context, 0)
        plays["amount"] = self._played_ms(chunk)
        plays["kind"] = self._column(chunk, "skipped", lambda c: SKIP_KINDS[cells.flag(c)], 0)
        plays["duration"][np.isnan(plays["amount"])] = math.nan  # it serves only to tell a skip
        return plays

    def _set_times(self, chunk: Chunk, plays: np.ndarray, is_play: np.ndarray) -> None:
        if self._time_field not in self.fields:
            # Workers know a duplicate by its time, so undated plays get the first seconds of 1970.
            milliseconds = self._undated_rows + 1 + np.arange(len(chunk))
            plays["time"] = np.where(is_play, milliseconds / 1000, math.nan)
            self._undated_rows += len(chunk)
            return
        column, name = self._time_cells(chunk), self._name(self._time_field)
        seconds, offsets = self._parse_times(chunk, column, name)
        chunk.reject_cells(seconds > time.time() + DAY, column, name, "is in the future")
        chunk.reject_cells(seconds < -DAY, column, name, "is before 1970")
        # A table with ids of its own may count time from zero.
        seconds[seconds < (0 if "track" in self.fields else YEAR_1971)] = math.nan
        chunk.skip(np.isnan(seconds) & is_play, "without a date")
        if self._time_field == "end_time":
            seconds = (seconds - np.nan_to_num(plays["amount"]) / 1000).clip(min=0)
        plays["time"] = seconds.round(3)
        plays["offset"] = np.where(np.isnan(seconds), 0, offsets // 60)

    def _time_cells(self, chunk: Chunk) -> Sequence[str]:
        column = chunk.columns[self.fields[self._time_field]]
        if (clock := self.layout.time_of_day) is None:
            return column
        return list(map(times.join_date_and_time, column, chunk.columns[clock], strict=True))

    def _parse_times(self, chunk: Chunk, column: Sequence[str], name: str) -> np.ndarray:
        """Return the times and their offsets. The order of day and month may need later rows."""
        if (parser := self._time_parser) is None:
            zone, serial = (
                times.zone_named_in(name) or self.options.zone,
                times.is_serial(column[:200]),
            )
            parser = self._time_parser = times.TimeParser(zone, self.options.day_first, serial)
        with suppress(ValueError):  # unless a program wrote the column, each cell is parsed alone
            return parser.parse_column(column)
        if parser.day_first is None and times.DAY_AND_MONTH.search("\n".join(column)):
            whole = chain.from_iterable(map(self._time_cells, chunks_of(self.table)))
            parser.day_first = times.is_day_first(self.table.name, whole)
        pairs = chain.from_iterable(chunk.parse(column, parser.parse, times.UNDATED, name))
        return np.fromiter(pairs, np.float64).reshape(-1, 2).T

    def _played_ms(self, chunk: Chunk) -> np.ndarray:
        field, unit = ("played_ms", 1) if "played_ms" in self.fields else ("played_seconds", 1000)
        column = chunk.columns[self.fields[field]] if field in self.fields else ()
        played = cells.whole_numbers(column)
        if played is not None and played.max() * unit <= cells.MAX_DURATION_MS:
            played *= unit
            return played
        return self._column(chunk, field, partial(cells.milliseconds, unit=unit), math.nan).round(3)

    def _column(
        self, chunk: Chunk, field: str, parser: Callable[[str], Any], default: float
    ) -> np.ndarray:
        if field not in self.fields:
            return np.full(len(chunk), default)
        column = chunk.columns[self.fields[field]]
        return np.array(chunk.parse(column, cache(parser), default, self._name(field)))

    def _name(self, field: str) -> str:
        """Return the name of a field's column, for messages."""
        column = self.fields.get(field)
        return "" if column is None else self.table.header[column].strip() or f"column {column + 1}"

    def _user_number(self, cell: str) -> int:
        options = self.options
        if self.table.personal and options.user and cell:
            self._renamed_users.add(cell)
            if len(self._renamed_users) > 1:
                raise StreamrecError(
                    f"{self.table.name} names several listeners, whom --user would make one. "
                    "Leave it out."
                )
        if self.table.personal or "user" not in self.fields:
            cell = options.user or cell or options.default_user or ""
            if not cell:
                raise StreamrecError(
                    f"{self.table.name} doesn't say who listened. Add --user NAME"
                    + ("." if self.table.personal else ", or --map user=COLUMN.")
                )
        return self.buffer.user_ids[cells.identifier(cell)]

    def _spelling_number(self, key: str) -> int:
        row = dict(zip(self._track_fields, key.split(KEY_SEPARATOR), strict=True))
        track_id, track = self.metadata.parse_played_track(row)
        self._tracks.append(self.buffer.track_ids[track_id])
        self._durations.append((track and track.duration_ms) or math.nan)
        if track:
            self.buffer.add_track(track)
        return len(self._tracks) - 1

    def _context_number(self, key: str) -> int:
        pairs = zip(self.layout.extras, map(cells.text, key.split(KEY_SEPARATOR)), strict=True)
        known = tuple(pair for pair in pairs if pair[1].lower() not in UNKNOWN_CONTEXT)
        if len(known) > 32 or any(len(name) > 64 or len(value) > 128 for name, value in known):
            raise ValueError("a context has at most 32 keys of 64 characters, and values of 128")
        return self.buffer.contexts[known]

    def _rating(self, cell: str) -> float:
        rating, low, high = cells.number(cell), self.settings.rating_min, self.settings.rating_max
        if self._has_plays and rating == 0 < low:  # players write 0 for a track with no stars
            return math.nan
        if rating < low or rating > high:
            raise ValueError(f"is off the scale of {low:g} to {high:g} (rating_min, rating_max)")
        return rating


def _is_total(row: list[str]) -> bool:
    """Return whether this is a spreadsheet's row of sums."""
    is_labelled = normalise(row[0]) in ("total", "totals", "grandtotal", "sum")
    return is_labelled and not any(map(str.isalpha, "".join(row[1:])))


def _action(cell: str) -> int:
    return ACTIONS.get(normalise(cell), OTHER_ACTION) if normalise(cell) else NO_ACTION
