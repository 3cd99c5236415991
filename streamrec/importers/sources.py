"""The files behind a path: in folders, in zip archives and under gzip."""

import gzip
import os
import shutil
import sys
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path, PurePath
from tempfile import NamedTemporaryFile
from typing import IO, Any

from streamrec.errors import StreamrecError

GZIP, ZIP = b"\x1f\x8b", b"PK\x03\x04"
WORKBOOK_PARTS = {"xl/workbook.xml", "xl/workbook.bin", "content.xml"}
DEEPEST = 3  # archives within archives
UNREADABLE = (OSError, EOFError, zlib.error, zipfile.BadZipFile)


@dataclass(frozen=True)
class Source:
    """One file's bytes, which can be read any number of times."""

    name: str
    opener: Callable[[], Any]
    named: bool = True  # rather than found in a folder or an archive
    path: Path | None = None  # if the bytes lie on disk as they are
    folder: Path | None = None  # where a relative `uri` starts

    @contextmanager
    def open(self) -> Iterator[IO[bytes]]:
        try:
            with self.opener() as file:
                yield file
        except UNREADABLE as error:
            raise _unreadable(self.name, error) from None

    def start(self, size: int) -> bytes:
        with self.open() as file:
            return file.read(size)

    @contextmanager
    def on_disk(self) -> Iterator[Path]:
        """Give a path, for libraries that take no stream."""
        if self.path:
            yield self.path
            return
        with self.open() as file, NamedTemporaryFile() as copy:
            shutil.copyfileobj(file, copy)
            copy.flush()
            yield Path(copy.name)


def sources_of(path: Path, stack: ExitStack) -> Iterator[Source]:
    """Yield the files that a path stands for, in order of name. `-` is standard input."""
    try:
        if path.is_dir():
            for file in _files_under(path):
                yield from _unpacked(_on_disk(file, named=False), stack)
        elif path.is_file():
            yield from _unpacked(_on_disk(path, named=True), stack)
        else:  # a pipe can be read only once
            copy = stack.enter_context(NamedTemporaryFile())  # noqa: SIM115
            piped = str(path) == "-"
            shutil.copyfileobj(
                sys.stdin.buffer if piped else stack.enter_context(path.open("rb")), copy
            )
            copy.flush()
            source = _on_disk(Path(copy.name), named=True)
            name = "standard input" if piped else str(path)
            yield from _unpacked(replace(source, name=name, folder=Path()), stack)
    except UNREADABLE as error:
        raise _unreadable(getattr(error, "filename", None) or path, error) from None


def _on_disk(path: Path, named: bool) -> Source:
    return Source(str(path), partial(path.open, "rb"), named, path, path.parent)


def _files_under(folder: Path) -> Iterator[Path]:
    def fail(error: OSError) -> None:
        raise error

    seen = set()
    for parent, folders, names in os.walk(folder, onerror=fail, followlinks=True):
        seen.add(Path(parent).resolve())
        folders[:] = sorted(
            name
            for name in folders
            if not _hidden(name) and Path(parent, name).resolve() not in seen
        )
        paths = (Path(parent, name) for name in sorted(names) if not _hidden(name))
        yield from filter(Path.is_file, paths)


def _hidden(name: str) -> bool:
    """Rockbox's log is the one hidden file that people mean to bring."""
    return name.startswith((".", "__MACOSX", "~$")) and not name.startswith(".scrobbler")


def _unpacked(source: Source, stack: ExitStack, depth: int = 0) -> Iterator[Source]:
    start = source.start(4) if depth < DEEPEST else b""
    if start.startswith(GZIP):
        inner = replace(source, opener=partial(_gunzipped, source), path=None)
        yield from _unpacked(inner, stack, depth + 1)
    elif start == ZIP:
        try:
            archive = stack.enter_context(zipfile.ZipFile(stack.enter_context(source.on_disk())))
        except zipfile.BadZipFile:
            raise StreamrecError(f"{source.name} is a damaged or incomplete zip file.") from None
        if WORKBOOK_PARTS.intersection(archive.namelist()):
            yield source
            return
        for member in sorted(archive.infolist(), key=lambda member: member.filename):
            if not member.is_dir() and not any(map(_hidden, PurePath(member.filename).parts)):
                name = f"{source.name}/{member.filename}"
                inner = Source(name, partial(_member, archive, member), named=False)
                yield from _unpacked(inner, stack, depth + 1)
    else:
        yield source


@contextmanager
def _gunzipped(source: Source) -> Iterator[gzip.GzipFile]:
    with source.open() as file, gzip.GzipFile(fileobj=file) as inner:
        yield inner


def _member(archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> IO[bytes]:
    try:
        return archive.open(member)
    except RuntimeError:
        raise OSError("it is encrypted or packed in an unusual way; unpack it first") from None


def _unreadable(name: object, error: Exception) -> StreamrecError:
    return StreamrecError(f"{name} can't be read: {getattr(error, 'strerror', None) or error}")
