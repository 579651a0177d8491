"""Reads and writes by a key, on all the lanes.

``a[i + 1]``, where ``i`` is the loop's index, becomes a slice. Any other index that differs by step
becomes an index array, and the axis of lanes is then wherever NumPy puts it.
"""

from __future__ import annotations

import operator
from typing import NamedTuple

import numpy as np

from adcompiler.analysis.shapes import Extent, Shapes
from adcompiler.ir import ops
from adcompiler.ir.builder import array_type
from adcompiler.ir.inference import index_type
from adcompiler.ir.nodes import Const, Operand, producer
from adcompiler.ir.types import dtype_of, has_kind, rank_of
from adcompiler.transform.vectorizing.independence import decline, offset_from
from adcompiler.transform.vectorizing.lanes import WHOLE, Lanes, added, give_up_if


class _Selection(NamedTuple):
    """A key, and the axes of what it selects: that of the lanes, and then those of one step."""

    key: ops.Key
    axes: list[int]


def read(lanes: Lanes, op: ops.Keyed) -> Operand:
    builder, array = lanes.builder, op.args[0]
    key, axes = _selection(lanes, op)
    is_view = not ops.is_advanced(key)
    if isinstance(op, ops.Index) and not is_view and lanes.differs.is_scratch(array):
        decline("a view that is written would become a copy")
    if not is_view:
        lanes.require_room(op.result)
    value = builder.transpose(builder.index(lanes[array], key), axes)
    is_snapshot = not isinstance(op, ops.Index) and is_view and lanes.differs.may_change(array)
    return builder.copy(value) if is_snapshot else value


def write(lanes: Lanes, op: ops.Write) -> None:
    builder, array = lanes.builder, op.args[0]
    rank, target = rank_of(index_type(array_type(array), op.key)), dtype_of(array.type)
    source = dtype_of(op.value.type)
    is_safe = np.can_cast(source, target, "same_kind" if target.kind in "fc" else "safe")
    if rank_of(op.value.type) > rank or not is_safe:
        decline("a write converts its value")
    if any(x in lanes.differs for x in op.args[:-1]):
        key, axes = _selection(lanes, op)
        value = lanes.aligned(op.value, rank)
        if axes != sorted(axes) and rank_of(value.type):
            padded = builder.view(value, (None,) * (rank + 1 - rank_of(value.type)))
            value = builder.transpose(padded, np.argsort(axes).tolist())
    else:  # Every step adds to the same elements.
        key, value = op.key, builder.reduce(np.sum, lanes.spread(op.value, target), [0])
    if isinstance(op, ops.Accumulate):
        builder.accumulate(lanes[array], key, value, op.subtract)
    else:
        builder.store(lanes[array], key, value)


def require_within(lanes: Lanes, array: Operand, axis: int, offset: int) -> ops.Slice:
    """The slice for ``index + offset``, which would hide an index that is negative or too large."""
    builder, steps = lanes.builder, lanes.steps
    if steps.step < 0:
        decline("it counts down through an array that it writes")
    span = lanes.span(offset)
    if not (isinstance(span.start, Const) and span.start.value >= 0):
        give_up_if(builder, builder.map(operator.lt, span.start, Const(0)))
    end, extent = added(builder, span.stop, Const(1 - steps.step)), lanes.extents(array)[axis]
    if not _is_within(end, steps.shapes[array][axis], steps.shapes):
        give_up_if(builder, builder.map(operator.gt, end, extent))
    return span


def _is_within(end: Operand, extent: Extent, shapes: Shapes) -> bool:
    """Whether it is that extent, or the least of several with it, as in a ``zip``."""
    op = producer(end)
    if isinstance(op, ops.Map) and op.function is min:
        return any(_is_within(x, extent, shapes) for x in op.args)
    return isinstance(op, ops.Extent) and shapes[op.args[0]][op.axis] == extent


def _selection(lanes: Lanes, op: ops.Keyed) -> _Selection:
    array, key, differs = op.args[0], op.key, lanes.differs
    rank = rank_of(index_type(array_type(array), key))
    if any(x in differs for item in key if isinstance(item, ops.Slice) for x in item):
        decline("the bounds of a slice differ by step")
    places = [k for k, x in enumerate(key) if x is not None and not isinstance(x, ops.Slice)]
    indices = {k: x for k in places if isinstance(x := key[k], Operand)}
    moving = [k for k in places if indices[k] in differs]
    if not moving:
        if ops.is_advanced(key) and not _are_adjacent(places):
            decline("index arrays stand apart")
        return _Selection((WHOLE, *key), list(range(rank + 1)))
    if any(has_kind(x.type, "b") for x in indices.values()):
        decline("a mask differs by step, or stands beside an index that does")
    if len(moving) == 1 and array not in differs and not ops.is_advanced(key):
        (place,) = moving
        if (offset := _slice_offset(lanes, indices[place])) is not None:
            span = require_within(lanes, array, sum(x is not None for x in key[:place]), offset)
            lane = place - places.index(place)
            others = [k for k in range(rank + 1) if k != lane]
            return _Selection((*key[:place], span, *key[place + 1 :]), [lane, *others])

    # NumPy puts the axes of index arrays where they stood if they are adjacent, and else first.
    width = max(rank_of(x.type) for x in indices.values())
    new = tuple(lanes.aligned(indices[k], width) if k in places else x for k, x in enumerate(key))
    before = places[0] if _are_adjacent(places) else 0
    after = before
    if array in differs:
        new, after = (lanes.builder.view(lanes.numbers, (WHOLE, *[None] * width)), *new), 0
    picked = list(range(after + 1, after + 1 + width))
    rest = [k for k in range(rank + 1) if k != after and k not in picked]
    return _Selection(new, [after, *rest[:before], *picked, *rest[before:]])


def _are_adjacent(places: list[int]) -> bool:
    return places[-1] - places[0] < len(places)


def _slice_offset(lanes: Lanes, index: Operand) -> int | None:
    """``k`` if it is ``i + k``, unless that is likely to wrap around, as ``i - 1`` does."""
    steps, offset = lanes.steps, offset_from(lanes.differs.index, index)
    if offset is None or lanes.parent is not None or steps.step < 0:
        return None
    lowest = steps.start.value if isinstance(steps.start, Const) else 0
    return offset if lowest + offset >= 0 else None
