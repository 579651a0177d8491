"""Compile in the length of a short array, where the code takes it as so many separate values."""

from __future__ import annotations

from adcompiler.ir import ops
from adcompiler.ir.nodes import Const, Operand, producer
from adcompiler.ir.types import is_unranked, rank_of
from adcompiler.specialize.context import Context

MAX_PINNED = 32


def pinned(context: Context, array: Operand, axis: int = 0) -> int | None:
    """An extent that the shapes of the inputs decide. Those are guarded from here on."""
    if is_unranked(array.type):
        return None
    if (source := context.inputs.source_of(array)) is not None:
        shape = getattr(source.example, "shape", None)
        if not (context.is_just_in_time and shape and shape[axis] <= MAX_PINNED):
            return None
        context.inputs.guards.require("{}.shape[{}] == {}", source, axis, shape[axis])
        return int(shape[axis])
    op = producer(array)
    if isinstance(op, ops.Assemble):
        return len(op.positional[0]) if axis == 0 else None
    if isinstance(op, ops.Concatenate) and axis == op.axis:
        pieces = [pinned(context, piece, axis) for piece in op.args]
        return None if None in pieces else sum(filter(None, pieces))
    if isinstance(op, ops.Reshape) and isinstance(shape := producer(op.args[1]), ops.MakeShape):
        given = shape.args[axis]
        return int(given.value) if isinstance(given, Const) and given.value >= 0 else None
    if isinstance(op, ops.Transpose):
        return pinned(context, op.args[0], op.axes[axis])
    if isinstance(op, ops.Index):
        return _of_view(context, op, axis)
    if isinstance(op, (ops.Map, ops.Copy, ops.Bind, ops.Scan)):
        places = [(x, axis + rank_of(x.type) - rank_of(array.type)) for x in op.args]
        extents = {pinned(context, x, place) for x, place in places if place >= 0}
        return next(iter(extents - {1}), 1) if len(extents - {1}) < 2 else None
    return None


def _of_view(context: Context, op: ops.Index, axis: int) -> int | None:
    whole = [ops.Slice()] * (rank_of(op.args[0].type) - len(op.key) + op.key.count(None))
    key = [*op.key, *whole]
    at = [k for k, x in enumerate(key) if x is None or isinstance(x, ops.Slice)][axis]
    if not isinstance(item := key[at], ops.Slice):
        return 1
    place = at - key[:at].count(None)
    bounds = [bound.value for bound in item if isinstance(bound, Const)]
    if len(bounds) < 3 or bounds[2] == 0 or (extent := pinned(context, op.args[0], place)) is None:
        return None
    return len(range(extent)[slice(*bounds)])
