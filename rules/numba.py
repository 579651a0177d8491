"""Functions that the user has compiled with Numba are followed through their Python source."""

import functools
import types
from collections.abc import Callable, Hashable
from typing import Any

import numba
import numpy as np
from numba.core.registry import CPUDispatcher
from numba.np.numpy_support import as_dtype
from numba.np.ufunc.dufunc import DUFunc

from adcompiler_rules.callbacks import WRAPPERS, Wrapper, lanes
from adcompiler_rules.primitives import unsupported
from adcompiler_rules.registry import composite

# The dtype of the result and of each parameter, or None for what is no number or array.
Signature = tuple[Any, tuple[Any, ...]]

composite(numba.prange)(lambda *bounds: range(*bounds))


def _means_the_same_in_python(dispatcher: Any) -> bool:
    """Numba has a random state of its own, and its own functions need it to run."""
    function = dispatcher.py_func
    if type(function) is not types.FunctionType or dispatcher.locals:
        return False
    return not (str(function.__module__).startswith("numba.") or _draws(function.__code__))


@functools.lru_cache(maxsize=1024)
def _draws(code: types.CodeType) -> bool:
    return not {"random", "seed", "rand", "randn"}.isdisjoint(code.co_names)


def _dtype(type_: Any, of_arrays: bool) -> Any:
    type_ = type_.dtype if of_arrays and isinstance(type_, numba.types.Array) else type_
    is_number = isinstance(type_, (numba.types.Number, numba.types.Boolean))
    return as_dtype(type_) if is_number else None


def _closest(signatures: tuple[Signature, ...], args: Any) -> Signature:
    """The first that the arguments match, or else that holds them without loss."""
    for exactly in True, False:
        for result, parameters in signatures if len(signatures) > 1 else ():
            fits = [_fits(x, dtype, exactly) for x, dtype in zip(args, parameters, strict=False)]
            if all(fits):
                return result, parameters
    return signatures[0]


def _fits(value: Any, dtype: Any, exactly: bool) -> bool:
    if dtype is None:
        return True
    given = np.asarray(value).dtype
    return bool(given == dtype if exactly else np.can_cast(given, dtype))


def _converted(value: Any, dtype: Any) -> Any:
    """Numba converts numbers to the declared types. An array must have its type already."""
    return value if dtype is None or np.ndim(value) else dtype.type(value)


# jit and njit


def _jit_settings(self: Any) -> Hashable:
    if not _means_the_same_in_python(self):
        return None
    declared = () if self._can_compile else self.nopython_signatures
    signatures = [
        (_dtype(s.return_type, False), tuple(_dtype(x, True) for x in s.args)) for s in declared
    ]
    return tuple(signatures), self.py_func.__code__.co_varnames if signatures else ()


def call_compiled(function: Callable[..., Any], settings: Any, /, *args: Any, **kwargs: Any) -> Any:
    signatures, names = settings
    if not signatures:
        return function(*args, **kwargs)
    result, parameters = _closest(signatures, args)
    positional = [_converted(x, parameters[k]) for k, x in enumerate(args)]
    if not kwargs:
        return _converted(function(*positional), result)
    named = {name: _converted(x, parameters[names.index(name)]) for name, x in kwargs.items()}
    return _converted(function(*positional, **named), result)


WRAPPERS[CPUDispatcher] = Wrapper(("py_func",), _jit_settings, call_compiled)

# vectorize


def _ufunc_settings(self: Any) -> Hashable:
    if not _means_the_same_in_python(self._dispatcher):
        return None
    loops = [loop.partition("->") for loop in self.types] if self._frozen else []
    return self.nin, tuple((np.dtype(out), tuple(map(np.dtype, given))) for given, _, out in loops)


def call_ufunc(function: Callable[..., Any], settings: Any, /, *args: Any, **kwargs: Any) -> Any:
    count, signatures = settings
    if kwargs or len(args) != count:
        unsupported(
            "a function made by numba.vectorize is followed only when given just its inputs"
        )
    shape, flat = lanes(args, [0 for _ in args])
    result = None
    if signatures:
        result, parameters = _closest(signatures, args)
        flat = [lane.astype(dtype) for lane, dtype in zip(flat, parameters, strict=True)]
    values = [function(*[lane[k] for lane in flat]) for k in range(len(flat[0]))]
    return np.array(values, dtype=result).reshape(shape)[()]


WRAPPERS[DUFunc] = Wrapper(("_dispatcher", "py_func"), _ufunc_settings, call_ufunc)
