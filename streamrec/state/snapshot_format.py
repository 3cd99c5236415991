"""The snapshot file: a zip of one MessagePack tree, and of the arrays that the tree points to.

The zip's CRC-32 on every member is the checksum, and its `version` member is the format.
"""

import zipfile
from typing import IO, Any

import msgspec
import numpy as np

from streamrec.errors import StreamrecError
from streamrec.state.arrays import Array, with_room

VERSION = 1
ARRAY = 1  # the MessagePack extension code of an array's place-holder
CHUNK = 1 << 22


class DamagedSnapshot(StreamrecError):
    """The file is cut short, altered, or no snapshot at all."""


def write_snapshot(file: IO[bytes], state: dict[str, Any]) -> None:
    tree, arrays = _split(state)
    with zipfile.ZipFile(file, "w") as archive:
        archive.writestr(zipfile.ZipInfo("version"), str(VERSION))
        archive.writestr(zipfile.ZipInfo("state"), tree)
        for number, array in enumerate(arrays):
            with archive.open(zipfile.ZipInfo(f"arrays/{number}"), "w", force_zip64=True) as member:
                member.write(_bytes_of(np.ascontiguousarray(array)))


def check_saveable(state: dict[str, Any]) -> None:
    """Raise unless the state is made of arrays and plain values."""
    _split(state)


def _split(state: dict[str, Any]) -> tuple[bytes, list[Array]]:
    arrays: list[Array] = []

    def set_aside(value: Any) -> Any:
        if isinstance(value, np.generic):
            return value.item()
        if not isinstance(value, np.ndarray) or value.dtype.hasobject:
            raise TypeError(f"a snapshot can't hold a {type(value).__name__}")
        arrays.append(value)
        header = len(arrays) - 1, np.lib.format.dtype_to_descr(value.dtype), value.shape
        return msgspec.msgpack.Ext(ARRAY, msgspec.msgpack.encode(header))

    return msgspec.msgpack.encode(state, enc_hook=set_aside), arrays


def read_snapshot(file: IO[bytes]) -> dict[str, Any]:
    def fetch(_code: int, header: memoryview) -> Array:
        number, description, shape = msgspec.msgpack.decode(header)
        dtype = np.lib.format.descr_to_dtype(_as_description(description))
        array = with_room(tuple(shape), dtype) if shape else np.zeros((), dtype)
        target = _bytes_of(array)
        with archive.open(f"arrays/{number}") as member:
            for start in range(0, len(target), CHUNK):
                target[start : start + CHUNK] = member.read(CHUNK)
        return array

    try:
        with zipfile.ZipFile(file) as archive:
            if (version := int(archive.read("version"))) > VERSION:
                raise StreamrecError(
                    f"the snapshot has format {version}, and this streamrec reads up to "
                    f"{VERSION}. Upgrade streamrec."
                )
            state: dict[str, Any] = msgspec.msgpack.decode(archive.read("state"), ext_hook=fetch)
            return state
    except (zipfile.BadZipFile, KeyError, ValueError, EOFError, RuntimeError) as error:
        raise DamagedSnapshot(str(error)) from None


def _bytes_of(array: Array) -> memoryview:
    return array.reshape(-1).view(np.uint8).data


def _as_description(value: Any) -> Any:
    """Restore the tuples in a record type's description, which MessagePack turns into lists."""
    if isinstance(value, str):
        return value
    return [(name, _as_description(kind), *map(tuple, shape)) for name, kind, *shape in value]
