"""The minimizers of ``scipy.optimize``: local and global, under their new names and their old."""

from __future__ import annotations

from functools import partial
from types import SimpleNamespace
from typing import Any

import numpy as np
from scipy import optimize

from adcompiler.solvers.core.solving import NoDerivativeError, Solve, as_tuple, solver
from adcompiler.solvers.minima import limits
from adcompiler.solvers.minima.optimality import Problem, minimum
from adcompiler.solvers.roots.finders import value_of
from adcompiler.solvers.roots.implicit import evaluated, trust

_MATRIX_FREE = {"cg", "newton-cg", "l-bfgs-b", "tnc", "trust-ncg", "trust-krylov"}
_UNREPORTED = 1e-3  # The tolerance of a function that does not say whether it has converged.


def _with_minimum(solve: Solve, result: Any, problem: Problem, start: Any) -> Any:
    has_converged = result.get("success", False) or solve.name == "direct"  # It uses up its budget.
    found = minimum(solve, problem, result.x, start, trust(has_converged))
    result.fun = solve.pinned_to(result.fun, problem.objective, found.x)
    result.x = solve.pinned(result.x, found.x)
    solve.constant(*[result.get(name) for name in ("optimality", "maxcv", "constr_violation")])
    if found.is_interior:
        solve.constant(result.get("jac"), result.get("grad"))
    return result


def _in_tuple(solve: Solve, result: Any, problem: Problem, start: Any, has_value: Any) -> Any:
    """The old names give the solution alone, or first in a tuple, and then perhaps the value."""
    x, *rest = result if isinstance(result, tuple) else (result,)
    exact = minimum(solve, problem, x, start, _UNREPORTED).x
    if has_value:
        rest[0] = solve.pinned_to(rest[0], problem.objective, exact)
    x = solve.pinned(x, exact)
    return (x, *rest) if isinstance(result, tuple) else x


def _local_problem(solve: Solve, function: Any, options: dict[str, Any]) -> Problem:
    """From the keywords of ``minimize``."""
    bounds, constraints = options.get("bounds"), limits.constraints_of(options.get("constraints"))
    method = str(options.get("method") or ("bfgs" if bounds is None else "l-bfgs-b")).lower()
    function, args = value_of(function, options.get("jac") is True), options.get("args", ())
    objective = partial(evaluated, function, as_tuple(args), like=None)
    is_dense = method not in _MATRIX_FREE
    return Problem(objective, limits.bounds_of_pairs(solve, bounds), constraints, is_dense=is_dense)


def _run_from(solve: Solve, callback: Any, problem: Problem, start: Any) -> Any:
    return solve.run(callback, lambda: problem.objective(np.array(start, float, ndmin=1).ravel()))


@solver(optimize.minimize)
def _minimize(solve: Solve, given: SimpleNamespace) -> Any:
    problem = _local_problem(solve, given.fun, vars(given))
    return _with_minimum(solve, _run_from(solve, given.fun, problem, given.x0), problem, given.x0)


@solver(optimize.fmin, optimize.fmin_powell, optimize.fmin_bfgs, optimize.fmin_cg)
@solver(optimize.fmin_ncg)
def _fmin(solve: Solve, given: SimpleNamespace) -> Any:
    callback = given.func if hasattr(given, "func") else given.f
    problem = _local_problem(solve, callback, {"args": given.args})
    problem.is_dense = solve.name not in ("fmin_cg", "fmin_ncg")
    result = _run_from(solve, callback, problem, given.x0)
    return _in_tuple(solve, result, problem, given.x0, given.full_output)


@solver(optimize.fmin_l_bfgs_b, optimize.fmin_tnc)
def _fmin_in_a_box(solve: Solve, given: SimpleNamespace) -> Any:
    has_slopes = given.fprime is None and not given.approx_grad
    options = {"args": given.args, "bounds": given.bounds, "jac": has_slopes, "method": "tnc"}
    problem = _local_problem(solve, given.func, options)
    result = _run_from(solve, given.func, problem, given.x0)
    return _in_tuple(solve, result, problem, given.x0, solve.name != "fmin_tnc")


@solver(optimize.fmin_slsqp)
def _fmin_slsqp(solve: Solve, given: SimpleNamespace) -> Any:
    problem = _local_problem(solve, given.func, {"args": given.args, "bounds": given.bounds})
    groups = ((*given.eqcons, given.f_eqcons), 0.0), ((*given.ieqcons, given.f_ieqcons), np.inf)
    problem.constraints = [
        limits.of_callback(function, given.args, 0.0, upper)
        for functions, upper in groups
        for function in functions
        if function is not None
    ]
    result = _run_from(solve, given.func, problem, given.x0)
    return _in_tuple(solve, result, problem, given.x0, given.full_output)


@solver(optimize.fmin_cobyla)
def _fmin_cobyla(solve: Solve, given: SimpleNamespace) -> Any:
    problem = _local_problem(solve, given.func, {"args": given.args})
    args = given.args if given.consargs is None else given.consargs
    functions = [given.cons] if callable(given.cons) else given.cons
    problem.constraints = [limits.of_callback(each, args, 0.0, np.inf) for each in functions]
    result = _run_from(solve, given.func, problem, given.x0)
    return _in_tuple(solve, result, problem, given.x0, False)


# Of one variable


def _scalar_problem(function: Any, args: Any, bounds: Any, bracket: Any) -> tuple[Problem, Any]:
    """With a point that gives the scale."""
    objective = partial(evaluated, function, as_tuple(args), like=np.float64(0))
    start = np.mean(next(x for x in (bounds, bracket, 1.0) if x is not None))
    return Problem(objective, limits.bounds_of_ends(bounds)), start


@solver(optimize.minimize_scalar)
def _minimize_scalar(solve: Solve, given: SimpleNamespace) -> Any:
    problem, start = _scalar_problem(given.fun, given.args, given.bounds, given.bracket)
    return _with_minimum(solve, _run_from(solve, given.fun, problem, start), problem, start)


@solver(optimize.brent, optimize.golden, optimize.fminbound)
def _scalar_fmin(solve: Solve, given: SimpleNamespace) -> Any:
    bounds = (given.x1, given.x2) if solve.name == "fminbound" else None
    problem, start = _scalar_problem(given.func, given.args, bounds, getattr(given, "brack", None))
    result = _run_from(solve, given.func, problem, start)
    return _in_tuple(solve, result, problem, start, given.full_output)


# Global searches. Which basin wins does not change nearby, so the result is a local minimum.


@solver(optimize.basinhopping)
def _basinhopping(solve: Solve, given: SimpleNamespace) -> Any:
    problem = _local_problem(solve, given.func, given.minimizer_kwargs or {})
    return _with_minimum(solve, _run_from(solve, given.func, problem, given.x0), problem, given.x0)


def _as_column(function: Any, x: Any, *args: Any) -> Any:
    return function(x[:, None], *args)


@solver(optimize.differential_evolution, optimize.dual_annealing, spreads_args=True)
@solver(optimize.shgo, optimize.direct, spreads_args=True)
def _search_in_a_box(solve: Solve, given: SimpleNamespace) -> Any:
    options, function = vars(given), given.func
    if options.get("vectorized") and options["workers"] == 1:
        function = partial(_as_column, function)
    local = {**(options.get("options") or {}), **(options.get("minimizer_kwargs") or {})}
    problem = _local_problem(solve, function, {**local, **options, "args": given.args or ()})
    problem.constraints = [*problem.constraints] or limits.constraints_of(local.get("constraints"))
    if options.get("integrality") is not None:
        problem.integers = np.asarray(given.integrality, bool)
    result = solve.run(given.func, lambda: problem.objective(np.array(solve.result.x, float)))
    return _with_minimum(solve, result, problem, 0.0)


@solver(optimize.brute)
def _brute(solve: Solve, given: SimpleNamespace) -> Any:
    def sample() -> Any:
        x = solve.result[0] if given.full_output else solve.result
        return problem.objective(np.array(x, float, ndmin=1))

    problem = _local_problem(solve, given.func, {"args": given.args or ()})
    result = solve.run(given.func, sample)
    if not callable(given.finish):
        raise NoDerivativeError("it gives a point of its grid", "let it finish with a minimizer")
    return _in_tuple(solve, result, problem, 0.0, given.full_output)
