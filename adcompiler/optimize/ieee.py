"""Keep derivative arithmetic on Python's own floats from raising where IEEE gives inf or NaN."""

from __future__ import annotations

import operator

from adcompiler.ir import ops
from adcompiler.ir.builder import Builder
from adcompiler.ir.nodes import Const, Function, Op
from adcompiler.ir.types import Scalar, dtype_of, has_kind

_DIVISIONS = operator.truediv, operator.floordiv, operator.mod


def follow_ieee(function: Function) -> Function:
    """Make one operand of each such operation a NumPy scalar."""
    for block in list(function.body.all_blocks()):
        statements, block.ops = block.ops, []
        for op in statements:
            if _may_raise(op):
                cast = dtype_of(op.result.type).type
                first = op.args[0]
                builder = Builder(block, op.origin, derivative=True)
                op.args[0] = Const(cast(first.value)) if isinstance(first, Const) else builder.map(cast, first)
            block.ops.append(op)
    return function


def _may_raise(op: Op) -> bool:
    if not (isinstance(op, ops.Map) and op.derivative and has_kind(op.result.type, "fc")):
        return False
    if not all(isinstance(x.type, Scalar) and x.type.flavor != "numpy" for x in op.args):
        return False
    if op.function in _DIVISIONS:
        return not (isinstance(op.args[1], Const) and op.args[1].value != 0)
    return op.function is operator.pow
