"""The minimizers that take matrices and no callback: linear programs and linear least squares."""

from __future__ import annotations

import operator
from functools import partial
from types import SimpleNamespace
from typing import Any

import numpy as np
from scipy import optimize
from scipy.sparse import linalg

from adcompiler.dynamic.calls import call
from adcompiler.objects.memory import Array
from adcompiler.solvers.core.solving import NoDerivativeError, Solve, solver
from adcompiler.solvers.minima import limits
from adcompiler.solvers.minima.fits import cost_of, with_fit
from adcompiler.solvers.minima.optimality import Problem, minimum
from adcompiler.solvers.roots.implicit import NOT_CONVERGED, flat, trust
from adcompiler.solvers.roots.inverses import Residual


def _residuals(matrix: Any, b: Any) -> Residual:
    matrix, b = limits.as_matrix(matrix), flat(b)
    return lambda x: call(operator.sub, flat(call(operator.matmul, matrix, x)), b)


@solver(optimize.nnls)
def _nnls(solve: Solve, given: SimpleNamespace) -> Any:
    x, distance = solve.run(None)
    residuals = _residuals(given.A, given.b)
    exact = minimum(solve, Problem(cost_of(residuals), (0.0, np.inf)), x, 0.0, trust(True)).x
    if distance > 1e-12 * np.linalg.norm(np.ravel(given.b)):  # Else it is at the norm's kink.
        distance = solve.pinned(distance, call(np.linalg.norm, residuals(exact)))
    return solve.pinned(x, exact), distance


@solver(optimize.lsq_linear)
def _lsq_linear(solve: Solve, given: SimpleNamespace) -> Any:
    result, residuals = solve.run(None), _residuals(given.A, given.b)
    problem = Problem(cost_of(residuals), limits.bounds_of_ends(given.bounds))
    problem.is_dense = isinstance(given.A, np.ndarray)
    return with_fit(solve, result, problem, residuals, 0.0)


def _damped(residuals: Array, damp: Any, offsets: Array) -> Any:
    return np.concatenate((residuals, damp * offsets))


@solver(linalg.lsqr, linalg.lsmr)
def _krylov_least_squares(solve: Solve, given: SimpleNamespace) -> Any:
    """Of many solutions, these find the nearest to their start."""
    matrix, b = limits.as_matrix(given.A), flat(given.b)
    x, status, *rest = solve.run(given.A, lambda: matrix @ np.ones(matrix.shape[1]))
    residuals = _residuals(matrix, b)

    def offsets(x: Array) -> Any:
        return x if given.x0 is None else call(operator.sub, x, flat(given.x0))

    if matrix.shape[0] < matrix.shape[1] and not given.damp:
        problem = Problem(cost_of(offsets), constraints=[limits.linear(matrix, b, b)])
    else:
        cost = cost_of(lambda x: call(_damped, residuals(x), given.damp, offsets(x)))
        problem = Problem(cost, is_dense=False)
    exact = minimum(solve, problem, x, 0.0, trust(status in (0, 1, 2, 4, 5))).x
    return solve.pinned(x, exact), status, *rest


@solver(optimize.linprog)
def _linprog(solve: Solve, given: SimpleNamespace) -> Any:
    result, bounds = solve.run(None), given.bounds
    if not result.success:
        raise NoDerivativeError(NOT_CONVERGED[0], "make the problem feasible and bounded")
    if bounds is None or not len(bounds):
        bounds = 0.0, None
    if np.array(bounds, float).ndim == 1:
        bounds = [bounds]
    rows = {
        name: limits.linear(matrix, lower, upper)
        for name, matrix, lower, upper in (
            ("slack", given.A_ub, -np.inf, given.b_ub),
            ("con", given.A_eq, given.b_eq, given.b_eq),
        )
        if result[name].size
    }
    objective = partial(call, operator.matmul, flat(given.c))
    problem = Problem(objective, limits.bounds_of_pairs(solve, bounds), [*rows.values()])
    if given.integrality is not None:
        if np.max(given.integrality) > 1:
            raise NoDerivativeError("a variable is semi-continuous", "solve for each case of it")
        problem.integers = np.asarray(given.integrality, bool)
    exact: Array = minimum(solve, problem, result.x, 0.0, trust(True)).x
    for name, row in rows.items():
        slack = call(operator.sub, flat(row.upper), flat(row.function(exact)))
        result[name] = solve.pinned(result[name], slack)
    result.update(x=solve.pinned(result.x, exact), fun=solve.pinned(result.fun, objective(exact)))
    return result
