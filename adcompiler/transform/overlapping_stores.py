"""Stores whose source overlaps their target, so that NumPy may overwrite it half way through.

The transforms assume that a store reads its whole source first. NumPy makes a copy to ensure that,
except between two vectors, where it only chooses the end to start from. That fails if their strides
differ: ``a[::2] = a[:4]`` repeats an element. So the source of such a store of the user's becomes
``a[:4][order]``, where ``order`` says at run time which elements NumPy would have stored. That has
the same value as the plain program, and an ordinary derivative. The source of any other such store
is copied.
"""

from __future__ import annotations

import math
from collections.abc import Hashable, Sequence
from dataclasses import replace

from adcompiler.ir import ops
from adcompiler.ir.builder import Builder, array_type
from adcompiler.ir.inference import index_type
from adcompiler.ir.nodes import NONE, ONE, Const, Function, Op, Operand, producer
from adcompiler.ir.templates import HOLE
from adcompiler.ir.types import INT, Array, has_axes, is_unranked, rank_of
from adcompiler.optimize.fusion.overlap import Overlap
from adcompiler_rules.strides import store_order


def buffer_stores(function: Function) -> Function:
    """Make every store read its whole source first, in place. The optimizer counts on that."""
    overlapping = _overlapping_stores(function)
    for block in function.body.all_blocks():
        builder = Builder(replace(block, ops=[]))
        for op in block.ops:
            if isinstance(op, ops.Store):
                builder.origin, builder.derivative = op.origin, op.derivative
                if op in overlapping and not (op.buffered or op.derivative):
                    op.args[-1] = _as_stored(builder, op)
                elif op in overlapping:
                    op.args[-1] = builder.copy(op.value)
                op.buffered = True
            builder.block.ops.append(op)
        block.ops = builder.block.ops
    return function


def with_buffered_stores(function: Function) -> Function:
    """The function itself if it has no such store, and otherwise a changed clone."""
    return buffer_stores(function.clone()) if _overlapping_stores(function) else function


def _as_stored(builder: Builder, op: ops.Store) -> Operand:
    asking = ops.ConstantCall(
        [builder.view(op.args[0], op.key), op.value], store_order, (HOLE, HOLE)
    )
    order = builder.value(asking, Array(INT.dtype, 1, True))
    return builder.index(op.value, (*[ops.Slice()] * (rank_of(op.value.type) - 1), order))


def _overlapping_stores(function: Function) -> set[Op]:
    stores = [op for op in function.body.walk() if isinstance(op, ops.Store) and _may_clobber(op)]
    overlap = Overlap(function) if stores else None
    return {op for op in stores if overlap and overlap(op.args[0], op.value)}


def _may_clobber(op: ops.Store) -> bool:
    array, value = op.args[0], op.value
    if is_unranked(array.type, value.type) or not has_axes(value.type) or ops.is_advanced(op.key):
        return False
    if rank_of(index_type(array_type(array), op.key)) != 1:
        return False
    if rank_of(value.type) > 1:
        return True
    (unit, steps), (other_unit, other_steps) = _stride(array, op.key), _stride(value, ())
    return unit != other_unit or not (steps == other_steps or _are_opposed(steps + other_steps))


def _are_opposed(steps: Sequence[Operand]) -> bool:
    """NumPy does copy a source that runs the other way."""
    known = [step.value for step in steps if isinstance(step, Const)]
    return len(known) == len(steps) and math.prod(known) < 0


def _stride(array: Operand, key: ops.Key) -> tuple[Hashable, tuple[Operand, ...]]:
    """That of the vector ``array[key]``, as a unit and the steps that multiply it."""
    whole = [*key, *[ops.Slice()] * (rank_of(array.type) - len(key) + key.count(None))]
    if None in whole:
        return object(), ()
    axis, kept = next((k, x) for k, x in enumerate(whole) if isinstance(x, ops.Slice))
    steps = () if kept.step in (NONE, ONE) else (kept.step,)
    if array_type(array).contiguous and axis == len(whole) - 1:
        return "one element", steps
    if len(whole) == 1 and isinstance(view := producer(array), ops.Index):
        unit, inner = _stride(view.args[0], view.key)
        return unit, inner + steps
    return (array, axis), steps
