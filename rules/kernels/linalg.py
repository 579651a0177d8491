"""SciPy's small linear systems, whose wrappers cost far more than their arithmetic."""

from typing import Any

import numpy as np
from scipy import linalg

from adcompiler_rules.kernels.arrays import require_doubles
from adcompiler_rules.polyfills import Use, polyfill
from adcompiler_rules.primitives import unsupported
from adcompiler_rules.scipy.linalg.solvers import triangular_solution


@polyfill(linalg.solve_triangular, triangular_solution, use=Use.KERNEL_IN_LOOP)
def solve_triangular(
    a: Any,
    b: Any,
    trans: Any = 0,
    lower: bool = False,
    unit_diagonal: bool = False,
    *,
    check_finite: bool = True,
) -> Any:
    require_doubles(a, b)
    if a.ndim != 2 or b.ndim > 2:
        unsupported("only one system has a definition")
    n = len(a)
    if a.shape[1] != n or len(b) != n or n * b.size > 20_000:
        return linalg.solve_triangular(
            a, b, trans, lower, unit_diagonal, check_finite=check_finite
        ).copy()
    if check_finite and not np.isfinite(np.sum(a) + np.sum(b)):
        raise ValueError
    is_plain = trans in (0, "N")
    matrix, x = a if is_plain else a.T, b.copy()
    for step in range(n):
        i = step if lower == is_plain else n - 1 - step
        for k in range(step):
            j = k if lower == is_plain else n - 1 - k
            x[i] -= matrix[i, j] * x[j]
        if not unit_diagonal:
            if matrix[i, i] == 0:
                raise ValueError
            x[i] /= matrix[i, i]
    return x
