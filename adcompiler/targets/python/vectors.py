"""Build a vector in one call, where typed IR allocates it and then fills it number by number.

d_p = np.zeros(p.shape)                d_p = np.array([d_a, d_b])
d_p[1] += d_b
d_p[0] += d_a

q = np.empty(len(rows))                q = np.array(rows)
for i in range(len(rows)):
    q[i] = rows[i]
"""

from __future__ import annotations

import operator
from collections.abc import Iterator, Mapping

import numpy as np

from adcompiler.analysis.shapes import Extent, Shapes, size_of
from adcompiler.ir import ops
from adcompiler.ir.builder import Builder
from adcompiler.ir.nodes import NONE, ONE, ZERO, Block, Const, Op, Operand, producer
from adcompiler.ir.templates import HOLE
from adcompiler.ir.types import INT, Array, Scalar, Type, dtype_of, is_unranked, rank_of
from adcompiler.targets.python.iteration import Unpack

_DOUBLE = np.dtype(np.float64)


def assemble_vectors(block: Block, shapes: Shapes, lengths: Mapping[Extent, int]) -> None:
    """``lengths`` has the extents that an earlier unpacking has checked."""
    lengths = dict(lengths)
    for op in block.ops.copy():
        if isinstance(op, Unpack) and isinstance(op.args[0].type, Array):
            lengths[shapes[op.args[0]][0]] = len(op.results)
        elif isinstance(op, ops.Allocate) and _is_vector(op.result.type):
            extent = shapes[op.result][0]
            if op.args[1] == NONE:
                _from_list(block, op, extent)
            elif op.derivative and op.args[1] in (ZERO, Const(0.0)):
                if length := size_of(extent) or lengths.get(extent):
                    _from_terms(block, op, length)
        for nested in op.blocks:
            assemble_vectors(nested, shapes, lengths)


def _is_vector(type_: Type) -> bool:
    return not is_unranked(type_) and rank_of(type_) == 1 and dtype_of(type_) == _DOUBLE


def _users(block: Block, vector: ops.Allocate) -> Iterator[Op]:
    following = block.ops[block.ops.index(vector) + 1 :]
    return (op for op in following if vector.result in Block(ops=[op]).uses())


def _from_terms(block: Block, zeros: ops.Allocate, length: int) -> None:
    terms: dict[int, ops.Accumulate] = {}
    for op in _users(block, zeros):
        index = op.args[1] if isinstance(op, ops.Accumulate) and len(op.args) == 3 else None
        if not (isinstance(op, ops.Accumulate) and isinstance(index, Const) and index.type == INT):
            break
        if index.value % length in terms or not isinstance(op.value.type, Scalar):
            break
        terms[index.value % length] = op
    if len(terms) < max(2, length / 2):
        return
    *_, last = terms.values()
    builder, items = (
        Builder(None, last.origin, derivative=True),
        list[Operand]([Const(0.0)] * length),
    )
    for place, term in terms.items():
        items[place] = builder.map(operator.neg, term.value) if term.subtract else term.value
    array = ops.Assemble(items, np.array, ([HOLE] * length,), {"dtype": _DOUBLE})
    _replace(block, last, [*builder.block.ops, _giving(array, zeros, last)])
    block.ops = [op for op in block.ops if op is not zeros and op not in terms.values()]


def _from_list(block: Block, empty: ops.Allocate, extent: Extent) -> None:
    loop = next(_users(block, empty), None)
    if type(loop) is not ops.Loop or loop.results or loop.stops_early:
        return
    match loop.body.ops, producer(loop.bounds[1]):
        case [ops.GetRow() as read, ops.Store() as store], ops.Length(args=[rows]) as count if (
            count in block.ops and loop.bounds == [ZERO, count.result, ONE]
        ):
            since = Block(ops=block.ops[block.ops.index(count) : block.ops.index(loop)])
            is_whole = extent == {count.result} and not any(
                op.has_effect or (op.writes and op.args[0].type == rows.type) for op in since.walk()
            )
            is_copy = read.args == [rows, loop.index] and store.args == [
                empty.result,
                loop.index,
                *read.results,
            ]
            if is_whole and is_copy and isinstance(read.result.type, Scalar):
                array = ops.Call([rows], np.array, (HOLE,), {"dtype": _DOUBLE})
                _replace(block, loop, [_giving(array, empty, loop)])
                block.ops.remove(empty)


def _giving(new: Op, allocation: ops.Allocate, model: Op) -> Op:
    new.results, new.origin, new.derivative = allocation.results, model.origin, model.derivative
    new.result.op = new
    return new


def _replace(block: Block, old: Op, new: list[Op]) -> None:
    place = block.ops.index(old)
    block.ops[place : place + 1] = new
