"""Reads and writes of arrays by key."""

from __future__ import annotations

import operator
from functools import partial
from typing import Any

import numpy as np

from adcompiler.errors import UntypableError
from adcompiler.ir import ops
from adcompiler.ir.builder import array_type
from adcompiler.ir.inference import exact_map_type, index_type
from adcompiler.ir.nodes import NONE, Const, Operand
from adcompiler.ir.types import dtype_of, has_axes, has_kind, is_unranked, members_of, rank_of
from adcompiler.specialize.core.context import Context
from adcompiler.specialize.core.intrinsics import intrinsic
from adcompiler.specialize.core.values import (
    Record,
    SliceOf,
    Tuple,
    Value,
    as_integer,
    describe,
    is_array,
    is_operand,
    is_record,
    is_scalar,
)
from adcompiler.specialize.numpy.arrays import as_numeric
from adcompiler_rules.stdlib.builtins.tuples import LongTuple


def _item(context: Context, part: Value) -> Operand | ops.Slice | None:
    if part == NONE:
        return None
    if isinstance(part, SliceOf):
        given = map(as_integer, part.parts)
        bounds = [x for x in given if is_scalar(x, "iu") or (isinstance(x, Const) and x == NONE)]
        if len(bounds) < 3:
            raise UntypableError("the bounds of a slice are not integers")
        return ops.Slice(*bounds)
    index = as_numeric(context, part)
    if _is_boxed_integer(index):
        return context.builder.index(index, ())
    if is_scalar(index, "iu") or (has_axes(index.type) and has_kind(index.type, "biu")):
        return index
    raise UntypableError(f"an array is indexed by {describe(part)}")


def _is_boxed_integer(index: Value) -> bool:
    """An array of rank 0 indexes as its integer does, but what it selects is a copy."""
    return is_array(index) and not has_axes(index.type) and has_kind(index.type, "iu")


def _axes_taken(item: Operand | ops.Slice | None) -> int:
    if item is None or isinstance(item, ops.Slice):
        return int(item is not None)
    return rank_of(item.type) if has_kind(item.type, "b") else 1


def array_key(context: Context, array: Operand, key: Value) -> tuple[ops.Key, bool]:
    """The key with any ellipsis written out, and whether it had one."""
    if is_record(key, LongTuple) or (isinstance(key, Record) and issubclass(key.kind, tuple)):
        raise context.not_known("the number of indices")
    parts = key.parts if isinstance(key, Tuple) else (key,)
    items = [_item(context, part) for part in parts if part != ops.ELLIPSIS]
    if len(parts) - len(items) > 1:
        raise UntypableError("an index has two ellipses")
    if ops.ELLIPSIS in parts and is_unranked(array.type):
        items.insert(parts.index(ops.ELLIPSIS), ops.ELLIPSIS)
    elif ops.ELLIPSIS in parts[:-1]:
        skipped = rank_of(array.type) - sum(map(_axes_taken, items))
        if not skipped and parts[0] != ops.ELLIPSIS and ops.is_advanced(tuple(items)):
            raise UntypableError("an empty ellipsis separates index arrays")
        place = parts.index(ops.ELLIPSIS)
        items[place:place] = [ops.Slice()] * skipped
    return tuple(items), ops.ELLIPSIS in parts


def _with_mask_axis(context: Context, array: Operand, key: Value) -> tuple[Operand, Value]:
    """A mask of rank 0, as in ``x[x < 0]`` for a number x, selects along a new axis."""
    if not (is_operand(key) and has_kind(key.type, "b")) or has_axes(key.type):
        return array, key
    return context.builder.view(array, (None,)), as_numeric(context, Tuple((key,)))


def load(context: Context, array: Operand, key: Value) -> Operand:
    array, key = _with_mask_axis(context, array, key)
    items, always_view = array_key(context, array, key)
    if ops.is_advanced(items):
        return context.builder.index(array, items)
    part = (context.builder.view if always_view else context.builder.index)(array, items)
    if is_array(part) and any(
        map(_is_boxed_integer, key.parts if isinstance(key, Tuple) else [key])
    ):
        return as_numeric(context, context.apply(np.copy, part))
    return part


def store(context: Context, array: Operand, key: Value, value: Value) -> None:
    array, key = _with_mask_axis(context, array, key)
    items, _ = array_key(context, array, key)
    stored = as_numeric(context, value)
    if has_axes(stored.type) and not has_axes(index_type(array_type(array), items)):
        raise UntypableError("an array is stored into one element")
    context.builder.store(array, items, stored)


def require_castable(array: Operand, function: Any, value: Operand) -> None:
    """Check that NumPy would let ``function(array, value)`` go back into ``array``."""
    for member in members_of(value.type):
        result = exact_map_type(function, [array, value], [array.type, member])
        fits = np.can_cast(dtype_of(result), dtype_of(array.type), "same_kind")
        if not fits or (not is_unranked(result) and rank_of(result) > rank_of(array.type)):
            raise UntypableError(f"a result of {result} does not fit in {array.type}")


def store_result(context: Context, array: Operand, result: Operand) -> None:
    """Write the result of an in-place operator, or of a call with ``out=``."""
    require_castable(array, operator.mul, result)
    context.builder.store(array, (), result)


def _scatter(subtract: bool, context: Context, array: Value, key: Value, value: Value) -> Value:
    if not is_array(array):
        raise UntypableError("ufunc.at needs an array")
    items, _ = array_key(context, array, key)
    context.builder.accumulate(array, items, as_numeric(context, value), subtract)
    return NONE


intrinsic(np.add.at)(partial(_scatter, False))
intrinsic(np.subtract.at)(partial(_scatter, True))


@intrinsic(np.ndarray.fill)
def _fill(context: Context, array: Value, value: Value) -> Value:
    if not (is_array(array) and is_scalar(value)):
        raise UntypableError("fill needs an array and a number")
    context.builder.store(array, (), value)
    return NONE


@intrinsic(np.copyto)
def _copyto(context: Context, dst: Value, src: Value) -> Value:
    if not is_array(dst):
        raise UntypableError("copyto needs an array")
    store_result(context, dst, as_numeric(context, src))
    return NONE
