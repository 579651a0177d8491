"""Python's operators, and the built-in functions that stand for special methods.

Python would call the special method from C, out of the ledger's sight, so its dispatch is repeated
here. For ``a + b`` that is ``a.__add__(b)``, then ``b.__radd__(a)``, each made through ``call``.
Plain numbers and arrays skip that, and go straight to a typed region.
"""

from __future__ import annotations

import math
import operator
from functools import cache
from types import FunctionType, SimpleNamespace
from typing import Any

import numpy as np

from adcompiler.dynamic.calls import (
    Args,
    Keywords,
    bound,
    call,
    call_library,
    call_special,
    is_python,
    operate,
)
from adcompiler.dynamic.core import barrier
from adcompiler.dynamic.core.ledger import Ledger, current
from adcompiler.dynamic.cupy import device
from adcompiler.dynamic.escapes import cache_hits, rounding
from adcompiler.dynamic.ignoring import ignored_block
from adcompiler.dynamic.modes import elements
from adcompiler.dynamic.python import moving
from adcompiler.dynamic.python.foreign import with_containers
from adcompiler.dynamic.python.iteration import iterate
from adcompiler.objects.libraries import HEAP_TYPE
from adcompiler.objects.parts import INERT
from adcompiler.specialize.core.guards import ABSENT, class_attribute
from adcompiler.specialize.core.resolution import DECLINED, Step, handles
from adcompiler_rules import movers
from adcompiler_rules.hooks import compares_in_python, defines, is_generated
from adcompiler_rules.movers import Mover

_NUMERIC = int, float, complex, np.generic, np.ndarray
_SCALARS = {int, bool, float, complex, *np.sctypeDict.values()} - {np.object_, np.void}
_SEQUENCES = (*movers.SEQUENCES, str, bytes)
_LABELS = {int, bool, type(None), type, np.int64}
_LABELS_AND_TEXT = {str, *_LABELS}
_FEW = 16
_PLAIN_LOOKUPS = {dict, str, range}
_PLAIN_SEARCHES = {dict, set, frozenset}
_COMPARING = Mover(inspects=True)

# The special methods of each operator, in the order in which they are tried.
_BINARY: dict[Any, tuple[str, ...]] = {divmod: ("__divmod__", "__rdivmod__")}
for _name in "add sub mul matmul truediv floordiv mod pow lshift rshift and or xor".split():
    _BINARY[getattr(operator, f"__{_name}__")] = _methods = f"__{_name}__", f"__r{_name}__"
    _BINARY[getattr(operator, f"__i{_name}__")] = f"__i{_name}__", *_methods
_COMPARISONS = {
    getattr(operator, name): (f"__{name}__", f"__{mirror}__")
    for pair in (("lt", "gt"), ("le", "ge"), ("eq", "eq"), ("ne", "ne"))
    for name, mirror in (pair, pair[::-1])
}
_UNARY: dict[Any, tuple[str, ...]] = {
    function: (f"__{function.__name__}__",)
    for function in (
        *(abs, operator.abs, operator.neg, operator.pos, operator.invert, operator.index),
        *(len, hash, float, int, complex, round, repr, format, math.floor, math.ceil, math.trunc),
    )
}

_CONVERSIONS = len, hash, float, int, complex, operator.index, repr, format


def _is_numeric(value: object) -> bool:
    kind = type(value)
    return kind in _SCALARS or (kind is np.ndarray and not value.dtype.hasobject)  # type: ignore[attr-defined]


def binary(function: Any, left: Any, right: Any) -> Any:
    if (ledger := current()) is None:
        return function(left, right)
    if _is_numeric(left) and _is_numeric(right):
        if not (ledger.is_active(left) or ledger.is_active(right)):
            return function(left, right)
        return operate(ledger, function, (left, right))
    if type(left) in INERT and type(right) in INERT:
        return function(left, right)
    if ledger.target == "cupy" and device.are_operands(left, right):
        return device.operate(ledger, function, (left, right))
    names, tried = _BINARY[function], 0
    # Most often the left operand's own method comes first, and answers.
    if type(method := class_attribute(type(left), names[0])) is FunctionType:
        if tried := type(right) is type(left) or not issubclass(type(right), type(left)):
            if (result := call(method, left, right)) is not NotImplemented:
                return result
    for method, receiver, other in _attempts(names, left, right)[tried:]:
        if isinstance(receiver, _NUMERIC) and not is_python(method):
            if not _defers(receiver, other):
                numbers = moving.as_number(ledger, left), moving.as_number(ledger, right)
                return _on_number(ledger, function, *numbers)
        elif (result := call(bound(method, receiver), other)) is not NotImplemented:
            return result
    kinds = f"{type(left).__name__!r} and {type(right).__name__!r}"
    raise TypeError(f"unsupported operand type(s) for {function.__name__}: {kinds}")


def _on_number(ledger: Ledger, function: Any, *args: Any) -> Any:
    """An operator of a number or an array, whose other operands may be anything."""
    result = with_containers(ledger, function, args, {})
    return call_library(ledger, function, args, {}) if result is DECLINED else result


def _attempts(names: tuple[str, ...], left: Any, right: Any) -> list[tuple[Any, Any, Any]]:
    """The methods that Python would try, each with its receiver and its argument."""
    *own, mirrored = names
    attempts = [(class_attribute(type(left), name), left, right) for name in own]
    if type(right) is not type(left) or names in _COMPARISONS.values():
        method = class_attribute(type(right), mirrored)
        overrides = issubclass(type(right), type(left)) and method is not class_attribute(
            type(left), mirrored
        )
        attempts.insert(len(own) - overrides, (method, right, left))

    attempts = [x for x in attempts if x[0] is not ABSENT]
    if mirrored in ("__radd__", "__rmul__") and len(attempts) > 1:
        # To join or repeat a sequence is the last resort.
        attempts.sort(key=lambda x: isinstance(x[1], _SEQUENCES) and not is_python(x[0]))
    return attempts


def _defers(number: Any, other: Any) -> bool:
    """Whether a number or an array leaves the operation to the other operand."""
    if isinstance(other, _NUMERIC):
        return False
    if isinstance(number, np.ndarray):
        if hasattr(type(other), "__array_ufunc__"):
            return other.__array_ufunc__ is None
        return getattr(other, "__array_priority__", -1.0) > 0
    return not (isinstance(number, np.inexact) and isinstance(other, (list, tuple, range)))


def compare(function: Any, left: Any, right: Any) -> Any:
    if type(left) in _SCALARS and type(right) in _SCALARS:
        result = function(left, right)
        if not cache_hits.may_hit(left, right):
            return result
    elif (ledger := current()) is None:
        return function(left, right)
    elif _is_label(ledger, left) and _is_label(ledger, right):
        return function(left, right)
    else:
        result = _compare(ledger, function, left, right)
    return cache_hits.compared(function, (left, right), result)


def _compare(ledger: Ledger, function: Any, left: Any, right: Any) -> Any:
    if ledger.target == "cupy" and device.are_operands(left, right):
        return device.operate(ledger, function, (left, right))
    if type(left) is type(right) in (tuple, list) and compares_in_python(left):
        return _compare_items(function, left, right)
    attempts = _attempts(_COMPARISONS[function], left, right)
    if function is operator.ne and class_attribute(type(left), "__ne__") is object.__ne__:
        return not truth(compare(operator.eq, left, right))
    if not any(is_python(method) and not is_generated(method) for method, *_ in attempts):
        if function is operator.eq and class_attribute(type(left), "__eq__") is object.__eq__:
            left, right = moving.original(ledger, left), moving.original(ledger, right)
        return moving.run_mover(ledger, _COMPARING, function, (left, right), {})
    for method, receiver, other in attempts:
        method = bound(method, receiver)
        result = (
            call(method, other) if is_python(method) and not is_generated(method) else method(other)
        )
        if result is not NotImplemented:
            return result
    if function in (operator.eq, operator.ne):
        return is_same(left, right) == (function is operator.eq)
    kinds = f"{type(left).__name__!r} and {type(right).__name__!r}"
    raise TypeError(f"{function.__name__!r} not supported between instances of {kinds}")


def _compare_items(function: Any, left: Any, right: Any) -> Any:
    """Two tuples or two lists go by the first pair of items that differ."""
    for first, second in zip(left, right, strict=False):
        if first is not second and not truth(compare(operator.eq, first, second)):
            if function in (operator.eq, operator.ne):
                return function is operator.ne
            return compare(function, first, second)
    return function(len(left), len(right))


def is_same(left: Any, right: Any) -> bool:
    if left is None or right is None or (ledger := current()) is None:
        return left is right
    copies = ledger.run_state.originals
    if (
        left is not right
        and (id(left) in copies or id(right) in copies)
        and type(left) is not tuple
    ):
        if moving.original(ledger, left) is moving.original(ledger, right):
            return not cache_hits.is_to_miss(left, right)
    return left is right and not cache_hits.is_to_miss(left)


def is_in(item: Any, container: Any) -> bool:
    if (ledger := current()) is None:
        return item in container
    if _is_label(ledger, item):
        kind = type(container)
        if kind in _PLAIN_SEARCHES or (kind in (tuple, list) and _are_labels(container)):
            return item in container
    if class_attribute(type(container), "__contains__") is ABSENT:
        return any(x is item or truth(compare(operator.eq, x, item)) for x in iterate(container))
    if isinstance(container, (np.ndarray, range, str)):
        return item in container
    found = truth(call_special(container, "__contains__", item))
    return found and not cache_hits.is_to_miss(item)


def _are_labels(items: Any) -> bool:
    return len(items) <= _FEW and _LABELS_AND_TEXT.issuperset(map(type, items))


def truth(value: Any) -> bool:
    if value is True or value is False:
        return value
    if type(value).__flags__ & HEAP_TYPE:
        for name in "__bool__", "__len__":
            if (method := class_attribute(type(value), name)) is not ABSENT:
                if is_python(method):
                    value = _answering(name)(answer=call(bound(method, value)))
                break
    return bool(value)


def getitem(owner: Any, key: Any) -> Any:
    kind = type(owner)
    if kind is list or kind is tuple or (ledger := current()) is None:
        return owner[key]
    if kind is np.ndarray and (number := elements.load(ledger, owner, key)) is not DECLINED:
        return number
    if kind in _PLAIN_LOOKUPS and _is_label(ledger, key):
        return owner[key]
    if isinstance(owner, type) and not defines(owner, "__getitem__"):
        hook = getattr(owner, "__class_getitem__", None)
        return call(hook, key) if is_python(hook) else operator.getitem(owner, key)  # type: ignore[call-overload]
    if _is_numeric(owner):
        if ledger.target == "cupy" and device.is_key(key):
            return device.operate(ledger, operator.getitem, (owner, key))
        if not ledger.is_active(owner) or _is_view(owner, key):
            return owner[key]
        if type(key) is int:
            return operate(ledger, operator.getitem, (owner, key))
        return _on_number(ledger, operator.getitem, owner, key)
    if class_attribute(kind, "__getitem__") is ABSENT:
        return owner[key]  # Python raises the error.
    return call_special(owner, "__getitem__", key)


def _is_label(ledger: Ledger, value: Any) -> bool:
    """Whether it hashes and compares with no Python code, and stands for no active value."""
    if (kind := type(value)) is str:
        return not ledger.run_state.made_text
    if kind is tuple:
        return all([_is_label(ledger, part) for part in value])  # noqa: C419
    return kind in _LABELS and not (kind is int and cache_hits.is_key(ledger, value))


def _is_view(array: Any, key: Any) -> bool:
    """Whether the key is basic and leaves an array, which is then a view."""
    if type(key) is str:  # A field of a structured array.
        return type(array) is np.ndarray
    items = key if type(key) is tuple else (key,)
    indices = sum(type(item) is int or isinstance(item, np.integer) for item in items)
    others = sum(type(item) is slice or item is None or item is ... for item in items)
    is_basic = type(array) is np.ndarray and indices + others == len(items)
    return is_basic and bool(others or indices < array.ndim)


@handles(dict.__getitem__, dict.get)
def _lookup(ledger: Ledger, method: Any, args: Args, kwargs: Keywords) -> Any:
    owner, key, *default = args
    if type(owner) is dict and _is_label(ledger, key):
        return method(*args, **kwargs)
    is_missed = (
        cache_hits.is_key(ledger, key)
        and call(dict.__contains__, owner, key)
        and cache_hits.is_to_miss(key)
    )
    if method is dict.get:
        return [*default, None][0] if is_missed else DECLINED
    if hasattr(type(owner), "__missing__"):
        if is_missed or not call(dict.__contains__, owner, key):
            return call_special(owner, "__missing__", key)
    elif is_missed:
        raise KeyError(key)
    return DECLINED


def set_item(value: Any, owner: Any, key: Any) -> None:
    """``owner[key] = value``, with the operands in the order in which Python evaluates them."""
    kind = type(owner)
    if (ledger := current()) is None:
        owner[key] = value
        if (block := ignored_block()) is not None:
            block.forget(owner, key)
    elif (kind is list and type(key) is int) or (kind is dict and _is_label(ledger, key)):
        barrier.before_store(ledger, owner, (value,))
        owner[key] = value
    elif kind is np.ndarray and elements.store(ledger, owner, key, value):
        pass
    elif _is_numeric(owner) or not hasattr(kind, "__setitem__"):
        _on_number(ledger, operator.setitem, owner, key, value)
    else:
        call_special(owner, "__setitem__", key, value)


class Items:
    """Stands for an owner in a target that Python itself assigns or deletes."""

    __slots__ = ("_owner",)

    def __init__(self, owner: Any) -> None:
        self._owner = owner

    def __setitem__(self, key: Any, value: Any) -> None:
        set_item(value, self._owner, key)

    def __delitem__(self, key: Any) -> None:
        call_special(self._owner, "__delitem__", key)


_FUNCTIONAL: dict[Any, Any] = {
    operator.getitem: getitem,
    operator.setitem: lambda owner, key, value: set_item(value, owner, key),
    operator.delitem: lambda owner, key: Items(owner).__delitem__(key),
    operator.contains: lambda container, item: is_in(item, container),
    operator.is_: is_same,
    operator.truth: truth,
    operator.not_: lambda value: not truth(value),
    bool: lambda value=False: truth(value),
}


@handles(*_FUNCTIONAL, *_BINARY, *_COMPARISONS)
def _operator(ledger: Ledger, function: Any, args: Args, kwargs: Keywords) -> Any:
    if function in _FUNCTIONAL:
        return _FUNCTIONAL[function](*args, **kwargs)
    return (binary if function in _BINARY else compare)(function, *args, **kwargs)


@handles(*_UNARY)
def _special(ledger: Ledger, function: Any, args: Args, kwargs: Keywords) -> Any:
    if not args or not (type(args[0]).__flags__ & HEAP_TYPE or function is hash):
        return DECLINED
    (name,) = _UNARY[function]
    method = class_attribute(type(args[0]), name)
    if is_python(method) and not is_generated(method):
        rest = args[1:] or ([""] if function is format else [])
        result = call(bound(method, args[0]), *rest, **kwargs)
        if function not in _CONVERSIONS:
            return result
        if function in (float, complex) and isinstance(result, function):
            return call(function, result)
        # Python checks and converts the result: `hash` reduces it, and `len` must not be negative.
        return function(_answering(name)(answer=result), *rest, **kwargs)
    if function is hash and not isinstance(args[0], (*_NUMERIC, tuple, frozenset)):
        return hash(moving.original(ledger, args[0]))
    return DECLINED


@cache
def _answering(name: str) -> type:
    """A class whose special method ``name`` gives the instance's ``answer``."""
    return type("object", (SimpleNamespace,), {name: lambda self, *_: self.answer})


@handles(*(cache_hits.EQUALITIES | cache_hits.INEQUALITIES) - _COMPARISONS.keys())
def _test_equality(ledger: Ledger, function: Any, args: Args, kwargs: Keywords) -> Any:
    if args and type(args[0]) is np.ndarray and args[0].dtype == bool:
        return DECLINED
    result = with_containers(ledger, function, args, kwargs)
    result = call_library(ledger, function, args, kwargs) if result is DECLINED else result
    return cache_hits.compared(function, args[:2], result)


@handles(int, np.round, np.around, np.fix, np.floor, np.ceil, np.trunc, np.rint, step=Step.CHECK)
def _round(ledger: Ledger, function: Any, args: Args, kwargs: Keywords) -> Any:
    """These run with no region, which is where other kinds of rounding are checked."""
    if args and ledger.is_active(args[0]):
        digits = args[1] if args[1:] else kwargs.get("decimals")
        rounding.refuse_if_whole(args[0], digits if isinstance(digits, (int, np.integer)) else 0)
    return DECLINED


@handles(id)
def _identity(ledger: Ledger, _: Any, args: Args, kwargs: Keywords) -> Any:
    shared = ledger.run_state.shares_instances and len(args) == 1 and type(args[0]) is not tuple
    return id(moving.original(ledger, args[0])) if shared else id(*args, **kwargs)
