"""Settings: options first, then `STREAMREC_*` variables, then `streamrec.toml`."""

import os
import re
import tomllib
from pathlib import Path
from typing import Annotated, Any, Literal
from urllib.parse import unquote

import msgspec
from msgspec import Meta

from streamrec.errors import StreamrecError
from streamrec.system import LOOPBACK, is_loopback

Positive = Annotated[float, Meta(gt=0, le=1e15)]
Stars = Annotated[float, Meta(ge=-1e6, le=1e6)]
Count = Annotated[int, Meta(ge=1)]
Port = Annotated[int, Meta(ge=1, le=65535)]

FILE = Path("streamrec.toml")
LISTS = ("plugins", "disable")  # comma-separated in a variable
PATHS = {"data_dir", "snapshot_url", "audio_root", "plugins"}
PATHS |= {"tls_ca_file", "tls_cert_file", "tls_key_file"}
KEYWORDS = {"log_format": str.lower, "log_level": str.lower, "sasl_mechanism": str.upper}
SECRETS = ("http_token", "sasl_password", "tls_key_password")
MIN_TOKEN = 16
ADDRESS = re.compile(r"(\[[\da-fA-F:.]+\]|[\w.-]+)(?::(\d{1,5}))?")


class Settings(msgspec.Struct, kw_only=True, forbid_unknown_fields=True, frozen=True):
    """Everything that can be set. docs/settings.md describes each field."""

    broker: str = "127.0.0.1:9092"
    prefix: Annotated[str, Meta(pattern=r"^[A-Za-z0-9_.-]{0,200}$")] = "streamrec."
    partitions: Count = 4
    data_dir: str = ".streamrec"
    snapshot_seconds: Positive = 300
    snapshot_url: str | None = None
    allow_gaps: bool = False
    log_format: Literal["text", "json"] = "text"
    log_level: Literal["debug", "info", "warning", "error"] = "info"

    http_host: str = LOOPBACK
    http_port: Port = 8080
    http_token: str | None = None

    tls: bool | None = None
    tls_ca_file: str | None = None
    tls_cert_file: str | None = None
    tls_key_file: str | None = None
    tls_key_password: str | None = None
    sasl_mechanism: Literal["PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512"] | None = None
    sasl_username: str | None = None
    sasl_password: str | None = None

    audio_root: str | None = None
    audio_processes: Count = 1
    max_audio_mb: Annotated[int, Meta(ge=1, le=90)] = 32

    rating_min: Stars = 0.5
    rating_max: Stars = 5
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

    @property
    def uses_tls(self) -> bool:
        """A password travels in the clear only if `tls` is explicitly turned off."""
        implied = self.tls_ca_file or self.tls_cert_file or self.sasl_mechanism
        return bool(implied) if self.tls is None else self.tls

    def redact(self, text: str) -> str:
        """Return the text without these settings' secrets."""
        in_url = re.findall(r"://[^/:]*:([^/]+)@|\?(.+)", self.snapshot_url or "")
        secrets = [getattr(self, name) for name in SECRETS] + [a or b for a, b in in_url]
        for secret in filter(None, secrets):
            for form in (secret, repr(secret)[1:-1], unquote(secret)):
                text = text.replace(form, "***")
        return text

    def __repr__(self) -> str:
        return self.redact(super().__repr__())

    def __post_init__(self) -> None:
        if not self.rating_min < self.rating_max:
            raise ValueError("rating_min must be below rating_max")
        addresses = [ADDRESS.fullmatch(address.strip()) for address in self.broker.split(",")]
        if not all(found and int(found[2] or 0) < 1 << 16 for found in addresses):
            raise ValueError("broker must be HOST:PORT, or several with commas between")
        login = self.sasl_mechanism, self.sasl_username, self.sasl_password
        if any(login) and not all(login):
            raise ValueError("sasl_mechanism, sasl_username and sasl_password go together")
        if self.tls_key_file and not self.tls_cert_file:
            raise ValueError("tls_key_file needs tls_cert_file")
        if self.tls is False and (self.tls_ca_file or self.tls_cert_file):
            raise ValueError("tls is off, but a TLS file is named")
        token = self.http_token
        if token is not None and not re.fullmatch(rf"[!-~]{{{MIN_TOKEN},}}", token):
            raise ValueError(f"http_token needs {MIN_TOKEN} or more ASCII characters, and no space")
        if not token and not is_loopback(self.http_host):
            raise ValueError(f"http_host {self.http_host} is open to others, so set http_token")


def variable_of(name: str) -> str:
    return f"STREAMREC_{name.upper()}"


def load_settings(**options: Any) -> Settings:
    """Merge the three sources. An option that is None was not given."""
    try:
        values = tomllib.loads(FILE.read_text("utf-8-sig")) if FILE.exists() else {}
    except (OSError, ValueError) as error:
        raise StreamrecError(f"{FILE} can't be read as UTF-8 TOML: {error}") from None
    for name in Settings.__struct_fields__:
        # A secret that was made from a file often ends in that file's line break.
        if text := os.environ.get(variable_of(name), "").rstrip("\r\n"):
            values[name] = (
                [*filter(None, map(str.strip, text.split(",")))] if name in LISTS else text
            )
    values |= {name: value for name, value in options.items() if value is not None}
    values = {name: _normalised(name, value) for name, value in values.items()}
    try:
        return msgspec.convert(values, Settings, strict=False)
    except msgspec.ValidationError as error:
        raise StreamrecError(
            f"bad setting: {error}. Check the options, STREAMREC_* variables and {FILE}."
        ) from None


def _normalised(name: str, value: Any) -> Any:
    """No shell expands a `~` in a file, and people write `INFO` as often as `info`."""
    if isinstance(value, list):
        return [_normalised(name, part) for part in value]
    if isinstance(value, str) and name in PATHS:
        return os.path.expanduser(value)  # noqa: PTH111  # Path would drop a slash from a URL
    return KEYWORDS[name](value) if isinstance(value, str) and name in KEYWORDS else value
