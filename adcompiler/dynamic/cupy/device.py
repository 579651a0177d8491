"""Calls that dynamic code makes when it runs on the device.

A function or method of CuPy's is called as its NumPy twin, and whatever works on device arrays runs
as a region, active or not. That keeps NumPy's semantics, and makes new arrays on the device.
"""

from __future__ import annotations

import inspect
import operator
import sys
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from types import FunctionType
from typing import Any

import numpy as np

from adcompiler.dynamic import calls
from adcompiler.dynamic.calls import Args, Keywords
from adcompiler.dynamic.core.ledger import Ledger, running
from adcompiler.dynamic.core.reach import reaches_active
from adcompiler.dynamic.core.refusals import refuse
from adcompiler.dynamic.jit import regions
from adcompiler.dynamic.jit.placement import upload
from adcompiler.errors import UntypableError
from adcompiler.ir.templates import leaves, map_leaves
from adcompiler.objects.libraries import is_library_file
from adcompiler.specialize.core.resolution import DECLINED, Step, handles_any
from adcompiler.targets.device import library
from adcompiler_rules import movers
from adcompiler_rules.arrays import (
    as_device_number,
    is_array,
    is_device,
    is_device_number,
    number_class,
    on_host,
)
from adcompiler_rules.containers import FOLLOWERS
from adcompiler_rules.cupy import twins
from adcompiler_rules.cupy.flat import Flat
from adcompiler_rules.kinds import Composite, Marker
from adcompiler_rules.registry import lookup

_ARITHMETIC = "add sub mul matmul truediv floordiv mod pow lshift rshift and or xor".split()
_REFLECTED = {f"__r{name}__": getattr(operator, f"__{name}__") for name in _ARITHMETIC}
_OPERATORS: dict[str, Any] = {"__divmod__": divmod} | {
    f"__{name}__": getattr(operator, f"__{name}__")
    for name in [
        *_ARITHMETIC,
        *(f"i{name}" for name in _ARITHMETIC),
        *"lt le gt ge eq ne neg pos abs invert getitem setitem".split(),
    ]
}
_WRITING = [np.copyto, operator.setitem, *(_OPERATORS[f"__i{name}__"] for name in _ARITHMETIC)]
_OPERANDS = int, float, complex, np.generic, np.ndarray, list, tuple, range
_DESCRIBING = {"__len__", "__bool__", "__int__", "__repr__", "__str__", "__format__"}
_VIEWS = {"T", "mT", "real", "imag"}
_FOLLOWED = {"shape", "ndim", "size", "dtype", "strides", "itemsize", "nbytes", "flags", "device"}
_UNREADABLE = (
    *("Implicit conversion", "no implementation found", "all returned NotImplemented"),
    *("ndarray' object has no attribute", "numpy.ndarray", "Unsupported type", "ndarray.flags"),
)
_passed: ContextVar[object] = ContextVar("passed", default=None)  # See ``_as_on_host``.
# All that these take after their array is shapes or shifts, which steer as slice bounds do.
_STEERED = np.roll, np.reshape, np.ndarray.reshape, np.broadcast_to, np.tile, np.resize
_ALLOCATORS = {
    getattr(np, name + suffix)
    for name in "zeros ones empty full".split()
    for suffix in ("", "_like")
}


@handles_any(Step.DEVICE)
def call(ledger: Ledger, function: Any, args: Args, kwargs: Keywords) -> Any:
    if _passed.get() is function:
        _passed.set(None)
        return DECLINED
    if is_device(receiver := getattr(function, "__self__", None) if _is_bound(function) else None):
        return _method(ledger, function.__name__, receiver, args, kwargs)
    if (name := _methods(sys.modules["cupy"].ndarray).get(id(function))) and args:
        return _method(ledger, name, args[0], args[1:], kwargs)
    if function is isinstance and len(args) == 2 and is_device(args[0]):  # As typed code has it.
        kind = number_class(args[0]) if is_device_number(args[0]) else np.ndarray
        return isinstance(*args) or issubclass(kind, args[1])
    if (twin := twins.host_twin(function)) is not None:
        return _library(ledger, twin, args, kwargs, own=function)
    if twins.is_from_cupy(function):
        if function is sys.modules["cupy"].asnumpy and args and is_device(args[0]):
            return _method(ledger, "get", args[0], (), {})
        is_plain = function is sys.modules["cupy"].get_array_module
        if is_plain or not reaches_active(ledger, [*args, *kwargs.values(), function]):
            return function(*args, **kwargs)
        if type(function).__name__.endswith("Kernel"):
            return calls.call_library(ledger, function, args, kwargs)  # It has no rule.
    elif _is_host_only(function) and any(map(is_device, leaves((args, kwargs)))):
        refuse(library.absence_of(function), library.REMEDY)
    elif type(function) is FunctionType and not is_library_file(function.__code__.co_filename):
        return _users_own(ledger, function, args, kwargs)
    elif library.is_array_function(function) and _is_hashable(function):
        return _library(ledger, function, args, kwargs)
    return DECLINED


def _is_host_only(function: Any) -> bool:
    """Whether it makes an object that holds NumPy arrays, and so cannot hold CuPy's."""
    if isinstance(function, type):
        is_array_class = issubclass(function, np.ndarray) or function in (np.nditer, np.ndenumerate)
        is_scipys = function.__module__.startswith(("scipy.sparse", "scipy.spatial"))
        return is_array_class or is_scipys or function in FOLLOWERS
    if type(function) is FunctionType and str(function.__module__).startswith(
        "scipy.spatial.transform"
    ):
        return True
    is_builder = type(function) is FunctionType and function.__qualname__.isidentifier()
    return is_builder and str(function.__module__).startswith("scipy.sparse._")


def _is_bound(function: Any) -> bool:
    return type(function).__name__ in ("builtin_function_or_method", "method", "method-wrapper")


def _is_hashable(function: Any) -> bool:
    return inspect.isroutine(function) or type(function) in (np.ufunc, type(np.sum))


@cache
def _methods(kind: type) -> dict[int, str]:
    members = (x for base in kind.__mro__[:-1] for x in vars(base).items())
    return {id(member): name for name, member in members if callable(member)}


def _users_own(ledger: Ledger, function: FunctionType, args: Args, kwargs: Keywords) -> Any:
    """Even with nothing active it is compiled, so that it makes its arrays on the device."""
    code = function.__code__
    if lookup(function) is not None or code.co_flags & inspect.CO_GENERATOR:
        return DECLINED
    if reaches_active(ledger, [*args, *kwargs.values(), function]):
        return DECLINED
    result = regions.try_function(ledger, function, code, args, kwargs)
    return calls.call_dynamically(ledger, function, args, kwargs) if result is DECLINED else result


# Arrays


def attribute(ledger: Ledger, array: Any, name: str) -> Any:
    if name == "__array_namespace__":  # CuPy has none. Here NumPy's functions work on the device.
        return lambda api_version=None: np
    if name == "flat":
        return Flat(array)
    if name in _VIEWS and is_device_number(array):
        return regions.run_operation(ledger, getattr, (array, name), {})
    value = getattr(array, name)
    if ledger.is_active(array) and not (callable(value) or name in _VIEWS or name in _FOLLOWED):
        cause = f"the attribute {name} gives access to differentiated numbers that is not followed"
        refuse(cause, "use indexing, reshape or ravel instead")
    return value


def _method(ledger: Ledger, name: str, array: Any, args: Args, kwargs: Keywords) -> Any:
    if name in _REFLECTED or name in _OPERATORS:
        if (
            args
            and "item" not in name
            and not (is_device(args[0]) or isinstance(args[0], _OPERANDS))
        ):
            return NotImplemented
        if name in _REFLECTED:
            return operate(ledger, _REFLECTED[name], (*args, array))
        return operate(ledger, _OPERATORS[name], (array, *args))
    if name == "__iter__" and not array.ndim:
        raise TypeError("iteration over a 0-d array")
    own = getattr(type(array), name)
    if name in ("__float__", "__complex__"):
        return calls.call_library(ledger, float if name == "__float__" else complex, (array,), {})
    if (twin := getattr(np.ndarray, name, None)) is not None and name not in _DESCRIBING:
        return _library(ledger, twin, (array, *args), kwargs, own)
    if name in _DESCRIBING or not reaches_active(ledger, [array, *args]):
        ledger.run_state.made_text |= name in ("__repr__", "__str__", "__format__")
        return own(array, *args, **kwargs)
    if name == "get" and not array.ndim:
        number = calls.call(np.ndarray.item, array)
        return calls.call_library(ledger, array.dtype.type, (number,), {})
    refuse(
        f"cupy.ndarray.{name} receives a differentiated value, which cannot leave the device",
        "keep the computation on the device, or apply adcompiler.stop_gradient first",
    )


def are_operands(*values: object) -> bool:
    """Whether an operator on these is one on device arrays."""
    numeric = all(is_device(x) or isinstance(x, _OPERANDS) for x in values)
    return numeric and any(map(is_device, values))


def is_key(key: object) -> bool:
    """Whether it has an index on the device, so that the array it selects from must go there."""
    return any(map(is_device, key if type(key) is tuple else (key,)))


def _is_view(array: Any, key: Any) -> bool:
    items = key if type(key) is tuple else (key,)
    indices = sum(type(item) is int or isinstance(item, np.integer) for item in items)
    others = sum(item is None or item is ... or type(item) is slice for item in items)
    return (
        is_array(array) and indices + others == len(items) and bool(others or indices < array.ndim)
    )


def operate(ledger: Ledger, function: Any, args: Args) -> Any:
    if function is operator.getitem and _is_view(*args):
        return args[0][args[1]]
    try:
        return regions.run_operation(ledger, function, args, {})
    except UntypableError as error:
        if reaches_active(ledger, args):
            return calls.call_library(ledger, function, args, {})
        if type(args[0]) is np.ndarray and function in _WRITING:
            refuse(f"this store cannot be made: {error.reason}")
        return _numbered(function(*_uploaded(ledger, args)))


@handles_any(Step.HOST_ARRAY)
def _refuse_host_array(ledger: Ledger, function: Any, args: Args, kwargs: Keywords) -> Any:
    """NumPy would only complain that it cannot read the device."""
    target = kwargs.get("out", args[0] if args and function in _WRITING else None)
    if type(target) is np.ndarray and any(map(is_device, leaves((args, kwargs)))):
        refuse(
            "a value on the device is stored in a NumPy array, which would copy it to the host",
            "make that array with cupy.asarray, or inside the function",
        )
    return DECLINED


# Functions


def _uploaded(ledger: Ledger, arguments: Any) -> Any:
    return map_leaves(arguments, lambda x: upload(ledger, x) if type(x) is np.ndarray else x)


def _numbered(result: Any) -> Any:
    def leaf(value: Any) -> Any:
        if not is_device(value) or value.ndim or value.base is not None:
            return value
        return as_device_number(value) if value.dtype.kind in "fc" else on_host(value)

    return map_leaves(result, leaf)


def _library(ledger: Ledger, function: Any, args: Args, kwargs: Keywords, own: Any = None) -> Any:
    """A call of NumPy's or SciPy's ``function``. ``own`` is CuPy's, if that was what was called."""
    given = leaves((args, kwargs))
    if own is None and not any(map(is_device, given)):
        return _made_on_device(ledger, function, args, kwargs)
    # CuPy takes only False for these, though it has no subclasses and no read-only arrays.
    kwargs = {key: x for key, x in kwargs.items() if key not in ("subok", "writeable")}
    if args and function in movers.MAY_VIEW and (own or twins.device_path(function)):
        if (views := _viewed(ledger, own or _twin(function), args, kwargs)) is not None:
            return views
    if any(map(is_device, given)):
        try:
            return regions.run_operation(ledger, function, args, kwargs)
        except UntypableError:
            pass
    if args and function in _STEERED and any(map(is_device, given[1:])):
        rest, options = map_leaves((args[1:], kwargs), _as_integers)
        return _library(ledger, function, (args[0], *rest), options, own)
    rule = lookup(function)
    if reaches_active(ledger, given) and not (isinstance(rule, Marker) and rule.constant):
        return _as_on_host(function, args, kwargs, own)
    if own is None and isinstance(rule, Composite) and rule.by_value:  # CuPy's is never real.
        return calls.call_dynamically(ledger, rule.definition, args, kwargs)
    if own is None and (lack := library.lack_in_call(function, args, kwargs)):
        return _lacking(ledger, function, args, kwargs, lack)
    if own is None:
        args, kwargs = _uploaded(ledger, (args, kwargs))
    try:
        with running(None):
            result = (own or _twin(function))(*args, **kwargs)
    except NotImplementedError as error:
        if own is not None:
            raise
        refuse(
            f"CuPy's {library.name_of(function)} does not take this call: {error}", library.REMEDY
        )
    result = map_leaves(result, lambda leaf: calls.detached(ledger, leaf))
    return _numbered(result) if any(map(is_device, given)) else result


def _as_integers(value: Any) -> Any:
    if is_device(value):
        return tuple(value.tolist()) if value.ndim else on_host(value)
    return value


def _twin(function: Any) -> Any:
    return twins.imported(twins.device_path(function) or "")


def _viewed(ledger: Ledger, function: Any, args: Args, kwargs: Keywords) -> Any:
    """A view needs no record, because the shadow is viewed alike. Gives None for a copy."""
    array = args[0]
    if not (is_device(array) and is_array(array)):
        return None
    try:
        result = function(*args, **kwargs)
    except (TypeError, NotImplementedError):  # CuPy may lack a keyword, or one of its values.
        return None
    parts = result if isinstance(result, (list, tuple)) else [result]
    same = (
        is_device(x) and x.real.dtype == array.real.dtype and ledger.owner(x) is ledger.owner(array)
        for x in parts
    )
    return result if all(same) else None


@contextmanager
def _explaining(function: Any) -> Iterator[None]:
    """NumPy's own code fails obscurely where it tries to read the device."""
    try:
        yield
    except NotImplementedError as error:
        *_, (frame, _) = traceback.walk_tb(error.__traceback__)
        if not frame.f_globals.get("__name__", "").startswith("cupy"):
            raise
        refuse(f"CuPy cannot run this call: {error}", library.REMEDY)
    except (TypeError, AttributeError, KeyError) as error:
        if not any(sign in str(error) for sign in _UNREADABLE):
            raise
        is_helper = library.name_of(function).startswith("adcompiler")
        cause = "this needs on the host an array that is on the device"
        refuse(cause if is_helper else library.absence_of(function), library.REMEDY)


def _as_on_host(function: Any, args: Args, kwargs: Keywords, own: Any) -> Any:
    """Leave the call to the other handlers, which may follow it through the library's source."""
    _passed.set(function)
    with _explaining(function):
        try:
            return calls.call(function, *args, **kwargs)
        except TypeError as error:
            # NumPy's method rejects the array before it can say what is wrong with the call.
            if own is not None and str(error).startswith("descriptor"):
                with running(None):
                    own(args[0].copy(), *args[1:], **kwargs)
            raise


def _lacking(ledger: Ledger, function: Any, args: Args, kwargs: Keywords, lack: str) -> Any:
    """NumPy's own source may be made of functions that CuPy has."""
    source = getattr(function, "__wrapped__", function)
    if type(source) is FunctionType:
        with _explaining(function):
            return calls.call_dynamically(ledger, source, args, kwargs)
    refuse(lack, library.REMEDY)


def _made_on_device(ledger: Ledger, function: Any, args: Args, kwargs: Keywords) -> Any:
    """Constants are computed on the host. Floats then move; integers wait until they are needed."""
    if reaches_active(ledger, [*args, *kwargs.values()]):
        return DECLINED
    if function in _ALLOCATORS:
        try:
            return regions.run_operation(ledger, function, args, kwargs)
        except UntypableError:
            return DECLINED
    if (
        twins.device_path(function) is None
        and getattr(function, "__objclass__", 0) is not np.ndarray
    ):
        return DECLINED
    given = {id(leaf) for leaf in leaves((args, kwargs))}

    def moved(value: Any) -> Any:
        is_new = type(value) is np.ndarray and id(value) not in given and value.base is None
        return (
            twins.imported("cupy.asarray")(value) if is_new and value.dtype.kind in "fc" else value
        )

    result = calls.call_library(ledger, function, args, kwargs)
    return map_leaves(result, moved) if isinstance(result, (np.ndarray, tuple)) else result
