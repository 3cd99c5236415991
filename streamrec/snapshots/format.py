"""The snapshot file: a zip of one MessagePack tree, and of the arrays that the tree points to.

The zip's CRC-32 on every member is the checksum, and its `version` member is the format.
"""

import zipfile
from typing import IO, Any

import numpy as np

from streamrec.arrays import Array, codec
from streamrec.errors import StreamrecError

VERSION = 1
CHUNK = 1 << 22


class DamagedSnapshot(StreamrecError):
    """The file is cut short, altered, or no snapshot at all."""


def write_snapshot(file: IO[bytes], state: dict[str, Any]) -> None:
    arrays: list[Array] = []
    tree = codec.encode(state, arrays)
    with zipfile.ZipFile(file, "w") as archive:
        archive.writestr(zipfile.ZipInfo("version"), str(VERSION))
        archive.writestr(zipfile.ZipInfo("state"), tree)
        for number, array in enumerate(arrays):
            with archive.open(zipfile.ZipInfo(f"arrays/{number}"), "w", force_zip64=True) as member:
                member.write(codec.bytes_of(np.ascontiguousarray(array)))


def read_snapshot(file: IO[bytes]) -> dict[str, Any]:
    def read_into(number: int, target: memoryview) -> None:
        with archive.open(f"arrays/{number}") as member:
            for start in range(0, len(target), CHUNK):
                target[start : start + CHUNK] = member.read(CHUNK)

    try:
        with zipfile.ZipFile(file) as archive:
            if (version := int(archive.read("version"))) > VERSION:
                raise StreamrecError(
                    f"the snapshot has format {version}, and this streamrec reads up to "
                    f"{VERSION}. Upgrade streamrec."
                )
            state: dict[str, Any] = codec.decode(archive.read("state"), read_into)
            return state
    except (zipfile.BadZipFile, KeyError, ValueError, EOFError, RuntimeError) as error:
        raise DamagedSnapshot(str(error)) from None
