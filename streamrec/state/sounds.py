"""What each plugin made of each track's latest upload."""

from typing import Any

from streamrec.arrays import codec
from streamrec.arrays.saving import Saved
from streamrec.messages.analyses import Analysis

Findings = dict[str, Any]  # arrays and plain values


class Sounds(Saved):
    """Analyses are kept encoded, so that a plugin can be rebuilt without the audio."""

    saved = ("uploads", "results", "seen")

    def __init__(self) -> None:
        self.uploads: dict[int, list[float]] = {}  # by track: event time, then place in the log
        self.results: dict[int, dict[str, bytes]] = {}
        self.seen: dict[str, None] = {}  # the place in the log of every upload, in order

    def __len__(self) -> int:
        return len(self.results)

    def findings(self, track: int, plugin: str) -> Findings | None:
        encoded = self.results.get(track, {}).get(plugin)
        return None if encoded is None else codec.decode(encoded)

    def note(self, upload: tuple[int, int, int]) -> bool:
        """Remember an upload's place in the log, and return whether it was known."""
        place, count = " ".join(map(str, upload)), len(self.seen)
        self.seen[place] = None
        return len(self.seen) == count

    def update(self, track: int, analysis: Analysis, time: float) -> bool:
        """Keep the analysis unless a later upload's is here, and return whether anything changed.

        Another analysis of the same upload adds to the first.
        """
        upload, held = [time, *analysis.upload], self.uploads.get(track, [-1.0])
        if upload < held:
            return False
        old = self.results.get(track, {})
        self.uploads[track] = upload
        self.results[track] = old | analysis.results if upload == held else analysis.results
        return self.results[track] != old
