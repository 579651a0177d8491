"""Python's operators and conversions, on numbers, arrays, sequences and instances."""

from __future__ import annotations

import operator
from contextlib import suppress
from functools import partial, reduce
from typing import Any

import numpy as np

from adcompiler.errors import UntypableError
from adcompiler.ir.nodes import FALSE, NONE, TRUE, ZERO, Const, Operand
from adcompiler.ir.types import BOOL, FLOAT, INT, Opaque, Scalar, has_kind, rank_of
from adcompiler.specialize.core import control
from adcompiler.specialize.core.classes import is_plain_class
from adcompiler.specialize.core.context import Context
from adcompiler.specialize.core.guards import class_attribute
from adcompiler.specialize.core.intrinsics import intrinsic
from adcompiler.specialize.core.values import (
    Bound,
    Closure,
    DictView,
    MaybeNone,
    Range,
    Record,
    Tuple,
    Value,
    as_integer,
    classes_of,
    constant,
    describe,
    is_array,
    is_numeric,
    is_outside_set,
    is_record,
    is_rows,
    is_scalar,
    opaque_class,
    type_if_operand,
)
from adcompiler.specialize.datamodel.attributes import is_instance, require_foldable, special
from adcompiler.specialize.datamodel.identity import compared_labels
from adcompiler.specialize.datamodel.iteration import for_each, unpack
from adcompiler.specialize.numpy.arrays import as_numeric
from adcompiler.specialize.numpy.indexing import require_castable, store_result
from adcompiler.specialize.numpy.library import elementwise
from adcompiler.specialize.numpy.plain import text
from adcompiler.specialize.python import dicts
from adcompiler.specialize.python.powers import power
from adcompiler_rules.polyfills import PolyfillClass
from adcompiler_rules.stdlib.builtins import lists

_ARITHMETIC = "add sub mul truediv floordiv mod pow matmul and or xor lshift rshift".split()
_MIRRORED = {"lt": "gt", "le": "ge", "gt": "lt", "ge": "le", "eq": "eq", "ne": "ne"}
_DECLINED = Const(NotImplemented)


def _function(name: str) -> Any:
    return getattr(operator, f"__{name}__")


def _is_list(value: Value) -> bool:
    return is_record(value, list) or is_rows(value)


def _outranks_arrays(kind: Any) -> bool:
    """Whether an array leaves an operator to an instance, as it does to a sparse matrix."""
    if hasattr(kind, "__array_ufunc__"):
        return kind.__array_ufunc__ is None
    priority = getattr(kind, "__array_priority__", None)
    return isinstance(priority, (int, float)) and priority > 0


def _overloaded(context: Context, name: str, left: Value, right: Value) -> Value | None:
    mirrored = f"__{_MIRRORED.get(name, 'r' + name)}__"
    attempts = [(left, f"__{name}__", right), (right, mirrored, left)]
    if is_instance(left) and is_instance(right):
        (base,), (kind,) = classes_of(left), classes_of(right)
        overrides = class_attribute(kind, mirrored) is not class_attribute(base, mirrored)
        if kind is base and name not in _MIRRORED:
            del attempts[1]
        elif kind is not base and issubclass(kind, base) and (overrides or name in _MIRRORED):
            attempts.reverse()
    elif is_array(left) and not _outranks_arrays(classes_of(right)[0]):
        raise UntypableError("NumPy applies an operator to an object element by element")
    for receiver, method, other in attempts:
        if (found := special(context, receiver, method)) is not None:
            if (result := context.call(found, [other], {})) != _DECLINED:
                return result
        elif name == "ne" and isinstance(receiver, Record):  # object.__ne__ inverts __eq__.
            if (found := special(context, receiver, "__eq__")) is not None:
                if (result := context.call(found, [other], {})) != _DECLINED:
                    return context.apply(operator.not_, result)
    return None


def _binary(name: str, context: Context, left: Value, right: Value) -> Value:
    function = _function(name)
    if isinstance(optional := left if isinstance(left, MaybeNone) else right, MaybeNone):

        def given(value: Value) -> Value:
            return context.apply(function, *(value if x is optional else x for x in (left, right)))

        inner, is_present = optional.parts
        arms = partial(given, inner), partial(given, NONE)
        return control.branch(context, context.compute(bool, is_present), *arms)
    if is_numeric(left) or is_numeric(right):
        left, right = as_integer(left), as_integer(right)
    if is_instance(left) or is_instance(right):
        if (result := _overloaded(context, name, left, right)) is not None:
            return result
    arrays = is_array(left) or is_array(right)
    if (is_numeric(left) and is_numeric(right)) or (arrays and Const(None) not in (left, right)):
        if name == "matmul":
            return context.apply(np.matmul, left, right)
        if name == "pow":
            return power(context, left, right)
        return elementwise(context, function, left, right)
    if isinstance(left, Const) and isinstance(right, Const):
        require_foldable(context, left.value, f"__{name}__", "__eq__")
        require_foldable(context, right.value, f"__{_MIRRORED.get(name, 'r' + name)}__", "__eq__")
        try:
            return constant(function(left.value, right.value))
        except Exception as error:
            raise UntypableError(str(error)) from None
    if name in ("add", "mod") and classes_of(left) == (str,):
        return text(context, function, left, right)
    if name in ("eq", "ne"):
        equal = _equal(context, left, right)
        return equal if name == "eq" else context.apply(operator.not_, equal)
    if name in _MIRRORED and classes_of(left) == (str,):
        if (order := compared_labels(context, function, left, right)) is not None:
            return order
    if name in _MIRRORED and isinstance(left, Tuple) and isinstance(right, Tuple):
        return context.apply(lists.compared, Const(function), left, right)
    if name == "mul" and is_scalar(left, "iu"):
        left, right = right, left
    if name == "or" and is_record(left, dict) and is_record(right, dict):
        context.apply(dict.update, merged := context.apply(dict, left), right)
        return merged
    if name == "add" and isinstance(left, Tuple) and isinstance(right, Tuple):
        return Tuple(left.parts + right.parts)
    if name == "mul" and isinstance(left, Tuple) and is_scalar(right, "iu"):
        return Tuple(left.parts * context.static(right))
    if _is_list(left) and (_is_list(right) if name == "add" else name == "mul"):
        result = context.new_list([])
        extend = partial(context.apply, list.extend, result)
        if name == "add":
            extend(left)
            extend(right)
        else:
            for_each(context, context.apply(range, right), lambda _: extend(left))
        return result
    raise UntypableError(f"{name} of {describe(left)} and {describe(right)} runs dynamically")


def _equal(context: Context, left: Value, right: Value) -> Value:
    if (same_label := compared_labels(context, operator.eq, left, right)) is not None:
        return same_label
    if is_record(left, dict) and is_record(right, dict):
        items, others = context.entries(left), context.entries(right)
        if items.keys() != others.keys():
            return FALSE
        left, right = (Tuple(tuple(x[key] for key in items)) for x in (items, others))
    both_lists = is_record(left, list) and is_record(right, list)
    if both_lists or (isinstance(left, Tuple) and isinstance(right, Tuple)):
        first, second = context.items(left), context.items(right)
        if len(first) != len(second):
            return FALSE
        same = [_same_item(context, *pair) for pair in zip(first, second, strict=True)]
        return reduce(partial(context.compute, operator.and_), same) if same else TRUE
    if all(isinstance(x, Record) and is_plain_class(x.kind) for x in (left, right)):
        if not any(issubclass(classes_of(x)[0], PolyfillClass) for x in (left, right)):
            return context.apply(operator.is_, left, right)  # Their own methods have declined.
    for one, other in (left, right), (right, left):
        is_word = isinstance(one, Const) and isinstance(one.value, (str, type(None)))
        if is_word and (is_scalar(other) or isinstance(other, (Tuple, Record))):
            return FALSE
        if isinstance(one, Tuple) and is_scalar(other) and other.type in (INT, FLOAT):
            return FALSE
    raise UntypableError(f"{describe(left)} and {describe(right)} are compared at run time")


def _same_item(context: Context, first: Value, second: Value) -> Operand:
    if first is second:
        return TRUE
    return context.compute(bool, context.apply(operator.eq, first, second))


def _in_place(name: str, context: Context, left: Value, right: Value) -> Value:
    if (method := special(context, left, f"__i{name}__")) is not None:
        if (result := context.call(method, [right], {})) != _DECLINED:
            return result
    if _is_list(left) and name == "add":
        if is_numeric(right) or special(context, right, "__radd__") is not None:
            return _binary(name, context, left, right)  # A list extends itself only as a fallback.
        context.apply(list.extend, left, right)
        return left
    if name == "or" and is_record(left, dict):
        context.apply(dict.update, left, right)
        return left
    is_polyfill = isinstance(left, Record) and issubclass(left.kind, PolyfillClass)
    if _is_list(left) or is_record(left, dict) or is_polyfill:
        raise UntypableError(f"i{name} of a container runs dynamically")
    if not is_instance(left) and hasattr(opaque_class(left), f"__i{name}__"):
        raise UntypableError(f"a {describe(left)} is changed in place")
    if not is_array(left):
        is_opaque = opaque_class(left) or opaque_class(right)  # It may then be left as Python.
        binary = partial(context.call_unmarked, _function(name))
        return binary(left, right) if is_opaque else _binary(name, context, left, right)
    value = as_numeric(context, right)
    if name in ("add", "sub") and has_kind(left.type, "iufc"):
        require_castable(left, operator.add, value)
        context.builder.accumulate(left, (), value, subtract=name == "sub")
    else:
        store_result(context, left, context.compute(_function(name), left, value))
    return left


def _unary(name: str, function: Any, context: Context, value: Value) -> Value:
    if (method := special(context, value, f"__{name}__")) is not None:
        return context.call(method, [], {})
    if not is_numeric(value):
        raise UntypableError(f"{name} of {describe(value)} runs dynamically")
    return elementwise(context, function, value)


for _name in *_ARITHMETIC, *_MIRRORED:
    intrinsic(_function(_name))(partial(_binary, _name))
for _name in _ARITHMETIC:
    intrinsic(_function("i" + _name))(partial(_in_place, _name))
for _name in "neg", "pos", "invert":
    intrinsic(_function(_name))(partial(_unary, _name, _function(_name)))
intrinsic(abs, operator.abs)(partial(_unary, "abs", abs))
intrinsic(pow)(partial(_binary, "pow"))


@intrinsic(divmod)
def _divmod(context: Context, left: Value, right: Value) -> Value:
    return Tuple(tuple(context.compute(f, left, right) for f in (operator.floordiv, operator.mod)))


@intrinsic(operator.truth)
def _truth(context: Context, value: Value) -> Value:
    if isinstance(value, Const):
        require_foldable(context, value.value, "__bool__", "__len__")
        return Const(bool(value.value))
    if isinstance(value, MaybeNone):
        inner, is_present = value.parts
        truth = partial(context.apply, bool, inner)
        return control.branch(context, context.compute(bool, is_present), truth, lambda: FALSE)
    if is_scalar(value, "b"):
        return value
    if type_if_operand(value) == Opaque(str):
        return context.apply(operator.ne, value, Const(""))
    if is_numeric(value):
        return elementwise(context, bool, _single(context, value))
    if (method := special(context, value, "__bool__")) is not None:
        return context.apply(operator.truth, context.call(method, [], {}))
    sized = isinstance(value, (Tuple, Range, DictView)) or _is_list(value) or is_record(value, dict)
    if sized or is_outside_set(value) or special(context, value, "__len__") is not None:
        return context.apply(operator.gt, context.apply(len, value), ZERO)
    if isinstance(value, (Record, Closure, Bound)) or (
        is_instance(value) and not hasattr(classes_of(value)[0], "__len__")
    ):
        return TRUE
    raise UntypableError(f"the truth of {describe(value)} is known only at run time")


def _single(context: Context, value: Operand) -> Operand:
    """A number, or the one element of an array of rank 0."""
    if rank_of(value.type):
        raise UntypableError("an array is used as a single number")
    return context.builder.index(value, ()) if is_array(value) else value


@intrinsic(bool)
def _bool(context: Context, value: Value) -> Value:
    truth = context.compute(operator.truth, value)
    return truth if truth.type == BOOL else elementwise(context, bool, truth)


@intrinsic(operator.not_)
def _not(context: Context, value: Value) -> Value:
    return elementwise(context, operator.not_, context.apply(operator.truth, value))


def _convert(kind: type, exact: Scalar, context: Context, value: Value = ZERO) -> Value:
    if (method := special(context, value, f"__{kind.__name__}__")) is not None:
        return context.call(method, [], {})
    if isinstance(value, Const) and value.value in ("inf", "-inf", "nan") and kind is float:
        return Const(float(value.value))
    # Any other float may have been printed from an active value, which only the ledger knows.
    if isinstance(value, Const) and isinstance(value.value, str) and kind is int:
        with suppress(ValueError):
            return Const(int(value.value))
    if not is_numeric(value := as_integer(value)):
        raise UntypableError(f"{kind.__name__} of {describe(value)} runs dynamically")
    return value if value.type == exact else elementwise(context, kind, _single(context, value))


intrinsic(float)(partial(_convert, float, FLOAT))
intrinsic(int)(partial(_convert, int, INT))


@intrinsic(operator.contains)
def _contains(context: Context, container: Value, item: Value) -> Value:
    if (method := special(context, container, "__contains__")) is not None:
        return context.apply(bool, context.call(method, [item], {}))
    if is_record(container, dict) or is_outside_set(container):
        return dicts.contains(context, container, item)
    if isinstance(container, Const) and isinstance(container.value, (str, frozenset)):
        return Const(context.static(item) in container.value)
    if is_array(container) and is_scalar(item):
        return context.apply(
            bool, context.apply(np.any, elementwise(context, operator.eq, container, item))
        )
    if is_array(container):
        raise UntypableError("membership in an array runs dynamically")
    if is_rows(container) and (is_scalar(item) or isinstance(item, Record)):
        return context.apply(lists.holds, container, item)
    found: Operand = FALSE
    for member in unpack(context, container):
        test = partial(_same_item, context, member, item)
        found = context.compute(bool, control.branch(context, found, lambda: TRUE, test))
    return found
