"""``scipy.linalg``. The ``overwrite_*`` keywords are left out, so a call with one is declined."""

from typing import Any

import numpy as np
from scipy import linalg

from adcompiler_rules.helpers import adjoint, conj, transposed
from adcompiler_rules.numpy.linalg import solution_outer
from adcompiler_rules.primitives import unsupported
from adcompiler_rules.registry import vjp_rule


def require_unbatched(*arrays: Any) -> None:
    if any([a.ndim > 2 for a in arrays]):
        unsupported("the arguments are stacks of matrices")


@vjp_rule(linalg.solve_triangular, static=("trans", "lower", "unit_diagonal"))
def solve_triangular(
    a: Any,
    b: Any,
    trans: Any = 0,
    lower: bool = False,
    unit_diagonal: bool = False,
    *,
    check_finite: bool = True,
) -> Any:
    require_unbatched(a, b)
    x = linalg.solve_triangular(a, b, trans, lower, unit_diagonal, check_finite=check_finite)

    def pullback(d: Any) -> Any:
        plain, conjugated = trans in (0, "N"), trans in (2, "C")
        matrix = a if plain or conjugated else conj(a)
        d_b = linalg.solve_triangular(
            matrix, d, "C" if plain else "N", lower, unit_diagonal, check_finite=False
        )
        d_a = solution_outer(d_b, x, b)
        d_a = d_a if plain else adjoint(d_a) if conjugated else transposed(d_a)
        skipped = 1 if unit_diagonal else 0
        d_a = np.tril(d_a, -skipped) if lower else np.triu(d_a, skipped)
        return d_a, d_b, None, None, None, None

    return x, pullback
