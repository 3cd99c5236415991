"""The count of what became of each row: read = published + left out + rejected."""

from collections import Counter
from collections.abc import Callable
from typing import NamedTuple

Place = tuple[str, int]  # a file's name, and a line of it or 0


class Aside(NamedTuple):
    """Stands for a row that gives no event. Only a `bad` one is reported with its line."""

    reason: str
    bad: bool = False


class Tally:
    def __init__(self, say: Callable[[str], None]) -> None:
        self.say = say
        self.read = self.rejected = 0
        self.left_out: Counter[str] = Counter()

    @property
    def kept(self) -> int:
        return self.read - self.rejected - self.left_out.total()

    def reject(self, place: Place, reason: str) -> None:
        name, line = place
        self.rejected += 1
        self.say(f"{name}, line {line}: {reason}" if line else f"{name}: {reason}")

    def set_aside(self, place: Place, aside: Aside) -> None:
        if aside.bad:
            self.reject(place, aside.reason)
        else:
            self.left_out[aside.reason] += 1

    def summary(self, verb: str) -> str:
        reasons = ", ".join(f"{n:,} {why}" for why, n in self.left_out.most_common() if n)
        left_out = f"{self.left_out.total():,} left out" + (f" ({reasons})" if reasons else "")
        return f"{self.read:,} read: {self.kept:,} {verb}, {left_out}, {self.rejected:,} rejected"
