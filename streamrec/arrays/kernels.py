"""The compiler for loops over arrays, and tools for making them quick."""

from collections.abc import Callable
from typing import Any, cast

import numba
import numpy as np
from llvmlite import ir
from numba.core import cgutils, types
from numba.extending import intrinsic

from streamrec.arrays import Array

_OPTIONS = {
    "cache": True,
    "error_model": "numpy",
    # Sums may be reordered so that they vectorise, but NaN and infinity keep their meaning.
    "fastmath": {"reassoc", "contract", "nsz"},
    "no_cfunc_wrapper": True,
}


def kernel[F: Callable[..., Any]](function: F) -> F:
    """Compile a loop over arrays with numba. It holds the GIL and checks no bounds.

    numba can't type `:=`, so kernels do without it.
    """
    return cast(F, numba.njit(**_OPTIONS)(function))


def free_kernel[F: Callable[..., Any]](function: F) -> F:
    """Compile as `kernel` does, but let go of the GIL meanwhile: for long calls on a thread."""
    return cast(F, numba.njit(nogil=True, **_OPTIONS)(function))


def _prefetch(_typing: Any, array: Any, index: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        rows = context.make_array(array)(context, builder, arguments[0])
        row = context.cast(builder, arguments[1], signature.args[1], types.intp)
        offset = builder.mul(row, builder.extract_value(rows.strides, 0))
        address = cgutils.pointer_add(builder, rows.data, offset, cgutils.voidptr_t)
        flags = [cgutils.int32_t(flag) for flag in (0, 3, 1)]  # to read, keep close, as data
        kind = ir.FunctionType(ir.VoidType(), [address.type, *(flag.type for flag in flags)])
        hint = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        builder.call(hint, [address, *flags])

    return types.void(array, index), generate


# In a kernel, `prefetch(array, i)` starts loading row i into the cache, and doesn't wait for it.
# Any index is safe. Models of many tracks spend most of their time waiting for memory.
prefetch: Callable[[Array, int], None] = intrinsic(_prefetch)


def _copy_bytes(_typing: Any, source: Any, target: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        old = context.make_array(source)(context, builder, arguments[0])
        new = context.make_array(target)(context, builder, arguments[1])
        cgutils.raw_memmove(builder, new.data, old.data, old.nitems, old.itemsize)

    return types.void(source, target), generate


# In a kernel, `copy_bytes(source, target)` is C's memmove between contiguous arrays. They may
# overlap, where a loop would go byte by byte and a slice assignment would make a second copy.
copy_bytes: Callable[[Array, Array], None] = intrinsic(_copy_bytes)


@kernel
def prefetch_rows(array: Array, indices: Array) -> None:
    for index in indices:
        prefetch(array, index)


@kernel
def rough_log(value: float) -> np.float32:
    """Return the logarithm of a positive number to within 0.006, without a call to libm."""
    bits = np.float32(value).view(np.int32)
    fraction = np.float32(bits & 0x7FFFFF) * np.float32(2**-23)
    curve = fraction * (np.float32(1.346) - np.float32(0.346) * fraction)
    return (np.float32((bits >> 23) - 127) + curve) * np.float32(0.693147)
