"""What the operators mean when typed code calls them. The outermost target serves them all."""

from __future__ import annotations

from functools import partial
from typing import Literal

from adcompiler import dynamic, solvers  # noqa: F401  (solvers registers handlers)
from adcompiler.api import matrices, operators
from adcompiler.errors import UntypableError
from adcompiler.ir.nodes import FALSE, NONE, TRUE, Const
from adcompiler.specialize.core.context import Context
from adcompiler.specialize.core.intrinsics import intrinsic
from adcompiler.specialize.core.requests import GradientOf
from adcompiler.specialize.core.values import Value
from adcompiler.specialize.derivatives import nested

_FIRST, _AUTO = Const(operators.FIRST), Const("auto")

dynamic.allow_nesting(operators.grad, operators.value_and_grad, operators.jvp, operators.vjp)
dynamic.allow_nesting(matrices.jacobian, matrices.hessian, matrices.hvp)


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


def _matrix(
    form: Literal["jacobian", "hessian"],
    context: Context,
    f: Value,
    argnums: Value = _FIRST,
    *,
    argnames: Value = NONE,
    has_aux: Value = FALSE,
    mode: Value = _AUTO,
    sparse: Value = FALSE,
    target: Value = NONE,
) -> Value:
    options = map(context.static, (argnums, argnames, has_aux, mode, sparse))
    try:
        return GradientOf((f,), matrices.matrix_request(form, *options))
    except (TypeError, ValueError, ImportError) as error:
        raise UntypableError(str(error)) from None


intrinsic(matrices.jacobian)(partial(_matrix, "jacobian"))
intrinsic(matrices.hessian)(partial(_matrix, "hessian"))


@intrinsic(matrices.hvp)
def _hvp(context: Context, f: Value, *, target: Value = NONE) -> Value:
    return context.apply(matrices.HessianProduct, f, target)


@intrinsic(dynamic.is_running)
def _is_running(context: Context) -> Value:
    return TRUE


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
