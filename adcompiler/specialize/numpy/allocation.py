"""``np.zeros``, ``np.full`` and their kin."""

from __future__ import annotations

from functools import partial

import numpy as np

from adcompiler.ir.nodes import NONE, ONE, ZERO, Const, Operand
from adcompiler.specialize.core.context import Context
from adcompiler.specialize.core.intrinsics import intrinsic
from adcompiler.specialize.core.values import Tuple, Value, is_array, is_none
from adcompiler.specialize.numpy.arrays import as_numeric, as_shape, given_dtype, own_dtype


def _allocate(fill: Const, context: Context, shape: Value, dtype: Value = NONE) -> Value:
    chosen = given_dtype(context, dtype) or np.dtype(float)
    return context.builder.allocate(as_shape(context, shape), chosen, fill)


def _allocate_like(
    fill: Const, context: Context, a: Value, dtype: Value = NONE, *, shape: Value = NONE
) -> Operand:
    model = as_numeric(context, a)
    chosen = given_dtype(context, dtype) or own_dtype(context, model)
    if not is_none(shape) or not is_array(model):
        model = as_shape(context, Tuple(()) if is_none(shape) else shape)
    return context.builder.allocate(model, chosen, fill)


for _name, _fill in ("zeros", ZERO), ("ones", ONE), ("empty", NONE):
    intrinsic(getattr(np, _name))(partial(_allocate, _fill))
    intrinsic(getattr(np, f"{_name}_like"))(partial(_allocate_like, _fill))


@intrinsic(np.full)
def _full(context: Context, shape: Value, fill_value: Value, dtype: Value = NONE) -> Value:
    builder, fill = context.builder, as_numeric(context, fill_value)
    chosen = given_dtype(context, dtype) or own_dtype(context, fill)
    if isinstance(fill, Const):
        return builder.allocate(as_shape(context, shape), chosen, fill)
    return builder.copy(builder.broadcast(fill, as_shape(context, shape)), chosen, "C")


@intrinsic(np.full_like)
def _full_like(context: Context, a: Value, fill_value: Value, dtype: Value = NONE) -> Value:
    fill = as_numeric(context, fill_value)
    result = _allocate_like(fill if isinstance(fill, Const) else NONE, context, a, dtype)
    if not isinstance(fill, Const):
        context.builder.store(result, (), fill)
    return result
