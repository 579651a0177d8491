"""Reductions, scans, matrix products and concatenation, which are the IR's own operations."""

from __future__ import annotations

from functools import partial
from typing import Any

import numpy as np

from adcompiler.errors import UntypableError
from adcompiler.ir import ops
from adcompiler.ir.builder import array_type, columns_of
from adcompiler.ir.nodes import FALSE, NONE, ZERO, Const
from adcompiler.ir.templates import HOLE
from adcompiler.ir.types import Array, List, dtype_of, members_of, rank_of
from adcompiler.specialize.core.context import Context
from adcompiler.specialize.core.intrinsics import intrinsic
from adcompiler.specialize.core.values import (
    Value,
    is_array,
    is_none,
    is_record,
    is_rows,
    is_scalar,
)
from adcompiler.specialize.datamodel.iteration import unpack
from adcompiler.specialize.numpy.arrays import (
    as_array,
    as_shape,
    axis_index,
    axis_indices,
    cast,
    given_dtype,
)
from adcompiler_rules import primitives
from adcompiler_rules.numpy import assembly
from adcompiler_rules.numpy.shapes import joined_items
from adcompiler_rules.stdlib.builtins import tuples


def _reduce(
    function: Any,
    context: Context,
    a: Value,
    axis: Value = NONE,
    *,
    dtype: Value = NONE,
    keepdims: Value = FALSE,
) -> Value:
    if is_scalar(a, "fc") and is_none(axis) and is_none(dtype) and function not in (np.any, np.all):
        is_join = len(members_of(a.type)) > 1 and not context.builder.derivative
        return context.apply(np.positive, a) if is_join else cast(context, a, dtype_of(a.type))
    array = as_array(context, a, given_dtype(context, dtype))
    axes = axis_indices(context, axis, rank_of(array.type))
    result = context.builder.reduce(function, array, axes, bool(context.static(keepdims)))
    return result if is_none(dtype) else cast(context, result, context.static(dtype))


def _scan(function: Any, context: Context, a: Value, axis: Value = NONE) -> Value:
    array = as_array(context, a)
    if is_none(axis):
        axis = ZERO
        if rank_of(array.type) != 1:
            array = context.builder.reshape(array, as_shape(context, Const(-1)))
    source = array_type(array)
    op = ops.Scan([array], function, keywords={"axis": axis_index(context, axis, source.rank)})
    dtype = function(np.ones(1, source.dtype)).dtype
    return context.builder.value(
        op, Array(dtype, source.rank, source.contiguous or source.rank == 1)
    )


def _contract(function: Any, context: Context, a: Value, b: Value) -> Value:
    operands = as_array(context, a), as_array(context, b)
    if not all(rank_of(operand.type) for operand in operands):
        raise UntypableError("a scalar is an operand of a matrix product")
    return context.builder.contract(function, *operands)


_function: Any
for _function in np.sum, np.prod, np.max, np.min, np.any, np.all:
    intrinsic(_function)(partial(_reduce, _function))
for _function in np.cumsum, np.cumprod:
    intrinsic(_function)(partial(_scan, _function))
for _function in np.matmul, primitives.matmul_times:
    intrinsic(_function)(partial(_contract, _function))


@intrinsic(np.concatenate)
def _concatenate(context: Context, arrays: Value, axis: Value = ZERO) -> Value:
    if is_array(arrays):
        return context.apply(joined_items, arrays, axis)
    if is_record(arrays, tuples.LongTuple):
        arrays = context.apply(list, arrays)
    if is_rows(arrays) and context.inputs.source_of(arrays) is None and not is_none(axis):
        if arrays.type == List(columns := columns_of(arrays)[:1]) and rank_of(columns[0]):
            place = Const(axis_index(context, axis, rank_of(columns[0])))
            return context.apply(assembly.concatenated, arrays, place)
    parts = [as_array(context, part) for part in unpack(context, arrays)]
    if is_none(axis):
        flat = as_shape(context, Const(-1))
        parts, axis = [context.builder.reshape(part, flat) for part in parts], ZERO
    types = [array_type(part) for part in parts]
    if len({type_.rank for type_ in types}) != 1:
        raise UntypableError("arrays of different ranks are concatenated")
    keywords = {"axis": axis_index(context, axis, rank := types[0].rank)}
    op = ops.Concatenate(parts, np.concatenate, ([HOLE] * len(parts),), keywords)
    dtype = np.result_type(*(type_.dtype for type_ in types))
    in_order = rank == 1 or all(type_.contiguous for type_ in types)
    return context.builder.value(op, Array(dtype, rank, in_order))
