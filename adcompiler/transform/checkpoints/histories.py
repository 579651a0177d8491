"""Recognise a *history*: storage that gains an entry at each step, as in ``path[t + 1] = x``.

A snapshot of one for each segment would take more memory than the tape that it replaces.
"""

from __future__ import annotations

import operator
from collections.abc import Sequence

from adcompiler.ir import ops
from adcompiler.ir.nodes import Op, Operand, Var, producer
from adcompiler.ir.types import Scalar, has_kind

_ADVANCING = operator.add, operator.sub, operator.mul, operator.floordiv, operator.neg, int


def fill_step_by_step(writes: Sequence[Op], loop: ops.Loop) -> bool:
    """Whether each of the writes goes to a new place as the loop advances."""
    counters = _counters(loop)

    def advances(op: Op | None) -> bool:
        if isinstance(op, ops.Keyed):
            for item in op.key:
                bounds = item[:2] if isinstance(item, ops.Slice) else [item]
                if counters.issuperset(bounds):
                    return True
        if isinstance(op, (ops.Write, ops.View, ops.Bind)):
            return advances(producer(op.args[0]))
        return isinstance(op, ops.Append) or (isinstance(op, ops.SetRow) and op.args[1] in counters)

    return bool(writes) and all(map(advances, writes))


def _counters(loop: ops.Loop) -> set[Operand | None]:
    """The integers that grow with the steps of the loop."""

    def is_integer(var: Var) -> bool:
        return isinstance(var.type, Scalar) and has_kind(var.type, "iu")

    found: set[Operand | None] = {*filter(is_integer, loop.body.params)}
    for op in loop.body.walk():
        if isinstance(op, ops.Loop):
            starts = zip([op.args[0], *op.initial], op.body.params, strict=True)
            found.update(param for first, param in starts if first in found)
        elif isinstance(op, ops.Bind) or (isinstance(op, ops.Map) and op.function in _ADVANCING):
            if is_integer(op.result) and not found.isdisjoint(op.args):
                found.add(op.result)
    return found
