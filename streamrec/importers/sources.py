"""The files behind a path: in folders, in archives and under compression."""

import bz2
import gzip
import lzma
import os
import re
import shutil
import sys
import tarfile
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

ZIP, TAR, TAR_MARK_AT = b"PK\x03\x04", b"ustar", 257
COMPRESSIONS: dict[bytes, Callable[[Any], Any]] = {
    b"\x1f\x8b": gzip.open,
    b"BZh9": bz2.open,
    b"\xfd7zXZ": lzma.open,
}
WORKBOOK_PARTS = {"xl/workbook.xml", "xl/workbook.bin", "content.xml"}
DEEPEST = 4  # archives within archives
UNREADABLE = (OSError, EOFError, zlib.error, lzma.LZMAError, zipfile.BadZipFile, tarfile.TarError)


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
    return name.startswith((".", "__MACOSX", "~$")) and not re.match(r"\.scrobbler|\.\.$", name)


def _unpacked(source: Source, stack: ExitStack, depth: int = 0) -> Iterator[Source]:
    inner = _contents(source, stack) if depth < DEEPEST else None
    if inner is None:
        yield source
    for content in inner or ():
        yield from _unpacked(content, stack, depth + 1)


def _contents(source: Source, stack: ExitStack) -> list[Source] | None:
    """Return what a compressed file or an archive holds, and None for any other file."""
    start = source.start(TAR_MARK_AT + len(TAR))
    members: dict[str, Callable[[], Any]]
    for mark, opener in COMPRESSIONS.items():
        if start.startswith(mark):
            return [replace(source, opener=partial(_inflated, source, opener), path=None)]
    if start.startswith(ZIP):
        try:
            archive = stack.enter_context(zipfile.ZipFile(stack.enter_context(source.on_disk())))
        except zipfile.BadZipFile:
            raise StreamrecError(f"{source.name} is a damaged or incomplete zip file.") from None
        if WORKBOOK_PARTS.intersection(archive.namelist()):
            return None
        files = (member for member in archive.infolist() if not member.is_dir())
        members = {file.filename: partial(_member, archive, file) for file in files}
    elif start[TAR_MARK_AT:] == TAR:
        tar = stack.enter_context(tarfile.TarFile(stack.enter_context(source.on_disk())))
        members = {file.name: partial(tar.extractfile, file) for file in tar if file.isfile()}
    else:
        return None
    return [
        Source(f"{source.name}/{PurePath(name)}", members[name], named=False)
        for name in sorted(members)
        if not any(map(_hidden, PurePath(name).parts))
    ]


@contextmanager
def _inflated(source: Source, opener: Callable[[Any], Any]) -> Iterator[IO[bytes]]:
    with source.open() as file, opener(file) as inner:
        yield inner


def _member(archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> IO[bytes]:
    try:
        return archive.open(member)
    except RuntimeError:
        raise OSError("it is encrypted or packed in an unusual way; unpack it first") from None


def _unreadable(name: object, error: Exception) -> StreamrecError:
    return StreamrecError(f"{name} can't be read: {getattr(error, 'strerror', None) or error}")
