"""Compiling the counts with Numba."""

from collections.abc import Callable
from typing import Any, cast

import numba
import numpy as np
from llvmlite import ir
from numba.core import cgutils
from numba.extending import intrinsic

OPTIONS = {
    "cache": True,
    "nogil": True,
    "forceinline": True,
    "error_model": "numpy",
    "no_cfunc_wrapper": True,
}
READ, KEEP_IN_EVERY_CACHE, DATA = 0, 3, 1  # as LLVM's prefetch takes them


def compiled[Function: Callable[..., Any]](function: Function) -> Function:
    """Numba's cache notices changes to a function's own file only: see docs/architecture.md."""
    return cast(Function, numba.njit(**OPTIONS)(function))


def tight[Function: Callable[..., Any]](function: Function) -> Function:
    """For one that makes no array, so that Numba need not count references at every turn of its loops."""
    return cast(Function, numba.njit(**OPTIONS, _nrt=False)(function))


@tight
def unsigned(index: int) -> int:
    """Numba tests a signed index for counting from the end, which is dear in a tight loop."""
    return np.uint32(index)  # type: ignore[return-value]


def _prefetch(_typing: Any, array: Any, index: Any) -> Any:
    """`prefetch(array, index)` begins to fetch `array.flat[index]`, and does not wait. Any index is safe."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        start = context.make_array(array)(context, builder, values[0]).data
        address = builder.bitcast(builder.gep(start, values[1:]), cgutils.voidptr_t)
        hint = ir.FunctionType(ir.VoidType(), [address.type, *[cgutils.int32_t] * 3])
        how = map(cgutils.int32_t, (READ, KEEP_IN_EVERY_CACHE, DATA))
        builder.call(builder.module.declare_intrinsic("llvm.prefetch", [address.type], hint), [address, *how])

    return numba.void(array, numba.int64), generate


prefetch: Callable[[np.ndarray, int], None] = intrinsic(_prefetch)
