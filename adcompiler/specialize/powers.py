"""The one operator on Python's numbers whose result has a type that depends on their values."""

from __future__ import annotations

import math
import operator
from collections.abc import Container
from functools import partial
from typing import Any

from adcompiler.ir import ops
from adcompiler.ir.nodes import ONE, ZERO, Const, Var
from adcompiler.ir.types import BOOL, FLOAT, INT, Scalar
from adcompiler.specialize import control, speculation
from adcompiler.specialize.context import Context
from adcompiler.specialize.guards import Source
from adcompiler.specialize.library import elementwise, emit_refusal
from adcompiler.specialize.values import Value, type_if_operand

_INTEGERS = INT, Scalar(INT.dtype, "either")


def power(context: Context, base: Value, exponent: Value) -> Value:
    if type_if_operand(base) in _INTEGERS and type_if_operand(exponent) in _INTEGERS:
        return _of_integers(context, base, exponent)
    return elementwise(context, operator.pow, _typed_base(context, base, exponent), exponent)


def _of_integers(context: Context, base: Value, exponent: Value) -> Value:
    """A negative power of one of Python's integers is a float."""

    def whole() -> Value:
        return elementwise(context, operator.pow, base, exponent)

    def fraction() -> Value:
        return elementwise(context, operator.pow, context.apply(float, base), exponent)

    is_settled = isinstance(exponent, Const) or _has_no_sign(exponent, context.counters)
    if is_settled or base in (ONE, Const(-1)) or not context.follows_overrides:
        return whole()
    if context.is_just_in_time and (source := context.inputs.source_of(exponent)) is not None:
        context.inputs.guards.require("({} < 0) is {}", source, source.example < 0)
        return fraction() if source.example < 0 else whole()
    is_whole = context.compute(operator.ge, exponent, ZERO)
    if _is_negated(exponent):
        return control.branch(context, is_whole, whole, fraction)
    # The result may be a count or an index, so it stays an integer.
    if context.is_just_in_time:
        speculation.require(context, is_whole, "this exponent is not negative")
    else:
        context.check(is_whole, ValueError, "an integer has a negative exponent: make it a float")
    return whole()


def _is_negated(value: Value) -> bool:
    """Whether it starts with a minus sign, as ``-k`` and ``-2 * k - 1`` do."""
    if isinstance(value, Const):
        return bool(value.value < 0)
    op = value.op if isinstance(value, Var) else None
    if not isinstance(op, ops.Map):
        return False
    is_arithmetic = op.function in (operator.add, operator.sub, operator.mul)
    return op.function is operator.neg or (is_arithmetic and _is_negated(op.args[0]))


def _typed_base(context: Context, base: Value, exponent: Value) -> Value:
    """A fractional power of one of Python's negative numbers is complex, where NumPy's is NaN."""
    if type_if_operand(base) not in (INT, FLOAT) or type_if_operand(exponent) != FLOAT:
        return base
    is_whole = isinstance(exponent, Const) and exponent.value % 1 == 0
    if is_whole or isinstance(base, Const) and isinstance(exponent, Const) or _has_no_sign(base):
        return base
    known: list[Any] = [
        x.value if isinstance(x, Const) else context.inputs.source_of(x) for x in (base, exponent)
    ]
    if None not in known and context.is_just_in_time:
        a, b = (x.example if isinstance(x, Source) else x for x in known)
        context.inputs.guards.require("({} < 0 and {} % 1 > 0) is {}", *known, a < 0 and b % 1 > 0)
        return context.apply(complex, base) if a < 0 and b % 1 > 0 else base
    if context.follows_overrides:
        is_complex = context.compute(operator.lt, base, ZERO)
        if not isinstance(exponent, Const):
            fraction = context.apply(operator.mod, exponent, ONE)
            is_complex = context.compute(operator.and_, is_complex, context.apply(bool, fraction))
        cause = "a fractional power of a negative number is complex"
        refuse = partial(
            emit_refusal, context.builder, cause, "write complex(base) if that is meant"
        )
        control.branch(context, is_complex, refuse, lambda: None)
    return base


def _has_no_sign(value: Value, counters: Container[Value] = ()) -> bool:
    """Whether it is certainly not negative."""
    if isinstance(value, Const):
        return bool(value.value >= 0)
    if type_if_operand(value) == BOOL:
        return True
    op = value.op if isinstance(value, Var) else None
    if not isinstance(op, ops.Map):
        return isinstance(op, (ops.Extent, ops.Length)) or (op is None and value in counters)
    if op.function is operator.pow and op.args[1] == Const(2):
        return True
    if op.function is operator.mul and op.args[0] is op.args[1]:
        return True
    if op.function in (operator.add, operator.mul, operator.truediv, float, int):
        return all(_has_no_sign(arg, counters) for arg in op.args)
    return op.function in (abs, math.fabs, math.exp, math.sqrt, math.hypot)
