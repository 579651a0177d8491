"""Calls of NumPy and ``math`` on the user's objects that stand for numbers or arrays."""

from __future__ import annotations

import cmath
import math
import operator
from collections.abc import Mapping
from types import MethodWrapperType, WrapperDescriptorType
from typing import Any

import numpy as np

from adcompiler.dynamic.calls import Args, Keywords, call, call_special
from adcompiler.dynamic.core.ledger import Ledger
from adcompiler.dynamic.python.iteration import iterate
from adcompiler.dynamic.python.moving import as_number
from adcompiler.objects.libraries import DISPATCHER, is_among
from adcompiler.objects.structures import is_record
from adcompiler.specialize.core.resolution import DECLINED, Step, handles, handles_any
from adcompiler_rules.hooks import defines

_OPTIONS = dict.fromkeys(("reduce", "accumulate"), "axis dtype out keepdims initial where".split())
_OMITTED = {"out": None, "initial": vars(np)["_NoValue"]}
_OPERATORS = {"add": np.add, "sub": np.subtract, "mul": np.multiply, "truediv": np.true_divide}
_OPERATORS |= {"floordiv": np.floor_divide, "mod": np.remainder, "pow": np.power}
_UFUNCS: dict[Any, Any] = {getattr(operator, name): ufunc for name, ufunc in _OPERATORS.items()}
_UFUNCS[operator.matmul] = np.matmul
_CONVERTERS: dict[str, Any] = {"__float__": float, "__int__": int, "__divmod__": divmod}
_IN_PLACE = {getattr(operator, f"i{x.__name__}"): ufunc for x, ufunc in _UFUNCS.items()}

# The special methods through which each function takes a number, in order.
_REAL = "__float__", "__index__"
_CONVERSIONS: dict[Any, tuple[str, ...]] = {
    **dict.fromkeys([*filter(callable, vars(math).values()), float, np.float64, np.float32], _REAL),
    **dict.fromkeys([*filter(callable, vars(cmath).values()), complex], ("__complex__", *_REAL)),
    operator.setitem: _REAL,
}


@handles_any(Step.PROTOCOL)
def _follow_protocols(ledger: Ledger, function: Any, args: Args, kwargs: Keywords) -> Any:
    if type(function) is MethodWrapperType and isinstance(function.__self__, np.ufunc):
        return call(function.__self__, *args, **kwargs)  # An override calls the method by name.
    if type(function) is WrapperDescriptorType and args and not kwargs:
        return _by_name(ledger, function, *args)
    if function is operator.setitem and type(args[0]) is np.ndarray and type(args[1]) is str:
        return call(function, args[0][args[1]], ..., args[2])  # A field is a view.
    is_array_function = isinstance(function, (DISPATCHER, np.ufunc))
    is_operator = is_among(function, _UFUNCS) or is_among(function, _IN_PLACE)
    conversions = _CONVERSIONS[function] if is_among(function, _CONVERSIONS) else ()
    for receiver in _overriders(args):
        if (result := _override(receiver, function, args, kwargs)) is not NotImplemented:
            return result
    plain = tuple(as_number(ledger, arg) for arg in args)
    if is_array_function or is_operator or conversions:
        plain = tuple(_as_data(arg, conversions) for arg in plain)
    return DECLINED if all(map(operator.is_, plain, args)) else call(function, *plain, **kwargs)


@handles(float.__new__)
def _new_float(ledger: Ledger, _: Any, args: Args, kwargs: Keywords) -> Any:
    """An instance of a subclass has the derivative of the number that it is made from."""
    if len(args) != 2:
        return DECLINED
    number = call(float, args[1])
    return ledger.stand_in(number, float.__new__(args[0], number))


def _by_name(ledger: Ledger, method: Any, receiver: Any, *others: Any) -> Any:
    """A special method of a number or an array that is called as such, as in ``x.__add__(y)``."""
    kind, name = method.__objclass__, method.__name__
    if kind in (float, complex):
        if not all(isinstance(other, (int, float, kind)) for other in others):
            return NotImplemented
        receiver, *others = (as_number(ledger, x) for x in (receiver, *others))  # type: ignore[assignment]
    if type(receiver) not in (float, complex, np.ndarray) and not isinstance(receiver, np.generic):
        return DECLINED  # The operator would run the method of a subclass again.
    if function := getattr(operator, name, None) or _CONVERTERS.get(name):
        return call(function, receiver, *others)
    function = getattr(operator, name.replace("__r", "__", 1), None)
    return call(function, *others, receiver) if function else DECLINED


def _overriders(args: Args) -> list[Any]:
    """The user's instances among the arguments, those in a list of arrays included."""
    items = [x for arg in args for x in (arg if type(arg) in (list, tuple) else [arg])]
    return list(
        {type(x): x for x in items if is_record(type(x)) or isinstance(x, np.ndarray)}.values()
    )


def _override(receiver: Any, function: Any, args: Args, kwargs: Keywords) -> Any:
    if isinstance(function, DISPATCHER) and defines(receiver, "__array_function__"):
        kinds = tuple(type(x) for x in _overriders(args) if hasattr(x, "__array_function__"))
        return call_special(receiver, "__array_function__", function, kinds, args, kwargs)
    if is_among(function, _IN_PLACE):
        function, kwargs = _IN_PLACE[function], {"out": args[:1]}
    elif is_among(function, _UFUNCS):
        function = _UFUNCS[function]
    ufunc = function if isinstance(function, np.ufunc) else getattr(function, "__self__", None)
    if not (isinstance(ufunc, np.ufunc) and defines(receiver, "__array_ufunc__")):
        return NotImplemented
    if function is not ufunc and (names := _OPTIONS.get(function.__name__)):
        given = dict(zip(names, args[1:], strict=False)) | kwargs  # The hook gets them by name.
        args, kwargs = args[:1], {k: x for k, x in given.items() if x is not _OMITTED.get(k, ...)}
    if function is ufunc and len(args) > ufunc.nin:
        outputs = args[ufunc.nin :] + (None,) * (ufunc.nargs - len(args))
        args, kwargs = args[: ufunc.nin], {**kwargs, "out": outputs}
    elif not isinstance(kwargs.get("out", ()), tuple):
        kwargs = {**kwargs, "out": (kwargs["out"],)}
    if all(x is None for x in kwargs.get("out", ())):
        kwargs = {name: x for name, x in kwargs.items() if name != "out"}
    method = "__call__" if function is ufunc else function.__name__
    return call_special(receiver, "__array_ufunc__", ufunc, method, *args, **kwargs)


def _as_data(value: Any, conversions: tuple[str, ...]) -> Any:
    """What the library would make of an instance before it computes. Other values stay."""
    kind = type(value)
    if not is_record(kind) or defines(value, "__array_ufunc__"):
        return value
    for name in conversions:
        if defines(value, name):
            return call_special(value, name)
    if defines(value, "__array__"):
        return call_special(value, "__array__")
    is_sequence = hasattr(kind, "__getitem__") and hasattr(kind, "__len__")
    return list(iterate(value)) if is_sequence and not isinstance(value, Mapping) else value
