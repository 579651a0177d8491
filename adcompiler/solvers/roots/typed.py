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
from adcompiler.ir.nodes import NONE, TRUE, Const, Operand
from adcompiler.ir.types import FLOAT, INT, Opaque, Scalar, Type
from adcompiler.objects.memory import Array
from adcompiler.solvers.core.solving import NoDerivativeError
from adcompiler.solvers.directions import joined, parted
from adcompiler.solvers.roots.implicit import NEAR, NOT_CONVERGED, NOT_SMOOTH, STEADY
from adcompiler.solvers.typed.bindings import Bound
from adcompiler.solvers.typed.calls import (
    VECTOR,
    Fields,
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
from adcompiler_rules.polyfills import PolyfillClass

_DOUBLE = Scalar(VECTOR.dtype)
_BRACKETING = "brentq", "brenth", "bisect", "ridder"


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
    if not abs(slope - first_slope) < STEADY * abs(slope):
        raise NoDerivativeError(*NOT_SMOOTH)
    return Gradient(joined(partials) * (-1 / slope), partials)


def _run_scalar(function: Any, kind: Any, bound: Bound, _: Any, options: Any, varied: Any) -> Any:
    root, report = function(bound.plain, **options), list[int]()
    if isinstance(found := root, optimize.RootResults):
        if not found.converged:
            raise NoDerivativeError(*NOT_CONVERGED)
        root, report = found.root, [int(found.iterations), int(found.function_calls)]
    tolerance = options.get("xtol") or options.get("tol", 0.0)
    gradient = None if varied is None else _gradient_at(bound, kind(root), tolerance)
    return (kind(root), *report), gradient


class _RootResults(PolyfillClass):
    imitates = optimize.RootResults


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
    counts = ("iterations", "function_calls") * (function is optimize.root_scalar)
    solver = Solver(function.__name__, run, (point,), (point, *[INT] * len(counts)))
    root, *report = emit(context, solver, [calls.pop(callee)], [], given, calls)
    if not counts:
        return root
    fields = {"root": root, "converged": TRUE, "flag": Const("converged")}
    return context.new_record(_RootResults, fields | dict(zip(counts, report, strict=True)))


def bracketing(context: Context, function: Any, given: dict[str, Any]) -> Value:
    return _emit_scalar(context, function, given, FLOAT, "f")


def newton(context: Context, function: Any, given: dict[str, Any]) -> Value:
    given["x0"] = doubles(context, given["x0"], 0)
    if "args" in given:
        given["args"] = context.apply(tuple, given["args"])
    return _emit_scalar(context, function, given, _DOUBLE, "func", "fprime", "fprime2")


def root_scalar(context: Context, function: Any, given: dict[str, Any]) -> Value:
    method = context.static(given.get("method", NONE))
    if method in (*_BRACKETING, None) and not is_none(given.get("bracket")):
        return _emit_scalar(context, function, given, FLOAT, "f")
    if method not in ("newton", "secant", "halley", None) or is_none(given.get("x0")):
        raise UntypableError("this call of root_scalar is made at run time")
    given["x0"] = doubles(context, given["x0"], 0)
    return _emit_scalar(context, function, given, _DOUBLE, "f", "fprime", "fprime2")


class _Root(Linear):
    """That of a system of equations."""

    def __init__(self, bound: Bound, x: Array, tolerance: float) -> None:
        self._bound, self.sources = bound, bound.sources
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
        if not (change.sum() < STEADY and abs(self._inverse @ value).max() <= NEAR * size):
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


def _run_root(bound: Bound, _: Any, options: Any, varied: Any) -> Any:
    found = optimize.root(bound.plain, **options)
    if not found.success:
        raise NoDerivativeError(*NOT_CONVERGED)
    linear = None if varied is None else _Root(bound, found.x, options.get("tol") or 0.0)
    return (found.x, found.fun, int(found.nfev), found.message), linear


class _OptimizeResult(Fields):
    imitates = optimize.OptimizeResult


def _emit_system(
    context: Context, solver: Solver, given: dict[str, Any], callee: str, helper: str
) -> list[Operand]:
    args = extra_arguments(context, given.pop("args", None))

    def call(callee: Value, *ranks: int) -> Any:
        return lambda x: doubles(context, context.call(callee, [x, *args], {}), *ranks)

    equations, jacobian = call(given.pop(callee), 0, 1), given.pop(helper, NONE)
    given["x0"] = doubles(context, given["x0"], 0, 1)
    helpers = {} if is_none(jacobian) else {helper: call(jacobian, 2)}
    return emit(context, solver, [equations], [], given, helpers)


def fsolve(context: Context, function: Any, given: dict[str, Any]) -> Value:
    if is_set(context, given.pop("full_output", None)):
        raise UntypableError("the report of a root finder is made at run time")
    solver = Solver("fsolve", _run_fsolve, (VECTOR,), (VECTOR,))
    return _emit_system(context, solver, given, "func", "fprime")[0]


def root(context: Context, function: Any, given: dict[str, Any]) -> Value:
    if context.static(given.get("method", Const("hybr"))) != "hybr" or "callback" in given:
        raise UntypableError("this call of root is made at run time")
    solver = Solver("root", _run_root, (VECTOR,), (VECTOR, VECTOR, INT, Opaque(str)))
    results = _emit_system(context, solver, given, "fun", "jac")
    fields = dict(zip(("x", "fun", "nfev", "message"), results, strict=True))
    return context.new_record(_OptimizeResult, fields | {"success": TRUE, "status": Const(1)})
