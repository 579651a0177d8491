"""Values that may be of several classes, which are told apart where they are used."""

from __future__ import annotations

import operator
from collections.abc import Callable, Sequence
from functools import partial

from adcompiler.ir import ops
from adcompiler.ir.nodes import Var
from adcompiler.ir.templates import HOLE
from adcompiler.ir.types import BOOL, Opaque
from adcompiler.specialize.core import arms
from adcompiler.specialize.core.context import Context
from adcompiler.specialize.core.residual.operations import Args
from adcompiler.specialize.core.values import (
    Value,
)


def is_polymorphic(value: Value) -> bool:
    return isinstance(value, Var) and value.type == Opaque()


def by_class(context: Context, args: Args, call: Callable[[Args], Value]) -> Value | None:
    """A call with a polymorphic argument, as one arm for each of its classes."""
    guesses = context.guesses
    place = next((k for k, arg in enumerate(args) if is_polymorphic(arg)), None)
    if place is None:
        return None
    value = args[place]
    assert isinstance(value, Var)
    if not guesses.classes(value):  # Two paths met, or a list held it.
        value = guesses.typed(value, guesses.site(("class", place)), [], is_exact=False)
        return call([*args[:place], value, *args[place + 1 :]])

    def arm(kind: type) -> Value:
        return call([*args[:place], guesses.narrowed(value, kind), *args[place + 1 :]])

    actual = context.builder.value(ops.Residual([value], type), Opaque(type))
    return _choose(context, actual, guesses.classes(value), arm)


def _choose(
    context: Context, actual: Var, kinds: Sequence[type], arm: Callable[[type], Value]
) -> Value:
    if len(kinds) == 1:
        return arm(kinds[0])
    test = context.builder.value(ops.Residual([actual], operator.is_, (HOLE, kinds[0])), BOOL)
    others = partial(_choose, context, actual, kinds[1:], arm)
    return arms.branch(context, test, partial(arm, kinds[0]), others, label=len(kinds))
