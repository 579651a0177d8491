"""Fold the integer and boolean arithmetic that inlining leaves behind, such as ``1 * n + 0``."""

from __future__ import annotations

import operator
from typing import Any

from adcompiler.analysis.shapes import is_natural
from adcompiler.ir import ops
from adcompiler.ir.nodes import FALSE, ONE, TRUE, ZERO, Const, Operand, producer
from adcompiler.ir.types import BOOL, INT, has_kind
from adcompiler.optimize.algebra import Algebra

_COMPARISONS = {operator.lt, operator.le, operator.gt, operator.ge, operator.eq, operator.ne}
_TOTAL = {operator.add, operator.sub, operator.mul, operator.and_, operator.or_, min, max}
_TOTAL |= _COMPARISONS
_NEUTRAL: dict[Any, Const] = {
    **{operator.add: ZERO, operator.mul: ONE, operator.or_: FALSE, operator.and_: TRUE},
    **{operator.sub: ZERO, operator.floordiv: ONE},
}
_ONLY_ON_THE_RIGHT = operator.sub, operator.floordiv
_EXACT_ON_FLOATS = {(operator.mul, ONE), (operator.sub, ZERO)}  # But -0.0 + 0 is 0.0.
_EXACT_ON_FLOATS |= {(operator.mul, Const(1.0)), (operator.sub, Const(0.0))}


def fold(op: ops.Map, algebra: Algebra) -> Operand | None:
    """A value to stand for the result, or None. May also change the operation in place."""
    if len(op.args) != 2:
        return None
    (a, b), function = op.args, op.function
    if has_kind(a.type, "f") and (function, b) in _EXACT_ON_FLOATS:
        return algebra.same(op.result, a)
    if has_kind(b.type, "f") and function is operator.mul and (function, a) in _EXACT_ON_FLOATS:
        return algebra.same(op.result, b)
    if not all(has_kind(x.type, "biu") for x in (a, b, op.result)):
        return None
    for value, other in [(a, b)] if function in _ONLY_ON_THE_RIGHT else [(a, b), (b, a)]:
        if other == _NEUTRAL.get(function):
            return algebra.same(op.result, value)
    if a is b and function in (operator.and_, operator.or_):
        return algebra.same(op.result, a)
    if not all(x.type in (INT, BOOL) for x in op.args):
        return None
    if isinstance(a, Const) and isinstance(b, Const):
        divides = function in (operator.floordiv, operator.mod) and b.value
        return Const(function(a.value, b.value)) if function in _TOTAL or divides else None
    if (a.type, b.type) != (INT, INT):
        return None
    if function in _COMPARISONS:
        return _comparison(function, a, b)
    if ZERO in (a, b) and function is operator.mul:
        return ZERO
    if ZERO in (a, b) and function in (min, max) and is_natural(a) and is_natural(b):
        return ZERO if function is min else a if b == ZERO else b
    if function in (operator.add, operator.sub) and isinstance(b, Const):
        return _offset(op)
    return None


def _comparison(function: Any, a: Operand, b: Operand) -> Operand | None:
    """Its result, if that is the same for all that the integers may be, as in ``0 <= len(x)``."""
    if a is b:
        return Const(function(0, 0))
    outcomes = {function(x, y) for x in _samples(a) for y in _samples(b)}
    return Const(outcomes.pop()) if ZERO in (a, b) and len(outcomes) == 1 else None


def _samples(number: Operand) -> tuple[int, ...]:
    """An integer of each sign that it may have."""
    made = producer(number)
    if isinstance(made, ops.Map) and made.function is operator.neg and is_natural(made.args[0]):
        return -1, 0
    return (0,) if number == ZERO else (0, 1) if is_natural(number) else (-1, 0, 1)


def _offset(op: ops.Map) -> Operand | None:
    """``n + -1`` becomes ``n - 1``, and ``n + 2 - 1`` becomes ``n + 1``."""
    base, offset = op.result, 0
    for _ in range(2):
        step = producer(base)
        if not (isinstance(step, ops.Map) and step.function in (operator.add, operator.sub)):
            break
        first, second = step.args
        if not (isinstance(second, Const) and first.type == second.type == INT):
            break
        if isinstance(first, Const) or not (step is op or base.is_temporary):
            break
        base, offset = first, step.function(offset, second.value)  # type: ignore[assignment]
    if offset == 0:
        return base
    op.function, op.args = operator.add if offset > 0 else operator.sub, [base, Const(abs(offset))]
    return None
