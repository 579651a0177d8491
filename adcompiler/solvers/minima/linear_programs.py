"""The minimizers that take matrices and no callback: linear programs and linear least squares."""

from __future__ import annotations

import operator
from functools import partial
from types import SimpleNamespace
from typing import Any

import numpy as np
from scipy import optimize
from scipy.linalg import qr
from scipy.sparse import linalg

from adcompiler.dynamic.calls import call
from adcompiler.objects.memory import Array
from adcompiler.solvers.core.solving import NoDerivativeError, Solve, solver
from adcompiler.solvers.minima import limits
from adcompiler.solvers.minima.fits import cost_of, with_fit
from adcompiler.solvers.minima.optimality import Minimum, Problem, minimum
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


def _independent(matrix: Any, b: Array) -> tuple[Any, Array]:
    """Without the equations that follow from others, as one of a transport problem's does."""
    rows = matrix if isinstance(matrix, np.ndarray) else matrix.toarray()
    sizes = np.abs(rows).max(axis=1)
    triangle, order = qr(rows.T / np.where(sizes > 0, sizes, 1.0), mode="r", pivoting=True)
    kept = np.sort(order[: np.sum(np.abs(np.diag(triangle)) > 1e-12)])
    return (matrix, b) if len(kept) in (0, len(b)) else (rows[kept], b[kept])


def _scattered(count: int, places: Array, values: Array) -> Array:
    whole = np.zeros(count)
    whole[places] = values
    return whole


def _with_marginals(solve: Solve, result: Any, given: SimpleNamespace, found: Minimum) -> None:
    """Those of constraints are their multipliers, and those of bounds are the reduced costs."""
    count, costs = result.slack.size, flat(given.c)
    prices = call(_scattered, count + result.con.size, found.binding, found.multipliers)
    for name, matrix, own in (
        ("ineqlin", given.A_ub, prices[:count]),
        ("eqlin", given.A_eq, prices[count:]),
    ):
        if len(own) and name in result:
            result[name].marginals = solve.pinned(result[name].marginals, own)
            costs = call(operator.sub, costs, call(operator.matmul, own, limits.as_matrix(matrix)))
    for side in [result[name] for name in ("lower", "upper") if name in result]:
        side.marginals = solve.pinned(
            side.marginals, call(operator.mul, costs, side.marginals != 0)
        )


@solver(optimize.linprog)
def _linprog(solve: Solve, given: SimpleNamespace) -> Any:
    result, bounds = solve.run(None), given.bounds
    if not result.success:
        raise NoDerivativeError(NOT_CONVERGED[0], "make the problem feasible and bounded")
    if bounds is None or not len(bounds):
        bounds = 0.0, None
    if np.array(bounds, float).ndim == 1:
        bounds = [bounds]
    upper = limits.linear(given.A_ub, -np.inf, given.b_ub) if result.slack.size else None
    equal = limits.linear(given.A_eq, given.b_eq, given.b_eq) if result.con.size else None
    rows = {name: row for name, row in (("slack", upper), ("con", equal)) if row}
    binding, is_whole = dict(rows), True
    if equal and not solve.varies(given.A_eq, given.b_eq):
        matrix, b = _independent(limits.as_matrix(given.A_eq), np.ravel(given.b_eq))
        binding["con"], is_whole = limits.linear(matrix, b, b), len(b) == result.con.size
    objective = partial(call, operator.matmul, flat(given.c))
    problem = Problem(objective, limits.bounds_of_pairs(solve, bounds), [*binding.values()])
    if given.integrality is not None:
        if np.max(given.integrality) > 1:
            raise NoDerivativeError("a variable is semi-continuous", "solve for each case of it")
        problem.integers = np.asarray(given.integrality, bool)
    found = minimum(solve, problem, result.x, 0.0, trust(True))
    exact = found.x
    if is_whole and not np.any(problem.integers):
        _with_marginals(solve, result, given, found)
    for name, row in rows.items():
        slack = call(operator.sub, flat(row.upper), flat(row.function(exact)))
        result[name] = solve.pinned(result[name], slack)
    result.update(x=solve.pinned(result.x, exact), fun=solve.pinned(result.fun, objective(exact)))
    return result
