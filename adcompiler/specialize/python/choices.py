"""Choose by a run-time key or index among a few values that need not be alike: a chain of tests."""

from __future__ import annotations

import enum
import operator
from collections.abc import Callable, Sequence
from functools import partial
from typing import NoReturn

from adcompiler.ir import ops
from adcompiler.ir.nodes import Const, Operand
from adcompiler.ir.types import Opaque
from adcompiler.specialize.core import control
from adcompiler.specialize.core.context import Context, PathEnds
from adcompiler.specialize.core.hints import CHOICES
from adcompiler.specialize.core.values import (
    Tuple,
    Value,
    classes_of,
    constant,
    is_scalar,
    type_if_operand,
)
from adcompiler.specialize.numpy.library import template_of

MAX_CHOICES = 16


def is_label(value: Value) -> bool:
    """Whether it is an integer, a string or a member of an enumeration, or a tuple of those."""
    if isinstance(value, Tuple):
        return value.tag is tuple and all(map(is_label, value.parts))
    type_ = type_if_operand(value)
    is_word = isinstance(type_, Opaque) and issubclass(type_.kind, (str, enum.Enum))
    return is_word or is_scalar(value, "biu")


def is_allowed(context: Context, label: Value, count: int) -> bool:
    """Unrolling the loop around it is better, so this is a last resort."""
    return is_label(label) and count <= MAX_CHOICES and context.hints.allows(CHOICES)


def by_label(
    context: Context,
    label: Value,
    known: Sequence[object],
    found: Callable[[object], Value | None],
    missing: control.Arm,
) -> Value:
    """What ``found`` gives for the first of the ``known`` labels that is equal."""
    if not known:
        return missing() or Const(None)
    is_equal = context.compute(bool, context.apply(operator.eq, label, constant(known[0])))
    others = partial(by_label, context, label, known[1:], found, missing)
    return control.branch(context, is_equal, partial(found, known[0]), others)


def by_index(context: Context, items: Sequence[Value], index: Value, kind: str) -> Value:
    count, compute = Const(len(items)), context.compute
    index = compute(int, index)
    above, below = (
        compute(operator.ge, index, Const(-len(items))),
        compute(operator.lt, index, count),
    )
    context.check(compute(operator.and_, above, below), IndexError, f"{kind} index out of range")
    place = compute(operator.mod, index, count)
    return by_label(context, place, range(len(items) - 1), items.__getitem__, lambda: items[-1])  # type: ignore[arg-type]


def raise_key_error(context: Context, key: Value) -> NoReturn:
    operands: list[Operand] = []
    given = template_of(context, key, operands, handles=classes_of(key))
    error = context.builder.value(ops.Call(operands, KeyError, (given,)), Opaque(KeyError))
    context.builder.emit(ops.Raise([error]))
    raise PathEnds
