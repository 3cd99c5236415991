"""Results on standard output: tables for people, and JSON for programs."""

import sys
from collections.abc import Iterable, Sequence

import msgspec

from streamrec.messages.replies import Reply


def print_json(value: object) -> None:
    sys.stdout.buffer.write(msgspec.json.encode(value) + b"\n")


def plain(text: object) -> str:
    """Return users' text without the control characters that a terminal would obey."""
    return "".join(c if c.isprintable() else " " for c in str(text))


def print_table(columns: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    from rich import box
    from rich.console import Console
    from rich.table import Column, Table

    table = Table(*(Column(name, overflow="fold") for name in columns), box=box.SIMPLE_HEAD)
    for row in rows:
        table.add_row(*map(plain, row))
    width = None if sys.stdout.isatty() else 160
    Console(markup=False, highlight=False, emoji=False, width=width).print(table)


def print_reply(reply: Reply) -> None:
    rows = []
    for rank, item in enumerate(reply.items, 1):
        artists = (item.artist,) if isinstance(item.artist, str) else item.artist or ()
        rows.append((rank, item.title or item.track, ", ".join(artists), item.reason, item.source))
    print_table(("#", "Track", "Artist", "Why", "Source"), rows)
    for note in reply.notes:
        print(f"  Note: {plain(note)}")
