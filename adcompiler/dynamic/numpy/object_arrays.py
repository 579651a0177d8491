"""Arrays of Python objects, whose elements carry their own derivatives, and NumPy's iterators."""

from __future__ import annotations

import gc
import operator
from collections.abc import Iterator
from typing import Any

import numpy as np

from adcompiler.dynamic.calls import Args, Keywords, call, call_dynamically
from adcompiler.dynamic.core import barrier
from adcompiler.dynamic.core.ledger import Ledger
from adcompiler.dynamic.core.reach import reaches_active
from adcompiler.dynamic.core.refusals import name_of, refuse
from adcompiler.objects.libraries import is_among
from adcompiler.objects.structures import is_float_leaf, is_record
from adcompiler.specialize.core.resolution import DECLINED, Step, handles, handles_any
from adcompiler_rules.callbacks import is_from_python
from adcompiler_rules.numpy import elements

_OPERATORS = {*elements.OPERATOR_OF.values(), abs} - {max, min}
_UPDATES = {getattr(operator, f"i{x.__name__}", None) for x in _OPERATORS} - {None}
_PRODUCTS = {np.dot, np.matmul, operator.matmul, np.ndarray.dot}
_REDUCTIONS = {np.ndarray.sum: np.sum, np.ndarray.prod: np.prod, np.ndarray.mean: np.mean}
_REDUCTIONS |= {np.ndarray.max: np.max, np.ndarray.min: np.min}


def _holds_objects(value: object) -> bool:
    return type(value) is np.ndarray and value.dtype == object


def _nested(values: Any) -> Iterator[Any]:
    for value in values:
        if type(value) is list or type(value) is tuple:
            yield from _nested(value)
        else:
            yield value


def _leads_to_objects(value: object) -> bool:
    """Whether NumPy would make an array of objects, given this as data or as a dtype."""
    kind = type(value)
    if is_record(kind) or kind is dict:
        return kind is dict or not (hasattr(kind, "__array__") or hasattr(kind, "__len__"))
    is_dtype = value is object or (isinstance(value, (str, np.dtype)) and value in ("O", "object"))
    return is_dtype or _holds_objects(value)


@handles(np.ndarray.tolist, np.ndarray.item, np.ndarray.__copy__)
def _take_out(ledger: Ledger, method: Any, args: Args, kwargs: Keywords) -> Any:
    return method(*args, **kwargs) if args and _holds_objects(args[0]) else DECLINED


@handles_any(Step.OBJECT_ARRAY)
def _on_objects(ledger: Ledger, function: Any, args: Args, kwargs: Keywords) -> Any:
    if not any(map(_leads_to_objects, _nested((*args, *kwargs.values())))):
        return DECLINED
    if is_among(function, elements.STORING) and isinstance(args[0], np.ndarray):
        if _holds_objects(args[0]):
            barrier.before_store(ledger, args[0], (*args[1:], *kwargs.values()))
            return _rearranged(ledger, function, args, kwargs)
        return _as_numbers(function, args, kwargs, args[0].dtype)
    if is_among(function, elements.REARRANGING):
        return _rearranged(ledger, function, args, kwargs)
    return _computed(function, args, kwargs) if any(map(_holds_objects, args)) else DECLINED


def _rearranged(ledger: Ledger, function: Any, args: Args, kwargs: Keywords) -> Any:
    """NumPy's own result, once no differentiated float has been made anew on the way."""
    stores = is_among(function, elements.STORING)
    for _ in range(2):
        given = list(_nested((*args, *kwargs.values())))
        loose = any(map(ledger.is_active, given))
        held = [x for array in given if _holds_objects(array) for x in array.flat] if loose else []
        result = function(*args, **kwargs)
        outcome = args[0] if stores else result
        if (
            type(outcome) is np.ndarray
            and outcome.dtype != object
            and function is not np.ndarray.__getitem__
        ):
            return _as_numbers(function, args, kwargs, outcome.dtype)
        known = {*map(id, given), *map(id, held)}
        made = outcome.flat if loose and _holds_objects(outcome) else ()
        if all(id(x) in known or not is_float_leaf(x) for x in made):
            return result
        args = _mapped(args, _as_objects)
    cause = f"{name_of(function)} turns differentiated numbers into an array of objects"
    refuse(cause, "store them in that array one at a time")


def _mapped(value: Any, convert: Any) -> Any:
    if type(value) is list or type(value) is tuple:
        return type(value)([_mapped(item, convert) for item in value])
    return convert(value)


def _as_objects(value: Any) -> Any:
    if type(value) is not np.ndarray or not is_float_leaf(value):
        return value
    return elements.objects(call(np.ndarray.tolist, call(np.ravel, value)), value.shape)


def _as_numbers(function: Any, args: Args, kwargs: Keywords, dtype: np.dtype[Any]) -> Any:
    if dtype.kind not in "biufc" or not any(map(_holds_objects, _nested(args))):
        return DECLINED
    args = _mapped(args, lambda x: call(elements.as_numbers, x, dtype) if _holds_objects(x) else x)
    return call(function, *args, **kwargs)


def _computed(function: Any, args: Args, kwargs: Keywords) -> Any:
    ufunc: Any = function if isinstance(function, np.ufunc) else getattr(function, "__self__", None)
    if isinstance(ufunc, np.ufunc) and ufunc in elements.OPERATOR_OF and function == ufunc.reduce:
        return call(elements.reduce_objects, elements.OPERATOR_OF[ufunc], *args, **kwargs)
    if is_among(function, _REDUCTIONS):
        return call(_REDUCTIONS[function], *args, **kwargs)
    if kwargs or (function is ufunc and len(args) != ufunc.nin):
        return DECLINED
    if is_among(function, _PRODUCTS):
        return call(elements.multiply_objects, *args)
    if is_among(function, _UPDATES) and _holds_objects(args[0]):
        return call(elements.update_objects, getattr(operator, function.__name__[1:]), *args)
    if function is ufunc and not ufunc.signature:
        function = elements.OPERATOR_OF.get(function) or elements.method_named(ufunc.__name__)
    elif not is_among(function, _OPERATORS):
        return DECLINED
    return call(elements.map_objects, function, 1, *args)


@handles_any(Step.PYTHON_UFUNC)
def _from_python_function(ledger: Ledger, ufunc: Any, args: Args, kwargs: Keywords) -> Any:
    """A ufunc made by ``np.frompyfunc`` shows its function only to the garbage collector."""
    if not is_from_python(ufunc):
        return DECLINED
    if not reaches_active(ledger, [*args, *kwargs.values(), ufunc]):
        return DECLINED
    if kwargs or len(args) != ufunc.nin:
        cause = "a function made by np.frompyfunc is followed only when given just its inputs"
        refuse(cause, "store its result yourself")
    function = next(filter(callable, gc.get_referents(ufunc)))
    return call(elements.map_objects, function, ufunc.nout, *args)


@handles(np.frompyfunc)
def _wrap(ledger: Ledger, function: Any, args: Args, kwargs: Keywords) -> Any:
    return function(*args, **kwargs)


@handles(np.nditer)
def _iterator(ledger: Ledger, _: Any, args: Args, kwargs: Keywords) -> Any:
    """Even over constants, since the program may store into them through its views."""
    definition: Any = elements.iterate_operands
    return call_dynamically(ledger, definition, args, kwargs)


@handles(np.broadcast, np.broadcast.__next__)
def _broadcast(ledger: Ledger, function: Any, args: Args, kwargs: Keywords) -> Any:
    if not reaches_active(ledger, args):
        return DECLINED
    return call(
        elements.broadcast if function is np.broadcast else elements.next_of_broadcast, *args
    )
