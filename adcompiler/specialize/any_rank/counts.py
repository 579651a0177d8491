"""Uses that show a parameter to be an integer: counts, extents and indices."""

from __future__ import annotations

import operator
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from adcompiler.errors import SignatureNeededError
from adcompiler.ir.nodes import Const
from adcompiler.ir.types import has_kind
from adcompiler.specialize.any_rank.handlers import handles, is_shape
from adcompiler.specialize.core.context import Context
from adcompiler.specialize.core.narrowing import as_integer, as_number, is_any_rank
from adcompiler.specialize.core.values import (
    SliceOf,
    Tuple,
    Value,
    is_array,
    is_record,
    is_rows,
    is_scalar,
    type_if_operand,
)


def integers(context: Context, value: Value, may_be_array: bool = False) -> Value:
    if isinstance(value, (Tuple, SliceOf)):
        inner = may_be_array and isinstance(value, Tuple)
        return replace(value, parts=tuple(integers(context, x, inner) for x in value.parts))
    return as_integer(context, value, may_be_array)


def _counting(function: Any, places: slice, context: Context, *args: Value, **kwargs: Value) -> Any:
    given = list(args)
    given[places] = [integers(context, arg) for arg in args[places]]
    if function is np.linspace:
        given[:2] = [as_number(context, bound) for bound in args[:2]]
    for name in kwargs.keys() & {"num", "axis", "shape"}:
        integers(context, kwargs[name])
    return NotImplemented if given == list(args) else context.apply(function, *given, **kwargs)


# The positional arguments of each that are integers, or tuples of them.
_COUNTS: dict[Any, slice] = {
    **dict.fromkeys([range, operator.index], slice(None)),
    **dict.fromkeys([np.zeros, np.ones, np.empty, np.full, np.eye, np.identity], slice(0, 1)),
    np.ndarray.reshape: slice(1, None),
    np.reshape: slice(1, 2),
    np.linspace: slice(2, 3),
}
for _function, _places in _COUNTS.items():
    handles(_function, always=True)(partial(_counting, _function, _places))


@handles(np.arange, always=True)
def _arange(context: Context, *bounds: Value, **kwargs: Value) -> Any:
    given = [(as_integer if len(bounds) == 1 else as_number)(context, x) for x in bounds]
    return NotImplemented if given == list(bounds) else context.apply(np.arange, *given, **kwargs)


@handles(operator.getitem, always=True)
def _getitem(context: Context, owner: Value, key: Value) -> Any:
    if is_any_rank(owner) and isinstance(key, Const) and isinstance(key.value, str):
        raise SignatureNeededError(f"a number or array has no entry {key.value!r}")
    if is_record(owner, dict):
        return NotImplemented
    if (typed := integers(context, key, may_be_array=is_array(owner))) != key:
        return context.apply(operator.getitem, owner, typed)
    if not is_shape(owner):
        return NotImplemented
    if not is_scalar(key, "iu"):
        raise SignatureNeededError("part of a shape depends on the rank of its array")
    return context.builder.extent(owner, int(context.static(key)))  # type: ignore[arg-type]


@handles(operator.setitem, always=True)
def _setitem(context: Context, owner: Value, key: Value, value: Value) -> Any:
    if not (is_array(owner) or is_rows(owner) or is_record(owner, list)):
        return NotImplemented
    is_mask = is_array(key) and has_kind(key.type, "b")
    typed = key if is_mask else integers(context, key)
    parts = typed.parts if isinstance(typed, Tuple) else (typed,)
    is_element = is_array(owner) and not is_any_rank(owner) and all(map(is_scalar, parts))
    stored = value
    if is_element and len(parts) == getattr(type_if_operand(owner), "rank", None):
        stored = as_number(context, value)
    if (typed, stored) == (key, value):
        return NotImplemented
    return context.apply(operator.setitem, owner, typed, stored)
