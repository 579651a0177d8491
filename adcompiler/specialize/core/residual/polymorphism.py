"""Unions, and opaque values of several classes, which are told apart where they are used."""

from __future__ import annotations

import operator
from collections.abc import Callable, Sequence
from functools import partial

from adcompiler.ir import ops
from adcompiler.ir.nodes import NONE, Operand, Var
from adcompiler.ir.templates import HOLE
from adcompiler.ir.types import BOOL, Opaque
from adcompiler.specialize.core import arms
from adcompiler.specialize.core.context import Context
from adcompiler.specialize.core.residual.operations import Args
from adcompiler.specialize.core.values import OneOf, Value


def is_polymorphic(value: Value) -> bool:
    return isinstance(value, OneOf) or (isinstance(value, Var) and value.type == Opaque())


def by_class(context: Context, args: Args, call: Callable[[Args], Value]) -> Value | None:
    """A call with a polymorphic argument, as one arm for each of its classes."""
    guesses = context.guesses
    place = next((k for k, arg in enumerate(args) if is_polymorphic(arg)), None)
    if place is None:
        return None
    value = args[place]

    def call_with(known: Value) -> Value:
        return call([known if arg is value else arg for arg in args])

    if isinstance(value, OneOf):
        return by_case(context, value.cases, call_with)
    assert isinstance(value, Var)
    if not guesses.classes(value):  # Two paths met, or a list held it.
        return call_with(guesses.typed(value, guesses.site(("class", place)), [], is_exact=False))

    def arm(kind: type) -> Value:
        return call_with(guesses.narrowed(value, kind))

    actual = context.builder.value(ops.Residual([value], type), Opaque(type))
    return _choose(context, actual, guesses.classes(value), arm)


def by_case(
    context: Context, cases: Sequence[tuple[Operand, Value]], use: Callable[[Value], Value | None]
) -> Value:
    (flag, value), *others = cases
    if not others:
        return use(value) or NONE
    otherwise = partial(by_case, context, others, use)
    return arms.branch(context, flag, partial(use, value), otherwise, label=("case", len(cases)))


def _choose(
    context: Context, actual: Var, kinds: Sequence[type], arm: Callable[[type], Value]
) -> Value:
    if len(kinds) == 1:
        return arm(kinds[0])
    test = context.builder.value(ops.Residual([actual], operator.is_, (HOLE, kinds[0])), BOOL)
    others = partial(_choose, context, actual, kinds[1:], arm)
    return arms.branch(context, test, partial(arm, kinds[0]), others, label=len(kinds))
