"""What a person says about their files, where the files don't say it themselves."""

from dataclasses import dataclass, field
from datetime import tzinfo

from streamrec.errors import StreamrecError


@dataclass(frozen=True)
class Options:
    user: str | None = None
    stand_in: str | None = None  # the listener's id if neither `user` nor the file gives one
    columns: dict[str, str] = field(default_factory=dict)  # --map: a column for each field
    zone: tzinfo | None = None
    day_first: bool | None = None
    encoding: str | None = None


class Unrecognised(StreamrecError):
    """A file holds nothing that we know. It is an error if named, and passed over if found."""
