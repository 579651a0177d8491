"""The Cholesky, LU, QR, singular value and polar factorizations, and norms."""

from typing import Any

import numpy as np
from scipy import linalg

from adcompiler_rules.helpers import adjoint, as_array, as_inexact, cast, conj
from adcompiler_rules.numpy.factorizations import factor_pullback
from adcompiler_rules.numpy.ties import is_null
from adcompiler_rules.primitives import frozen, matmul_times, unsupported, unsupported_if
from adcompiler_rules.registry import composite, constant, jvp_rule, vjp_rule
from adcompiler_rules.scipy.linalg.operands import overwriting, require_unbatched
from adcompiler_rules.scipy.linalg.solvers import row_order
from adcompiler_rules.scipy.support import checked


@vjp_rule(linalg.cholesky, static=("lower",))
def cholesky(a: Any, lower: bool = False, *, check_finite: bool = True) -> Any:
    factor = linalg.cholesky(a, lower, check_finite=check_finite)
    return factor, lambda d: (factor_pullback(factor, d, lower), None, None)


@composite(linalg.cho_factor, static=("lower",))
def cho_factor(a: Any, lower: bool = False, *, check_finite: bool = True) -> Any:
    """The other triangle keeps what the matrix has there."""
    a = as_array(a)
    factor = linalg.cholesky(a, lower, check_finite=check_finite)
    is_below = np.tri(a.shape[-1], k=0 if lower else -1, dtype=bool)
    return np.where(is_below == lower, factor, cast(a, factor.dtype)), lower


# LU. The pivots are constants.


def lu_tangents(lower: Any, upper: Any, d: Any) -> tuple[Any, Any]:
    """Of the factors, given that of their product."""
    k = len(upper)
    inner = linalg.solve_triangular(lower[:k], d[:k, :k], 0, True, True, check_finite=False)
    inner = linalg.solve_triangular(upper[:, :k], inner.T, 1, check_finite=False).T
    d_upper_left = matmul_times(np.triu(inner), upper[:, :k])
    d_lower_top = matmul_times(lower[:k], np.tril(inner, -1))
    below = d[k:, :k] - matmul_times(lower[k:], d_upper_left)
    below = linalg.solve_triangular(upper[:, :k], below.T, 1, check_finite=False).T
    beside = d[:k, k:] - matmul_times(d_lower_top, upper[:, k:])
    beside = linalg.solve_triangular(lower[:k], beside, 0, True, True, check_finite=False)
    return np.concatenate([d_lower_top, below]), np.concatenate([d_upper_left, beside], axis=1)


@jvp_rule(linalg.lu_factor)
def lu_factor(a: Any, *, check_finite: bool = True) -> Any:
    require_unbatched(a)
    packed, pivots = linalg.lu_factor(a, check_finite=check_finite)

    def differential(d: Any, _: Any) -> Any:
        k = len(pivots)
        rows = row_order(np.concatenate([pivots, np.arange(k, len(a))]))
        d_lower, d_upper = lu_tangents(
            np.tril(packed[:, :k], -1) + np.eye(len(a), k, dtype=packed.dtype),
            np.triu(packed[:k]),
            d[rows],
        )
        d_packed = np.zeros(packed.shape, d_lower.dtype)
        d_packed[:, :k] = d_lower
        d_packed[:k] += d_upper
        return d_packed, None

    return (packed, pivots), differential


def pivoted_lu(a: Any) -> Any:
    return linalg.lu(a, check_finite=False, p_indices=True)


@jvp_rule(pivoted_lu)
def pivoted_lu_rule(a: Any) -> Any:
    rows, lower, upper = y = pivoted_lu(a)
    return y, lambda d: (None, *lu_tangents(lower, upper, d[np.argsort(rows)]))


@composite(linalg.lu, static=("permute_l", "p_indices"))
def lu(
    a: Any, permute_l: bool = False, *, check_finite: bool = True, p_indices: bool = False
) -> Any:
    a = checked(a, check_finite)
    require_unbatched(a)
    rows, lower, upper = pivoted_lu(a)
    if permute_l:
        return lower[rows], upper
    return rows if p_indices else np.eye(len(a), dtype=np.real(lower).dtype)[rows], lower, upper


# QR


def column_order(a: Any) -> Any:
    return linalg.qr(a, mode="r", pivoting=True, check_finite=False)[1]


constant(column_order)


@composite(linalg.qr, static=("pivoting",))
def qr(a: Any, *, mode: str = "full", pivoting: bool = False, check_finite: bool = True) -> Any:
    a = as_inexact(checked(a, check_finite))
    require_unbatched(a)
    if mode not in ("full", "economic", "r"):
        unsupported(f"the mode is {mode}")
    order = (column_order(a),) if pivoting else ()
    a = a[:, order[0]] if order else a
    if mode != "r":
        return (*np.linalg.qr(a, "complete" if mode == "full" else "reduced"), *order)
    r = np.linalg.qr(a)[1]
    return (np.concatenate([r, np.zeros_like(a[len(r) :])]), *order)


# Singular values


@composite(linalg.svd, static=("full_matrices", "compute_uv"))
def svd(
    a: Any,
    full_matrices: bool = True,
    compute_uv: bool = True,
    *,
    check_finite: bool = True,
) -> Any:
    a = checked(a, check_finite)
    return tuple(np.linalg.svd(a, full_matrices)) if compute_uv else np.linalg.svdvals(a)


@composite(linalg.svdvals)
def svdvals(a: Any, *, check_finite: bool = True) -> Any:
    return np.linalg.svdvals(checked(a, check_finite))


def ranked_svd(a: Any, is_full: bool, rcond: Any) -> Any:
    require_unbatched(a)
    u, s, vh = np.linalg.svd(a, is_full)
    rcond = np.finfo(s.dtype).eps * max(a.shape) if rcond is None else rcond
    return u, int(np.sum(s > s[:1] * rcond)), vh


@composite(linalg.orth)
def orth(A: Any, rcond: Any = None) -> Any:
    u, rank, _ = ranked_svd(checked(A, True), False, rcond)
    return u[:, :rank]


@composite(linalg.null_space)
def null_space(A: Any, rcond: Any = None, *, check_finite: bool = True) -> Any:
    _, rank, vh = ranked_svd(checked(A, check_finite), True, rcond)
    return adjoint(vh[rank:])


@composite(linalg.norm, static=("ord", "axis"))
def norm(
    a: Any, ord: Any = None, axis: Any = None, keepdims: bool = False, check_finite: bool = True
) -> Any:
    return np.linalg.norm(checked(a, check_finite), ord, axis, keepdims)


# The polar factor is smooth where singular values repeat, although their vectors are not.


def polar_factor(a: Any) -> Any:
    u, _, vh = np.linalg.svd(a, full_matrices=False)
    return u @ vh


@jvp_rule(polar_factor)
def polar_factor_rule(a: Any) -> Any:
    """For a matrix that is not wide."""
    u = polar_factor(a)

    def differential(d: Any) -> Any:
        stretch, inside = adjoint(u) @ a, matmul_times(adjoint(u), d)
        is_singular = np.any(is_null(np.linalg.eigvalsh(frozen(stretch))[::-1]))
        unsupported_if(is_singular, "the matrix is singular, so its polar factor is not determined")
        turn = linalg.solve_continuous_lyapunov(stretch, inside - adjoint(inside))
        d_u = matmul_times(u, turn - adjoint(turn)) / 2
        if a.shape[0] > a.shape[1]:
            d_u = d_u + matmul_times(d - matmul_times(u, inside), np.linalg.inv(stretch))
        return d_u

    return u, differential


@composite(linalg.polar)
def polar(a: Any, side: str = "right") -> Any:
    a = as_inexact(checked(a, True))
    require_unbatched(a)
    if side not in ("right", "left"):
        raise ValueError("`side` must be either 'right' or 'left'")
    u = polar_factor(a) if a.shape[0] >= a.shape[1] else polar_factor(a.T).T
    return u, adjoint(u) @ a if side == "right" else a @ adjoint(u)


@composite(linalg.orthogonal_procrustes)
def orthogonal_procrustes(A: Any, B: Any, check_finite: bool = True) -> Any:
    a, b = as_inexact(checked(A, check_finite)), checked(B, check_finite)
    require_unbatched(a, b)
    if a.shape != b.shape:
        raise ValueError("the shapes of A and B differ")
    overlap = adjoint(a) @ b
    rotation = polar_factor(overlap)
    return rotation, np.real(np.sum(conj(rotation) * overlap))


overwriting(linalg.cholesky, linalg.cho_factor, linalg.lu_factor, result_into="overwrite_a")
overwriting(linalg.lu, linalg.qr, linalg.svd, linalg.svdvals)
