"""Loop-invariant code motion, for operations that cannot raise and read no array's contents.

Those are safe to run even if the loop has no iterations, and need no alias analysis.
"""

from __future__ import annotations

import operator

from adcompiler.ir import ops
from adcompiler.ir.nodes import Block, Function, Op, variables
from adcompiler.ir.retry import Retry
from adcompiler.ir.types import Scalar, is_unranked

_ARITHMETIC = operator.add, operator.sub, operator.mul, operator.neg, operator.truediv


def hoist_invariants(function: Function) -> bool:
    return _hoist(function.body)


def _is_free(op: Op) -> bool:
    if op.can_raise:
        return False
    if isinstance(op, ops.Map):
        return op.function in _ARITHMETIC and all(isinstance(x.type, Scalar) for x in op.args)
    if is_unranked(*(x.type for x in op.args)):
        return False  # Only the loop's running shows that the operand has the axes.
    if isinstance(op, ops.Index):
        is_fixed = "index" not in op.pattern and not any(variables(op.args[1:]))
        return is_fixed and op.derivative  # The user's lines should stay recognisable.
    return isinstance(op, (ops.ShapeOf, ops.MakeShape, ops.Extent, ops.Transpose))


def _hoist(block: Block) -> bool:
    changed, statements = False, []
    for op in block.ops:
        for nested in op.blocks:
            changed |= _hoist(nested)
        if isinstance(op, ops.Loop) and not isinstance(op, Retry):
            varying, remaining = set(op.body.params), []
            for inner in op.body.ops:
                if _is_free(inner) and varying.isdisjoint(variables(inner.args)):
                    statements.append(inner)
                    changed = True
                else:
                    remaining.append(inner)
                    varying.update(inner.results)
            op.body.ops = remaining
        statements.append(op)
    block.ops = statements
    return changed
