"""Make explicit each place where data crosses between the host and the device."""

from __future__ import annotations

import inspect
import operator
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from adcompiler.ir import ops
from adcompiler.ir.builder import Builder, array_type, columns_of
from adcompiler.ir.nodes import Const, Function, Op, Operand, Var, substituted
from adcompiler.ir.templates import HOLE
from adcompiler.ir.types import (
    BOOL,
    COMPLEX,
    FLOAT,
    INT,
    Array,
    List,
    Scalar,
    Type,
    dtype_of,
    has_kind,
    is_unranked,
    rank_of,
)
from adcompiler.targets.device import library, routines
from adcompiler.targets.device.placement import (
    Place,
    Placement,
    computes_on_host,
    is_from_math,
    is_python_number,
)
from adcompiler_rules.cupy.polyfills import with_device_rule

_PYTHON: dict[str, tuple[type, Scalar]] = {
    **{"b": (bool, BOOL), "i": (int, INT), "u": (int, INT)},
    **{"f": (float, FLOAT), "c": (complex, COMPLEX)},
}


def rebuilding(function: Function) -> Iterator[tuple[Builder, Op]]:
    """Empty each block, and give its operations with a builder that appends to it."""
    for block in list(function.body.all_blocks()):
        statements, block.ops = block.ops, []
        for op in statements:
            yield Builder(block, op.origin, op.derivative), op


def call(builder: Builder, type_: Type, function: Callable[..., Any], *args: Any) -> Var:
    """``function(*args)``, where an argument that is no operand is written as it is."""
    operands = [arg for arg in args if isinstance(arg, Operand)]
    template = tuple(HOLE if isinstance(arg, Operand) else arg for arg in args)
    return builder.value(ops.Call(operands, function, template), type_)


def fetched(builder: Builder, number: Operand) -> Operand:
    """The same number, on the host."""
    if isinstance(number, Const) or is_python_number(number):
        return number
    return builder.value(ops.ConstantCall([number], routines.on_host), number.type)


def _as_python(builder: Builder, number: Operand) -> Var:
    kind, type_ = _PYTHON[dtype_of(number.type).kind]
    result = builder.value(ops.Map([number], kind), type_)
    assert result.op is not None
    result.op.derivative = False  # Only the user's own truth values leave the device.
    return result


def _steering(op: Op) -> Iterator[int]:
    """The places of the operands that decide what runs, or which memory it names."""
    if isinstance(op, (ops.If, ops.Loop, ops.MakeShape)):
        yield from range(3 if isinstance(op, ops.Loop) else len(op.args))
    elif isinstance(op, (ops.GetRow, ops.SetRow)):
        yield 1
    elif isinstance(op, ops.Keyed):
        # To CuPy an index on the device is an array, so it selects a copy and not a view.
        place = 1
        for item in op.key:
            width = 0 if item is None else 3 if isinstance(item, ops.Slice) else 1
            if width == 3 or isinstance(op, ops.Index):
                yield from range(place, place + width)
            place += width


def _convert(function: Function, may_be_on_device: Callable[[Operand], bool]) -> None:
    def converted(builder: Builder, number: Operand) -> Operand:
        if not (isinstance(number, Var) and may_be_on_device(number)):
            return number
        known = done.setdefault(id(builder.block), {})
        return known.get(number) or known.setdefault(number, _as_python(builder, number))

    done: dict[int, dict[Var, Var]] = {}
    for builder, op in rebuilding(function):
        takes_floats = isinstance(op, ops.Map) and is_from_math(op.function)
        for place in range(len(op.args)) if takes_floats else list(_steering(op)):
            op.args[place] = converted(builder, op.args[place])
        builder.block.ops.append(op)
    for op in function.body.walk():
        if isinstance(op, ops.Loop):
            op.body.results[0] = converted(Builder(op.body, op.origin), op.proceed)


def expose_transfers(function: Function, before_derivative: bool = True) -> None:
    """Before differentiation: give each wait for the device an operation of its own.

    The reverse sweep then saves what the host learnt, and does not have to ask again.
    """
    if before_derivative:
        _convert(function, lambda x: isinstance(x.type, Scalar) and not is_python_number(x))
    for builder, op in rebuilding(function):
        if isinstance(op, ops.Keyed) and not is_unranked(*(arg.type for arg in op.args)):
            if _write_by_selection(builder, op):
                continue
            op.pattern, operands = ops.encode_key(tuple(_without_masks(builder, op)))
            op.args[1 : len(op.args) - op.writes] = operands
        elif type(op) in (ops.Call, ops.Scan) and before_derivative:
            _use_device_rule(op)
        elif before_derivative and _is_negation(op):
            # The optimizer swaps the arms of a branch, which would then test the device's number.
            op.args[0] = fetched(builder, op.args[0])
        builder.block.ops.append(op)


def _is_negation(op: Op) -> bool:
    is_not = isinstance(op, ops.Map) and op.function is operator.not_
    return is_not and not op.derivative and isinstance(op.args[0].type, Scalar)


def _use_device_rule(op: Any) -> None:
    if library.is_array_function(op.function) and not is_unranked(*(x.type for x in op.args)):
        if (other := with_device_rule(op.function)) is not op.function:
            if op.keywords.keys() <= inspect.signature(other).parameters.keys():
                op.function = other


def _is_mask(item: object) -> bool:
    return isinstance(item, Var) and isinstance(item.type, Array) and has_kind(item.type, "b")


def _write_by_selection(builder: Builder, op: ops.Keyed) -> bool:
    """``array[mask] = number`` needs no count of the elements, for which the host would wait."""
    if not (isinstance(op, ops.Store) and len(op.key) == 1 and _is_mask(op.key[0])):
        return False
    array, mask, value = op.args
    if rank_of(value.type) or rank_of(mask.type) != rank_of(array.type):
        return False
    if has_kind(value.type, "c") and not has_kind(array.type, "c"):
        return False
    shapes = [builder.shape_of(mask), builder.shape_of(array)]
    builder.emit(ops.ConstantCall(list(shapes), routines.require_fit, (HOLE, HOLE), returns=None))
    cast = builder.map(array_type(array).dtype.type, value)
    builder.store(array, (), builder.map(np.where, mask, cast, array))
    return True


def _without_masks(builder: Builder, op: ops.Keyed) -> Iterator[Operand | ops.Slice | None]:
    axis = 0
    for item in op.key:
        if isinstance(item, Var) and _is_mask(item):
            rank, operands = rank_of(item.type), [item, builder.shape_of(op.args[0])]
            finding = ops.ConstantCall(list(operands), routines.positions, (HOLE, HOLE, axis))
            finding.returns = (HOLE,) * rank
            yield from builder.emit(finding, *[Array(INT.dtype, 1)] * rank)
            axis += rank
        else:
            yield item
            axis += item is not None


def fetch_demanded(function: Function, placement: Placement) -> None:
    """After differentiation: bring to the host each number that must be there and may not be."""

    def is_away(x: Operand) -> bool:
        return isinstance(x.type, Scalar) and not placement.is_host(x)

    def fitted(builder: Builder, x: Operand, slot: Type) -> Operand:
        is_python = isinstance(slot, Scalar) and slot.flavor == "python"
        return _as_python(builder, x) if is_python and is_away(x) else x

    _convert(function, is_away)
    for builder, op in rebuilding(function):
        if isinstance(op, ops.Map):
            if computes_on_host(op) and (len(op.args) > 1 or op.function is round):
                op.args = [fetched(builder, x) if is_away(x) else x for x in op.args]
        elif isinstance(op, (ops.Append, ops.SetRow, ops.NewList)):
            columns = columns_of(op.result if isinstance(op, ops.NewList) else op.args[0])
            start = op.writes + isinstance(op, ops.SetRow)
            rows = enumerate(op.args[start:])
            op.args[start:] = [fitted(builder, x, columns[k % len(columns)]) for k, x in rows]
        elif isinstance(op, (ops.Pack, ops.Call)):
            op.args = [fitted(builder, x, x.type) for x in op.args]
        builder.block.ops.append(op)
    ending = Builder(function.body)
    function.body.results = [fitted(ending, x, x.type) for x in function.body.results]
    placement.update(function)


def _takes_either(op: Op, placement: Placement) -> bool:
    """Whether ``op`` is as well served by an input that is still on the host."""
    if isinstance(op, ops.Load):
        return placement.is_host(*op.args[1:])
    return isinstance(op, (ops.ShapeOf, ops.Length)) or library.is_outside(op)


def upload_inputs(function: Function, placement: Placement) -> None:
    """Upload each input once, at the start, if anything needs it on the device."""
    body, uploads = function.body, dict[Var, Operand]()
    users = [op for op in body.walk() if not _takes_either(op, placement)]
    needed = {x for op in users for x in op.args if isinstance(x, Var)}
    needed.update(x for block in body.all_blocks() for x in block.results if isinstance(x, Var))
    fetches = [op for op in body.ops if isinstance(op, ops.Fetch)]
    start = Builder()
    for var in [*body.params, *(op.result for op in fetches)]:
        if var in placement.given and var in needed:
            upload = routines.rows_on_device if isinstance(var.type, List) else np.asarray
            uploads[var] = result = call(start, var.type, upload, var)
            result.name, placement[result] = var.name or "given", Place.DEVICE
    for op in body.walk():
        if isinstance(op, ops.ShapeOf) or not _takes_either(op, placement):
            op.args = substituted(op.args, uploads)
    for block in body.all_blocks():
        block.results = substituted(block.results, uploads)
    rest = [op for op in body.ops if not isinstance(op, ops.Fetch)]
    body.ops = [*fetches, *start.block.ops, *rest]
