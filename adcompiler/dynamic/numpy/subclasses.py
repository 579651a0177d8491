"""Subclasses of ``ndarray``, such as ``np.matrix``. Their memory is active like any other.

The numbers are computed on plain views. NumPy then makes the same call on the subclass, which
settles the class and shape of the result, and the differentiated numbers are stored in that.
"""

from __future__ import annotations

import importlib
import operator
from collections.abc import Iterable
from types import MethodDescriptorType, WrapperDescriptorType
from typing import Any

import numpy as np

from adcompiler.dynamic.calls import (
    Args,
    Keywords,
    call,
    call_library,
    call_special,
    is_python,
    lookup_rule,
    place_of_out,
)
from adcompiler.dynamic.core import barrier
from adcompiler.dynamic.core.exposure import with_sharing
from adcompiler.dynamic.core.ledger import Ledger, running
from adcompiler.dynamic.core.reach import census_for, reaches_active
from adcompiler.dynamic.core.refusals import name_of, refuse
from adcompiler.objects.libraries import DISPATCHER, is_among
from adcompiler.objects.parts import traverse
from adcompiler.objects.structures import attributes, is_float_leaf
from adcompiler.specialize.core.guards import class_attribute
from adcompiler.specialize.core.intrinsics import find_intrinsic
from adcompiler.specialize.core.resolution import DECLINED, Step, handles, handles_any

_REMEDY = "convert the array with np.asarray first"
_METHODS = importlib.import_module("numpy._core._methods")
# How these reach a subclass's ``__array_ufunc__``.
_IN_UFUNCS: dict[Any, Any] = {operator.neg: np.negative, operator.pos: np.positive, abs: np.abs}
_IN_UFUNCS |= {operator.abs: np.abs, np.ndarray.max: _METHODS._amax, np.ndarray.min: _METHODS._amin}
for _name in "sum prod mean std var clip".split():
    _IN_UFUNCS[getattr(np.ndarray, _name)] = getattr(_METHODS, f"_{_name}")

_UPDATES = [
    getattr(operator, f"i{name}")
    for name in "add sub mul matmul truediv floordiv mod pow lshift rshift and or xor".split()
]


def _is_subclass(kind: object) -> bool:
    return isinstance(kind, type) and issubclass(kind, np.ndarray) and kind is not np.ndarray


def _stripped(value: Any, found: dict[int, tuple[Any, Any]]) -> Any:
    """``found`` gets each plain view, and the instance for which it stands."""
    if type(value) is list or type(value) is tuple:
        return type(value)([_stripped(item, found) for item in value])
    if not _is_subclass(type(value)):
        return value
    view = np.asarray(value)
    found[id(view)] = view, value
    return view


def _unstripped(result: Any, found: dict[int, tuple[Any, Any]]) -> Any:
    if type(result) is tuple:
        return tuple(_unstripped(item, found) for item in result)
    return found[id(result)][1] if id(result) in found else result


@handles_any(Step.SUBCLASS)
def _on_subclasses(ledger: Ledger, function: Any, args: Args, kwargs: Keywords) -> Any:
    if type(function) is WrapperDescriptorType and function.__objclass__ is np.ndarray:
        return _special_method(ledger, function, args)
    if type(function) is DISPATCHER and not (lookup_rule(function) or find_intrinsic(function)):
        return DECLINED  # Its own code says what it does with a subclass.
    hook = "__array_function__" if type(function) is DISPATCHER else "__array_ufunc__"
    return _through_views(ledger, function, function, args, kwargs, hook)


def _special_method(ledger: Ledger, method: Any, args: Args) -> Any:
    """``ndarray.__mul__`` and the like, which a subclass calls to get past its own."""
    name = method.__name__
    if function := getattr(operator, name, None):
        return _through_views(ledger, method, function, args, {}, "__array_ufunc__")
    if not (name.startswith("__r") and (mirror := getattr(operator, f"__{name[3:]}", None))):
        return DECLINED
    return _through_views(
        ledger, lambda a, b: method(b, a), mirror, args[::-1], {}, "__array_ufunc__"
    )


def _through_views(
    ledger: Ledger, native: Any, function: Any, args: Args, kwargs: Keywords, hook: str | None
) -> Any:
    """``native`` is the call as NumPy makes it, and ``function`` is the same for plain arrays."""
    found: dict[int, tuple[Any, Any]] = {}
    plain, options = _stripped(args, found), {k: _stripped(x, found) for k, x in kwargs.items()}
    instances = [instance for _, instance in found.values()]
    if not instances:
        return DECLINED if native is function else call_library(ledger, function, args, {})
    if hook and _computes(function) and any(_defines(x, hook) for x in instances):
        if (steps := _IN_UFUNCS.get(function)) is not None:
            return call(steps, *args, **kwargs)
        return DECLINED if native is function else call_library(ledger, function, args, {})
    computed = call(function, *plain, **options)
    if computed is None or _writes(function, args, kwargs):  # It must not be made a second time.
        return _unstripped(computed, found)
    if not _keeps_classes(native):
        return computed
    with np.errstate(all="ignore"):
        model = _run_natively(native, args, kwargs)
    return _like(ledger, model, computed, instances, function)


def _run_natively(function: Any, args: Args, kwargs: Keywords) -> Any:
    """NumPy runs ``__array_finalize__`` uncompiled, and that may keep the new array."""
    with running(None, may_store=False):
        result, is_shared = with_sharing(function(*args, **kwargs))
    if is_shared and _defines(result, "__array_finalize__") and not is_among(result, args):
        barrier.unseen_store()
    return result


def _defines(instance: object, name: str) -> bool:
    return is_python(class_attribute(type(instance), name))


def _computes(function: Any) -> bool:
    """Whether NumPy would offer the call to a subclass's hooks."""
    if type(function) is MethodDescriptorType:
        return function in _IN_UFUNCS or function.__name__ in ("cumsum", "cumprod")
    is_operator = (
        getattr(function, "__module__", None) == "_operator" and "item" not in function.__name__
    )
    is_ufunc = isinstance(getattr(function, "__self__", function), (np.ufunc, DISPATCHER))
    return is_operator or is_ufunc or function is abs


def _writes(function: Any, args: Args, kwargs: Keywords) -> bool:
    """Whether the call stores its result in one of its arguments."""
    if is_among(function, _UPDATES):
        return isinstance(args[0], np.ndarray)
    outputs = kwargs.get("out"), *args[int(min(place_of_out(function), len(args))) :]
    return any(isinstance(x, (np.ndarray, tuple)) for x in outputs)


def _keeps_classes(function: Any) -> bool:
    """Only NumPy's own functions do. Some of the others could not be repeated."""
    owner = getattr(function, "__objclass__", None) or getattr(function, "__self__", None)
    module = str(getattr(function, "__module__", None))
    is_numpy = isinstance(function, (np.ufunc, DISPATCHER)) or isinstance(owner, np.ufunc)
    return is_numpy or owner is np.ndarray or module in ("numpy", "_operator", "builtins", __name__)


def _like(ledger: Ledger, model: Any, computed: Any, sources: list[Any], function: Any) -> Any:
    """``model``, with the derivatives of ``computed``."""
    if isinstance(model, (tuple, list)) and len(model) == len(computed):
        parts = [_like(ledger, *x, sources, function) for x in zip(model, computed, strict=True)]
        return parts if isinstance(model, list) else tuple.__new__(type(model), parts)
    is_array = isinstance(model, np.ndarray)
    if not ((is_array and ledger.is_active(model)) or _same_numbers(model, computed)):
        refuse(f"{type(sources[0]).__name__} changes what {name_of(function)} computes", _REMEDY)
    if not _is_subclass(type(model)):
        is_same = np.shape(model) == np.shape(computed)
        return computed if is_same else call(np.reshape, computed, np.shape(model))
    if ledger.is_active(computed) and not ledger.is_active(model):
        barrier.fresh(ledger.owner(model))
        call(operator.setitem, np.asarray(model), ..., call(np.reshape, computed, model.shape))
    if not any(model is source for source in sources):
        _finalize(ledger, model, next((x for x in sources if type(x) is type(model)), sources[0]))
    return model


def _same_numbers(first: Any, second: Any) -> bool:
    first, second = np.ravel(np.asarray(first)), np.ravel(np.asarray(second))
    if first.dtype.kind not in "fc" or first.shape != second.shape:
        return np.array_equal(first, second)
    # A rule may round otherwise than its function does.
    error = np.sqrt(np.finfo(first.dtype).eps)
    scale = np.max(np.abs(first), initial=0.0, where=np.isfinite(first))
    return np.allclose(first, second, error, error * scale, equal_nan=True)


def _finalize(ledger: Ledger, array: Any, source: Any) -> None:
    """NumPy ran the hooks uncompiled. If they made any float, it must be made again."""
    given = [*attributes(source).values()] if _is_subclass(type(source)) else []
    old, members = set(map(id, given)), census_for(ledger).members

    def floats_in(values: Iterable[Any]) -> set[int]:
        """A unit may lead to a whole registry, which its package held before."""
        parts = traverse(values, prune=lambda value: id(value) in members)
        return {id(x) for x in parts if is_float_leaf(x)}

    made = floats_in(x for x in attributes(array).values() if id(x) not in old)
    if not made or made <= floats_in(given):
        return
    if type(array) is np.ma.MaskedArray and not reaches_active(ledger, given):
        return  # Its hooks have only copied a constant fill value.
    if _defines(array, "__array_wrap__"):
        refuse(f"{type(array).__name__}.__array_wrap__ may store a float", _REMEDY)
    call_special(array, "__array_finalize__", source)


@handles(np.ndarray.view, np.ndarray.__new__, np.ndarray, np.ndarray.__array_wrap__)
def _cast(ledger: Ledger, function: Any, args: Args, kwargs: Keywords) -> Any:
    """Another class for the same memory."""
    arrays = [x for x in (*args, *kwargs.values()) if isinstance(x, np.ndarray)]
    if not arrays or not (
        ledger.is_active(arrays[-1]) or any(_is_subclass(type(x)) for x in arrays)
    ):
        return DECLINED
    result = _run_natively(function, args, kwargs)
    is_view = isinstance(result, np.ndarray) and ledger.owner(result) is ledger.owner(arrays[-1])
    if not (is_view and np.asarray(result).real.dtype == np.asarray(arrays[-1]).real.dtype):
        return DECLINED
    if _is_subclass(type(result)):
        _finalize(ledger, result, None if function is np.ndarray.__new__ else arrays[0])
    return result


@handles(np.ndarray.__array_finalize__)
def _finalize_nothing(ledger: Ledger, method: Any, args: Args, kwargs: Keywords) -> Any:
    return method(*args, **kwargs)


@handles(np.ndarray.__array__)
def _as_array(ledger: Ledger, _: Any, args: Args, kwargs: Keywords) -> Any:
    return call(np.asarray, *args, **kwargs)


@handles(np.ndarray.__array_ufunc__)
def _default_ufunc(ledger: Ledger, _: Any, args: Args, kwargs: Keywords) -> Any:
    _self, ufunc, method, *inputs = args
    if any(_defines(x, "__array_ufunc__") for x in (*inputs, *kwargs.get("out", ()))):
        return NotImplemented
    return call(ufunc if method == "__call__" else getattr(ufunc, method), *inputs, **kwargs)


@handles(np.ndarray.__array_function__)
def _default_function(ledger: Ledger, method: Any, args: Args, kwargs: Keywords) -> Any:
    _self, function, kinds, inputs, options = args
    if not all(issubclass(kind, np.ndarray) for kind in kinds):
        return NotImplemented
    if is_python(function.__wrapped__):
        return call(function.__wrapped__, *inputs, **options)
    return _through_views(ledger, function.__wrapped__, function, inputs, options, None)
