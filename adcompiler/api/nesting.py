"""What the operators mean when typed code calls them. The outermost target serves them all."""

from __future__ import annotations

from functools import partial

from adcompiler.api import operators
from adcompiler.errors import UntypableError
from adcompiler.ir.nodes import FALSE, NONE, Const
from adcompiler.runtime import dynamic
from adcompiler.specialize import nested
from adcompiler.specialize.context import Context
from adcompiler.specialize.intrinsics import intrinsic
from adcompiler.specialize.requests import GradientOf
from adcompiler.specialize.values import Value

_FIRST = Const(operators.FIRST)

dynamic.allow_nesting(operators.grad, operators.value_and_grad, operators.jvp, operators.vjp)


def _gradient(
    with_value: bool,
    context: Context,
    f: Value,
    argnums: Value = _FIRST,
    *,
    argnames: Value = NONE,
    has_aux: Value = FALSE,
    target: Value = NONE,
) -> Value:
    options = [context.static(option) for option in (argnums, argnames, has_aux)]
    try:
        return GradientOf(
            (f,), operators.make_request(options[0], options[1], options[2], with_value)
        )
    except (TypeError, ValueError) as error:
        raise UntypableError(str(error)) from None


intrinsic(operators.grad)(partial(_gradient, False))
intrinsic(operators.value_and_grad)(partial(_gradient, True))


@intrinsic(operators.jvp)
def _jvp(
    context: Context,
    f: Value,
    args: Value,
    tangents: Value,
    *,
    has_aux: Value = FALSE,
    target: Value = NONE,
) -> Value:
    return nested.jvp(context, f, args, tangents, bool(context.static(has_aux)))


@intrinsic(operators.vjp)
def _vjp(context: Context, /, *args: Value, **options: Value) -> Value:
    raise UntypableError("a pullback is made at run time")
