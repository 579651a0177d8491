"""The least squares solvers of ``scipy.optimize``, as minimizers of their cost."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from types import SimpleNamespace
from typing import Any

import numpy as np
from scipy import optimize

from adcompiler.dynamic.calls import call
from adcompiler.objects.memory import Array
from adcompiler.solvers.core.solving import NoDerivativeError, Solve, as_tuple, solver
from adcompiler.solvers.minima.limits import bounds_of_ends
from adcompiler.solvers.minima.optimality import Problem, minimum
from adcompiler.solvers.roots.implicit import evaluated, flat, trust
from adcompiler.solvers.roots.inverses import Residual

_LOSSES: dict[str, Callable[[Array], Any]] = {
    "linear": lambda z: z,
    "soft_l1": lambda z: 2 * (np.sqrt(1 + z) - 1),
    "huber": lambda z: np.where(z <= 1, z, 2 * np.sqrt(np.maximum(z, 1)) - 1),
    "cauchy": lambda z: np.log1p(z),
    "arctan": lambda z: np.arctan(z),
}


def _cost(residuals: Array, loss: Any, scale: Any) -> Any:
    return 0.5 * scale**2 * np.sum(loss((residuals / scale) ** 2))


def cost_of(residuals: Residual, loss: Any = "linear", scale: Any = 1.0) -> Residual:
    rho = _LOSSES[loss] if isinstance(loss, str) else lambda z: loss(z)[0]
    return lambda x: call(_cost, residuals(x), rho, scale)


def with_fit(solve: Solve, result: Any, problem: Problem, residuals: Residual, start: Any) -> Any:
    found = minimum(solve, problem, result.x, start, trust(result.success))
    result.fun = solve.pinned_to(result.fun, residuals, found.x)
    result.cost = solve.pinned_to(result.cost, problem.objective, found.x)
    result.x = solve.pinned(result.x, found.x)
    solve.constant(result.optimality, result.get("grad") if found.is_interior else None)
    return result


def _in_tuple(solve: Solve, result: Any, residuals: Residual, exact: Array) -> Any:
    """As MINPACK gives it, whose full output has a report."""
    if len(result) > 2:
        result[2]["fvec"] = solve.pinned_to(result[2]["fvec"], residuals, exact)
    return solve.pinned(result[0], exact), *result[1:]


@solver(optimize.least_squares, spreads_args=True)
def _least_squares(solve: Solve, given: SimpleNamespace) -> Any:
    start, args = np.array(given.x0, float, ndmin=1), given.args or ()
    function = partial(given.fun, **given.kwargs) if given.kwargs else given.fun
    result = solve.run(given.fun, lambda: function(start.copy(), *args))

    def residuals(x: Array) -> Any:
        return flat(evaluated(function, args, x, start))

    problem = Problem(cost_of(residuals, given.loss, given.f_scale), bounds_of_ends(given.bounds))
    problem.is_dense = isinstance(result.jac, np.ndarray)
    return with_fit(solve, result, problem, residuals, start)


@solver(optimize.leastsq)
def _leastsq(solve: Solve, given: SimpleNamespace) -> Any:
    start, args = np.array(given.x0, float).ravel(), as_tuple(given.args)
    result = solve.run(given.func, lambda: given.func(start.copy(), *args))

    def residuals(x: Array) -> Any:
        return flat(evaluated(given.func, args, x, start))

    tolerance = trust(result[-1] in (1, 2, 3, 4))
    exact = minimum(solve, Problem(cost_of(residuals)), result[0], start, tolerance).x
    return _in_tuple(solve, result, residuals, exact)


def _misfit(model: Any, x: Array, xdata: Any, ydata: Array, sigma: Any) -> Any:
    errors = model(xdata, *x) - ydata
    if sigma is None:
        return errors
    if sigma.ndim == 2 and sigma.size > 1:
        return np.linalg.solve(np.linalg.cholesky(sigma), errors)
    return errors / sigma.ravel()


@solver(optimize.curve_fit)
def _curve_fit(solve: Solve, given: SimpleNamespace) -> Any:
    xdata, limits = given.xdata, bounds_of_ends(given.bounds)
    if isinstance(xdata, (list, tuple, np.ndarray)):
        xdata = call(np.asarray, xdata, np.float64)
    ydata = call(np.asarray, given.ydata, np.float64)
    sigma = None if given.sigma is None else call(np.asarray, given.sigma, np.float64)

    result = solve.run(given.f, lambda: given.f(xdata, *solve.result[0]))
    if np.isnan(ydata).any() or (isinstance(xdata, np.ndarray) and np.isnan(xdata).any()):
        raise NoDerivativeError("its data hold a NaN", "remove those points before the fit")

    def residuals(x: Array) -> Any:
        return flat(call(_misfit, given.f, x, xdata, ydata, sigma))

    loss, scale = given.kwargs.get("loss", "linear"), given.kwargs.get("f_scale", 1.0)
    problem = Problem(cost_of(residuals, loss, scale), limits)
    start = result[0] if given.p0 is None else given.p0
    return _in_tuple(
        solve, result, residuals, minimum(solve, problem, result[0], start, trust(True)).x
    )
