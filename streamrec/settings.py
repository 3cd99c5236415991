"""Settings: options first, then `STREAMREC_*` variables, then `streamrec.toml`."""

import os
import tomllib
from pathlib import Path
from typing import Annotated, Any

import msgspec
from msgspec import Meta

from streamrec.errors import StreamrecError

Positive = Annotated[float, Meta(gt=0)]
Count = Annotated[int, Meta(ge=1)]
Port = Annotated[int, Meta(ge=1, le=65535)]

FILE = Path("streamrec.toml")
LISTS = ("plugins", "disable")  # comma-separated in a variable


class Settings(msgspec.Struct, kw_only=True, forbid_unknown_fields=True, frozen=True):
    """Everything that can be set. docs/settings.md describes each field."""

    broker: str = "127.0.0.1:9092"
    prefix: Annotated[str, Meta(pattern=r"^[\w.-]{0,200}$")] = "streamrec."
    partitions: Count = 4
    data_dir: str = ".streamrec"
    http_port: Port = 8080
    snapshot_seconds: Positive = 300

    audio_root: str | None = None
    audio_processes: Count = 1
    max_audio_mb: Annotated[int, Meta(ge=1, le=90)] = 32

    rating_min: float = 0.5
    rating_max: float = 5
    history_limit: Count = 200_000
    popularity_half_life_days: Positive = 7
    taste_half_life_days: Positive = 30

    plugins: tuple[str, ...] = ()
    disable: tuple[str, ...] = ()
    plugin_timeout_ms: Positive = 50
    config: dict[str, dict[str, Any]] = {}

    @property
    def max_record_bytes(self) -> int:
        return self.max_audio_mb << 20

    def __post_init__(self) -> None:
        if not self.rating_min < self.rating_max:
            raise ValueError("rating_min must be below rating_max")


def load_settings(**options: Any) -> Settings:
    """Merge the three sources. An option that is None was not given."""
    try:
        values = tomllib.loads(FILE.read_text("utf-8-sig")) if FILE.exists() else {}
    except (OSError, ValueError) as error:
        raise StreamrecError(f"{FILE} can't be read as UTF-8 TOML: {error}") from None
    for name in Settings.__struct_fields__:
        if text := os.environ.get(f"STREAMREC_{name.upper()}"):
            values[name] = [part.strip() for part in text.split(",")] if name in LISTS else text
    values |= {name: value for name, value in options.items() if value is not None}
    try:
        return msgspec.convert(values, Settings, strict=False)
    except msgspec.ValidationError as error:
        raise StreamrecError(
            f"bad setting: {error}. Check the options, STREAMREC_* variables and {FILE}."
        ) from None
