"""Write ``a[k, k]``, where ``k`` is ``np.arange(n)``, through a view of the diagonal.

That is how the rules fill a diagonal. As a scatter it takes six launches, and as a view it is part
of the kernel that computes the value.
"""

from __future__ import annotations

import operator

import numpy as np

from adcompiler.ir import ops
from adcompiler.ir.builder import array_type
from adcompiler.ir.nodes import Const, Function, Op, Operand, Var, producer, variables
from adcompiler.ir.templates import HOLE
from adcompiler.ir.types import INT, Array, is_unranked
from adcompiler.targets.device import matrices
from adcompiler.targets.device.transfers import rebuilding


def as_range(index: object) -> tuple[Operand, int] | None:
    """``(n, start)`` for ``np.arange(n) + start``, if the start is a constant and not negative."""
    op = producer(index) if isinstance(index, Var) else None
    if isinstance(op, ops.Map) and op.function in (operator.add, np.add):
        inner, shift = as_range(op.args[0]), op.args[1]
        if inner and isinstance(shift, Const) and shift.type == INT and shift.value >= 0:
            return inner[0], inner[1] + shift.value
    if isinstance(op, ops.Call) and op.function is np.arange and op.positional == (HOLE,):
        return (op.args[0], 0) if op.args[0].type == INT and not op.keywords else None
    return None


def view_diagonals(function: Function) -> None:
    indices: list[Var] = []
    for builder, op in rebuilding(function):
        if isinstance(op, ops.Write) and op.derivative and not is_unranked(op.args[0].type):
            array, ranges = array_type(op.args[0]), list(map(as_range, op.key[-2:]))
            is_last = len(op.key) == array.rank and all(x == ops.Slice() for x in op.key[:-2])
            if is_last and len(ranges) == 2 and ranges[0] and ranges[1]:
                (count, row), (other, column) = ranges[0], ranges[1]
                if count == other:
                    template = HOLE, HOLE, row, column
                    view = ops.Call([op.args[0], count], matrices.diagonal_from, template)
                    view.may_alias = True
                    indices += variables(op.args[1:-1])
                    op.args = [builder.value(view, Array(array.dtype, array.rank - 1)), op.value]
                    op.pattern = ()
        builder.block.ops.append(op)
    while indices:
        used = set(function.body.uses())
        dead: set[Op] = {x.op for x in indices if x.op and x.op.derivative and x not in used}
        for block in function.body.all_blocks():
            block.ops = [op for op in block.ops if op not in dead]
        indices = [x for op in dead for x in variables(op.args) if as_range(x)]
