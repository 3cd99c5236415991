"""Arrays that grow with the stream."""

import math
import mmap
import sys
from contextlib import suppress
from typing import Any

import numpy as np

from streamrec.arrays import Array

CACHE_LINE = 64  # bytes
# An array of LARGE bytes reserves address space to grow in, so that it is never copied: a copy
# would stall the stream, and hold the array in memory twice.
LARGE, RESERVED = 8 << 20, 64 << 30


def with_room(shape: tuple[int, ...], dtype: Any) -> Array:
    """Return zeros that `grown` can lengthen by half or more. Spare rows take no memory until used.

    They start on a cache line, so that a row of that size never straddles two.
    """
    rows = shape[0] + shape[0] // 2 + 16
    return _rows_of(_zeros(rows * _row_bytes(shape, np.dtype(dtype)) + CACHE_LINE), shape, dtype)


def _zeros(size: int) -> Array:
    if size >= LARGE and sys.platform == "linux":
        with suppress(OSError):  # address space may be limited
            memory = mmap.mmap(-1, size + RESERVED, mmap.MAP_PRIVATE | mmap.MAP_NORESERVE)
            with suppress(OSError):  # and a kernel may have no huge pages
                memory.madvise(mmap.MADV_HUGEPAGE)
            return np.frombuffer(memory, np.uint8)
    return np.zeros(size, np.uint8)


def _capacity(array: Array) -> int:
    """Return how many rows `array` can grow to without a copy."""
    memory = array.base
    if not (isinstance(memory, np.ndarray) and memory.dtype == np.uint8 and memory.ndim == 1):
        return len(array)
    is_at_start = array.ctypes.data == memory.ctypes.data + -memory.ctypes.data % CACHE_LINE
    return (
        (len(memory) - CACHE_LINE) // _row_bytes(array.shape, array.dtype)
        if is_at_start
        else len(array)
    )


def grown(array: Array, length: int) -> Array:
    """Return `array` with at least `length` rows, the new ones zero. Most calls copy nothing."""
    if length <= len(array):
        return array
    shape = (length, *array.shape[1:])
    if length <= _capacity(array):
        longer = _rows_of(array.base, shape, array.dtype)
        longer[len(array) :].reshape(-1).view(np.uint8).fill(0)
    else:
        longer = with_room(shape, array.dtype)
        longer[: len(array)] = array
    return longer


def _row_bytes(shape: tuple[int, ...], dtype: np.dtype[Any]) -> int:
    return max(math.prod(shape[1:]) * dtype.itemsize, 1)


def _rows_of(memory: Any, shape: tuple[int, ...], dtype: Any) -> Array:
    return np.ndarray(shape, dtype, memory, offset=-memory.ctypes.data % CACHE_LINE)
