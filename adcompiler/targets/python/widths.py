"""Keep nested expressions short enough to read.

``inlining.py`` nests whatever it may. Where that would overflow a line, the widest operand becomes
a variable again. A sum reads well over two lines, and so does the user's own expression, so those
get more room. Widths are estimates, since no name is final yet.
"""

from __future__ import annotations

import operator

from adcompiler.ir import ops
from adcompiler.ir.nodes import NONE, Block, Const, Op, Operand, Var, variables
from adcompiler.targets.python.expressions import BINARY
from adcompiler.targets.python.inlining import is_choice, is_conversion
from adcompiler.targets.wrapping import WIDTH
from adcompiler_rules.primitives import times

_TARGET = 12
_MARGIN = _TARGET + 4  # The ``with`` that silences a derivative indents it.
_LEAST_SAVING = 12  # by which a name must be shorter than its expression
_SYNTAX: dict[type, int] = {
    **{ops.ShapeOf: 6, ops.Transpose: 2, ops.Extent: 0, ops.Bind: 0, ops.Reduce: 8, ops.Copy: 7},
    **{ops.SumTo: 13, ops.Broadcast: 12, ops.Reshape: 10, ops.Allocate: 10},
}


def limit_widths(block: Block, inlined: set[Var], depth: int = 1) -> None:
    """Take out of ``inlined`` the values that make a statement of ``block`` too wide."""
    room, widths = max(WIDTH - _MARGIN - 4 * depth, WIDTH // 2), dict[Operand, int]()
    for op in block.ops:
        if not is_choice(op, inlined):
            for nested in op.blocks:
                limit_widths(nested, inlined, depth + 1)
        is_sum = getattr(op, "function", None) in (operator.add, operator.sub)
        limit = 2 * room if is_sum or not op.derivative else room
        limit += _TARGET * op.writes  # Its target is among its operands.
        while not (op.blocks and inlined.isdisjoint(op.results)) and _width(op, widths) > limit:
            nested_here = [x for x in variables(op.args) if _is_worth_a_name(x, widths)]
            if not nested_here:
                break
            inlined.remove(widest := max(nested_here, key=widths.__getitem__))
            del widths[widest]
        if not inlined.isdisjoint(op.results):
            widths[op.result] = _width(op, widths)


def _is_worth_a_name(value: Var, widths: dict[Operand, int]) -> bool:
    is_long = widths.get(value, 0) >= len(value.name or "") + _LEAST_SAVING
    return is_long and not is_conversion(value.op)


def _width(op: Op, widths: dict[Operand, int]) -> int:
    def of(operand: Operand) -> int:
        if isinstance(operand, Const):
            return 0 if operand == NONE else len(repr(operand.value))
        return widths.get(operand) or len(getattr(operand, "name", None) or "value")

    arms = sum(_width(x, {}) for block in op.blocks for x in block.ops if isinstance(op, ops.If))
    operands = sum(map(of, op.args)) + 2 * max(len(op.args) - 1, 0)
    function = getattr(op, "function", None)
    if function is None or type(op) in _SYNTAX:
        return operands + arms + _SYNTAX.get(type(op), 2)
    if isinstance(op, ops.Map) and function in BINARY:
        return operands + 2
    if function is times:  # It is mostly printed as ``mul``.
        return operands + 5
    return operands + min(len(getattr(function, "__name__", "")) + 3, 14)
