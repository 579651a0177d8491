"""Dense linear systems. The adjoint system reuses the factors of the first."""

from typing import Any

import numpy as np
from scipy import linalg

from adcompiler_rules.helpers import adjoint, as_array, as_inexact, cast, conj, transposed
from adcompiler_rules.numpy.linalg import solution_outer
from adcompiler_rules.primitives import unsupported
from adcompiler_rules.registry import composite, constant, vjp_rule
from adcompiler_rules.scipy.linalg.operands import (
    from_triangle,
    in_one_dtype,
    overwriting,
    require_square,
    require_unbatched,
    square,
)
from adcompiler_rules.scipy.support import checked

# Systems whose factors the program holds


def triangular_solution(
    a: Any,
    b: Any,
    trans: Any = 0,
    lower: bool = False,
    unit_diagonal: bool = False,
    *,
    check_finite: bool = True,
) -> Any:
    """OpenBLAS's LAPACK waits for its threads at any size: milliseconds, on a busy machine."""
    is_usual = a.dtype == b.dtype == np.float64 and b.ndim == 2 and a.shape == (len(b), len(b))
    if is_usual and 0 < b.size < 4096 and trans in (0, "N", "C") and a.diagonal().all():
        a, b = map(np.asarray_chkfinite if check_finite else np.asarray, (a, b))
        return linalg.blas.dtrsm(1.0, a, b, lower=lower, trans_a=trans == "C", diag=unit_diagonal)
    return linalg.solve_triangular(a, b, trans, lower, unit_diagonal, check_finite=check_finite)


@vjp_rule(
    linalg.solve_triangular,
    triangular_solution,
    columns=1,
    static=("trans", "lower", "unit_diagonal"),
)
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
    x = triangular_solution(a, b, trans, lower, unit_diagonal, check_finite=check_finite)

    def pullback(d: Any) -> Any:
        plain, conjugated = trans in (0, "N"), trans in (2, "C")
        matrix = a if plain or conjugated else conj(a)
        d_b = triangular_solution(
            matrix, d, "C" if plain else "N", lower, unit_diagonal, check_finite=False
        )
        d_a = solution_outer(d_b, x, b)
        d_a = d_a if plain else adjoint(d_a) if conjugated else transposed(d_a)
        skipped = 1 if unit_diagonal else 0
        d_a = np.tril(d_a, -skipped) if lower else np.triu(d_a, skipped)
        return d_a, d_b, None, None, None, None

    return x, pullback


@composite(linalg.cho_solve)
def cho_solve(c_and_lower: Any, b: Any, *, check_finite: bool = True) -> Any:
    c, lower = as_array(c_and_lower[0]), c_and_lower[1]
    order: Any = ("N", "C") if lower else ("C", "N")
    half = triangular_solution(c, as_array(b), order[0], lower, check_finite=check_finite)
    return triangular_solution(c, half, order[1], lower, check_finite=check_finite)


def row_order(pivots: Any) -> Any:
    """The rows of a matrix in the order that LAPACK's interchanges leave them."""
    rows = list(range(len(pivots)))
    for row, other in enumerate(pivots.tolist()):
        rows[row], rows[other] = rows[other], rows[row]
    return np.array(rows, np.intp)


def lu_solution(lu: Any, pivots: Any, b: Any, is_adjoint: bool) -> Any:
    return linalg.lu_solve((lu, pivots), b, 2 if is_adjoint else 0, check_finite=False)


constant(row_order)


@vjp_rule(lu_solution, static=("is_adjoint",))
def lu_solution_rule(lu: Any, pivots: Any, b: Any, is_adjoint: bool) -> Any:
    x = lu_solution(lu, pivots, b, is_adjoint)

    def pullback(d: Any) -> Any:
        d_b = lu_solution(lu, pivots, d, not is_adjoint)
        left, right = (x, d_b) if is_adjoint else (d_b, x)
        left = left[row_order(pivots)]
        d_lower = solution_outer(left, np.triu(lu) @ right, b)
        d_upper = solution_outer(left + adjoint(np.tril(lu, -1)) @ left, right, b)
        return np.tril(d_lower, -1) + np.triu(d_upper), None, d_b, None

    return x, pullback


@composite(linalg.lu_solve, static=("trans",))
def lu_solve(lu_and_piv: Any, b: Any, trans: int = 0, *, check_finite: bool = True) -> Any:
    lu, pivots, b = as_array(lu_and_piv[0]), as_array(lu_and_piv[1]), checked(b, check_finite)
    require_unbatched(lu, b)
    if trans == 1:
        return conj(lu_solution(lu, pivots, conj(b), True))
    return lu_solution(lu, pivots, b, trans == 2)


# Systems that are given by their matrix. The factors are constants, and only a means of solving.


def lu_factors(a: Any) -> Any:
    if a.size == 0:
        return a.copy(), np.zeros(0, np.int32)
    getrf: Any = linalg.get_lapack_funcs("getrf", [a])
    lu, pivots, info = getrf(a)
    if info > 0:
        raise np.linalg.LinAlgError("Matrix is singular.")
    return lu, pivots


def cholesky_factor(a: Any) -> Any:
    return linalg.cholesky(a, check_finite=False)


def solution(a: Any, b: Any, factor: Any, pivots: Any, is_adjoint: bool) -> Any:
    if pivots is None:
        return linalg.cho_solve((factor, False), b, check_finite=False)
    return linalg.lu_solve((factor, pivots), b, 2 if is_adjoint else 0, check_finite=False)


constant(lu_factors, cholesky_factor)


@vjp_rule(solution, static=("is_adjoint",))
def solution_rule(a: Any, b: Any, factor: Any, pivots: Any, is_adjoint: bool) -> Any:
    x = solution(a, b, factor, pivots, is_adjoint)

    def pullback(d: Any) -> Any:
        d_b = solution(a, d, factor, pivots, not is_adjoint)
        d_a = solution_outer(x, d_b, b) if is_adjoint else solution_outer(d_b, x, b)
        return d_a, d_b, None, None, None

    return x, pullback


DEFINITE = ("pos", "positive definite")


def as_assumed(a: Any, assume_a: Any, lower: bool) -> Any:
    """The matrix that SciPy reads from ``a``."""
    if assume_a in (None, "gen", "general", "banded"):
        return a
    if assume_a in ("sym", "symmetric", "her", "hermitian", *DEFINITE):
        return from_triangle(a, lower, hermitian=assume_a not in ("sym", "symmetric"))
    if assume_a in ("diagonal", "tridiagonal"):
        width = 0 if assume_a == "diagonal" else 1
        return np.tril(np.triu(a, -width), width)
    if assume_a not in ("upper triangular", "lower triangular"):
        raise ValueError(f"{assume_a} is not a recognized matrix structure")
    return np.triu(a) if assume_a == "upper triangular" else np.tril(a)


@composite(linalg.solve, static=("lower", "transposed"))
def solve(
    a: Any,
    b: Any,
    lower: bool = False,
    *,
    check_finite: bool = True,
    assume_a: Any = None,
    transposed: bool = False,
) -> Any:
    a, b = in_one_dtype(np.atleast_2d(checked(a, check_finite)), checked(b, check_finite))
    require_square(a)
    if transposed and np.iscomplexobj(a):
        unsupported("the matrix is complex and transposed")
    a, b = as_assumed(a, assume_a, lower), np.atleast_1d(b)
    a = adjoint(a) if transposed else a
    if a.ndim > 2 or b.ndim > 2:
        return np.linalg.solve(a, b)
    if assume_a in DEFINITE:
        return solution(a, b, cholesky_factor(a), None, False)
    if assume_a in ("upper triangular", "lower triangular", "diagonal"):
        is_lower = (assume_a == "lower triangular") != transposed
        return linalg.solve_triangular(a, b, lower=is_lower, check_finite=False)
    lu, pivots = lu_factors(a)
    return solution(a, b, lu, pivots, False)


@composite(linalg.inv, static=("lower",))
def inv(a: Any, *, check_finite: bool = True, assume_a: Any = None, lower: bool = False) -> Any:
    a = as_assumed(square(a, check_finite), assume_a, lower)
    if assume_a in DEFINITE:
        require_unbatched(a)
        return solution(a, np.eye(len(a), dtype=a.dtype), cholesky_factor(a), None, False)
    return np.linalg.inv(a)


@composite(linalg.det)
def det(a: Any, *, check_finite: bool = True) -> Any:
    a = square(a, check_finite)
    return np.linalg.det(cast(a, np.result_type(a, np.float64)))


# Least squares


@composite(linalg.lstsq, by_value=True)
def lstsq(
    a: Any,
    b: Any,
    cond: Any = None,
    *,
    check_finite: bool = True,
    lapack_driver: Any = None,
) -> Any:
    a, b = in_one_dtype(checked(a, check_finite), checked(b, check_finite))
    require_unbatched(a, b)
    cond = float(np.finfo(a.dtype).eps) if cond is None else cond
    x, residues, rank, values = np.linalg.lstsq(a, b, cond)
    if lapack_driver == "gelsy":
        return x, x.ravel()[:0].copy(), int(rank), None
    if b.ndim == 1 and len(residues) > 0:
        return x, residues[0], int(rank), values
    return x, residues, int(rank), values


@composite(linalg.pinv, static=("return_rank",))
def pinv(
    a: Any,
    *,
    atol: Any = None,
    rtol: Any = None,
    return_rank: bool = False,
    check_finite: bool = True,
) -> Any:
    a = as_inexact(checked(a, check_finite))
    cutoff = max(a.shape[-2:]) * float(np.finfo(a.dtype).eps) if rtol is None else rtol
    if atol is not None or return_rank:
        require_unbatched(a)
        values = np.linalg.svdvals(a)
        cutoff = cutoff if atol is None or not np.any(values) else cutoff + atol / values[0]
    inverse = np.linalg.pinv(a, cutoff)
    return (inverse, np.sum(values > cutoff * values[:1])) if return_rank else inverse


@composite(linalg.pinvh, static=("lower",))
def pinvh(
    a: Any, atol: Any = None, rtol: Any = None, lower: bool = True, *, check_finite: bool = True
) -> Any:
    a = from_triangle(square(a, check_finite), lower)
    return pinv(a, atol=atol, rtol=rtol, check_finite=False)


overwriting(linalg.solve, linalg.solve_triangular, result_into="overwrite_b")
overwriting(linalg.cho_solve, linalg.lu_solve, result_into="overwrite_b")
overwriting(linalg.inv, result_into="overwrite_a")
overwriting(linalg.det, linalg.lstsq)
