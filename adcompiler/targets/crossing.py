"""Copy what a store reads, where NumPy would overwrite it half way.

A store reads its whole source first. NumPy keeps to that by making a copy, except between two
vectors, where it only chooses the end to start from. That fails if their strides differ:
``a[::2] = a[:4]`` then repeats an element, and the value would not be the one differentiated.
"""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import replace

from adcompiler.ir import ops
from adcompiler.ir.builder import Builder, array_type
from adcompiler.ir.inference import index_type
from adcompiler.ir.nodes import NONE, ONE, Function, Op, Operand, producer
from adcompiler.ir.types import has_axes, is_unranked, rank_of
from adcompiler.optimize.fusion.overlap import Overlap


def with_sources_copied(function: Function) -> Function:
    """The function itself if it has no such store, and otherwise a changed clone."""
    if not _crossing_stores(function):
        return function
    stores = _crossing_stores(function := function.clone())
    for block in function.body.all_blocks():
        builder = Builder(replace(block, ops=[]))
        for op in block.ops:
            if op in stores:
                builder.origin, builder.derivative = op.origin, op.derivative
                op.args[-1] = builder.copy(op.args[-1])
            builder.block.ops.append(op)
        block.ops = builder.block.ops
    return function


def _crossing_stores(function: Function) -> set[Op]:
    stores = [op for op in function.body.walk() if isinstance(op, ops.Store) and _may_cross(op)]
    overlap = Overlap(function) if stores else None
    return {op for op in stores if overlap and overlap(op.args[0], op.value)}


def _may_cross(op: ops.Store) -> bool:
    array, value = op.args[0], op.value
    if is_unranked(array.type, value.type) or not has_axes(value.type) or ops.is_advanced(op.key):
        return False
    if rank_of(index_type(array_type(array), op.key)) != 1:
        return False
    return rank_of(value.type) > 1 or _stride(array, op.key) != _stride(value, ())


def _stride(array: Operand, key: ops.Key) -> Hashable:
    """That of the vector ``array[key]``, in a form that is equal only for equal strides."""
    whole = [*key, *[ops.Slice()] * (rank_of(array.type) - len(key) + key.count(None))]
    if None in whole:
        return object()
    axis, kept = next((k, x) for k, x in enumerate(whole) if isinstance(x, ops.Slice))
    steps = () if kept.step in (NONE, ONE) else (kept.step,)
    if array_type(array).contiguous and axis == len(whole) - 1:
        return "one element", steps
    if len(whole) == 1 and isinstance(view := producer(array), ops.Index):
        inner = _stride(view.args[0], view.key)
        return (inner, steps) if steps else inner
    return (array, axis), steps
