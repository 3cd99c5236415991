"""The command-line options that say what a file doesn't say itself."""

from dataclasses import dataclass, field
from datetime import tzinfo


@dataclass(frozen=True)
class ImportOptions:
    user: str | None = None
    default_user: str | None = None  # the listener if neither `user` nor the file gives one
    columns: dict[str, str] = field(default_factory=dict)  # --map: a column for each field
    zone: tzinfo | None = None
    day_first: bool | None = None
    encoding: str | None = None
