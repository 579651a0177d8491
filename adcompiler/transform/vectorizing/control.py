"""Rewrite a block for all the lanes: its branches, its inner loops and its lists.

What is the same in every step is computed once. A branch on a condition that differs runs each arm
on just the lanes that take it, so nothing that could raise is computed for a step that skips it.
"""

from __future__ import annotations

import operator
from collections.abc import Sequence

import numpy as np

from adcompiler.analysis.aliases import row_of
from adcompiler.ir import ops
from adcompiler.ir.builder import array_type, columns_of
from adcompiler.ir.nodes import NONE, Block, Const, Op, Operand, Undef, Var, clone_op, producer
from adcompiler.ir.types import Array, List, Scalar, Type, dtype_of, rank_of
from adcompiler.transform.vectorizing import elementwise, indexing, structure
from adcompiler.transform.vectorizing.independence import decline, offset_from
from adcompiler.transform.vectorizing.lanes import Lanes, give_up_if, raises, with_lanes


def rewrite(lanes: Lanes, statements: Sequence[Op]) -> None:
    """Append the operations for all the lanes to the current block."""
    builder = lanes.builder
    for op in statements:
        builder.origin, builder.derivative = op.origin, op.derivative
        if isinstance(op, ops.If):
            (_split if op.args[0] in lanes.differs else _nested)(lanes, op)
        elif isinstance(op, ops.Loop):
            if any(x in lanes.differs for x in (*op.bounds, op.proceed)):
                decline("the length of an inner loop differs by step")
            if op.stops_early and lanes.parent is not None:
                decline("a loop might not end in an arm that no step takes")
            _nested(lanes, op)
        elif isinstance(op, ops.Write):
            indexing.write(lanes, op)
        elif row_of(op) or isinstance(op, ops.Length):
            _list(lanes, op)
        elif op.blocks or any(_is_own_list(lanes, x) for x in (*op.args, *op.results)):
            decline(f"{type(op).__name__} has no form for many steps")
        elif any(x in lanes.differs for x in op.results):
            _compute(lanes, op)
        elif any(x in lanes.differs for x in op.args):
            _shape_only(lanes, op)
        else:
            builder.block.ops.append(op)
    builder.derivative = False


def _is_own_list(lanes: Lanes, operand: Operand) -> bool:
    return isinstance(operand.type, List) and operand not in lanes.differs.outer


def _compute(lanes: Lanes, op: Op) -> None:
    builder, differs = lanes.builder, lanes.differs
    offset = offset_from(differs.index, op.results[0])
    if offset is not None and lanes.parent is None and abs(offset) < 2**31:
        lanes.defer(op.result, lambda: lanes.indices(offset))  # Most become slices instead.
        return
    shapes, values = lanes.steps.shapes, list[Operand]()
    for result in () if isinstance(op, (ops.View, ops.Keyed, ops.Reduce)) else op.results:
        if not any(x in differs and shapes.agree(x, result) for x in op.args):
            lanes.require_room(result)
    if isinstance(op, ops.Allocate):
        values = [structure.allocated(lanes, op)]
    elif not any(x in differs for x in op.args):  # Scratch memory that starts alike in all steps.
        builder.block.ops.append(shared := clone_op(op, {}))
        values = [builder.copy(lanes.spread(x), order="C") for x in shared.results]
    elif isinstance(op, ops.Map):
        has_form = elementwise.has_form(op)
        values = [elementwise.mapped(lanes, op)] if has_form else structure.one_by_one(lanes, op)
    elif isinstance(op, ops.Call):
        values = structure.called(lanes, op) or structure.one_by_one(lanes, op)
    elif isinstance(op, ops.Keyed):
        values = [indexing.read(lanes, op)]
    else:
        values = [structure.rearranged(lanes, op)]
    for result, value in zip(op.results, values, strict=True):
        if with_lanes(result.type) != Array(dtype_of(value.type), rank_of(value.type)):
            decline("an operation gives another type on arrays")
        _define(lanes, result, value)


def _define(lanes: Lanes, var: Var, value: Operand) -> None:
    if isinstance(value, Var):
        value.name = value.name or var.name
    lanes.values[var] = value


def _shape_only(lanes: Lanes, op: Op) -> None:
    """All the steps have one shape, so what is made from that alone is computed once."""
    if not isinstance(op, (ops.ShapeOf, ops.Allocate)):
        decline(f"{type(op).__name__} has no form for many steps")
    shape = lanes.builder.make_shape(lanes.extents(op.args[0]))
    if isinstance(op, ops.Allocate):
        op.args[0] = shape
        lanes.builder.block.ops.append(op)
    else:
        lanes.builder.emit(named := ops.Bind([shape]))
        named.results, op.result.op = op.results, named


def _written_by(lanes: Lanes, arm: Block) -> list[Var]:
    """The scratch arrays from before the arm that it writes. It works on copies of their lanes."""
    differs, found = lanes.differs, []
    earlier = [x for x in arm.free_variables() if isinstance(x.type, Array) and x in differs]
    for write in (op for op in arm.walk() if isinstance(op, ops.Write)):
        found += (names := [x for x in earlier if x in differs.sharers(write.args[0])])
        if len(names) > 1:
            decline("an arm writes memory that has two names")
    return list(dict.fromkeys(found))


def fitted(lanes: Lanes, operand: Operand, type_: Type, differs: bool) -> Operand:
    """The operand for a variable or a column that has this type in one step."""
    return lanes.spread(operand, with_lanes(type_).dtype) if differs else operand


def _retype(lanes: Lanes, var: Var) -> Var:
    """A variable to take its place in an operation that is kept."""
    if isinstance(var.type, List):
        columns = enumerate(var.type.columns)
        has_lanes = lanes.differs.has_column
        var.type = List(tuple(with_lanes(x) if has_lanes(var, k) else x for k, x in columns))
        lanes.values[var] = var
    elif var in lanes.differs:
        lanes.values[var] = twin = Var(with_lanes(var.type), var.name, var.op)
        return twin
    return var


def _nested(lanes: Lanes, op: ops.If | ops.Loop) -> None:
    """A branch or a loop that goes the same way in every step."""
    builder, models = lanes.builder, list(op.results)

    def all_fitted(values: Sequence[Operand]) -> list[Operand]:
        pairs = zip(values, models, strict=True)
        return [fitted(lanes, x, model.type, model in lanes.differs) for x, model in pairs]

    if any(isinstance(x.type, List) for x in models):
        decline("a branch or a loop gives a list")
    own = isinstance(op, ops.Loop)  # The body's index, and whether it goes on.
    if isinstance(op, ops.Loop):
        op.args[3:] = all_fitted(op.initial)
        op.body.params = [_retype(lanes, x) for x in op.body.params]
    bounded = lanes.bounded
    for block in op.blocks:
        statements, block.ops, lanes.bounded = block.ops, [], set(bounded)
        with builder.inside(block):
            rewrite(lanes, statements)
            block.results[own:] = all_fitted(block.results[own:])
    lanes.bounded = bounded
    op.results = [_retype(lanes, x) for x in models]
    builder.block.ops.append(op)


def _split(lanes: Lanes, op: ops.If) -> None:
    """A branch that some lanes take and others do not."""
    builder, taken = lanes.builder, lanes[op.args[0]]
    if any(map(lanes.differs.is_scratch, op.results)):
        decline("a branch gives memory that is written")
    if all(map(raises, op.blocks)):
        decline("a step always raises")
    for place, arm in enumerate(op.blocks):
        if raises(arm):
            give_up_if(builder, builder.map(operator.invert, taken) if place else taken, arm.ops)
            rewrite(lanes, (other := op.blocks[1 - place]).ops)
            for result, value in zip(op.results, other.results, strict=True):
                _define(lanes, result, fitted(lanes, value, result.type, True))
            return
    are_numbers = all(isinstance(x.type, Scalar) for x in op.results)
    if are_numbers and all(_is_harmless(inner) for arm in op.blocks for inner in arm.ops):
        rewrite(lanes, [inner for arm in op.blocks for inner in arm.ops])
        builder.origin = op.origin
        for result, *arms in zip(op.results, *(arm.results for arm in op.blocks), strict=True):
            choices = (fitted(lanes, x, result.type, True) for x in map(_or_zero, arms))
            _define(lanes, result, builder.map(np.where, taken, *choices))
        return
    masks = [taken, builder.map(operator.invert, taken)]
    parts: list[list[Operand]] = []
    is_lasting = producer(op.args[0]) in lanes.differs.body.ops  # It has one value in a step.
    for side, (arm, mask) in enumerate(zip(op.blocks, masks, strict=True)):
        some = Lanes(lanes.steps, lanes, mask, (op.args[0] if is_lasting else op, side))
        written = _written_by(lanes, arm)
        with builder.inside(Block()) as block:
            rewrite(some, arm.ops)
            for array in written:
                builder.store(lanes[array], (mask,), some[array])
            pairs = zip(map(_or_zero, arm.results), op.results, strict=True)
            parts.append([fitted(some, x, result.type, True) for x, result in pairs])
        builder.block.ops += some.prologue.ops + block.ops
    builder.origin = op.origin
    for result, *values in zip(op.results, *parts, strict=True):
        _define(lanes, result, _merged(lanes, masks, values))


def _is_harmless(op: Op) -> bool:
    """Whether it is cheaper to compute for all the lanes than to pick some, and cannot raise."""
    return isinstance(op, (ops.Map, ops.Bind)) and not op.can_raise and not rank_of(op.result.type)


def _or_zero(operand: Operand) -> Operand:
    """The lanes of an arm need a value, even if the program never reads it."""
    if not isinstance(operand, Undef):
        return operand
    if not isinstance(operand.type, Scalar):
        decline("only one arm makes an array")
    return Const(operand.type.dtype.type(0))


def _merged(lanes: Lanes, masks: Sequence[Operand], values: Sequence[Operand]) -> Operand:
    builder, type_ = lanes.builder, array_type(values[0])
    shapes = list(map(builder.shape_of, values))
    first, second = ([builder.extent(x, k) for k in range(1, type_.rank)] for x in shapes)
    for one, other in zip(first, second, strict=True):
        give_up_if(builder, builder.map(operator.ne, one, other))
    merged = builder.allocate(lanes.shape(first), type_.dtype, NONE)
    for mask, value in zip(masks, values, strict=True):
        builder.store(merged, (mask,), value)
    return merged


def _list(lanes: Lanes, op: Op) -> None:
    """A list that a step makes has one length in all that use it, and each row holds their lanes.

    So an arm may use the tape that an earlier arm on the same condition has filled.
    """
    differs = lanes.differs
    rows, values = row_of(op) or (op.args[0], [])
    if op in differs.appends:
        return  # The driver puts an array in the list's place.
    if isinstance(op, (ops.GetRow, ops.SetRow)) and op.args[1] in differs:
        decline("the index of a list differs by step")
    if isinstance(op, ops.NewList):
        _retype(lanes, op.result)
    if _is_own_list(lanes, rows) and (op.args or not isinstance(op, ops.NewList)):
        if lanes.steps.lists.setdefault(rows, lanes.path) != lanes.path:
            decline("a list is used by some steps here, and by others there")
    if isinstance(op, (ops.GetRow, ops.Pop)):
        op.results = [_retype(lanes, x) for x in op.results]
    elif values:
        columns = list(enumerate(columns_of(rows))) * len(values)
        op.args[-len(values) :] = (
            lanes.spread(x, dtype_of(column)) if differs.has_column(rows, k) else x
            for x, (k, column) in zip(values, columns, strict=False)
        )
    lanes.builder.block.ops.append(op)
