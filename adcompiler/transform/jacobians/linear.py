"""The linear part of a function in forward mode: its tangents, and what is done with them."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from adcompiler.analysis.activity import Activity
from adcompiler.analysis.aliases import Aliases, row_of
from adcompiler.errors import UntypableError
from adcompiler.ir import ops
from adcompiler.ir.nodes import Function, Op, Operand, Var

_SEES_NO_NUMBERS = ops.ShapeOf, ops.Length, ops.Allocate


class LinearPart:
    """``operand in part`` says whether it depends on the tangent parameters.

    Raises UntypableError if anything else does, such as a branch or a call with effects.
    """

    def __init__(self, function: Function, tangents: Sequence[Var]) -> None:
        everything = [var for block in function.body.all_blocks() for var in block.definitions()]
        # A tangent shares no memory with a value, even where the parameters are said to overlap.
        places = {place for place, param in enumerate(function.body.params) if param in tangents}
        groups = [part for x in function.overlaps for part in (places & {*x}, {*x} - places)]
        aliases = Aliases(replace(function, overlaps=tuple(map(tuple, groups))))
        activity = Activity(function, aliases, tangents, everything, checked=False)
        self._members = {var for var in everything if var in activity}
        self._storage = set(filter(activity.is_storage, self._members))
        for op in function.body.walk():
            if any(arg in self for arg in op.args) and not self._is_linear(op):
                raise UntypableError("a rule does more with a tangent than to map it", op.origin)

    def __contains__(self, operand: Operand) -> bool:
        return operand in self._members

    def is_storage(self, operand: Operand) -> bool:
        return operand in self._storage

    def _is_linear(self, op: Op) -> bool:
        if ops.is_control(op) or op.writes or row_of(op) or isinstance(op, _SEES_NO_NUMBERS):
            return True
        return not op.has_effect and all(result in self for result in op.results)
