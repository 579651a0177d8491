"""The one operator on Python's numbers whose result has a type that depends on their values."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable, Container, Sequence
from functools import partial
from typing import Any

from adcompiler.errors import CompileError
from adcompiler.ir import ops
from adcompiler.ir.nodes import ONE, ZERO, Const, Var
from adcompiler.ir.types import BOOL, FLOAT, INT, Scalar, Type, members_of
from adcompiler.specialize.core import control, speculation
from adcompiler.specialize.core.context import Context
from adcompiler.specialize.core.guards import Source
from adcompiler.specialize.core.hints import WHOLE_POWERS
from adcompiler.specialize.core.values import Value, is_operand, is_scalar, type_if_operand
from adcompiler.specialize.numpy.library import DeclinedError, elementwise, emit_refusal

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
    if (is_negative := _guarded(context, "{} < 0", lambda k: k < 0, exponent)) is not None:
        return fraction() if is_negative else whole()
    is_whole = context.compute(operator.ge, exponent, ZERO)
    # Ahead of time no call can be given up, so only a count or an index must stay an integer.
    if _is_negated(exponent) or not (context.is_just_in_time or context.hints.allows(WHOLE_POWERS)):
        return control.branch(context, is_whole, whole, fraction)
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
    if {INT, FLOAT}.isdisjoint(_members(base)) or FLOAT not in _members(exponent):
        return base
    if isinstance(exponent, Const) and exponent.value % 1 == 0 or _has_no_sign(base):
        return base
    if isinstance(base, Const) and isinstance(exponent, Const):
        return base
    is_complex = _guarded(
        context, "{} < 0 and {} % 1 > 0", lambda a, b: a < 0 and b % 1 > 0, base, exponent
    )
    if is_complex is not None:
        return context.apply(complex, base) if is_complex else base
    if context.follows_overrides and all(is_scalar(x, "iuf") for x in (base, exponent)):
        leaves_reals = context.compute(operator.lt, base, ZERO)
        if not isinstance(exponent, Const):
            fraction = context.apply(bool, context.apply(operator.mod, exponent, ONE))
            leaves_reals = context.compute(operator.and_, leaves_reals, fraction)
        cause = "a fractional power of a negative number is complex"
        remedy = "write complex(base) if that is meant"
        kind = DeclinedError if context.is_just_in_time else CompileError
        refuse = partial(emit_refusal, context.builder, cause, remedy, kind)
        control.branch(context, leaves_reals, refuse, lambda: None)
    return base


def _members(value: Value) -> tuple[Type, ...]:
    return members_of(value.type) if is_operand(value) else ()


def _guarded(
    context: Context, condition: str, holds: Callable[..., bool], *values: Value
) -> bool | None:
    """Whether inputs or constants meet an unusual condition, if a guard can settle that.

    That they do says nothing about a power which the call may not reach: ``h**1.5 if h > 0 else 0``
    is real for a negative ``h``.
    """
    known: list[Any] = [
        x.value if isinstance(x, Const) else context.inputs.source_of(x) for x in values
    ]
    if None in known or not context.is_just_in_time:
        return None
    answer = bool(holds(*(x.example if isinstance(x, Source) else x for x in known)))
    if answer and not _is_reached(context, values):
        return None
    context.inputs.guards.require(f"({condition}) is {answer}", *known)
    return answer


def _is_reached(context: Context, values: Sequence[Value]) -> bool:
    """Whether nothing so far may have turned a call away because of these values."""
    return not context.depth and not any(
        isinstance(op, ops.Raise) or (op.can_raise and any(x in op.args for x in values))
        for op in context.builder.block.walk()
    )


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
