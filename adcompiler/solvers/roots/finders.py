"""The root finders of ``scipy.optimize``."""

from __future__ import annotations

import operator
from types import SimpleNamespace
from typing import Any

import numpy as np
from scipy import optimize

from adcompiler.dynamic.calls import call
from adcompiler.objects.memory import Array
from adcompiler.solvers.core.solving import NoDerivativeError, Solve, as_tuple, solver
from adcompiler.solvers.roots import typed
from adcompiler.solvers.roots.implicit import NOT_CONVERGED, evaluated, flat, implicit, trust
from adcompiler.solvers.roots.inverses import Residual


def value_of(function: Any, has_slopes: Any) -> Any:
    """A callback that is flagged in place of its derivative returns that as well."""
    if callable(has_slopes) or isinstance(has_slopes, str) or not has_slopes:
        return function
    return lambda *args: function(*args)[0]


def _residual(function: Any, args: tuple[Any, ...], like: Any) -> Residual:
    return lambda x: flat(evaluated(function, args, x, like))


def _with_root(results: Any, root: Any) -> Any:
    results.root = root
    return results


@solver(optimize.brentq, optimize.brenth, optimize.bisect, optimize.ridder, typed=typed.bracketing)
@solver(optimize.toms748)
def _bracketing(solve: Solve, given: SimpleNamespace) -> Any:
    args = as_tuple(given.args)
    result = solve.run(given.f, lambda: given.f(given.a, *args))
    root = result[0] if given.full_output else result
    residual = _residual(given.f, args, root)
    root = implicit(solve, residual, root, root, max(given.xtol, given.rtol))
    return (root, _with_root(result[1], root)) if given.full_output else root


@solver(optimize.newton, spreads_args=True, typed=typed.newton)
def _newton(solve: Solve, given: SimpleNamespace) -> Any:
    start, args = np.array(given.x0)[()] * 1.0, given.args
    result = solve.run(given.func, lambda: given.func(start.copy(), *args))
    root = result[0] if given.full_output else result
    is_scalar = start.size == 1
    tolerance = max(given.tol, given.rtol, trust(is_scalar and given.disp))
    residual = _residual(given.func, args, root)
    root = implicit(solve, residual, root, start.real, tolerance, is_dense=is_scalar)
    if not given.full_output:
        return root
    return (root, _with_root(result[1], root)) if is_scalar else result._replace(root=root)


@solver(optimize.root_scalar, typed=typed.root_scalar)
def _root_scalar(solve: Solve, given: SimpleNamespace) -> Any:
    function = value_of(given.f, True in (given.fprime, given.fprime2))
    args, start = as_tuple(given.args), given.x0 if given.bracket is None else given.bracket[0]
    result = solve.run(given.f, lambda: function(start, *args))
    if isinstance(result.iterations, float):  # The callback gave a NaN.
        raise NoDerivativeError(*NOT_CONVERGED)
    residual = _residual(function, args, result.root)
    tolerance = trust(result.converged)
    if result.method not in ("newton", "secant", "halley"):  # A bracket holds the root.
        tolerance = max(given.xtol or 0.0, given.rtol or 0.0, 1e-11)
    return _with_root(result, implicit(solve, residual, result.root, start, tolerance))


@solver(optimize.fsolve, typed=typed.fsolve)
def _fsolve(solve: Solve, given: SimpleNamespace) -> Any:
    start, args = np.array(given.x0, float).ravel(), as_tuple(given.args)
    result = solve.run(given.func, lambda: given.func(start.copy(), *args))
    root = result[0] if given.full_output else result
    root = implicit(solve, _residual(given.func, args, root), root, start, given.xtol)
    if not given.full_output:
        return root
    solve.constant(result[1]["fvec"])
    return root, *result[1:]


@solver(optimize.root, typed=typed.root)
def _root(solve: Solve, given: SimpleNamespace) -> Any:
    method, args = given.method.lower(), as_tuple(given.args)
    is_minpack, start = method in ("hybr", "lm"), np.array(given.x0)
    function = value_of(given.fun, is_minpack and given.jac)
    start = (start.ravel() if is_minpack else start) * 1.0
    result = solve.run(given.fun, lambda: function(start.copy(), *args))
    # Levenberg-Marquardt also reports success at a minimum that is not a root.
    tolerance = max(trust(result.success and method != "lm"), given.tol or 0.0)
    residual = _residual(function, args, np.asarray(start))
    result.x = implicit(solve, residual, result.x, start.real, tolerance, is_minpack)
    solve.constant(result.fun)
    return result


@solver(optimize.broyden1, optimize.broyden2, optimize.anderson, optimize.newton_krylov)
@solver(optimize.linearmixing, optimize.diagbroyden, optimize.excitingmixing)
def _quasi_newton(solve: Solve, given: SimpleNamespace) -> Any:
    start = np.array(given.xin) * 1.0
    result = solve.run(given.F, lambda: given.F(start.copy()))
    root = result[0] if isinstance(result, tuple) else result
    residual, tolerance = _residual(given.F, (), np.asarray(start)), trust(given.iter is None)
    root = implicit(solve, residual, root, start.real, tolerance, is_dense=False)
    return (root, *result[1:]) if isinstance(result, tuple) else root


@solver(optimize.fixed_point, spreads_args=True)
def _fixed_point(solve: Solve, given: SimpleNamespace) -> Any:
    start, args = np.array(given.x0) * 1.0, given.args
    point = solve.run(given.func, lambda: given.func(start.copy(), *args))
    image = _residual(given.func, args, np.asarray(point) if np.ndim(point) else np.float64(0))

    def residual(x: Array) -> Any:
        return call(operator.sub, x, image(x))

    return implicit(solve, residual, point, start.real, trust(True), is_dense=False)
