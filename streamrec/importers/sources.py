"""Finding the files under a path: in folders, in archives and under compression."""

import re
import shutil
import sys
import tarfile
import zipfile
from collections.abc import Callable, Iterator
from compression import bz2, gzip, lzma, zlib, zstd
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path, PurePath
from tempfile import NamedTemporaryFile
from typing import IO, Any

from streamrec.errors import StreamrecError

ZIP_MAGIC, TAR_MAGIC, TAR_MAGIC_OFFSET = b"PK\x03\x04", b"ustar", 257
DECOMPRESSORS: dict[bytes, Callable[[Any], Any]] = {
    b"\x1f\x8b": gzip.open,
    b"BZh9": bz2.open,
    b"\xfd7zXZ": lzma.open,
    b"\x28\xb5\x2f\xfd": zstd.open,
}
WORKBOOK_MEMBERS = {"xl/workbook.xml", "xl/workbook.bin", "content.xml"}
MAX_DEPTH = 4  # of archives within archives
DECOMPRESSION_ERRORS = (EOFError, zlib.error, lzma.LZMAError, zstd.ZstdError)


class UnknownFormat(StreamrecError):
    """A file can't be imported. It is an error if the user named it, and otherwise passed over."""


@dataclass(frozen=True)
class Source:
    """One file's bytes, which can be read any number of times."""

    name: str
    opener: Callable[[], Any]
    named: bool = True  # by the user, rather than found in a folder or an archive
    path: Path | None = None  # if it is a plain file on disk
    folder: Path | None = None  # where a relative `uri` starts

    @contextmanager
    def open(self) -> Iterator[IO[bytes]]:
        with _explaining_errors(self.name), self.opener() as file:
            yield file

    def head(self, size: int) -> bytes:
        with self.open() as file:
            return file.read(size)

    @contextmanager
    def on_disk(self) -> Iterator[Path]:
        """Give a path, to a temporary copy if need be, for libraries that take no stream."""
        if self.path:
            yield self.path
            return
        with NamedTemporaryFile() as copy:
            with self.open() as file:
                shutil.copyfileobj(file, copy)
                copy.flush()
            yield Path(copy.name)


def find_sources(path: Path, stack: ExitStack) -> Iterator[Source]:
    """Yield the files at or under a path, in order of name. `-` is standard input."""
    with _explaining_errors(path):
        if path.is_dir():
            for file in _files_under(path):
                yield from _unpack(_local_file(file, named=False), stack)
        elif path.is_file():
            yield from _unpack(_local_file(path), stack)
        else:  # a pipe can be read only once, so it is copied
            stdin = Source("standard input", lambda: sys.stdin.buffer)
            pipe = stdin if str(path) == "-" else Source(str(path), partial(path.open, "rb"))
            copy = _local_file(stack.enter_context(pipe.on_disk()))
            yield from _unpack(replace(copy, name=pipe.name, folder=Path()), stack)


def _local_file(path: Path, named: bool = True) -> Source:
    return Source(str(path), partial(path.open, "rb"), named, path, path.parent)


def _files_under(folder: Path) -> Iterator[Path]:
    def fail(error: OSError) -> None:
        raise error

    seen = set()
    for parent, folders, names in folder.walk(on_error=fail, follow_symlinks=True):
        seen.add(parent.resolve())
        visible = sorted(name for name in folders if not _hidden(name))
        folders[:] = (name for name in visible if (parent / name).resolve() not in seen)
        yield from filter(Path.is_file, (parent / n for n in sorted(names) if not _hidden(n)))


def _hidden(name: str) -> bool:
    """Rockbox's log is the only hidden file that people want imported."""
    return name.startswith((".", "__MACOSX", "~$")) and not re.match(r"\.scrobbler|\.\.$", name)


def _unpack(source: Source, stack: ExitStack, depth: int = 0) -> Iterator[Source]:
    contents = _contents(source, stack) if depth < MAX_DEPTH else None
    if contents is None:
        yield source
    for content in contents or ():
        yield from _unpack(content, stack, depth + 1)


def _contents(source: Source, stack: ExitStack) -> list[Source] | None:
    """Return what a compressed file or an archive holds, and None for any other file."""
    head = source.head(TAR_MAGIC_OFFSET + len(TAR_MAGIC))
    members: dict[str, Callable[[], Any]]
    for magic, opener in DECOMPRESSORS.items():
        if head.startswith(magic):
            return [replace(source, opener=partial(_decompressed, source, opener), path=None)]
    if head.startswith(ZIP_MAGIC):
        try:
            archive = stack.enter_context(zipfile.ZipFile(stack.enter_context(source.on_disk())))
        except zipfile.BadZipFile:
            raise StreamrecError(f"{source.name} is a damaged or incomplete zip file.") from None
        if WORKBOOK_MEMBERS.intersection(archive.namelist()):
            return None
        files = (member for member in archive.infolist() if not member.is_dir())
        members = {file.filename: partial(_open_member, archive, file) for file in files}
    elif head[TAR_MAGIC_OFFSET:] == TAR_MAGIC:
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
def _decompressed(source: Source, opener: Callable[[Any], Any]) -> Iterator[IO[bytes]]:
    with source.open() as file, opener(file) as inner:
        yield inner


def _open_member(archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> IO[bytes]:
    try:
        return archive.open(member)
    except RuntimeError:
        raise OSError("it is encrypted or packed in an unusual way; unpack it first") from None


@contextmanager
def _explaining_errors(name: str | Path) -> Iterator[None]:
    try:
        yield
    except (OSError, zipfile.BadZipFile, tarfile.TarError, *DECOMPRESSION_ERRORS) as error:
        culprit, cause = getattr(error, "filename", None), getattr(error, "strerror", None)
        raise StreamrecError(f"{culprit or name} can't be read: {cause or error}") from None
