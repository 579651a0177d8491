"""Where a program can tell in which order its arrays are laid out.

NumPy gives the result of an operation the layout of its operands, and the layout decides whether a
later reshape is a view or a copy. A target that allocates in C order has to leave those alone.
"""

from __future__ import annotations

from collections.abc import Hashable

from adcompiler.analysis.aliases import Aliases
from adcompiler.ir import ops
from adcompiler.ir.nodes import Function, Op, Operand, variables
from adcompiler.ir.types import Array, is_unranked


def _may_be_permuted(array: Operand) -> bool:
    type_ = array.type
    return isinstance(type_, Array) and not (
        is_unranked(type_) or type_.contiguous or type_.rank < 2
    )


def layout_makers(function: Function, aliases: Aliases, is_part: bool) -> set[Op]:
    """The user's operations whose result may not be in C order, where that could change a value.

    If the function ``is_part`` of a program, the rest may do anything with what it returns.
    """
    own = [op for op in function.body.walk() if not op.derivative]
    reshapes = [op for op in own if isinstance(op, ops.Reshape) and aliases.is_written(op.result)]
    pending: list[Hashable] = [aliases.memory.find(op.args[0]) for op in reshapes]
    for result in variables(function.body.results if is_part else ()):
        if not isinstance(result.op, ops.NewTape):
            pending += aliases.memory.arrays_in(result)
    makers, seen, is_permuted = set(), set(), False
    while pending:
        if (memory := pending.pop()) in seen:
            continue
        seen.add(memory)
        for var in filter(_may_be_permuted, aliases.sharers(memory)):
            op = var.op
            is_permuted |= var in function.body.params or isinstance(op, ops.Transpose)
            if op and not (op.derivative or op.blocks or isinstance(op, (ops.View, ops.Bind))):
                makers.add(op)
                pending += map(aliases.memory.find, filter(_may_be_permuted, op.args))
    return makers if is_permuted else set()
