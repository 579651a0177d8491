"""Turn writes to eigenvalues and eigenvectors into arithmetic, which ``spectral_axes.py`` follows.

After ``w /= total`` the program simply reads the quotient. A write that scales or fills a part,
as in ``Vh[-1] *= -1`` or ``w[w < 0] = 0``, goes to an array of ones or of zeros instead, and the
program reads ``Vh * scales`` or ``np.where(is_filled, fills, w * scales)``.
"""

from __future__ import annotations

import operator
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from adcompiler.analysis.aliases import Aliases
from adcompiler.ir import ops
from adcompiler.ir.builder import Builder, array_type
from adcompiler.ir.nodes import FALSE, ONE, TRUE, Block, Function, Op, Operand, Var, producer
from adcompiler.ir.types import Array, has_kind, is_unranked, rank_of
from adcompiler.transform.singular.editing import Insertions

_DERIVING = ops.Map, ops.Gather, ops.Copy, ops.View, ops.Bind
_MOST_ARRAYS = 16  # Rewrites in one function. Each repeats the alias analysis.


def remove_writes(function: Function, sources: Sequence[Op]) -> bool:
    """For the results of ``sources`` and arrays computed from them. False if none was changed."""
    for count in range(_MOST_ARRAYS):
        aliases = Aliases(function)
        candidates = _written_descendants(function, sources, aliases)
        if not any(_rewrite(function, block, x, aliases) for block, x in candidates):
            return count > 0
    return True


def _written_descendants(
    function: Function, sources: Sequence[Op], aliases: Aliases
) -> Iterator[tuple[Block, Var]]:
    """Those in memory of their own, all of whose uses and writes are in plain sight."""
    derived = {x for op in sources for x in op.results}
    for block in function.body.all_blocks():
        for op in block.ops:
            if isinstance(op, _DERIVING) and not derived.isdisjoint(op.args):
                derived.add(op.result)
            for x in derived.intersection(op.results):
                writes = aliases.writes(x) if isinstance(x.type, Array) else []
                if writes and _is_private(x, aliases) and all(op.args[0] is x for op in writes):
                    yield block, x


def _is_private(x: Var, aliases: Aliases) -> bool:
    first, *views = aliases.sharers(x)
    if first is not x or aliases.is_joined(x) or aliases.is_outgoing(x) or is_unranked(x.type):
        return False
    return has_kind(x.type, "fc") and all(map(aliases.is_safe_to_copy, views))


def _rewrite(function: Function, block: Block, x: Var, aliases: Aliases) -> bool:
    writes = aliases.writes(x)
    for write in reversed(writes):
        if isinstance(write, ops.Write) and not write.pattern and write in block.ops:
            if rank_of(write.value.type) <= rank_of(x.type):
                _rename(block, x, write)
                return True
    assert x.op is not None
    readers = [op for op in block.walk() if any(arg is x for arg in op.args) and op not in writes]
    updates = [(op, _factor(op, x, aliases)) for op in writes if isinstance(op, ops.Store)]
    is_simple = len(updates) == len(writes) and not any(x in b.results for b in block.all_blocks())
    if not is_simple or any(aliases.loops[op] != aliases.loops[x.op] for op in (*readers, *writes)):
        return False
    if any(not factor and isinstance(op.value.type, Array) for op, factor in updates):
        return False

    new, dtype = Insertions(), array_type(x).dtype
    start = new.after(x.op)
    scales = start.allocate(start.shape_of(x), dtype, ONE)
    has_fills = not all(factor for _, factor in updates)
    fills = start.allocate(start.shape_of(x), dtype)
    is_filled = start.allocate(start.shape_of(x), np.dtype(bool), FALSE)
    for op in readers:
        if aliases.start[op] > aliases.start[writes[0]] and not isinstance(op, ops.ShapeOf):
            builder = new.before(op)
            current = builder.map(operator.mul, x, scales)
            current = builder.map(np.where, is_filled, fills, current) if has_fills else current
            current = builder.copy(current, order="C") if array_type(x).contiguous else current
            op.args = [current if arg is x else arg for arg in op.args]
    for op, factor in updates:
        builder = new.before(op)
        if factor:
            builder.store(fills, op.key, _scaled(builder, fills, op, factor))
            op.args = [scales, *op.args[1:-1], _scaled(builder, scales, op, factor)]
        else:
            builder.store(is_filled, op.key, TRUE)
            op.args = [fills, *op.args[1:]]
    return new.apply(function)


def _rename(block: Block, x: Var, write: ops.Write) -> None:
    """Give what follows a write of the whole array a new array in its place."""
    place, builder = block.ops.index(write), Builder(Block(), write.origin)
    value = write.value
    if isinstance(write, ops.Accumulate):
        value = builder.map(operator.sub if write.subtract else operator.add, x, value)
    value = builder.broadcast(value, builder.shape_of(x))
    fresh = builder.copy(value, array_type(x).dtype, "C")
    rest = Block(ops=block.ops[place + 1 :], results=block.results)
    rest.substitute({x: fresh})
    block.ops[place:], block.results = [*builder.block.ops, *rest.ops], rest.results


def _factor(store: ops.Store, x: Var, aliases: Aliases) -> ops.Map | None:
    """The operation that scales what ``store`` writes back, if its first operand is that part."""
    op = producer(store.value)
    if not (isinstance(op, ops.Map) and op.function in (operator.mul, operator.neg)):
        return None
    for args in op.args, op.args[::-1]:
        read = producer(args[0])
        if isinstance(read, ops.Keyed) and read.args[0] is x and read.key == store.key:
            span = aliases.start[read], aliases.start[store] - 1
            if not any(aliases.is_written_between(y, *span) for y in (*read.args, *args)):
                return replace(op, args=list(args))
    return None


def _scaled(builder: Builder, array: Operand, store: ops.Store, factor: ops.Map) -> Operand:
    return builder.map(factor.function, builder.index(array, store.key), *factor.args[1:])
