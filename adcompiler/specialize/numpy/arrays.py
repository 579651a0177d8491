"""The NumPy functions that convert, measure and view arrays, which are the IR's own operations."""

from __future__ import annotations

import operator
from collections.abc import Sequence
from functools import partial, reduce
from itertools import chain
from typing import Any, Literal

import numpy as np

from adcompiler.errors import UntypableError
from adcompiler.ir import ops
from adcompiler.ir.builder import array_type, columns_of
from adcompiler.ir.inference import sample_scalar
from adcompiler.ir.nodes import FALSE, NONE, ONE, TRUE, ZERO, Const, Operand
from adcompiler.ir.templates import HOLE, leaves, map_leaves
from adcompiler.ir.types import (
    AnyShape,
    Array,
    List,
    Opaque,
    Scalar,
    Type,
    dtype_of,
    has_kind,
    is_unranked,
    rank_of,
)
from adcompiler.specialize.core import lengths, promotion, residual, speculation
from adcompiler.specialize.core.classes import extends_sequence
from adcompiler.specialize.core.context import Context
from adcompiler.specialize.core.hints import FIXED_LENGTHS
from adcompiler.specialize.core.intrinsics import intrinsic
from adcompiler.specialize.core.values import (
    Range,
    Record,
    Tuple,
    Value,
    as_integer,
    constant,
    describe,
    is_array,
    is_none,
    is_numeric,
    is_operand,
    is_record,
    is_rows,
    is_scalar,
    opaque_class,
)
from adcompiler.specialize.datamodel.iteration import unpack
from adcompiler_rules import primitives
from adcompiler_rules.helpers import is_constant
from adcompiler_rules.stdlib.builtins import lists, tuples
from adcompiler_rules.stdlib.collections import Deque

_K, _C = Const("K"), Const("C")

# Conversion


def as_numeric(context: Context, value: Value) -> Operand:
    """A number or array as it is, and a sequence as the array that NumPy would make of it."""
    if opaque_class(value) is tuple:  # It may be a key, which is no array.
        raise UntypableError("the length of a tuple is not known when compiling")
    return value if is_numeric(value := as_integer(value)) else as_array(context, value)


def as_array(context: Context, value: Value, dtype: np.dtype[Any] | None = None) -> Operand:
    if is_array(value):
        return value if dtype is None else cast(context, value, dtype)
    if isinstance(value, Range):
        return as_array(context, context.apply(np.arange, *value.parts), dtype)
    if is_record(value, tuples.LongTuple):
        value = context.apply(getattr, value, Const("_items"))
    if is_record(value, Deque) or _is_sequence_to_numpy(value):
        value = context.apply(list, value)
    if is_rows(value):
        return _array_of_rows(context, value, dtype)
    if context.leaves_python and opaque_class(value) in (list, tuple):
        return as_array(context, _array_of_opaque(context, value), dtype)
    nested, rank = _nested(context, value)
    items: list[Operand] = leaves(nested)
    if dtype is None:
        dtype = promotion.common_dtype(context, items)
    op = ops.Assemble(items, np.array, (map_leaves(nested, lambda _: HOLE),), {"dtype": dtype})
    in_order = all(item.type.contiguous for item in items if isinstance(item.type, Array))
    return context.builder.value(op, Array(dtype, rank, in_order))


def _is_sequence_to_numpy(value: Value) -> bool:
    if not (isinstance(value, Record) and extends_sequence(value.kind)):
        return False
    return not any(name.startswith("__array") for name in dir(value.kind))


def _array_of_opaque(context: Context, sequence: Value) -> Operand:
    if not is_array(array := residual.leave(context, np.array, [sequence], {})):
        raise UntypableError("a list holds something other than numbers")
    return array


def _nested(context: Context, value: Value) -> tuple[Any, int]:
    """Nested lists of operands that all have one rank, and the rank of the whole."""
    if not (isinstance(value := as_integer(value), Tuple) or is_record(value, list)):
        if not (is_numeric(value) or is_rows(value) or isinstance(value, Range)):
            raise UntypableError(f"{describe(value)} is not an array or a number")
        operand = as_numeric(context, value)
        return operand, rank_of(operand.type)
    parts = context.items(value)
    found = [_nested(context, part) for part in parts]
    if len({rank for _, rank in found}) > 1:
        raise UntypableError("the items of an array differ in rank")
    if len({repr(map_leaves(nested, lambda _: HOLE)) for nested, _ in found}) > 1:
        return [as_array(context, part) for part in parts], found[0][1] + 1
    return [nested for nested, _ in found], found[0][1] + 1 if found else 1


def _element_types(type_: Type) -> list[Type]:
    """Those in a list of lists, or none if its rows stand for more than their columns."""
    if not isinstance(type_, List):
        return [] if isinstance(type_, Opaque) else [type_]
    found = [_element_types(column) for column in type_.columns]
    return [*dict.fromkeys(chain(*found))] if type_.form is None and all(found) else []


@intrinsic(lists.array_of_values)
def _array_of_values(context: Context, numbers: Value) -> Value:
    if is_record(numbers, tuples.LongTuple):
        numbers = context.apply(list, numbers)
    types = _element_types(numbers.type) if is_rows(numbers) else []
    return as_array(context, numbers, np.result_type(*map(dtype_of, types)) if types else None)


def _array_of_rows(context: Context, rows: Operand, dtype: np.dtype[Any] | None) -> Operand:
    builder, columns = context.builder, columns_of(rows)
    if dtype is None and (types := _element_types(rows.type)):
        make = partial(_array_of_rows, context, rows)
        return promotion.array_of_rows(context, rows, types, make)

    def row(index: Operand) -> Operand:
        item = context.apply(operator.getitem, rows, index)
        return item if is_numeric(item) else as_array(context, item, dtype)

    count = builder.length(rows)
    if dtype is not None and rows.type == List(columns[:1]) and isinstance(columns[0], Scalar):
        inner = tuple[Operand, ...]()
    else:
        inner = _extents(context, first := row(ZERO))
        dtype = dtype or promotion.common_dtype(context, [first])
    result = builder.allocate(builder.make_shape([count, *inner]), dtype, NONE)
    with builder.for_each(count) as index:
        item = row(index)
        for extent, expected in zip(_extents(context, item), inner, strict=True):
            same = context.apply(operator.eq, extent, expected)
            context.check(same, ValueError, "setting an array element with a sequence")
        builder.store(result, (index,), item)
    return result


def cast(context: Context, value: Operand, dtype: Any) -> Operand:
    """The value in ``dtype``; a copy only if that differs."""
    dtype = _numeric_dtype(dtype)
    if is_array(value):
        return value if dtype_of(value.type) == dtype else context.builder.copy(value, dtype)
    return value if value.type == Scalar(dtype) else context.builder.map(dtype.type, value)


def _numeric_dtype(given: Any) -> np.dtype[Any]:
    try:
        dtype: np.dtype[Any] = np.dtype(given)
    except TypeError as error:
        raise UntypableError(str(error)) from None
    if dtype.kind not in "biufc" or not dtype.isnative:
        raise UntypableError(f"an array of {dtype} is not numeric")
    return dtype


def given_dtype(context: Context, dtype: Value) -> np.dtype[Any] | None:
    return None if is_none(dtype) else _numeric_dtype(context.static(dtype))


def _order(context: Context, order: Value) -> Literal["C", "K"]:
    if order not in (_C, _K, NONE):
        raise UntypableError(f"order={context.static(order)!r} is not supported")
    return "C" if order == _C else "K"


@intrinsic(np.asarray, np.asanyarray)
def _asarray(context: Context, a: Value, dtype: Value = NONE) -> Value:
    return as_array(context, a, given_dtype(context, dtype))


@intrinsic(np.array)
def _array(
    context: Context,
    object: Value,
    dtype: Value = NONE,
    *,
    copy: Value = TRUE,
    order: Value = _K,
    subok: Value = FALSE,
    ndmin: Value = ZERO,
) -> Value:
    if order == Const("F") and ndmin == ZERO:
        flipped = _transpose(context, object)
        return _transpose(context, _array(context, flipped, dtype, copy=copy, order=_C))
    result = as_array(context, object, given_dtype(context, dtype))
    mode = context.static(copy)
    always = getattr(mode, "value", mode) == 1  # SciPy passes a member of NumPy's own enum.
    misplaced = _order(context, order) == "C" and not array_type(result).contiguous
    if misplaced and result is object and not always:
        raise UntypableError("whether the array is copied depends on its layout")
    if misplaced or (result is object and always):
        result = context.builder.copy(result, order=_order(context, order))
    missing = context.static(ndmin) and context.static(ndmin) - rank_of(result.type)
    return context.builder.view(result, (None,) * missing) if missing > 0 else result


@intrinsic(np.ascontiguousarray)
def _ascontiguousarray(context: Context, a: Value, dtype: Value = NONE) -> Value:
    array = _array(context, a, dtype, copy=NONE, ndmin=ONE)
    if array_type(array := as_array(context, array)).contiguous:
        return array
    if array not in context.inputs.leaves:  # Only of an input is it known that it is not.
        raise UntypableError("whether the array is copied depends on its layout")
    return context.builder.copy(array, order="C")


@intrinsic(np.copy)
def _copy(context: Context, a: Value, order: Value = _K) -> Value:
    return _array(context, a, order=order)


@intrinsic(np.ndarray.copy)
def _copy_method(context: Context, a: Value, order: Value = _C) -> Value:
    return a if is_scalar(a) else _array(context, a, order=order)


@intrinsic(np.ndarray.astype, np.astype)
def _astype(context: Context, a: Value, dtype: Value, *, copy: Value = TRUE) -> Value:
    if is_scalar(a):
        return cast(context, a, context.static(dtype))
    return _array(context, a, dtype, copy=copy)


@intrinsic(np.ndarray.item)
def _item(context: Context, a: Value) -> Value:
    value = as_numeric(context, a)
    if is_array(value):
        alone = context.apply(operator.eq, _size(context, value), ONE)
        context.check(alone, ValueError, "can only convert an array of size 1 to a Python scalar")
        value = context.builder.index(value, (ZERO,) * rank_of(value.type))
    return context.apply(type(own_dtype(context, value).type(0).item()), value)


# Shapes and dtypes


def own_dtype(context: Context, a: Value) -> np.dtype[Any]:
    return promotion.common_dtype(context, [as_numeric(context, a)])


def _extents(context: Context, value: Operand) -> tuple[Operand, ...]:
    return lengths.extents(context, value, range(rank)) if (rank := rank_of(value.type)) else ()


def as_shape(context: Context, shape: Value) -> Operand:
    if is_operand(shape) and isinstance(shape.type, AnyShape):
        return shape
    extents = [shape] if is_scalar(shape) else unpack(context, shape)
    if not all(is_scalar(extent, "iu") for extent in extents):
        raise UntypableError("a shape is not made of integers")
    return context.builder.make_shape([context.compute(int, extent) for extent in extents])


@intrinsic(np.shape, np.ndarray.shape)
def _shape(context: Context, a: Value) -> Value:
    return Tuple(_extents(context, as_numeric(context, a)))


@intrinsic(np.squeeze)
def _squeeze(context: Context, a: Value, axis: Value = NONE) -> Any:
    """With no axis, it is assumed that only the axes known to have extent 1 have."""
    if not (is_none(axis) and is_array(a) and not is_unranked(a.type) and rank_of(a.type)):
        return NotImplemented
    if not context.hints.allows(FIXED_LENGTHS):
        return NotImplemented
    axes = [k for k in range(rank_of(a.type)) if lengths.pinned(context, a, k) == 1]
    for k in range(rank_of(a.type)):
        if lengths.pinned(context, a, k) is None:
            extent = context.builder.extent(context.builder.shape_of(a), k)
            speculation.require(
                context, context.compute(operator.ne, extent, ONE), "no other axis has extent 1"
            )
    return context.apply(np.squeeze, a, constant(tuple(axes))) if axes else a


@intrinsic(np.ndim, np.ndarray.ndim)
def _ndim(context: Context, a: Value) -> Value:
    return Const(rank_of(as_numeric(context, a).type))


@intrinsic(np.size, np.ndarray.size)
def _size(context: Context, a: Value, axis: Value = NONE) -> Value:
    value = as_numeric(context, a)
    extents = [
        _extents(context, value)[k] for k in axis_indices(context, axis, rank_of(value.type))
    ]
    return reduce(partial(context.compute, operator.mul), extents) if extents else ONE


@intrinsic(np.ndarray.dtype)
def _dtype_of(context: Context, a: Value) -> Value:
    return Const(own_dtype(context, a))


@intrinsic(np.result_type)
def _result_type(context: Context, *parts: Value) -> Value:
    known = [part.value for part in parts if isinstance(part, Const)]

    def promoted(types: Sequence[Type]) -> np.dtype[Any]:
        examples = (sample_scalar(x, 0) if isinstance(x, Scalar) else dtype_of(x) for x in types)
        return np.result_type(*known, *examples)

    operands = [as_numeric(context, part) for part in parts if not isinstance(part, Const)]
    return Const(promotion.answer(context, operands, promoted))


@intrinsic(np.iscomplexobj)
def _iscomplexobj(context: Context, x: Value) -> Value:
    operands = [as_numeric(context, x)]
    return Const(promotion.answer(context, operands, lambda types: has_kind(types[0], "c")))


@intrinsic(np.isrealobj)
def _isrealobj(context: Context, x: Value) -> Value:
    return context.apply(operator.not_, _iscomplexobj(context, x))


@intrinsic(np.isscalar)
def _isscalar(context: Context, element: Value) -> Value:
    if isinstance(element, Const):
        return Const(np.isscalar(element.value))
    return TRUE if is_scalar(element) else context.apply(isinstance, element, Const(str))


# Views


def axis_index(context: Context, axis: Value, rank: int) -> int:
    (index,) = axis_indices(context, Tuple((axis,)), rank)
    return index


def axis_indices(context: Context, axes: Value, rank: int) -> list[int]:
    given = context.static(axes)
    listed = range(rank) if given is None else given if np.iterable(given) else [given]
    try:
        return list(np.lib.array_utils.normalize_axis_tuple(tuple(listed), rank))
    except (TypeError, ValueError) as error:
        raise UntypableError(str(error)) from None


@intrinsic(np.transpose)
def _transpose(context: Context, a: Value, axes: Value = NONE) -> Operand:
    array = as_array(context, a)
    order = axis_indices(context, axes, rank := rank_of(array.type))
    if len(order) != rank:
        raise UntypableError("the axes do not match the array")
    return context.builder.transpose(array, order[::-1] if is_none(axes) else order)


@intrinsic(np.ravel, np.ndarray.ravel)
def _ravel(context: Context, a: Value, order: Value = _C) -> Any:
    """The rule's reshape would view a strided vector, which ravel copies."""
    if not is_array(a) or is_unranked(a.type) or order not in (_C, Const("F")):
        return NotImplemented
    array = as_array(context, a if order == _C else _transpose(context, a))
    type_, flat = array_type(array), as_shape(context, Const(-1))
    if type_.contiguous:
        return context.builder.reshape(array, flat)
    return context.builder.value(ops.Ravel([array, flat]), Array(type_.dtype, 1))


@intrinsic(np.reshape)
def _reshape(context: Context, a: Value, shape: Value, order: Value = _C) -> Value:
    if order == Const("F"):
        backwards = shape if is_scalar(shape) else Tuple(tuple(unpack(context, shape)[::-1]))
        return _transpose(context, _reshape(context, _transpose(context, a), backwards))
    if order != _C:
        raise UntypableError("the order of a reshape depends on the layout")
    return context.builder.reshape(as_array(context, a), as_shape(context, shape))


@intrinsic(np.broadcast_to)
def _broadcast_to(context: Context, array: Value, shape: Value) -> Value:
    value = as_numeric(context, array)
    if (dtype := own_dtype(context, value)) != dtype_of(value.type):
        value = cast(context, value, dtype)
    return context.builder.broadcast(value, as_shape(context, shape))


@intrinsic(primitives.knows_rank)
def _knows_rank(context: Context, *values: Value) -> Value:
    return Const(not is_unranked(*(as_numeric(context, value).type for value in values)))


@intrinsic(is_constant)
def _is_constant(context: Context, x: Value) -> Value:
    return Const(isinstance(x, Const))


@intrinsic(primitives.unbroadcast)
def _unbroadcast(context: Context, d: Value, shape: Value) -> Value:
    value, extents = as_numeric(context, d), unpack(context, shape)
    if not extents:
        return context.apply(np.sum, value) if is_array(value) else value
    return context.builder.sum_to(
        as_array(context, value), as_shape(context, Tuple(tuple(extents)))
    )
