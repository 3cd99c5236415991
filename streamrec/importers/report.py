"""The count of what became of each row: read = published + left out + rejected."""

from collections import Counter
from collections.abc import Callable
from typing import NamedTuple

type Location = tuple[str, int]  # a file's name, and a line number or 0


class SkippedRow(NamedTuple):
    """A row that gives no event. An invalid one is reported with its line; others are counted."""

    reason: str
    invalid: bool = False


class ImportReport:
    def __init__(self, say: Callable[[str], None]) -> None:
        self.say = say
        self.read = self.rejected = 0
        self.left_out: Counter[str] = Counter()

    @property
    def kept(self) -> int:
        return self.read - self.rejected - self.left_out.total()

    def reject(self, location: Location, reason: str) -> None:
        name, line = location
        self.rejected += 1
        self.say(f"{name}, line {line}: {reason}" if line else f"{name}: {reason}")

    def skip(self, location: Location, row: SkippedRow) -> None:
        if row.invalid:
            self.reject(location, row.reason)
        else:
            self.left_out[row.reason] += 1

    def summary(self, verb: str) -> str:
        reasons = ", ".join(f"{n:,} {why}" for why, n in self.left_out.most_common() if n)
        left_out = f"{self.left_out.total():,} left out" + (f" ({reasons})" if reasons else "")
        return f"{self.read:,} read: {self.kept:,} {verb}, {left_out}, {self.rejected:,} rejected"
