"""Strip mining, to let a loop vectorise although its iterations add to each other's elements.

The adjoint of a stencil adds to ``d[i]`` and to ``d[i + 1]``. The loop is cut into strips. Within
each, the terms of the second sum go to a small buffer, and a second loop adds them to ``d``.
"""

from __future__ import annotations

import operator
from collections import defaultdict

from adcompiler.ir import ops
from adcompiler.ir.builder import Builder
from adcompiler.ir.nodes import NONE, ONE, TRUE, ZERO, Block, Const, Op, Operand, Var
from adcompiler.ir.types import INT, dtype_of
from adcompiler.optimize.fusion.affine import Affine, index_of
from adcompiler.optimize.fusion.nodes import AxisLoop, Guard
from adcompiler.optimize.fusion.overlap import Overlap, accesses

STRIP = Const(512)  # 4 kB of doubles, so that a buffer stays in the first-level cache.
_OFFSET = Var(INT)  # It stands for the place in a strip until there is a loop over that.


def cut_into_strips(block: Block, overlap: Overlap) -> None:
    """Inside a loop such loops were never merged, so only branches are searched."""
    builder = Builder(derivative=True)
    for op in block.ops:
        for arm in op.blocks if isinstance(op, ops.If) else ():
            cut_into_strips(arm, overlap)
        if isinstance(op, AxisLoop) and (late := _colliding(op, overlap)):
            _strip(builder, op, late)
        else:
            builder.block.ops.append(op)
    block.ops = builder.block.ops


def _colliding(axis_loop: AxisLoop, overlap: Overlap) -> list[ops.Accumulate]:
    """The additions at other offsets than the first, to arrays that are only added to."""
    body = axis_loop.body.ops
    if axis_loop.serial or any(op.blocks or isinstance(op, Guard) for op in body):
        return []
    sums: dict[Operand, list[ops.Accumulate]] = defaultdict(list)
    for op in body:
        if isinstance(op, ops.Accumulate):
            sums[op.args[0]].append(op)
    inside, late = set(axis_loop.body.definitions()) - {axis_loop.index}, []
    for array, found in sums.items():
        reached = (x for x in accesses(axis_loop) if overlap(x.array, array))
        is_affine = all(inside.isdisjoint(k.terms) for op in found for k in index_of(op))
        if is_affine and all(x.kind == "add" and x.array is array for x in reached):
            late += [op for op in found if _is_shifted(op, found[0], axis_loop.index)]
    return late


def _is_shifted(op: ops.Accumulate, first: ops.Accumulate, index: Var) -> bool:
    pairs = zip(index_of(op), index_of(first), strict=True)
    return any(index in a.terms and a - b != Affine() for a, b in pairs)


def _strip(builder: Builder, axis_loop: AxisLoop, late: list[ops.Accumulate]) -> None:
    shape = builder.make_shape([STRIP])
    buffers = [builder.allocate(shape, dtype_of(op.args[0].type), NONE) for op in late]
    start, carried = Var(INT, "start"), [Var(x.type, x.name) for x in axis_loop.carried]
    loop = ops.Loop(
        [ZERO, axis_loop.args[1], STRIP, *axis_loop.initial], blocks=[Block([start, *carried])]
    )
    loop.results, loop.derivative = axis_loop.results, True
    for result in loop.results:
        result.op = loop
    builder.block.ops.append(loop)

    drains = []
    for op, buffer in zip(late, buffers, strict=True):
        with builder.inside(
            Block([axis_loop.index], _index_arithmetic(op, axis_loop.body), [TRUE])
        ) as body:
            value = builder.index(buffer, (_OFFSET,))
            builder.accumulate(op.args[0], op.key, value, op.subtract)
        drains.append(body)
        fill = ops.Store([buffer, _OFFSET, op.value], ("index",), derivative=True)
        axis_loop.body.ops[axis_loop.body.ops.index(op)] = fill
    with builder.inside(loop.body):
        left = builder.value(ops.Map([axis_loop.args[1], start], operator.sub), INT)
        count = builder.value(ops.Map([STRIP, left], min), INT)
        loop.body.results = [TRUE, *_over_strip(builder, axis_loop.body, start, count, carried)]
        for body in drains:
            _over_strip(builder, body, start, count, [])


def _over_strip(
    builder: Builder, body: Block, start: Var, count: Var, initial: list[Var]
) -> list[Var]:
    """A loop over one strip, from a body that takes the index in the whole."""
    offset = Var(INT, "k")
    twin = body.clone({_OFFSET: offset})
    index, twin.params[0] = twin.params[0], offset
    index.op = ops.Map([start, offset], operator.add, results=[index], derivative=True)
    twin.ops.insert(0, index.op)
    axis_loop = AxisLoop([ZERO, count, ONE, *initial], blocks=[twin])
    return builder.emit(axis_loop, *(x.type for x in initial))


def _index_arithmetic(write: ops.Write, body: Block) -> list[Op]:
    needed, found = set(write.args[1:-1]), list[Op]()
    for op in reversed(body.ops):
        if not needed.isdisjoint(op.results):
            needed.update(op.args)
            found.insert(0, op)
    return found
