"""A table's rows into the ledger, a column at a time."""

import math
import time
from array import array
from collections.abc import Callable, Iterator, Sequence
from functools import cache, partial
from itertools import chain
from typing import Any

import numpy as np
from numpy.typing import NDArray

from streamrec.errors import StreamrecError
from streamrec.importers import cells
from streamrec.importers.columns import ACTIONS, OF_A_TRACK, Layout, key
from streamrec.importers.describing import Describer
from streamrec.importers.ledger import (
    DISLIKED,
    LIKED,
    LISTEN,
    NOT_SKIPPED,
    PLAYED,
    RATED,
    SKIPPED,
    YEAR_1971,
    Ledger,
)
from streamrec.importers.options import Options
from streamrec.importers.pieces import JOINT, Piece, pieces_of
from streamrec.importers.tables import Table
from streamrec.importers.tally import Aside, Tally
from streamrec.importers.times import (
    DAY_AND_MONTH,
    UNDATED,
    Times,
    is_day_first,
    is_serial,
    joined,
    zone_named_in,
)
from streamrec.settings import Settings

DAY = 86_400
MOST_CACHED = 1 << 20  # spellings of tracks
KINDS = {"play": PLAYED, "skip": SKIPPED, "rate": RATED, "like": LIKED, "dislike": DISLIKED}
OTHER_ACTION, UNSAID, NO_OPINION = -2, -1, 0
TOTALS = ("total", "totals", "grandtotal", "sum")
UNKNOWN = {"unknown", *cells.MISSING}


class TableReader:
    def __init__(
        self, table: Table, layout: Layout, options: Options, settings: Settings, ledger: Ledger
    ) -> None:
        self.table, self.layout, self.fields = table, layout, layout.fields
        self.options, self.settings, self.ledger = options, settings, ledger
        self.describer = Describer(table, layout)
        self._user = cache(self._user_number)
        self._spelling = cache(self._spelling_number)
        # The track and its length for each spelling of one. The first stands for a bad row's.
        self._tracks, self._durations = array("i", [0]), array("f", [math.nan])
        self._context = cache(self._context_number)
        self._times: Times | None = None
        self._renamed: set[str] = set()  # the listeners of an export, whom --user stands for
        self._time_place = self.fields.get("time", self.fields.get("end_time"))
        self._of_track = [field for field in self.fields if field in OF_A_TRACK]
        self._undated = 0
        # Where rows may be plays, one without a rating is a play rather than a mistake.
        self._plays = bool(
            {"played_ms", "played_seconds", "skipped"} & self.fields.keys()
            or not {"rating", "liked"} & self.fields.keys()
            or any(word in key(self._name(self._time_place)) for word in ("play", "listen"))
        )

    def read(self, tally: Tally) -> Iterator[int]:
        """Read the whole table, yielding the number of rows after each piece."""
        listens = []
        for piece in pieces_of(self.table):
            if self.layout.holds == "listens":
                listens.append(self._listens(piece))
            else:
                self._describe(piece)
            if self._spelling.cache_info().currsize > MOST_CACHED:
                self._spelling.cache_clear()
            yield piece.settle(tally)
        self.ledger.add_table(listens)

    def _describe(self, piece: Piece) -> None:
        rows = list(zip(*piece.columns, strict=True))
        totals = [key(row[0]) in TOTALS and not any(map(_has_words, row[1:])) for row in rows]
        piece.set_aside(np.array(totals, np.bool_), Aside("totals"))
        if self.layout.holds == "users":
            self.ledger.people += piece.made(rows, self.describer.user)
            return
        for track in piece.made(rows, self.describer.track):
            self.ledger.describe(track, overrule=True)
            self.ledger.listed.add(track.track)

    def _listens(self, piece: Piece) -> NDArray[Any]:
        listens = np.zeros(len(piece), LISTEN)
        listens["counted"] = True
        actions = self._column(piece, "action", _action, UNSAID)
        piece.set_aside(actions == OTHER_ACTION, Aside("of other kinds"))
        users = piece.columns[self.fields["user"]] if "user" in self.fields else [""] * len(piece)
        listens["user"] = piece.convert(users, self._user, 0, self._name(self.fields.get("user")))
        tracks = piece.joined(self.fields[field] for field in self._of_track)
        spellings = np.array(piece.convert(tracks, self._spelling, 0), np.int32)
        listens["track"] = np.frombuffer(self._tracks, np.int32)[spellings]
        listens["duration"] = np.frombuffer(self._durations, np.float32)[spellings]
        if self.layout.extras:
            contexts = piece.joined(self.layout.extras.values())
            listens["context"] = piece.convert(contexts, self._context, 0)

        played = self._played(piece)
        skips = self._column(piece, "skipped", _skip, PLAYED)
        listens["amount"], listens["kind"] = played, np.where(actions == SKIPPED, SKIPPED, skips)
        listens["duration"][np.isnan(played)] = math.nan  # it serves only to tell a skip

        ratings = self._column(piece, "rating", self._rating, math.nan)
        opinions = self._column(piece, "liked", _liking, NO_OPINION)
        if self._plays:  # beside a play, "not liked" is a heart that nobody clicked
            opinions[opinions == DISLIKED] = NO_OPINION
        opinions = np.where(np.isnan(ratings), np.where(actions > RATED, actions, opinions), RATED)
        if "action" in self.fields:
            is_play = (actions < RATED) & ((actions != UNSAID) | (opinions == NO_OPINION))
        else:
            is_play = np.full(len(piece), self._plays)
        piece.set_aside(~is_play & (opinions == NO_OPINION), Aside("there is no rating", True))
        self._date(piece, listens, is_play)

        # A row gives a play, a rating, or the one and then the other.
        rated = listens.copy()
        rated["kind"], rated["amount"], rated["counted"] = opinions, ratings, ~is_play
        given = np.stack([is_play, opinions != NO_OPINION], axis=1) & piece.kept()[:, None]
        both: NDArray[Any] = np.stack([listens, rated], axis=1)[given]
        return both

    def _date(self, piece: Piece, listens: NDArray[Any], is_play: NDArray[np.bool_]) -> None:
        if self._time_place is None:
            # A play is known again by its time, so undated ones get the first seconds of 1970.
            ticks = self._undated + 1 + np.arange(len(piece))
            listens["time"] = np.where(is_play, ticks / 1000, math.nan)
            self._undated += len(piece)
            return
        column, name = self._time_cells(piece), self._name(self._time_place)
        times, offsets = self._moments(piece, column, name)
        piece.refuse(times > time.time() + DAY, column, name, "is in the future")
        piece.refuse(times < -DAY, column, name, "is before 1970")
        # A table with ids of its own may count time from zero.
        times[times < (0 if "track" in self.fields else YEAR_1971)] = math.nan
        piece.set_aside(np.isnan(times) & is_play, Aside("without a date"))
        if "time" not in self.fields:
            times = (times - np.nan_to_num(listens["amount"]) / 1000).clip(min=0)
        listens["time"] = times.round(3)
        listens["offset"] = np.where(np.isnan(times), 0, offsets // 60)

    def _time_cells(self, piece: Piece) -> Sequence[str]:
        column, clock = piece.columns[self._time_place or 0], self.layout.clock
        return (
            column
            if clock is None
            else list(map(joined, column, piece.columns[clock], strict=True))
        )

    def _moments(self, piece: Piece, column: Sequence[str], name: str) -> NDArray[np.float64]:
        """Return the times and their offsets. Look ahead if the place of the day is in doubt."""
        if self._times is None:
            zone = zone_named_in(name) or self.options.zone
            self._times = Times(zone, self.options.day_first, is_serial(column[:200]))
        if (times := self._times.at_once(column)) is not None:
            return np.stack([times, np.zeros_like(times)])
        if self._times.day_first is None and DAY_AND_MONTH.search("\n".join(column)):
            whole = chain.from_iterable(map(self._time_cells, pieces_of(self.table)))
            self._times.day_first = is_day_first(self.table.name, whole)
        moments = chain.from_iterable(piece.convert(column, self._times, UNDATED, name))
        return np.fromiter(moments, np.float64).reshape(-1, 2).T

    def _played(self, piece: Piece) -> NDArray[Any]:
        field, unit = ("played_ms", 1) if "played_ms" in self.fields else ("played_seconds", 1000)
        if field in self.fields:
            played = cells.whole_numbers(piece.columns[self.fields[field]])
            if played is not None and played.max() * unit <= cells.LONGEST_MS:
                return played * unit
        return self._column(piece, field, partial(cells.milliseconds, unit=unit), math.nan).round(3)

    def _column(
        self, piece: Piece, field: str, parse: Callable[[str], Any], absent: float
    ) -> NDArray[Any]:
        if (place := self.fields.get(field)) is None:
            return np.full(len(piece), absent)
        cached = cache(parse)
        return np.array(piece.convert(piece.columns[place], cached, absent, self._name(place)))

    def _name(self, place: int | None) -> str:
        return "" if place is None else self.table.header[place].strip() or f"column {place + 1}"

    def _user_number(self, cell: str) -> int:
        options = self.options
        if self.table.personal and options.user and cell:
            self._renamed.add(cell)
            if len(self._renamed) > 1:
                raise StreamrecError(
                    f"{self.table.name} names several listeners, whom --user would make one. "
                    "Leave it out."
                )
        if self.table.personal or "user" not in self.fields:
            cell = options.user or cell or options.stand_in or ""
            if not cell:
                raise StreamrecError(
                    f"{self.table.name} doesn't say who listened. Add --user NAME"
                    + ("." if self.table.personal else ", or --map user=COLUMN.")
                )
        return self.ledger.users[cells.identifier(cell)]

    def _spelling_number(self, joined: str) -> int:
        row = dict(zip(self._of_track, joined.split(JOINT), strict=True))
        track, description = self.describer.played(row)
        self._tracks.append(self.ledger.tracks[track])
        self._durations.append((description and description.duration_ms) or math.nan)
        if description:
            self.ledger.describe(description)
        return len(self._tracks) - 1

    def _context_number(self, joined: str) -> int:
        pairs = zip(self.layout.extras, map(cells.text, joined.split(JOINT)), strict=True)
        known = tuple(pair for pair in pairs if pair[1].lower() not in UNKNOWN)
        if len(known) > 32 or any(len(name) > 64 or len(value) > 128 for name, value in known):
            raise ValueError("a context has at most 32 keys of 64 characters, and values of 128")
        return self.ledger.contexts[known]

    def _rating(self, cell: str) -> float:
        rating, low, high = cells.number(cell), self.settings.rating_min, self.settings.rating_max
        if self._plays and rating == 0 < low:  # no stars, as players write it
            return math.nan
        if rating < low or rating > high:
            raise ValueError(f"is off the scale of {low:g} to {high:g} (rating_min, rating_max)")
        return rating


def _has_words(cell: str) -> bool:
    return any(map(str.isalpha, cell))


def _action(cell: str) -> int:
    if action := ACTIONS.get(key(cell)):
        return KINDS[action]
    return OTHER_ACTION if key(cell) else UNSAID


def _skip(cell: str) -> int:
    return {None: PLAYED, True: SKIPPED, False: NOT_SKIPPED}[cells.flag(cell)]


def _liking(cell: str) -> int:
    return {None: NO_OPINION, True: LIKED, False: DISLIKED}[cells.flag(cell)]
