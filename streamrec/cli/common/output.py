"""Results on standard output: tables for people, and JSON for programs."""

import io
import re
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, redirect_stdout
from typing import BinaryIO

import msgspec

from streamrec.messages.replies import ProfileSummary, Reply

# Control characters, line separators, overrides of the text's direction, and lone surrogates.
UNSAFE = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")
FAVOURITES = 5


def print_json(value: object, file: BinaryIO | None = None) -> None:
    (file or sys.stdout.buffer).write(msgspec.json.encode(value) + b"\n")


@contextmanager
def redirect_plugin_output() -> Iterator[BinaryIO]:
    """Send what plugins print to standard error, and give the stream for results."""
    results = sys.stdout.buffer
    with redirect_stdout(sys.stderr):
        yield results


def plain(text: object) -> str:
    """Return users' text without the characters that a terminal would obey."""
    return UNSAFE.sub(" ", str(text))


def print_table(columns: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    from rich import box
    from rich.console import Console
    from rich.table import Column, Table

    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")  # a title may be beyond the terminal's encoding
    table = Table(*(Column(name, overflow="fold") for name in columns), box=box.SIMPLE_HEAD)
    for row in rows:
        table.add_row(*map(plain, row))
    width = None if sys.stdout.isatty() else 160
    Console(markup=False, highlight=False, emoji=False, width=width).print(table)


def print_reply(reply: Reply) -> None:
    """Print the list, without the columns that are empty, then any profile and notes."""
    items = reply.items
    artists = [(i.artist,) if isinstance(i.artist, str) else i.artist or () for i in items]
    columns = {
        "#": [str(rank) for rank in range(1, len(items) + 1)],
        "Track": [item.title or item.track for item in items],
        "Artist": [", ".join(names) for names in artists],
        "Rating": ["" if item.rating is None else f"{item.rating:.1f}" for item in items],
        "Why": [item.reason for item in items],
        "Source": [item.source for item in items],
    }
    if filled := {name: cells for name, cells in columns.items() if any(cells)}:
        print_table(list(filled), zip(*filled.values(), strict=True))
    else:
        print("No tracks to recommend.")
    if reply.profile:
        _print_profile(reply.profile)
    for note in reply.notes:
        print(f"  Note: {plain(note)}")


def _print_profile(profile: ProfileSummary) -> None:
    facts = {
        "Plays": f"{profile.plays:,}",
        "Skips": f"{profile.skips:,}",
        "Ratings": f"{profile.ratings:,}",
        "Artists": ", ".join(profile.top_artists[:FAVOURITES]),
        "Tags": ", ".join(profile.top_tags[:FAVOURITES]),
        "Context": ", ".join(f"{key}={value}" for key, value in profile.context.items()),
    }
    print_table(("Listener", ""), [fact for fact in facts.items() if fact[1]])
