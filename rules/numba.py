"""Functions that the user has compiled with Numba are followed through their Python source.

The source is given Numba's meaning: see ``numba_arithmetic.py``.
"""

import functools
import types
from collections.abc import Callable, Hashable
from typing import Any

import numba
import numpy as np
from numba.core.registry import CPUDispatcher
from numba.core.typing.templates import builtin_registry
from numba.np.numpy_support import as_dtype
from numba.np.ufunc.dufunc import DUFunc

from adcompiler_rules.callbacks import WRAPPERS, Wrapper, lanes
from adcompiler_rules.numba_arithmetic import Kind, argument, perform, refuse_definition, result
from adcompiler_rules.numba_globals import changed_global
from adcompiler_rules.primitives import unsupported
from adcompiler_rules.registry import composite

# The dtype of the result and of each parameter, or None for what is no number or array.
Signature = tuple[Any, tuple[Any, ...]]

composite(numba.prange)(lambda *bounds: range(*bounds))


def _can_be_followed(dispatcher: Any) -> bool:
    """Numba has a random state of its own, and its own functions need it to run."""
    function = dispatcher.py_func
    if type(function) is not types.FunctionType or dispatcher.locals:
        return False
    return not (str(function.__module__).startswith("numba.") or _draws(function.__code__))


@functools.lru_cache(maxsize=1024)
def _draws(code: types.CodeType) -> bool:
    return not {"random", "seed", "rand", "randn"}.isdisjoint(code.co_names)


def dtype_of(type_: Any) -> Any:
    """That of one of Numba's types of number, and None for any other object."""
    is_number = issubclass(type(type_), (numba.types.Number, numba.types.Boolean))
    return as_dtype(type_) if is_number else None


def _element_dtype(type_: Any) -> Any:
    return dtype_of(type_.dtype if isinstance(type_, numba.types.Array) else type_)


def source_for(function: Any, kinds: list[Kind | None]) -> Any:
    """What Numba compiles for a call of a plain function, which ``overload`` may replace."""
    if _draws(function.__code__):
        return _unknown_draws
    types_ = (type_ for known, type_ in builtin_registry.globals if known is function)
    choosers = [getattr(x, "_overload_func", None) for type_ in types_ for x in type_.templates]
    if not choosers or any(getattr(x, "__module__", "").startswith("numba.") for x in choosers):
        return function  # as by register_jitable
    return _overload(function, tuple(choosers), tuple(kinds))


@functools.lru_cache(maxsize=256)
def _overload(function: Any, choosers: tuple[Any, ...], kinds: tuple[Any, ...]) -> Any:
    if None not in (*kinds, *choosers):
        elements = [numba.from_dtype(kind.dtype) for kind in kinds]
        pairs = zip(elements, kinds, strict=True)
        given = [
            x if kind.rank is None else numba.types.Array(x, kind.rank, "A") for x, kind in pairs
        ]
        for chooser in choosers:
            if type(found := chooser(*given)) is types.FunctionType:
                return found
    return _unknown_overload


def _unknown_draws(*args: Any, **kwargs: Any) -> Any:
    unsupported("a function draws from Numba's own random state")


def _unknown_overload(*args: Any, **kwargs: Any) -> Any:
    unsupported("an overload of Numba's is followed only for numbers and arrays, given by position")


def _staleness(dispatcher: Any) -> tuple[str, str] | None:
    """The cause of a refusal, and its remedy."""
    if (name := changed_global(dispatcher)) is None:
        return None
    function = dispatcher.py_func.__name__
    cause = f"{name} has changed since Numba compiled it into {function}"
    return cause, f"pass it as an argument, or define {function} again"


def _closest(signatures: tuple[Signature, ...], args: Any) -> Signature:
    """The first that the arguments match, or else that holds them without loss."""
    for exactly in True, False:
        for returned, parameters in signatures if len(signatures) > 1 else ():
            fits = [_fits(x, dtype, exactly) for x, dtype in zip(args, parameters, strict=False)]
            if all(fits):
                return returned, parameters
    return signatures[0]


def _fits(value: Any, dtype: Any, exactly: bool) -> bool:
    if dtype is None:
        return True
    given = np.asarray(value).dtype
    return bool(given == dtype if exactly else np.can_cast(given, dtype))


# jit and njit


def _jit_settings(self: Any) -> Hashable:
    if not _can_be_followed(self):
        return None
    declared = () if self._can_compile else self.nopython_signatures
    signatures = [(dtype_of(s.return_type), tuple(map(_element_dtype, s.args))) for s in declared]
    names = self.py_func.__code__.co_varnames if signatures else ()
    options = self.targetoptions
    model = "objects" if options.get("forceobj") else options.get("error_model")
    return tuple(signatures), names, model, _staleness(self)


def call_compiled(function: Callable[..., Any], settings: Any, /, *args: Any, **kwargs: Any) -> Any:
    """A call from Python."""
    if settings[2] == "objects":
        return function(*args, **kwargs)
    positional = [perform("python", False, argument, x) for x in args]
    named = {name: perform("python", False, argument, x) for name, x in kwargs.items()}
    found = call_within(perform, "python", function, settings, *positional, **named)
    return perform("python", False, result, found)


def call_within(
    perform: Any, inherited: str, function: Any, settings: Any, /, *args: Any, **kwargs: Any
) -> Any:
    """A call from compiled code, whose error model it inherits unless it has its own."""
    signatures, names, own, staleness = settings
    if staleness:
        refuse_definition(function, *staleness)
    model = own or inherited
    if not signatures:
        return perform(model, False, function, *args, **kwargs)

    def converted(value: Any, dtype: Any) -> Any:
        """Numba converts numbers to the declared types. An array must have its type already."""
        return (
            value if dtype is None or np.ndim(value) else perform(model, False, dtype.type, value)
        )

    returned, parameters = _closest(signatures, args)
    positional = [converted(x, parameters[k]) for k, x in enumerate(args)]
    named = {name: converted(x, parameters[names.index(name)]) for name, x in kwargs.items()}
    return converted(perform(model, False, function, *positional, **named), returned)


WRAPPERS[CPUDispatcher] = Wrapper(("py_func",), _jit_settings, call_compiled)

# vectorize


def _ufunc_settings(self: Any) -> Hashable:
    if not _can_be_followed(self._dispatcher):
        return None
    loops = [loop.partition("->") for loop in self.types] if self._frozen else []
    signatures = tuple((np.dtype(out), tuple(map(np.dtype, given))) for given, _, out in loops)
    return self.nin, signatures, _staleness(self._dispatcher)


def _as_number(value: Any, dtype: Any) -> Any:
    return perform("numpy", False, dtype.type, value)


def call_ufunc(function: Callable[..., Any], settings: Any, /, *args: Any, **kwargs: Any) -> Any:
    count, signatures, staleness = settings
    if staleness:
        refuse_definition(function, *staleness)
    if kwargs or len(args) != count:
        unsupported(
            "a function made by numba.vectorize is followed only when given just its inputs"
        )
    dtype, parameters = _closest(signatures, args) if signatures else (None, ())
    if not any(
        [np.ndim(x) for x in args]
    ):  # With a loop, each nested call would double the typing.
        own = parameters or [np.asarray(x).dtype for x in args]
        numbers = [_as_number(x, kind) for x, kind in zip(args, own, strict=True)]
        value = perform("numpy", False, function, *numbers)
        return _as_number(value, np.asarray(value).dtype if dtype is None else dtype)
    shape, flat = lanes(args, [0 for _ in args])
    if signatures:
        flat = [lane.astype(own) for lane, own in zip(flat, parameters, strict=True)]
    count = len(flat[0])
    values = [perform("numpy", False, function, *[x[k] for x in flat]) for k in range(count)]
    return np.array(values, dtype=dtype).reshape(shape)[()]


WRAPPERS[DUFunc] = Wrapper(("_dispatcher", "py_func"), _ufunc_settings, call_ufunc)
