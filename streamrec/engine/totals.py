"""Totals of applied events, and recent ids of those events that belong to no listener."""

from collections.abc import Mapping

from xxhash import xxh3_64_intdigest as digest

from streamrec.arrays.saving import Saved
from streamrec.messages.decoding import TYPES

MAX_UNKNOWN_NAMES = 100
SHARED_ID_WINDOW = 100_000


class Totals(Saved):
    saved = ("events", "duplicates", "rejected", "voided", "unknown_fields")

    def __init__(self) -> None:
        self.events: dict[str, int] = {name: 0 for name in TYPES if name != "request"}
        self.duplicates = 0
        self.rejected = 0
        self.voided = 0  # events from before their listener's erasure
        self.unknown_fields: dict[str, int] = {}

    def count_unknown(self, fields: Mapping[str, int]) -> None:
        for name, count in fields.items():
            name = name[:64]
            if name not in self.unknown_fields and len(self.unknown_fields) >= MAX_UNKNOWN_NAMES:
                name = "(others)"
            self.unknown_fields[name] = self.unknown_fields.get(name, 0) + count


class SharedIds(Saved):
    """The ids of catalogue events and erasures, in two generations so that old ones leave."""

    saved = ("new", "old")

    def __init__(self) -> None:
        self.new: dict[int, int] = {}  # hashed event id to hashed subject
        self.old: dict[int, int] = {}

    def __contains__(self, event_id: str) -> bool:
        key = digest(event_id.encode())
        return key in self.new or key in self.old

    def note(self, event_id: str, subject: str) -> bool:
        """Remember an id, and return whether the same track or user already had it."""
        key, value = digest(event_id.encode()), digest(subject.encode())
        known = self.new.get(key, self.old.get(key)) == value
        if len(self.new) >= SHARED_ID_WINDOW:
            self.new, self.old = {}, self.new
        self.new[key] = value
        return known
