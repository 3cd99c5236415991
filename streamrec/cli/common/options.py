"""Options that several commands share. None means that the setting comes from elsewhere."""

from enum import StrEnum
from typing import Annotated

from typer import Argument, Option

from streamrec.errors import StreamrecError
from streamrec.messages.values import MAX_ID


class HeardRule(StrEnum):
    FILL = "fill"
    ALLOW = "allow"
    EXCLUDE = "exclude"


Heard = Annotated[
    HeardRule, Option(help="Heard tracks fill a short list, rank with the rest, or are left out.")
]
Broker = Annotated[
    str | None, Option(metavar="HOST:PORT", help="Kafka's address. [default: 127.0.0.1:9092]")
]
Prefix = Annotated[
    str | None, Option(help="What topic and group names start with. [default: streamrec.]")
]
DataDir = Annotated[
    str | None, Option(metavar="FOLDER", help="Where state is kept. [default: .streamrec]")
]
HttpPort = Annotated[int | None, Option(help="The worker's HTTP port. [default: 8080]")]
KafkaPort = Annotated[int, Option(min=1, max=65535, help="Kafka's port on 127.0.0.1.")]
Plugins = Annotated[
    list[str] | None,
    Option("--plugin", metavar="FILE.py", help="Also load this plugin. May be repeated."),
]
AllowGaps = Annotated[
    bool | None,
    Option("--allow-gaps", help="Go on even if Kafka no longer holds every event that is needed."),
]
LogFormat = Annotated[
    str | None, Option(metavar="text|json", help="How the log is written. [default: text]")
]
WorkerUrl = Annotated[
    str | None,
    Option("--url", help="The worker's HTTP address, if it is on another machine."),
]
Listener = Annotated[str, Argument(help="The listener's id.")]
Json = Annotated[bool, Option("--json", help="Print JSON, for programs.")]


def check_listener(user: str) -> None:
    if not 1 <= len(user) <= MAX_ID or any("\ud800" <= letter <= "\udfff" for letter in user):
        raise StreamrecError(f"a listener's id is text of 1 to {MAX_ID} characters.")
