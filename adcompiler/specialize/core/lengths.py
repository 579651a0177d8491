"""Compile in the length of a short array, where the code takes it as so many separate values."""

from __future__ import annotations

from adcompiler.ir import ops
from adcompiler.ir.nodes import Const, Operand, Var, producer
from adcompiler.ir.types import Array, is_unranked, rank_of
from adcompiler.specialize.core.context import Context
from adcompiler.specialize.core.hints import FIXED_LENGTHS
from adcompiler.specialize.core.values import Value

MAX_PINNED = 32


def _fixes(context: Context) -> bool:
    return FIXED_LENGTHS in context.hints.last_resorts and context.follows_overrides


def fix_count(context: Context, count: Value) -> None:
    """Under the same last resort, restart with the small integers that decide it compiled in."""
    if _fixes(context) and isinstance(count, Var):
        sources = context.integer_inputs(count)
        if all(type(x.example) is int and x.example <= MAX_PINNED for x in sources):
            context.hints.pin(sources)


def extents(context: Context, array: Operand, axes: range) -> tuple[Operand, ...]:
    """As a last resort, those that the user's code asks for are constants where they can be."""
    shape = context.builder.shape_of(array)
    found = ((axis, pinned(context, array, axis) if _fixes(context) else None) for axis in axes)
    return tuple(context.builder.extent(shape, k) if n is None else Const(n) for k, n in found)


def pinned(context: Context, array: Operand, axis: int = 0) -> int | None:
    """An extent that the shapes of the inputs decide. Those are guarded from here on."""
    if (key := (array, axis)) not in context.pinned_extents:
        context.pinned_extents[key] = None if is_unranked(array.type) else _find(context, *key)
    return context.pinned_extents[key]


def _find(context: Context, array: Operand, axis: int) -> int | None:
    if (source := context.inputs.source_of(array)) is not None:
        shape = getattr(source.example, "shape", None)
        if not (context.is_just_in_time and shape and shape[axis] <= MAX_PINNED):
            return None
        context.inputs.guards.require("{}.shape[{}] == {}", source, axis, shape[axis])
        return int(shape[axis])
    op = producer(array)
    if isinstance(op, ops.Assemble):
        return _of_items(context, op, axis)
    if isinstance(op, ops.Concatenate):
        pieces = [pinned(context, piece, axis) for piece in op.args]
        if axis != op.axis:
            return pieces[0]
        return None if None in pieces else sum(filter(None, pieces))
    if isinstance(op, (ops.Reshape, ops.Allocate)):
        return _of_model(context, op.args[isinstance(op, ops.Reshape)], axis)
    if isinstance(op, ops.Reduce):
        kept = [k for k in range(rank_of(op.args[0].type)) if op.keepdims or k not in op.axes]
        return 1 if kept[axis] in op.axes else pinned(context, op.args[0], kept[axis])
    if isinstance(op, ops.Contract) and all(rank_of(x.type) <= 2 for x in op.args):
        is_row = axis == 0 and rank_of(op.args[0].type) == 2
        return pinned(context, op.args[0], 0) if is_row else pinned(context, op.args[1], 1)
    if isinstance(op, ops.Transpose):
        return pinned(context, op.args[0], op.axes[axis])
    if isinstance(op, ops.Index):
        return _of_view(context, op, axis)
    if isinstance(op, (ops.Map, ops.Copy, ops.Bind, ops.Scan)):
        places = [(x, axis + rank_of(x.type) - rank_of(array.type)) for x in op.args]
        known = {pinned(context, x, place) for x, place in places if place >= 0} - {1}
        return max(known - {None}, default=None) if known else 1  # type: ignore[type-var]
    return None


def _of_items(context: Context, op: ops.Assemble, axis: int) -> int | None:
    nested = op.positional[0]
    while axis and isinstance(nested, list):
        nested, axis = nested[0], axis - 1
    return len(nested) if isinstance(nested, list) else pinned(context, op.args[0], axis)


def _of_model(context: Context, model: Operand, axis: int) -> int | None:
    """``model`` is an array or a shape."""
    if isinstance(model.type, Array):
        return pinned(context, model, axis)
    if isinstance(op := producer(model), ops.ShapeOf):
        return pinned(context, op.args[0], axis)
    if not isinstance(op, ops.MakeShape):
        return None
    if isinstance(given := op.args[axis], Const):
        return int(given.value) if given.value >= 0 else None
    taken = producer(given)
    return _of_model(context, taken.args[0], taken.axis) if isinstance(taken, ops.Extent) else None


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
