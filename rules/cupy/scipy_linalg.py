"""The steps of SciPy's dense solvers. CuPy's own ``lu_solve`` waits for its status."""

from typing import Any

import numpy as np
from scipy import linalg

from adcompiler_rules.cupy.polyfills import cholesky
from adcompiler_rules.helpers import as_inexact
from adcompiler_rules.polyfills import Use, polyfill
from adcompiler_rules.scipy.linalg import factorizations, solvers
from adcompiler_rules.scipy.support import checked


@polyfill(solvers.row_order, use=Use.DEVICE)
def row_order(pivots: Any) -> Any:
    """Each interchange is a permutation, and they are composed in pairs."""
    rows = np.arange(len(pivots))
    own, other = rows[:, None], pivots[:, None]
    steps = np.where(rows == own, other, np.where(rows == other, own, rows))
    while len(steps) > 1:
        if len(steps) % 2:
            steps = np.concatenate([steps, rows[None]])
        steps = steps[np.arange(0, len(steps), 2)[:, None], steps[1::2]]
    return steps.flatten()


@polyfill(solvers.lu_solution, use=Use.DEVICE)
def lu_solution(lu: Any, pivots: Any, b: Any, is_adjoint: bool) -> Any:
    rows = row_order(pivots)
    if is_adjoint:
        half = linalg.solve_triangular(lu, b, "C", check_finite=False)
        return linalg.solve_triangular(lu, half, "C", True, True, check_finite=False)[
            np.argsort(rows)
        ]
    half = linalg.solve_triangular(lu, b[rows], "N", True, True, check_finite=False)
    return linalg.solve_triangular(lu, half, check_finite=False)


@polyfill(solvers.solution, use=Use.DEVICE)
def solution(a: Any, b: Any, factor: Any, pivots: Any, is_adjoint: bool) -> Any:
    if pivots is None:
        return solvers.cho_solve((factor, False), b, check_finite=False)
    return lu_solution(factor, pivots, b, is_adjoint)


@polyfill(factorizations.pivoted_lu, use=Use.DEVICE)
def pivoted_lu(a: Any) -> Any:
    packed, pivots = linalg.lu_factor(a, check_finite=False)
    k = len(pivots)
    rows = np.argsort(row_order(np.concatenate([pivots, np.arange(k, len(a))])))
    lower = np.tril(packed[:, :k], -1) + np.eye(len(a), k, dtype=packed.dtype)
    return rows.astype(np.int32), lower, np.triu(packed[:k])


@polyfill(linalg.expm, use=Use.DEVICE)
def stack_of_exponentials(A: Any) -> Any:
    result = as_inexact(A).copy()
    for k in range(len(A)):
        result[k] = linalg.expm(A[k])
    return result


@polyfill(linalg.cholesky, use=Use.DEVICE)
def scipy_cholesky(a: Any, lower: bool = False, *, check_finite: bool = True) -> Any:
    return cholesky(checked(a, check_finite), not lower)


# Its rule calls this one, and so shares the solution with the program.
polyfill(linalg.solve_triangular, use=Use.DEVICE_RULE)(solvers.triangular_solution)
polyfill(solvers.cholesky_factor, use=Use.DEVICE)(lambda a: cholesky(a, upper=True))
polyfill(solvers.lu_factors, use=Use.DEVICE)(lambda a: linalg.lu_factor(a, check_finite=False))
