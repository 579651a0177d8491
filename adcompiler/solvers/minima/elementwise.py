"""``scipy.optimize.elementwise``, which solves many problems of one variable at once."""

from __future__ import annotations

from functools import partial
from types import SimpleNamespace
from typing import Any

import numpy as np
from scipy.optimize import elementwise

from adcompiler.dynamic.calls import call
from adcompiler.objects.memory import Array
from adcompiler.solvers.core.solving import NoDerivativeError, Solve, solver
from adcompiler.solvers.minima.optimality import Problem, minimum
from adcompiler.solvers.roots.implicit import NOT_CONVERGED, evaluated, flat, implicit, trust
from adcompiler.solvers.roots.inverses import Residual


def _run(solve: Solve, given: SimpleNamespace) -> tuple[Any, Residual]:
    """The result, and the callback as a function of one vector."""
    args = tuple(given.args) if np.iterable(given.args) else (given.args,)
    result = solve.run(given.f, lambda: given.f(*np.broadcast_arrays(solve.result.x, *args)))
    if not np.all(result.success):
        raise NoDerivativeError(*NOT_CONVERGED)
    like = np.asarray(result.x)
    args = tuple(call(np.broadcast_to, arg, like.shape) for arg in args)
    return result, partial(_values, given.f, args, like)


def _values(function: Any, args: tuple[Any, ...], like: Array, x: Array) -> Any:
    return flat(evaluated(function, args, x, like))


@solver(elementwise.find_root, spreads_args=True)
def _find_root(solve: Solve, given: SimpleNamespace) -> Any:
    result, residual = _run(solve, given)
    width = np.max(np.abs(result.bracket[1] - result.bracket[0]) * (result.f_x != 0))
    result.x = implicit(solve, residual, result.x, 0.0, width, is_dense=False)
    solve.constant(result.f_x)
    return result


@solver(elementwise.find_minimum, spreads_args=True)
def _find_minimum(solve: Solve, given: SimpleNamespace) -> Any:
    result, values = _run(solve, given)
    problem = Problem(lambda x: call(np.sum, values(x)), is_dense=False)
    exact = minimum(solve, problem, result.x, 0.0, trust(True)).x
    result.x, result.f_x = solve.pinned(result.x, exact), solve.pinned_to(result.f_x, values, exact)
    return result
