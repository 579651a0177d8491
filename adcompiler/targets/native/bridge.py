"""How a kernel calls into Python. Each definition is copied into the modules that need it.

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
        def fails(*args: Any) -> bool:
            try:
                function(*args)
            except Exception:
                return True
            return False

        def call(*args: Any) -> tuple[Any, ...]:
            try:
                results = [np.asarray(x, order="C")[()] for x in function(*args)]
            except Exception:  # The kernel gives up, and NumPy then raises it in the user's line.
                if not fails(*args):  # It came from the handler of a signal, such as a timeout's.
                    raise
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


def leave_if_raised(context: Any, builder: Any, gil: Any) -> None:
    """Any Python code may raise, as by an interrupt, and so may that with which Numba boxes."""
    python = context.get_python_api(builder)
    has_raised = numba.core.cgutils.is_not_null(builder, python.err_occurred())
    with builder.if_then(has_raised, likely=False):
        python.gil_release(gil)
        context.call_conv.return_exc(builder)


def check_signals(context: Any, builder: Any, gil: Any) -> None:
    tools = numba.core.cgutils
    kind = tools.ir.FunctionType(tools.int32_t, [])
    builder.call(tools.get_or_insert_function(builder.module, kind, "PyErr_CheckSignals"), [])
    leave_if_raised(context, builder, gil)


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
        check_signals(context, builder, gil)
        context.nrt.incref(builder, args, values[2])  # Boxing takes a reference.
        given = python.from_native_value(args, values[2], context.get_env_manager(builder))
        leave_if_raised(context, builder, gil)
        found = python.call(builder.inttoptr(values[0], python.pyobj), given)
        python.decref(given)
        leave_if_raised(context, builder, gil)
        native = python.to_native_value(returned, found)
        python.decref(found)
        leave_if_raised(context, builder, gil)
        python.gil_release(gil)
        return native.value

    return returned(address, types, args), generate


@intrinsic(lambda work: None)
def heed_signals(_: Any, work: Any) -> Any:
    """Count operations, and after each 2**28 let Python raise for a signal such as Ctrl-C."""

    def generate(context: Any, builder: Any, _: Any, values: Any) -> Any:
        tools, kernel, zero = numba.core.cgutils, builder.function, values[0].type(0)
        if not hasattr(kernel, "work"):  # One count for all its loops, which starts at zero.
            kernel.work = tools.alloca_once(builder, zero.type)
        is_positive = builder.icmp_signed(">", values[0], zero)  # An empty range may give less.
        count = builder.add(builder.load(kernel.work), builder.select(is_positive, values[0], zero))
        builder.store(count, kernel.work)
        with builder.if_then(builder.icmp_unsigned(">", count, zero.type(2**28)), likely=False):
            builder.store(zero, kernel.work)
            python = context.get_python_api(builder)
            gil = python.gil_ensure()
            check_signals(context, builder, gil)
            python.gil_release(gil)
        return context.get_dummy_value()

    return numba.types.none(numba.int64), generate
