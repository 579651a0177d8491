"""The minimizers of ``scipy.optimize``. A minimum is a root of the gradient."""

from __future__ import annotations

import inspect
from collections.abc import Callable
from functools import partial
from types import SimpleNamespace
from typing import Any

import numpy as np
from scipy import optimize

from adcompiler.runtime.dynamic.calls import call
from adcompiler.runtime.dynamic.memory import Array
from adcompiler.runtime.solvers.implicit import evaluated, flat, implicit
from adcompiler.runtime.solvers.inverses import Residual, value_and_pullback
from adcompiler.runtime.solvers.roots import value_of
from adcompiler.runtime.solvers.solving import NoDerivativeError, Solve, as_tuple, solver

_MATRIX_FREE = {"cg", "newton-cg", "l-bfgs-b", "tnc", "trust-ncg", "trust-krylov"}
_LOSSES: dict[str, Callable[[Array], Any]] = {
    "linear": lambda z: z,
    "soft_l1": lambda z: 2 * (np.sqrt(1 + z) - 1),
    "huber": lambda z: np.where(z <= 1, z, 2 * np.sqrt(np.maximum(z, 1)) - 1),
    "cauchy": lambda z: np.log1p(z),
    "arctan": lambda z: np.arctan(z),
}


def _minimum(
    solve: Solve,
    objective: Residual,
    x: Any,
    limits: Any,
    start: Any,
    converged: bool,
    is_dense: bool = True,
) -> Any:
    def gradient(x: Array) -> Any:
        value, pullback = value_and_pullback(objective, x, solve.ledger.target)
        return pullback(np.ones_like(value) if isinstance(value, np.ndarray) else 1.0)[0]

    def require_inside(x: Any, margin: float = 0.0) -> None:
        gap = margin * np.abs(x)
        if np.any(x <= limits[0] + gap) or np.any(x >= limits[1] - gap):
            raise NoDerivativeError(
                "a bound is active at the solution",
                "fix the variables that are at a bound, or replace bounds by a transformation",
            )

    require_inside(x, 1e-9)
    # Some methods stop short of a bound that holds them back. A Newton step then crosses it.
    return implicit(solve, gradient, x, start, converged, 0.0, is_dense, require_inside)


def _limits(bounds: Any, is_pairs: bool = False) -> tuple[Any, Any]:
    if isinstance(bounds, optimize.Bounds):
        return bounds.lb, bounds.ub
    if bounds is None:
        return -np.inf, np.inf
    if not is_pairs:
        return np.asarray(bounds[0], float), np.asarray(bounds[1], float)
    lower = np.array([-np.inf if low is None else low for low, _ in bounds], float)
    upper = np.array([np.inf if up is None else up for _, up in bounds], float)
    return lower.ravel(), upper.ravel()


def _with_minimum(solve: Solve, result: Any, objective: Residual, x: Any) -> Any:
    with solve.rehearsal():
        result.fun = solve.pinned(result.fun, objective(flat(x)))
    result.x = x
    solve.constant(*[result.get(name) for name in ("jac", "grad", "optimality", "maxcv")])
    return result


@solver(optimize.minimize)
def _minimize(solve: Solve, given: SimpleNamespace) -> Any:
    function, args = value_of(given.fun, given.jac is True), as_tuple(given.args)
    start = np.array(given.x0, float, ndmin=1)
    result = solve.run(given.fun, lambda: function(start.copy(), *args))
    if given.constraints:
        remedy = "eliminate them, add a penalty, or give the optimality conditions to root"
        raise NoDerivativeError("constraints are not supported", remedy)
    objective = partial(evaluated, function, args, like=start)
    method = str(given.method or ("bfgs" if given.bounds is None else "l-bfgs-b")).lower()
    options = start, result.get("success", False), method not in _MATRIX_FREE
    x = _minimum(solve, objective, result.x, _limits(given.bounds, is_pairs=True), *options)
    return _with_minimum(solve, result, objective, x)


@solver(optimize.minimize_scalar)
def _minimize_scalar(solve: Solve, given: SimpleNamespace) -> Any:
    args, limits = as_tuple(given.args), _limits(given.bounds)
    start = np.mean(next(x for x in (given.bounds, given.bracket, 1.0) if x is not None))
    result = solve.run(given.fun, lambda: given.fun(start, *args))
    objective = partial(evaluated, given.fun, args, like=result.x)
    x = _minimum(solve, objective, result.x, limits, start, result.success)
    return _with_minimum(solve, result, objective, x)


# Least squares


def _cost(residuals: Array, loss: Any, scale: Any) -> Any:
    return 0.5 * scale**2 * np.sum(loss((residuals / scale) ** 2))


def _objective(residuals: Residual, loss: Any = "linear", scale: Any = 1.0) -> Residual:
    rho = _LOSSES[loss] if isinstance(loss, str) else lambda z: loss(z)[0]
    return lambda x: call(_cost, residuals(x), rho, scale)


def _at(solve: Solve, function: Residual, x: Any, value: Any) -> Any:
    with solve.rehearsal():
        return solve.pinned(value, function(x))


@solver(optimize.least_squares, spreads_args=True)
def _least_squares(solve: Solve, given: SimpleNamespace) -> Any:
    start, args = np.array(given.x0, float, ndmin=1), given.args or ()
    function = partial(given.fun, **given.kwargs) if given.kwargs else given.fun
    result = solve.run(given.fun, lambda: function(start.copy(), *args))

    def residuals(x: Array) -> Any:
        return flat(evaluated(function, args, x, start))

    objective = _objective(residuals, given.loss, given.f_scale)
    options = start, result.success, isinstance(result.jac, np.ndarray)
    x = _minimum(solve, objective, result.x, _limits(given.bounds), *options)
    fun = _at(solve, residuals, x, result.fun)
    cost = _objective(lambda _: fun, given.loss, given.f_scale)(x)
    result.update(x=x, fun=fun, cost=solve.pinned(result.cost, cost))
    solve.constant(result.grad, result.optimality)
    return result


@solver(optimize.leastsq)
def _leastsq(solve: Solve, given: SimpleNamespace) -> Any:
    start, args = np.array(given.x0, float).ravel(), as_tuple(given.args)
    result = solve.run(given.func, lambda: given.func(start.copy(), *args))

    def residuals(x: Array) -> Any:
        return flat(evaluated(given.func, args, x, start))

    converged = result[-1] in (1, 2, 3, 4)
    x = _minimum(solve, _objective(residuals), result[0], _limits(None), start, converged)
    if given.full_output:
        result[2]["fvec"] = _at(solve, residuals, x, result[2]["fvec"])
    return x, *result[1:]


def _misfit(model: Any, x: Array, xdata: Any, ydata: Array, sigma: Any) -> Any:
    errors = model(xdata, *x) - ydata
    if sigma is None:
        return errors
    if sigma.ndim == 2 and sigma.size > 1:
        return np.linalg.solve(np.linalg.cholesky(sigma), errors)
    return errors / sigma.ravel()


@solver(optimize.curve_fit)
def _curve_fit(solve: Solve, given: SimpleNamespace) -> Any:
    xdata, limits = given.xdata, _limits(given.bounds)
    if isinstance(xdata, (list, tuple, np.ndarray)):
        xdata = call(np.asarray, xdata, np.float64)
    ydata = call(np.asarray, given.ydata, np.float64)
    sigma = None if given.sigma is None else call(np.asarray, given.sigma, np.float64)

    def sample() -> Any:
        count = len(inspect.getfullargspec(given.f).args) - 1 - inspect.ismethod(given.f)
        start = np.ones(count) if given.p0 is None else np.ravel(given.p0)
        return given.f(xdata, *np.clip(start, *limits))

    result = solve.run(given.f, sample)
    if np.isnan(ydata).any() or (isinstance(xdata, np.ndarray) and np.isnan(xdata).any()):
        raise NoDerivativeError("its data hold a NaN", "remove those points before the fit")

    def residuals(x: Array) -> Any:
        return flat(call(_misfit, given.f, x, xdata, ydata, sigma))

    loss, scale = given.kwargs.get("loss", "linear"), given.kwargs.get("f_scale", 1.0)
    x = _minimum(solve, _objective(residuals, loss, scale), result[0], limits, result[0], True)
    if given.full_output:
        result[2]["fvec"] = _at(solve, residuals, x, result[2]["fvec"])
    return x, *result[1:]
