"""How a kernel calls a library. Each definition is copied into the modules that need it.

Python hands the kernel the ``id`` of a function of the module. Numba's ``objmode`` would take three
times as long to compile and to call, and would tie the kernel's cached code to that function.
"""

import ctypes
import functools
from collections.abc import Callable
from typing import Any

import numba
import numpy as np


def for_kernels(*kinds: tuple[type, int]) -> Callable[..., Any]:
    """Give whether the call succeeded, and then results of just these dtypes and ranks."""
    blanks: list[Any] = [np.zeros((0,) * rank, dtype)[()] for dtype, rank in kinds]

    def decorate(function: Callable[..., Any]) -> Any:
        def call(*args: Any) -> tuple[Any, ...]:
            try:
                results = [np.asarray(x, order="C")[()] for x in function(*args)]
            except Exception:  # The kernel gives up, and NumPy then raises it in the user's line.
                return False, *blanks
            for result, blank in zip(results, blanks, strict=True):
                if result.dtype != blank.dtype or result.ndim != blank.ndim:
                    return False, *blanks
            return True, *results

        return call

    return decorate


def blas_product(out: Any, a: Any, b: Any) -> tuple[bool]:
    """NumPy's, since a second BLAS would fight its threads for the cores."""
    with np.errstate(all="ignore"):
        np.matmul(a, b, out)
    return (not np.isnan(np.vdot(out, out)),)


def intrinsic(plain: Callable[..., Any]) -> Callable[..., Any]:
    """Numba's, for a function that writes LLVM's IR. With the JIT off, ``plain`` does its work."""
    if not numba.config.DISABLE_JIT:
        return numba.extending.intrinsic(prefer_literal=True)  # type: ignore[no-any-return]
    return lambda definition: functools.wraps(definition)(lambda *args: plain(*args))


def call_plainly(address: int, _: str, args: tuple[Any, ...]) -> Any:
    return ctypes.cast(address, ctypes.py_object).value(*args)


@intrinsic(call_plainly)
def call_back(_: Any, address: Any, types: Any, args: Any) -> Any:
    """Call the Python function whose ``id`` is ``address``. Its results have the named types."""
    results = numba.core.sigutils.normalize_signature(types.literal_value)[0]
    returned, args = numba.types.Tuple(results), numba.types.unliteral(args)

    def generate(context: Any, builder: Any, _: Any, values: Any) -> Any:
        python = context.get_python_api(builder)
        gil = python.gil_ensure()
        context.nrt.incref(builder, args, values[2])  # Boxing takes a reference.
        given = python.from_native_value(args, values[2], context.get_env_manager(builder))
        found = python.call(builder.inttoptr(values[0], python.pyobj), given)
        python.decref(given)
        with builder.if_then(numba.core.cgutils.is_null(builder, found), likely=False):
            python.gil_release(gil)
            context.call_conv.return_exc(builder)  # such as an interrupt
        native = python.to_native_value(returned, found)
        python.decref(found)
        python.gil_release(gil)
        return native.value

    return returned(address, types, args), generate
