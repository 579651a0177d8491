"""Keep derivative arithmetic on Python's own floats from raising where IEEE gives inf or NaN.

For example ``d / x`` raises at ``x == 0.0``, and becomes ``np.float64(d) / x``.
"""

from __future__ import annotations

import operator

import numpy as np

from adcompiler.ir import ops
from adcompiler.ir.builder import Builder
from adcompiler.ir.nodes import Const, Function, Op, Var
from adcompiler.ir.types import COMPLEX, FLOAT, Scalar, dtype_of, has_kind

_DIVISIONS = operator.truediv, operator.floordiv, operator.mod


def follow_ieee(function: Function) -> Function:
    """Make one operand of each such operation a NumPy scalar."""
    # A NumPy double would widen single precision, so there the result goes back to Python's type.
    types = [var.type for var in function.body.definitions()]
    has_singles = any(has_kind(t, "fc") and np.finfo(dtype_of(t)).bits < 64 for t in types)
    for block in list(function.body.all_blocks()):
        statements, block.ops = block.ops, []
        for op in statements:
            if may_raise := _may_raise(op):
                cast = dtype_of(op.result.type).type
                first = op.args[0]
                builder = Builder(block, op.origin, derivative=True)
                op.args[0] = (
                    Const(cast(first.value))
                    if isinstance(first, Const)
                    else builder.map(cast, first)
                )
            block.ops.append(op)
            if may_raise and has_singles and op.result.type in (FLOAT, COMPLEX):
                block.ops.append(_as_python_number(op))
    return function


def _as_python_number(op: Op) -> Op:
    """The conversion that takes over the result of ``op``."""
    result = op.result
    op.results = [Var(Scalar(dtype_of(result.type)), None, op)]
    result.op = conversion = ops.Map([op.result], float if result.type == FLOAT else complex)
    conversion.results, conversion.origin, conversion.derivative = [result], op.origin, True
    return conversion


def _may_raise(op: Op) -> bool:
    if not (isinstance(op, ops.Map) and op.derivative and has_kind(op.result.type, "fc")):
        return False
    if not all(isinstance(x.type, Scalar) and x.type.flavor != "numpy" for x in op.args):
        return False
    if op.function in _DIVISIONS:
        return not (isinstance(op.args[1], Const) and op.args[1].value != 0)
    return op.function is operator.pow
