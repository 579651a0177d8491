"""The functions of arrays that mean the same at every rank."""

from __future__ import annotations

import math
import operator
from functools import partial
from typing import Any

import numpy as np

from adcompiler.errors import SignatureNeededError
from adcompiler.ir import ops
from adcompiler.ir.nodes import FALSE, NONE, ONE, TRUE, ZERO, Const, Operand
from adcompiler.ir.templates import HOLE, leaves, map_leaves
from adcompiler.ir.types import BOOL, INT, AnyRank, dtype_of, has_kind
from adcompiler.specialize.any_rank import mutation
from adcompiler.specialize.any_rank.counts import integers
from adcompiler.specialize.any_rank.handlers import flat, handles, is_shape
from adcompiler.specialize.core.context import Context
from adcompiler.specialize.core.narrowing import as_number, is_any_rank, require_rank
from adcompiler.specialize.core.values import Tuple, Value, is_array, is_record, is_scalar
from adcompiler.specialize.numpy.arrays import as_array, as_numeric
from adcompiler.specialize.numpy.library import template_of, value_of
from adcompiler_rules import primitives

# Shapes


@handles(np.shape, np.ndarray.shape)
def _shape(context: Context, a: Operand) -> Value:
    return context.builder.shape_of(a)


@handles(np.size, np.ndarray.size)
def _size(context: Context, a: Operand) -> Value:
    return context.builder.value(ops.Call([context.builder.shape_of(a)], math.prod), INT)


@handles(len, always=True)
def _len(context: Context, value: Operand) -> Any:
    if is_shape(value):
        raise SignatureNeededError("the length of a shape is the rank of its array")
    builder = context.builder
    return builder.extent(builder.shape_of(value), 0) if is_any_rank(value) else NotImplemented


def _compare_shapes(function: Any, context: Context, first: Value, second: Value) -> Any:
    if not (is_shape(first) or is_shape(second)):
        return NotImplemented
    operands: list[Operand] = []
    templates = tuple(template_of(context, x, operands) for x in (first, second))
    return context.builder.value(ops.Call(operands, function, templates), BOOL)


_function: Any
for _function in operator.eq, operator.ne:
    handles(_function, always=True)(partial(_compare_shapes, _function))


@handles(np.transpose, np.ndarray.transpose, np.ndarray.T)
def _transpose(context: Context, a: Operand) -> Value:
    return context.builder.transpose(a, (1, 0))


# Classes


@handles(isinstance)
def _isinstance(context: Context, value: Operand, kinds: Value) -> Value:
    possible = np.ndarray, dtype_of(value.type).type, type(dtype_of(value.type).type(0).item())
    answers = {issubclass(kind, context.static(kinds)) for kind in possible}
    # A rule asks only in order to choose a spelling, and that for an array serves for a scalar.
    if len(answers) > 1 and context.follows_overrides:
        raise SignatureNeededError("this depends on whether a value is a number or an array")
    return Const(issubclass(np.ndarray, context.static(kinds)))


@handles(type, np.isscalar)
def _class_of(context: Context, value: Value) -> Value:
    raise SignatureNeededError("this depends on whether a value is a number or an array")


@handles(getattr)
def _getattr(context: Context, owner: Value, name: Value) -> Any:
    if not hasattr(np.ndarray, context.static(name)):
        raise SignatureNeededError(f"a number or array has no attribute {context.static(name)}")
    return NotImplemented


@handles(min, max, math.fsum)
def _over_numbers(context: Context, items: Operand) -> Value:
    require_rank(context, items, 1)
    raise SignatureNeededError("the items of this array are not known to be numbers")


@handles(np.array, np.asarray, always=True)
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
    given = context.static(integers(context, axis))
    if not is_any_rank(a) or (dtype, out, where) != (NONE, NONE, TRUE):
        return NotImplemented
    axes = None if given is None else sorted(given) if np.iterable(given) else [given]
    if axes is not None and (not axes or axes[0] < 0 <= axes[-1]):
        return NotImplemented  # Which axes these are depends on the rank.
    return context.builder.reduce(function, a, axes, bool(context.static(keepdims)))


for _function in np.sum, np.max, np.min, np.any, np.all:
    handles(_function)(partial(_reduce, _function))


def _contract(function: Any, context: Context, a: Value, b: Value) -> Value:
    return context.builder.contract(function, as_array(context, a), as_array(context, b))


for _function in np.matmul, primitives.matmul_times:
    handles(_function)(partial(_contract, _function))


def _matmul_cotangent(function: Any, context: Context, d: Value, a: Value, b: Value) -> Value:
    operands = [as_numeric(context, x) for x in (d, a, b)]
    dtype = np.result_type(*(dtype_of(x.type) for x in operands))
    if dtype.kind == "c":
        raise SignatureNeededError("a product of complex arrays needs their ranks")
    return context.builder.value(ops.Call(operands, function, (HOLE,) * 3), AnyRank(dtype))


for _function in primitives.matmul_left, primitives.matmul_right:
    handles(_function)(partial(_matmul_cotangent, _function))


@handles(np.dot)
def _dot(context: Context, a: Value, b: Value) -> Value:
    if is_scalar(a) or is_scalar(b):
        return context.apply(np.multiply, a, b)
    operands = [as_array(context, a), as_array(context, b)]
    shapes: list[Operand] = list(map(context.builder.shape_of, operands))
    context.builder.emit(
        ops.Call(shapes, primitives.require_matmul, (HOLE, HOLE), returns=None, effect=True)
    )
    return context.builder.contract(np.matmul, *operands)


@handles(np.outer)
def _outer(context: Context, a: Value, b: Value) -> Value:
    return context.apply(np.outer, flat(context, a), flat(context, b))


@handles(np.concatenate, always=True)
def _concatenate(context: Context, arrays: Value, axis: Value = ZERO) -> Any:
    if not (isinstance(arrays, Tuple) or is_record(arrays, list)):
        return NotImplemented
    if not any(map(is_any_rank, items := context.items(arrays))):
        return NotImplemented
    if (index := context.static(axis)) is None or index < 0:
        return NotImplemented
    parts = [as_array(context, item) for item in items]
    op = ops.Concatenate(parts, np.concatenate, ([HOLE] * len(parts),), {"axis": index})
    return context.builder.value(op, AnyRank(np.result_type(*(dtype_of(x.type) for x in parts))))


@handles(np.roll)
def _roll(context: Context, a: Operand, shift: Value) -> Value:
    rolled = context.apply(np.roll, flat(context, a), integers(context, shift))
    return context.apply(np.reshape, rolled, context.apply(np.shape, a))


@handles(np.diff)
def _diff(context: Context, a: Operand) -> Any:
    def part(start: Operand, stop: Operand) -> Value:
        return context.builder.index(a, (ops.ELLIPSIS, ops.Slice(start, stop)))

    if not has_kind(a.type, "iufc"):
        return NotImplemented
    return context.apply(operator.sub, part(ONE, NONE), part(NONE, Const(-1)))


for _name in "add sub mul truediv floordiv mod pow and or xor".split():
    handles(getattr(operator, f"__i{_name}__"))(partial(mutation.in_place, _name))
