"""Root finders in typed code, by the implicit function theorem: ``dx = -F_x⁻¹ F_p dp``.

As in ``implicit.py``, a Newton step from the solver's point must be short and must leave the slope
as it was. Otherwise the point is at a jump, or the root is singular.
"""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
from scipy import optimize

from adcompiler.errors import UntypableError
from adcompiler.ir.nodes import NONE
from adcompiler.ir.types import FLOAT, Scalar, Type
from adcompiler.objects.memory import Array
from adcompiler.solvers.core.solving import NoDerivativeError
from adcompiler.solvers.directions import joined, parted
from adcompiler.solvers.roots.implicit import NEAR, NOT_CONVERGED, NOT_SMOOTH
from adcompiler.solvers.typed.bindings import Bound
from adcompiler.solvers.typed.calls import (
    VECTOR,
    Gradient,
    Linear,
    Solver,
    doubles,
    emit,
    extra_arguments,
    is_set,
)
from adcompiler.specialize.core.context import Context
from adcompiler.specialize.core.values import Value, is_none

_DOUBLE = Scalar(VECTOR.dtype)
_STEADY = 0.02  # The share by which the slope may change over that step.


def _gradient_at(bound: Bound, x: Any, tolerance: float) -> Gradient:
    slopes = bound.callback.at_one("reverse", (0, *bound.places)).run
    value, slope, *partials = slopes(1.0, x, *bound.leaves)
    step, first_slope = float(value) / float(slope), slope
    if not abs(step) <= 1e-15 * abs(x):
        if not abs(step) <= max(NEAR * (abs(x) or 1.0), 10 * tolerance * max(abs(x), 1.0)):
            raise NoDerivativeError(*NOT_CONVERGED)
        value, slope, *partials = slopes(1.0, x - step, *bound.leaves)
        if not abs(value) <= NEAR * (abs(x) or 1.0) * abs(slope):
            raise NoDerivativeError(*NOT_SMOOTH)
    if not abs(slope - first_slope) < _STEADY * abs(slope):
        raise NoDerivativeError(*NOT_SMOOTH)
    return Gradient(joined(partials) * (-1 / slope), partials)


def _run_scalar(function: Any, kind: Any, bound: Bound, _: Any, options: Any, varied: Any) -> Any:
    root = kind(function(bound.plain, **options))
    tolerance = options.get("xtol", options.get("tol", 0.0))
    return (root,), None if varied is None else _gradient_at(bound, root, tolerance)


def _emit_scalar(
    context: Context, function: Any, given: dict[str, Any], point: Type, callee: str, *helpers: str
) -> Value:
    if is_set(context, given.pop("full_output", None)):
        raise UntypableError("the report of a root finder is made at run time")
    args = extra_arguments(context, given.pop("args", None))

    def call(callee: Value, x: Value) -> Value:
        return doubles(context, context.call(callee, [x, *args], {}), 0)

    calls = {
        x: partial(call, given.pop(x)) for x in (callee, *helpers) if not is_none(given.get(x))
    }
    run = partial(_run_scalar, function, float if point == FLOAT else np.float64)
    solver = Solver(function.__name__, run, (point,), (point,))
    return emit(context, solver, calls.pop(callee), [], given, calls)[0]


def bracketing(context: Context, function: Any, given: dict[str, Any]) -> Value:
    return _emit_scalar(context, function, given, FLOAT, "f")


def newton(context: Context, function: Any, given: dict[str, Any]) -> Value:
    given["x0"] = doubles(context, given["x0"], 0)
    if "args" in given:
        given["args"] = context.apply(tuple, given["args"])
    return _emit_scalar(context, function, given, _DOUBLE, "func", "fprime", "fprime2")


class _Root(Linear):
    """That of a system of equations."""

    def __init__(self, bound: Bound, x: Array, tolerance: float) -> None:
        self._bound, self.sources = bound, [bound.leaves[k] for k in bound.active]
        run, identity = bound.callback.at_one("directions", (0,)).run, np.eye(len(x))
        value, matrix = run(identity, len(x), x, *bound.leaves)
        step, size = np.linalg.solve(matrix, value), abs(x).max() or 1.0
        if not abs(step).max() <= max(NEAR * size, 10 * tolerance * max(size, 1.0)):
            raise NoDerivativeError(*NOT_CONVERGED)
        self._x = x - step
        value, nearer = run(identity, len(x), self._x, *bound.leaves)
        self._inverse = np.linalg.inv(nearer)
        # The second term is what rounding errors could do, whatever the units of the equations.
        change = abs(self._inverse @ (nearer - matrix)) + 1e-14 * abs(self._inverse) @ abs(nearer)
        if not (change.sum() < _STEADY and abs(self._inverse @ value).max() <= NEAR * size):
            raise NoDerivativeError(*NOT_SMOOTH)

    def push(self, tangents: Array) -> Any:
        bound, seeds = self._bound, parted(tangents, self.sources)
        run = bound.callback.at_one("directions", bound.places).run
        changes = run(*seeds, tangents.shape[1], self._x, *bound.leaves)[1]
        return -self._inverse @ changes

    def pull(self, cotangent: Array) -> Sequence[Any]:
        run = self._bound.callback.at_one("reverse", self._bound.places).run
        return run(-cotangent @ self._inverse, self._x, *self._bound.leaves)[1:]


def _run_fsolve(bound: Bound, _: Any, options: Any, varied: Any) -> Any:
    root, _, status, _ = optimize.fsolve(bound.plain, full_output=True, **options)
    if status != 1:  # A plain call warns.
        raise NoDerivativeError(*NOT_CONVERGED)
    return (root,), None if varied is None else _Root(bound, root, options.get("xtol", 0.0))


def fsolve(context: Context, function: Any, given: dict[str, Any]) -> Value:
    if is_set(context, given.pop("full_output", None)):
        raise UntypableError("the report of a root finder is made at run time")
    args = extra_arguments(context, given.pop("args", None))

    def call(callee: Value, *ranks: int) -> Any:
        return lambda x: doubles(context, context.call(callee, [x, *args], {}), *ranks)

    equations, jacobian = call(given.pop("func"), 0, 1), given.pop("fprime", NONE)
    given["x0"] = doubles(context, given["x0"], 0, 1)
    helpers = {} if is_none(jacobian) else {"fprime": call(jacobian, 2)}
    solver = Solver("fsolve", _run_fsolve, (VECTOR,), (VECTOR,))
    return emit(context, solver, equations, [], given, helpers)[0]
