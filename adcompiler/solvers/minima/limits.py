"""SciPy's many ways to write bounds and constraints, in one form that keeps their derivatives."""

from __future__ import annotations

import operator
from functools import partial
from typing import Any

import numpy as np
from scipy import optimize, sparse

from adcompiler.dynamic.calls import call
from adcompiler.objects.memory import Array
from adcompiler.solvers.core.solving import Solve
from adcompiler.solvers.minima.optimality import Constraint
from adcompiler.solvers.roots.implicit import evaluated

OPEN = -np.inf, np.inf


def bounds_of_ends(bounds: Any) -> tuple[Any, Any]:
    """From all the lower ends and all the upper ones."""
    if isinstance(bounds, optimize.Bounds):
        return bounds.lb, bounds.ub
    if bounds is None:
        return OPEN
    return call(operator.getitem, bounds, 0), call(operator.getitem, bounds, 1)


def bounds_of_pairs(solve: Solve, bounds: Any) -> tuple[Any, Any]:
    """From a pair for each variable, in which None is an open end."""
    if bounds is None or isinstance(bounds, optimize.Bounds):
        return bounds_of_ends(bounds)
    if not len(bounds):
        return OPEN
    ends = call(_ends, bounds) if solve.varies(bounds) else _ends(bounds)
    return ends[0], ends[1]


def _ends(pairs: Any) -> Array:
    ends = np.zeros((2, len(pairs)))
    for k, (lower, upper) in enumerate(pairs):
        ends[0, k : k + 1] = -np.inf if lower is None else lower
        ends[1, k : k + 1] = np.inf if upper is None else upper
    return ends


def linear(matrix: Any, lower: Any, upper: Any) -> Constraint:
    return Constraint(partial(call, operator.matmul, as_matrix(matrix)), lower, upper)


def as_matrix(matrix: Any) -> Any:
    is_ready = sparse.issparse(matrix) or hasattr(matrix, "matvec")
    return matrix if is_ready else call(np.asarray, matrix, np.float64)


def of_callback(function: Any, args: Any, lower: Any, upper: Any) -> Constraint:
    return Constraint(partial(evaluated, function, call(tuple, args), like=None), lower, upper)


def constraints_of(given: Any) -> list[Constraint]:
    kinds = dict, optimize.Bounds, optimize.LinearConstraint, optimize.NonlinearConstraint
    return [*map(_constraint, [given] if isinstance(given, kinds) else given or ())]


def _constraint(given: Any) -> Constraint:
    if isinstance(given, dict):
        upper = 0.0 if given["type"].lower() == "eq" else np.inf
        return of_callback(given["fun"], given.get("args", ()), 0.0, upper)
    if isinstance(given, optimize.LinearConstraint):
        return linear(given.A, given.lb, given.ub)
    if isinstance(given, optimize.Bounds):
        return Constraint(lambda x: x, given.lb, given.ub)
    return of_callback(given.fun, (), given.lb, given.ub)
