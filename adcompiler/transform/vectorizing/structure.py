"""Operations that move, sum or multiply whole arrays, on all the lanes."""

from __future__ import annotations

import operator
from dataclasses import replace

import numpy as np

from adcompiler.ir import ops
from adcompiler.ir.builder import array_type
from adcompiler.ir.nodes import NONE, ZERO, Const, Op, Operand
from adcompiler.ir.templates import HOLE
from adcompiler.ir.types import Array, Scalar, dtype_of, has_kind, rank_of
from adcompiler.transform.vectorizing.independence import decline
from adcompiler.transform.vectorizing.lanes import WHOLE, Lanes, element, give_up_if, with_lanes
from adcompiler_rules.primitives import times
from adcompiler_rules.registry import lookup

# These treat each matrix of a stack by itself, or each element.
_ON_STACKS = np.linalg.det, np.linalg.slogdet, np.linalg.inv, np.linalg.cholesky, np.real, np.imag
_ALONG_AN_AXIS = np.argmin, np.argmax, np.argsort


def rearranged(lanes: Lanes, op: Op) -> Operand:
    builder, first, result = lanes.builder, op.args[0], op.result
    match op:
        case ops.Bind():
            return builder.value(replace(op, args=[lanes[first]]), lanes[first].type)
        case ops.Copy():
            return builder.copy(lanes[first], dtype_of(result.type), op.order)
        case ops.Transpose():
            return builder.transpose(lanes[first], [0, *(axis + 1 for axis in op.axes)])
        case ops.Reshape():
            is_view = op.is_exact and array_type(lanes[first]).contiguous
            if lanes.differs.is_scratch(first) and not is_view:
                decline("a view that is written may become a copy")
            return builder.reshape(lanes[first], lanes.shape(lanes.extents(op.args[1])))
        case ops.Broadcast():
            source = lanes.aligned(first, rank_of(result.type))
            return builder.broadcast(source, lanes.shape(lanes.extents(op.args[1])))
        case ops.SumTo():
            extents = lanes.extents(op.args[1])
            if (extra := rank_of(first.type) - len(extents)) < 0:
                decline("a sum adds axes")
            source = (
                builder.reduce(np.sum, lanes[first], range(1, extra + 1)) if extra else lanes[first]
            )
            return builder.sum_to(source, lanes.shape(extents))
    decline(f"{type(op).__name__} has no form for many steps")


def allocated(lanes: Lanes, op: ops.Allocate) -> Operand:
    model, fill = op.args
    assert isinstance(fill, Const)
    return lanes.builder.allocate(lanes.shape(lanes.extents(model)), dtype_of(op.result.type), fill)


def called(lanes: Lanes, op: ops.Call) -> list[Operand] | None:
    """None if the function has no form for many steps."""
    builder, types = lanes.builder, [with_lanes(x.type) for x in op.results]
    if isinstance(op, ops.Contract):
        return [_product(lanes, op)]
    if isinstance(op, ops.Reduce):
        axes = [axis + 1 for axis in op.axes]
        return [builder.reduce(op.function, lanes[op.args[0]], axes, op.keepdims)]
    if isinstance(op, (ops.Scan, ops.Concatenate)):
        keywords = op.keywords | {"axis": op.axis + 1}
        args = list(map(lanes.spread, op.args))
        return list(builder.emit(replace(op, args=args, keywords=keywords), *types))
    if isinstance(op, ops.Assemble):
        items = builder.value(replace(op, args=list(map(lanes.spread, op.args))), *types)
        lane = rank_of(op.result.type) - rank_of(op.args[0].type)
        return [builder.transpose(items, sorted(range(types[0].rank), key=lambda k: k != lane))]
    if type(op) is not ops.Call:
        return None
    if (call := _on_stack(lanes, op)) is not None:
        return list(builder.emit(call, *types))
    found = _on_columns(lanes, op)
    return None if found is None else [found]


def _on_stack(lanes: Lanes, op: ops.Call) -> ops.Call | None:
    """The same function, called so that it treats each lane by itself."""
    differing = [x in lanes.differs for x in op.args]
    call = replace(op, args=[lanes[x] for x in op.args])
    is_bare = op.positional == (HOLE,) and not op.keywords
    if op.function in _ON_STACKS and is_bare:
        return call
    if op.function in _ALONG_AN_AXIS and is_bare and rank_of(op.args[0].type) == 1:
        return replace(call, keywords={"axis": 1})
    if op.function is np.searchsorted and op.positional[:2] == (HOLE, HOLE):
        return call if differing == [False, True] else None
    if op.function is np.diagonal and len(op.args) == 1 and len(op.positional) == 4:
        array, offset, *axes = op.positional
        return replace(call, positional=(array, offset, *(k + (k >= 0) for k in axes)))
    return None


def one_by_one(lanes: Lanes, op: ops.Map | ops.Call) -> list[Operand]:
    """A loop for just this call, which must give numbers."""
    builder, differs = lanes.builder, lanes.differs
    if not all(isinstance(x.type, Scalar) for x in op.results):
        decline(f"{getattr(op.function, '__name__', 'a call')} has no form for many steps")
    lanes.steps.single_calls.append(op)
    arrays = [builder.allocate(lanes.shape([]), dtype_of(x.type), NONE) for x in op.results]
    with builder.for_each(lanes.count) as lane:
        args = [element(builder, lanes[x], lane, x.type) if x in differs else x for x in op.args]
        values = builder.emit(replace(op, args=args), *(x.type for x in op.results))
        for array, value in zip(arrays, values, strict=True):
            builder.store(array, (lane,), value)
    return list(arrays)


def _on_columns(lanes: Lanes, op: ops.Call) -> Operand | None:
    """For a function that takes a matrix in place of a vector, and treats each column alike."""
    builder, rule = lanes.builder, lookup(op.function)
    is_bare = all(x is HOLE for x in (*op.positional, op.returns)) and not op.keywords
    if rule is None or rule.columns is None or not is_bare:
        return None
    vector = op.args[rule.columns]
    if not rank_of(vector.type) == rank_of(op.result.type) == 1:
        return None
    dtype = dtype_of(op.result.type)
    if [k for k, x in enumerate(op.args) if x in lanes.differs] == [rule.columns]:
        args = list(op.args)
        args[rule.columns] = builder.transpose(lanes[vector], (1, 0))
        return builder.transpose(builder.value(replace(op, args=args), Array(dtype, 2)), (1, 0))
    if op.function is np.linalg.solve:
        args = [lanes[op.args[0]], builder.view(lanes.spread(vector), (WHOLE, WHOLE, None))]
        columns = builder.value(replace(op, args=args), Array(dtype, 3))
        return builder.view(columns, (WHOLE, WHOLE, ZERO))
    return None


def _product(lanes: Lanes, op: ops.Contract) -> Operand:
    builder, (a, b), function = lanes.builder, op.args, op.function
    ranks, differing = (rank_of(a.type), rank_of(b.type)), (a in lanes.differs, b in lanes.differs)
    if differing == (True, False) and ranks[1] <= 2:
        return builder.contract(function, lanes[a], b)
    if differing == (False, True) and ranks[0] <= 2 and ranks[1] == 1:
        return builder.contract(function, lanes[b], builder.transpose(a, range(ranks[0])[::-1]))
    if ranks == (1, 1) and has_kind(op.result.type, "fc"):
        if not lanes.steps.shapes.agree(a, b):  # A product would broadcast a length of 1.
            give_up_if(builder, builder.map(operator.ne, *lanes.extents(a), *lanes.extents(b)))
        terms = builder.map(operator.mul if function is np.matmul else times, lanes[a], lanes[b])
        return builder.reduce(np.sum, terms, [1])

    # Stacks of matrices, in which a vector is a row or a column.
    left, right = (lanes.aligned(x, max(*ranks, 2) - (rank_of(x.type) == 1)) for x in (a, b))
    if ranks[0] == 1:
        left = builder.view(left, (*[WHOLE] * (rank_of(left.type) - 1), None))
    if ranks[1] == 1:
        right = builder.view(right, (*[WHOLE] * rank_of(right.type), None))
    product = builder.contract(function, left, right)
    last = [ZERO if rank == 1 else WHOLE for rank in ranks]
    return builder.view(product, (*[WHOLE] * (rank_of(product.type) - 2), *last))
