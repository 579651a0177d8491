"""The functions whose typing differs for a value of any rank, or says what a parameter must be."""

from __future__ import annotations

import inspect
import math
import operator
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from adcompiler.errors import SignatureNeededError
from adcompiler.ir import ops
from adcompiler.ir.nodes import FALSE, NONE, ONE, TRUE, Const, Operand
from adcompiler.ir.templates import HOLE, leaves, map_leaves
from adcompiler.ir.types import BOOL, INT, AnyRank, AnyShape, dtype_of, has_kind
from adcompiler.specialize.any_rank import mutation
from adcompiler.specialize.arrays import as_array, as_numeric
from adcompiler.specialize.context import Context
from adcompiler.specialize.library import template_of, value_of
from adcompiler.specialize.narrowing import as_integer, as_number, is_any_rank, require_rank
from adcompiler.specialize.values import (
    SliceOf,
    Tuple,
    Value,
    is_array,
    is_record,
    is_rows,
    is_scalar,
    type_if_operand,
)
from adcompiler_rules import primitives
from adcompiler_rules.registry import key_of

# As for an intrinsic. NotImplemented leaves the call to the usual typing.
Handler = Callable[..., Any]
_handlers: dict[Any, Handler] = {}
_FLATTENING = {"norm", "vector_norm", "logsumexp", "prod", "cumsum", "cumprod", "ravel", "flatten"}
_FLATTENING |= {"argmax", "argmin", "median", "count_nonzero"}


def is_involved(context: Context, args: Sequence[Value]) -> bool:
    unranked = (isinstance(type_if_operand(x), (AnyRank, AnyShape)) for x in args)
    return context.inputs.has_assumptions or any(unranked)


def call(
    context: Context, function: Any, args: Sequence[Value], kwargs: Mapping[str, Value]
) -> Any:
    """The result, or NotImplemented if the call is typed as usual."""
    if _is_for_numbers(function, args) and any(map(is_any_rank, args)):
        return context.apply(function, *(as_number(context, x) for x in args), **kwargs)
    if len(args) == 1 and not kwargs and is_any_rank(args[0]) and _flattens(function):
        return context.apply(function, _flat(context, args[0]))
    try:
        handler = _handlers[key_of(function)]
        inspect.signature(handler).bind(context, *args, **kwargs)
    except (KeyError, TypeError):
        return NotImplemented
    return handler(context, *args, **kwargs)


def _is_for_numbers(function: Any, args: Sequence[Value]) -> bool:
    known = bool, int, float, complex, round, operator.truth
    is_math = getattr(function, "__module__", None) in ("math", "cmath") and function not in (
        math.fsum,
        math.prod,
    )
    return (
        is_math or any(function is x for x in known) or (len(args) > 1 and function in (min, max))
    )


def _flattens(function: Any) -> bool:
    """Whether, given only an array, it works on the flattened elements."""
    home = getattr(getattr(function, "__objclass__", function), "__module__", None)
    return (
        str(home).startswith(("numpy", "scipy.special"))
        and getattr(function, "__name__", None) in _FLATTENING
    )


def _flat(context: Context, value: Value) -> Value:
    return context.apply(np.reshape, value, Const(-1)) if is_any_rank(value) else value


def _handles(*functions: Any, always: bool = False) -> Callable[[Handler], Handler]:
    """Unless ``always``, the handler is for calls with an argument of any rank."""

    def decorate(handler: Handler) -> Handler:
        def guarded(context: Context, *args: Value, **kwargs: Value) -> Any:
            is_due = always or any(map(is_any_rank, args))
            return handler(context, *args, **kwargs) if is_due else NotImplemented

        guarded.__signature__ = inspect.signature(handler)  # type: ignore[attr-defined]
        _handlers.update(dict.fromkeys(map(key_of, functions), guarded))
        return handler

    return decorate


def _is_shape(value: Value) -> bool:
    return isinstance(type_if_operand(value), AnyShape)


# Counts and indices


def _integers(context: Context, value: Value, may_be_array: bool = False) -> Value:
    if isinstance(value, (Tuple, SliceOf)):
        inner = may_be_array and isinstance(value, Tuple)
        return replace(value, parts=tuple(_integers(context, x, inner) for x in value.parts))
    return as_integer(context, value, may_be_array)


def _counting(function: Any, places: slice, context: Context, *args: Value, **kwargs: Value) -> Any:
    given = list(args)
    given[places] = [_integers(context, arg) for arg in args[places]]
    if function is np.linspace:
        given[:2] = [as_number(context, bound) for bound in args[:2]]
    for name in kwargs.keys() & {"num", "axis", "shape"}:
        _integers(context, kwargs[name])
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
    _handles(_function, always=True)(partial(_counting, _function, _places))


@_handles(np.arange, always=True)
def _arange(context: Context, *bounds: Value, **kwargs: Value) -> Any:
    given = [(as_integer if len(bounds) == 1 else as_number)(context, x) for x in bounds]
    return NotImplemented if given == list(bounds) else context.apply(np.arange, *given, **kwargs)


@_handles(operator.getitem, always=True)
def _getitem(context: Context, owner: Value, key: Value) -> Any:
    if is_any_rank(owner) and isinstance(key, Const) and isinstance(key.value, str):
        raise SignatureNeededError(f"a number or array has no entry {key.value!r}")
    if is_record(owner, dict):
        return NotImplemented
    if (typed := _integers(context, key, may_be_array=is_array(owner))) != key:
        return context.apply(operator.getitem, owner, typed)
    if not _is_shape(owner):
        return NotImplemented
    if not is_scalar(key, "iu"):
        raise SignatureNeededError("part of a shape depends on the rank of its array")
    return context.builder.extent(owner, int(context.static(key)))  # type: ignore[arg-type]


@_handles(operator.setitem, always=True)
def _setitem(context: Context, owner: Value, key: Value, value: Value) -> Any:
    if not (is_array(owner) or is_rows(owner) or is_record(owner, list)):
        return NotImplemented
    is_mask = is_array(key) and has_kind(key.type, "b")
    typed = key if is_mask else _integers(context, key)
    parts = typed.parts if isinstance(typed, Tuple) else (typed,)
    is_element = is_array(owner) and not is_any_rank(owner) and all(map(is_scalar, parts))
    stored = value
    if is_element and len(parts) == getattr(type_if_operand(owner), "rank", None):
        stored = as_number(context, value)
    if (typed, stored) == (key, value):
        return NotImplemented
    return context.apply(operator.setitem, owner, typed, stored)


# Shapes


@_handles(np.shape, np.ndarray.shape)
def _shape(context: Context, a: Operand) -> Value:
    return context.builder.shape_of(a)


@_handles(np.size, np.ndarray.size)
def _size(context: Context, a: Operand) -> Value:
    return context.builder.value(ops.Call([context.builder.shape_of(a)], math.prod), INT)


@_handles(len, always=True)
def _len(context: Context, value: Operand) -> Any:
    if _is_shape(value):
        raise SignatureNeededError("the length of a shape is the rank of its array")
    builder = context.builder
    return builder.extent(builder.shape_of(value), 0) if is_any_rank(value) else NotImplemented


def _compare_shapes(function: Any, context: Context, first: Value, second: Value) -> Any:
    if not (_is_shape(first) or _is_shape(second)):
        return NotImplemented
    operands: list[Operand] = []
    templates = tuple(template_of(context, x, operands) for x in (first, second))
    return context.builder.value(ops.Call(operands, function, templates), BOOL)


for _function in operator.eq, operator.ne:
    _handles(_function, always=True)(partial(_compare_shapes, _function))


@_handles(np.transpose, np.ndarray.transpose, np.ndarray.T)
def _transpose(context: Context, a: Operand) -> Value:
    return context.builder.transpose(a, (1, 0))


# Classes


@_handles(isinstance)
def _isinstance(context: Context, value: Operand, kinds: Value) -> Value:
    possible = np.ndarray, dtype_of(value.type).type, type(dtype_of(value.type).type(0).item())
    answers = {issubclass(kind, context.static(kinds)) for kind in possible}
    # A rule asks only in order to choose a spelling, and that for an array serves for a scalar.
    if len(answers) > 1 and context.follows_overrides:
        raise SignatureNeededError("this depends on whether a value is a number or an array")
    return Const(issubclass(np.ndarray, context.static(kinds)))


@_handles(type, np.isscalar)
def _class_of(context: Context, value: Value) -> Value:
    raise SignatureNeededError("this depends on whether a value is a number or an array")


@_handles(getattr)
def _getattr(context: Context, owner: Value, name: Value) -> Any:
    if not hasattr(np.ndarray, context.static(name)):
        raise SignatureNeededError(f"a number or array has no attribute {context.static(name)}")
    return NotImplemented


@_handles(min, max, math.fsum)
def _over_numbers(context: Context, items: Operand) -> Value:
    require_rank(context, items, 1)
    raise SignatureNeededError("the items of this array are not known to be numbers")


@_handles(np.array, np.asarray, always=True)
def _assemble(context: Context, items: Value, dtype: Value = NONE) -> Any:
    if not (isinstance(items, Tuple) or is_record(items, list)):
        return NotImplemented
    operands: list[Operand] = []
    nesting = template_of(context, items, operands)
    if not any(map(is_any_rank, operands)):
        return NotImplemented
    if (
        all(map(is_any_rank, operands))
        and all(x is HOLE for x in leaves(nesting))
        and dtype == NONE
    ):
        common = np.result_type(*(dtype_of(x.type) for x in operands))
        op = ops.Assemble(operands, np.array, (nesting,), {"dtype": common})
        return context.builder.value(op, AnyRank(common))
    if any(is_array(x) and not is_any_rank(x) for x in operands):
        return NotImplemented
    numbers = iter([as_number(context, x) for x in operands])  # Beside a number, so are they.
    filled = map_leaves(nesting, lambda leaf: next(numbers) if leaf is HOLE else leaf)
    return context.apply(np.array, value_of(context, filled), dtype)


# Reductions and products


def _reduce(
    function: Any,
    context: Context,
    a: Operand,
    axis: Value = NONE,
    *,
    dtype: Value = NONE,
    out: Value = NONE,
    keepdims: Value = FALSE,
    where: Value = TRUE,
) -> Any:
    given = context.static(_integers(context, axis))
    if not is_any_rank(a) or (dtype, out, where) != (NONE, NONE, TRUE):
        return NotImplemented
    axes = None if given is None else sorted(given) if np.iterable(given) else [given]
    if axes is not None and (not axes or axes[0] < 0 <= axes[-1]):
        return NotImplemented  # Which axes these are depends on the rank.
    return context.builder.reduce(function, a, axes, bool(context.static(keepdims)))


for _function in np.sum, np.max, np.min, np.any, np.all:
    _handles(_function)(partial(_reduce, _function))


def _contract(function: Any, context: Context, a: Value, b: Value) -> Value:
    return context.builder.contract(function, as_array(context, a), as_array(context, b))


for _function in np.matmul, primitives.matmul_times:
    _handles(_function)(partial(_contract, _function))


def _matmul_cotangent(function: Any, context: Context, d: Value, a: Value, b: Value) -> Value:
    operands = [as_numeric(context, x) for x in (d, a, b)]
    dtype = np.result_type(*(dtype_of(x.type) for x in operands))
    if dtype.kind == "c":
        raise SignatureNeededError("a product of complex arrays needs their ranks")
    return context.builder.value(ops.Call(operands, function, (HOLE,) * 3), AnyRank(dtype))


for _function in primitives.matmul_left, primitives.matmul_right:
    _handles(_function)(partial(_matmul_cotangent, _function))


@_handles(np.dot)
def _dot(context: Context, a: Value, b: Value) -> Value:
    if is_scalar(a) or is_scalar(b):
        return context.apply(np.multiply, a, b)
    operands = [as_array(context, a), as_array(context, b)]
    shapes: list[Operand] = list(map(context.builder.shape_of, operands))
    context.builder.emit(
        ops.Call(shapes, primitives.require_matmul, (HOLE, HOLE), returns=None, effect=True)
    )
    return context.builder.contract(np.matmul, *operands)


@_handles(np.outer)
def _outer(context: Context, a: Value, b: Value) -> Value:
    return context.apply(np.outer, _flat(context, a), _flat(context, b))


@_handles(np.diff)
def _diff(context: Context, a: Operand) -> Any:
    def part(start: Operand, stop: Operand) -> Value:
        return context.builder.index(a, (ops.ELLIPSIS, ops.Slice(start, stop)))

    if not has_kind(a.type, "iufc"):
        return NotImplemented
    return context.apply(operator.sub, part(ONE, NONE), part(NONE, Const(-1)))


for _name in "add sub mul truediv floordiv mod pow and or xor".split():
    _handles(getattr(operator, f"__i{_name}__"))(partial(mutation.in_place, _name))
