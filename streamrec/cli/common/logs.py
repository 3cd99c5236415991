"""Logging to standard error, as text or as one JSON object a line."""

import json
import logging
from datetime import UTC, datetime

from streamrec.cli.common.output import plain
from streamrec.settings import Settings

# These report every retry as an error, and aiokafka's debug log holds the SASL password.
# What matters reaches us as an exception.
SILENCED = ("aiokafka", "asyncio", "faust", "jgo", "mode")


class _Formatter(logging.Formatter):
    def __init__(self, settings: Settings) -> None:
        super().__init__()
        self.settings = settings

    def format(self, record: logging.LogRecord) -> str:
        message = self.settings.redact(record.getMessage())
        trace = record.exc_info and self.settings.redact(self.formatException(record.exc_info))
        if self.settings.log_format == "text":
            line = f"{self.formatTime(record, '%H:%M:%S')} {plain(message)}"
            return "\n".join([line, *map(plain, trace.split("\n"))]) if trace else line
        entry = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "logger": record.name,
            "message": message,
        }
        return json.dumps(entry | ({"trace": trace} if trace else {}))


def _is_not_malformed_http(record: logging.LogRecord) -> bool:
    error = record.exc_info and record.exc_info[1]
    return not type(error).__module__.startswith("aiohttp.")


def start_logging(settings: Settings | None = None) -> None:
    settings, handler = settings or Settings(), logging.StreamHandler()
    handler.setFormatter(_Formatter(settings))
    logging.basicConfig(level=logging.ERROR, handlers=[handler])
    logging.getLogger("streamrec").setLevel(settings.log_level.upper())
    # A caller's malformed HTTP gets its 400, and is no fault of the worker's.
    logging.getLogger("aiohttp.server").addFilter(_is_not_malformed_http)
    for library in SILENCED:
        logging.getLogger(library).setLevel(logging.CRITICAL)
