"""Arrays that grow with the stream, and the compiler for the loops over them."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
F = TypeVar("F", bound=Callable[..., Any])

# Sums may be reordered so that they vectorise, but NaN and infinity keep their meaning.
_OPTIONS = {"cache": True, "error_model": "numpy", "fastmath": {"reassoc", "contract", "nsz"}}


def kernel(function: F) -> F:
    """Compile a loop over arrays with numba. It holds the GIL and checks no bounds.

    numba can't type `:=`, so kernels do without it.
    """
    return cast(F, numba.njit(**_OPTIONS)(function))


def with_room(shape: tuple[int, ...], dtype: Any) -> Array:
    """Return zeros that `grown` can lengthen by half. The spare rows take no memory until used."""
    return np.zeros((shape[0] + shape[0] // 2 + 16, *shape[1:]), dtype)[: shape[0]]


def capacity(array: Array) -> int:
    """Return how many rows `array` can grow to without a copy."""
    buffer = array.base
    is_start_of_buffer = (
        isinstance(buffer, np.ndarray)
        and (buffer.dtype, buffer.shape[1:]) == (array.dtype, array.shape[1:])
        and buffer.ctypes.data == array.ctypes.data
    )
    return len(cast(Array, buffer)) if is_start_of_buffer else len(array)


def grown(array: Array, length: int) -> Array:
    """Return `array` with at least `length` rows, the new ones zero. Most calls copy nothing."""
    if length <= len(array):
        return array
    if length <= capacity(array):
        longer = cast(Array, array.base)[:length]
        longer[len(array) :] = 0
    else:
        longer = with_room((length, *array.shape[1:]), array.dtype)
        longer[: len(array)] = array
    return longer
