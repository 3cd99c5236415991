"""Trees of arrays and plain values as MessagePack, for snapshots and analyses alike."""

from collections.abc import Callable
from typing import Any

import msgspec
import numpy as np
from numpy.lib.format import descr_to_dtype, dtype_to_descr

from streamrec.arrays import Array
from streamrec.arrays.growth import with_room

ARRAY = 1  # the MessagePack extension code


def encode(tree: Any, arrays: list[Array] | None = None) -> bytes:
    """Given `arrays`, each array is appended to it uncopied, and only its index is encoded."""

    def extension(value: Any) -> Any:
        if isinstance(value, np.generic):
            return value.item()
        if not isinstance(value, np.ndarray) or value.dtype.hasobject:
            raise TypeError(
                f"a {type(value).__name__} can't be stored: use arrays and plain values"
            )
        fields: list[Any] = [dtype_to_descr(value.dtype), value.shape]
        if arrays is None:
            fields.append(value.tobytes())
        else:
            fields.insert(0, len(arrays))
            arrays.append(value)
        return msgspec.msgpack.Ext(ARRAY, msgspec.msgpack.encode(fields))

    return msgspec.msgpack.encode(tree, enc_hook=extension)


def decode(data: bytes, read_into: Callable[[int, memoryview], None] | None = None) -> Any:
    """Undo `encode`. `read_into` fills a buffer with the bytes of the array of that number."""

    def extension(_code: int, header: memoryview) -> Array:
        fields = msgspec.msgpack.decode(header)
        if read_into is None:
            description, shape, content = fields
            return np.frombuffer(bytearray(content), _dtype(description)).reshape(shape)
        number, description, shape = fields
        array = (with_room if shape else np.zeros)(tuple(shape), _dtype(description))
        read_into(number, bytes_of(array))
        return array

    return msgspec.msgpack.decode(data, ext_hook=extension)


def bytes_of(array: Array) -> memoryview:
    return array.reshape(-1).view(np.uint8).data


def _dtype(description: Any) -> np.dtype[Any]:
    def as_tuples(value: Any) -> Any:  # MessagePack has turned them into lists
        if isinstance(value, str):
            return value
        return [(name, as_tuples(kind), *map(tuple, shape)) for name, kind, *shape in value]

    return descr_to_dtype(as_tuples(description))
