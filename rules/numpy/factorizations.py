"""Matrix factorizations.

Where eigenvalues or singular values repeat, their vectors have no derivative, and the rules give
infinities for them. What each says with ``decomposes`` keeps those from any result.
"""

from typing import Any

import numpy as np

from adcompiler_rules.decompositions import ANY_ORDER, decomposes
from adcompiler_rules.helpers import adjoint
from adcompiler_rules.numpy.perturbation import hermitian_expansion, singular_expansion
from adcompiler_rules.numpy.ties import (
    eigen_orders,
    has_free_filler,
    lowest,
    precision,
    singular_orders,
)
from adcompiler_rules.primitives import frozen, matmul_times, times, unsupported, unsupported_if
from adcompiler_rules.registry import constant, jvp_rule, vjp_rule

CHOLESKY_BLOCK = 64


def lower_half(a: Any) -> Any:
    """The lower triangle, with half of the diagonal."""
    return 0.5 * (np.tril(a) + np.tril(a, -1))


def onto_triangle(d: Any, lower: bool) -> Any:
    """The cotangent of the triangle that was read, from that of the Hermitian matrix it implies."""
    d_lower = lower_half(d + adjoint(d))
    return d_lower if lower else adjoint(d_lower)


def sandwich(left: Any, middle: Any, right: Any) -> Any:
    return matmul_times(left, matmul_times(middle, right))


def cholesky_pullback(factor: Any, d: Any, width: int = CHOLESKY_BLOCK) -> Any:
    """The cotangent of the lower triangle, a block of columns at a time from the right."""
    d_a, n = np.tril(d), factor.shape[-1]
    for stop in range(n, 0, -width):
        start = max(stop - width, 0)
        block, left = factor[..., start:stop, start:stop], factor[..., start:stop, :start]
        inverse = np.linalg.inv(block)
        d_below = matmul_times(d_a[..., stop:, start:stop], inverse)
        spill = matmul_times(adjoint(d_below), factor[..., stop:, :stop])
        d_block = np.tril(d_a[..., start:stop, start:stop] - spill[..., start:])
        d_block = sandwich(
            adjoint(inverse), lower_half(matmul_times(adjoint(block), d_block)), inverse
        )
        d_block = d_block + adjoint(d_block)
        d_a[..., start:stop, start:stop] = lower_half(d_block)
        d_a[..., start:stop, :start] -= spill[..., :start] + matmul_times(d_block, left)
        d_a[..., stop:, start:stop] = d_below
        d_a[..., stop:, :start] -= matmul_times(d_below, left)
    return d_a


def factor_pullback(factor: Any, d: Any, lower: bool) -> Any:
    if lower:
        return cholesky_pullback(factor, d)
    return adjoint(cholesky_pullback(adjoint(factor), adjoint(d)))


@vjp_rule(np.linalg.cholesky, static=("upper",))
def cholesky(a: Any, /, *, upper: bool = False) -> Any:
    factor = np.linalg.cholesky(a, upper=upper) if upper else np.linalg.cholesky(a)
    return factor, lambda d: (factor_pullback(factor, d, not upper), None)


def inverse_gaps(values: Any) -> Any:
    """``1 / (values[j] - values[i])`` at ``[i, j]``, and zero on the diagonal.

    A gap that may be a rounding error counts as none, or the quotient would look plausible.
    """
    n, gaps = values.shape[-1], values[..., None, :] - values[..., None]
    largest = np.maximum(np.abs(values[..., :1]), np.abs(values[..., -1:]))[..., None]
    is_resolved = np.abs(gaps) > 8 * n**0.5 * float(np.finfo(values.dtype).eps) * largest
    return np.where(np.eye(n, dtype=bool), 0, np.where(is_resolved, 1 / gaps, np.inf))


def as_diagonal(values: Any) -> Any:
    return np.where(np.eye(values.shape[-1], dtype=bool), values[..., None], 0)


def spin(vectors: Any, d: Any) -> Any:
    """The cotangent of the phase of each column, and the size of the terms that it sums."""
    terms = times(np.conjugate(vectors), d)
    size = np.sum(np.abs(terms), axis=-2, keepdims=True)
    return np.sum(np.imag(terms), axis=-2, keepdims=True), size


def with_real_row(d: Any, vectors: Any, row: int, d_phase: Any, size: Any) -> Any:
    """The cotangent of columns whose phases LAPACK fixes by keeping one row real.

    Where that row fixes nothing, only what does not depend on the phase has a derivative.
    """
    n, tolerance = vectors.shape[-2], float(np.finfo(vectors.dtype).eps) ** 0.5
    is_row = (np.arange(n) == (n + row if row < 0 else row))[:, None]
    pivots = np.sum(np.where(is_row, vectors, 0), axis=-2, keepdims=True)
    fixes = (np.abs(pivots) > tolerance) & (np.abs(np.imag(pivots)) <= tolerance * np.abs(pivots))
    is_arbitrary = np.any(~fixes & (np.abs(d_phase) > tolerance * size))
    unsupported_if(is_arbitrary, "the result depends on the phase of a vector, which is arbitrary")
    return d + np.where(is_row & fixes, times(d_phase, -1j / np.conjugate(pivots)), 0)


def resolve(a: Any, values: Any, vectors: Any, b: Any, lower: bool) -> Any:
    """Column j solves ``(values[j] - a) y = b[:, j]`` in the complement of eigenvector j."""
    return matmul_times(vectors, times(inverse_gaps(values), matmul_times(adjoint(vectors), b)))


@vjp_rule(resolve, static=("lower",))
def resolve_rule(a: Any, values: Any, vectors: Any, b: Any, lower: bool) -> Any:
    """Implicit, so a simple eigenvector has higher derivatives though other values repeat."""
    y = resolve(a, values, vectors, b, lower)

    def along(columns: Any) -> Any:
        return np.sum(times(vectors, np.conjugate(columns)), axis=-2, keepdims=True)

    def pullback(d: Any) -> Any:
        z = resolve(a, values, vectors, d, lower)
        d_a = onto_triangle(matmul_times(z, adjoint(y)), lower)
        d_values = -np.sum(np.real(times(np.conjugate(z), y)), axis=-2)
        return d_a, d_values, -times(z, along(b)) - times(y, along(d)), z, None

    return y, pullback


def eigh_pullback(a: Any, values: Any, vectors: Any, d: Any, lower: bool) -> Any:
    columns = times(vectors, d[0][..., None, :]) + resolve(a, values, vectors, d[1], lower)
    return onto_triangle(matmul_times(columns, adjoint(vectors)), lower)


@vjp_rule(np.linalg.eigh)
def eigh(a: Any, UPLO: Any = "L") -> Any:
    y, lower = np.linalg.eigh(a, UPLO), UPLO in "Ll"

    def pullback(d: Any) -> Any:
        if np.iscomplexobj(a):
            d = d[0], with_real_row(d[1], y[1], 0 if lower else -1, *spin(y[1], d[1]))
        return eigh_pullback(a, y[0], y[1], d, lower), None

    return y, pullback


@vjp_rule(np.linalg.eigvalsh)
def eigvalsh(a: Any, UPLO: Any = "L") -> Any:
    def pullback(d: Any) -> Any:
        vectors = np.linalg.eigh(a, UPLO)[1]
        d_a = matmul_times(times(vectors, d[..., None, :]), adjoint(vectors))
        return onto_triangle(d_a, UPLO in "Ll"), None

    return np.linalg.eigvalsh(a, UPLO), pullback


def mirrored(a: Any, lower: bool) -> Any:
    """The matrix that one triangle stands for."""
    half = lower_half(a if lower else adjoint(a))
    return half + adjoint(half)


def eigh_expansion(y: Any, joined: Any, twice: bool, a: Any, UPLO: Any = "L") -> Any:
    vectors = y[1] if len(y) > 1 else np.linalg.eigh(frozen(a), UPLO)[1]
    return hermitian_expansion(mirrored(a, UPLO in "Ll"), None, y[0], vectors, joined, twice)


EIGENVALUES_TIE = "eigenvalues of the matrix are equal, or too close for rounding errors"

decomposes(
    np.linalg.eigh,
    np.linalg.eigvalsh,
    roles=("values", "columns"),
    orders=lambda y, a, UPLO="L": eigen_orders(y[0])[: len(y)],
    trouble=EIGENVALUES_TIE,
    spectrum=lambda y, a, UPLO="L": (y[0], 0),
    expansion=eigh_expansion,
)


def singular_values_pullback(a: Any, d: Any) -> Any:
    u, _, vh = np.linalg.svd(a, full_matrices=False)
    return matmul_times(times(u, d[..., None, :]), vh)


@vjp_rule(np.linalg.svdvals)
def svdvals(x: Any, /) -> Any:
    return np.linalg.svdvals(x), lambda d: (singular_values_pullback(x, d),)


def thinned(basis: Any, d: Any, k: int) -> Any:
    """The cotangent of the first k columns, to which the others stay orthogonal.

    It is NaN if it matters how those turn among themselves.
    """
    thin, extra, d_extra = basis[..., :k], basis[..., k:], d[..., k:]
    turns = matmul_times(adjoint(extra), d_extra)
    is_fixed = np.eye(extra.shape[-1], dtype=bool) & (not np.iscomplexobj(extra))
    arbitrary = times(turns - adjoint(turns), np.where(is_fixed, 0, np.nan).astype(extra.dtype))
    d_thin = d[..., :k] - matmul_times(extra, matmul_times(adjoint(d_extra), thin))
    return d_thin + np.sum(arbitrary, axis=(-2, -1), keepdims=True)


def svd_pullback(y: Any, d: Any, is_full: bool) -> Any:
    s, k = y[1], y[1].shape[-1]
    u, v, d_u, d_v = y[0], adjoint(y[2]), d[0], adjoint(d[2])
    if is_full:
        u, v, d_u, d_v = u[..., :k], v[..., :k], thinned(u, d_u, k), thinned(v, d_v, k)
    if np.iscomplexobj(u):
        (d_left, left_size), (d_right, right_size) = spin(u, d_u), spin(v, d_v)
        if u.shape[-2] < v.shape[-2]:
            d_u = with_real_row(d_u, u, 0, d_left + d_right, left_size + right_size)
        else:
            d_v = with_real_row(d_v, v, 0, d_left + d_right, left_size + right_size)
    turn_u, turn_v = matmul_times(adjoint(u), d_u), matmul_times(adjoint(v), d_v)
    skew_u, skew_v = (turn_u - adjoint(turn_u)) / 2, (turn_v - adjoint(turn_v)) / 2
    inverse_sums = 1 / (s[..., None, :] + s[..., None])
    if not np.iscomplexobj(u):
        inverse_sums = np.where(np.eye(k, dtype=bool), 0, inverse_sums)
    core = times(inverse_gaps(s), skew_u + skew_v) + times(inverse_sums, skew_u - skew_v)
    d_a = sandwich(u, core + as_diagonal(d[1]), adjoint(v))
    if u.shape[-2] > k:
        d_a += matmul_times(times(d_u - matmul_times(u, turn_u), 1 / s[..., None, :]), adjoint(v))
    if v.shape[-2] > k:
        d_a += matmul_times(u, adjoint(times(d_v - matmul_times(v, turn_v), 1 / s[..., None, :])))
    return d_a


@vjp_rule(np.linalg.svd, static=("full_matrices", "compute_uv"))
def svd(a: Any, full_matrices: bool = True, compute_uv: bool = True) -> Any:
    y: Any = np.linalg.svd(a, full_matrices, compute_uv)  # type: ignore[call-overload]
    if not compute_uv:
        return y, lambda d: (singular_values_pullback(a, d), None, None)
    return y, lambda d: (svd_pullback(y, d, full_matrices), None, None)


def svd_orders(y: Any, a: Any, full_matrices: bool = True, compute_uv: bool = True) -> Any:
    if len(y) == 1:
        return singular_orders(a, y[0], False)[1:2]
    return singular_orders(a, y[1], full_matrices)


def svd_expansion(y: Any, joined: Any, twice: bool, a: Any, *_: Any, **__: Any) -> Any:
    factors = y if len(y) > 1 else np.linalg.svd(frozen(a), full_matrices=False)
    return singular_expansion(a, factors[0], y[len(y) // 2], factors[2], joined, twice)


decomposes(
    np.linalg.svd,
    np.linalg.svdvals,
    roles=("columns", "values", "rows"),
    orders=svd_orders,
    trouble="singular values are equal, too close or zero, or vectors only fill out a basis",
    spectrum=lambda y, a, *_, **__: (y[len(y) // 2], 0, a),
    expansion=svd_expansion,
)


def thin_svd(a: Any) -> Any:
    """For rules, whose uses of the vectors the compiler does not examine."""
    return tuple(np.linalg.svd(a, full_matrices=False))


@vjp_rule(thin_svd)
def thin_svd_rule(a: Any) -> Any:
    y = thin_svd(a)

    def pullback(d: Any) -> Any:
        left, _, right = singular_orders(a, y[1], False)
        is_tied = np.any(np.minimum(left, right) == 0)
        unsupported_if(
            is_tied, "a second derivative needs singular values that are apart, and not 0"
        )
        return (svd_pullback(y, d, False),)

    return y, pullback


def dependent_columns(r: Any) -> Any:
    """Which of the leading columns lie in the span of those before, but for rounding."""
    k = min(r.shape[-2], r.shape[-1])
    noise = 8 * r.shape[-1] * float(np.finfo(r.dtype).eps) * np.sum(np.abs(r[..., :k]), axis=-2)
    return np.abs(np.diagonal(r, 0, -2, -1)) <= noise


def is_reflected(q: Any, k: int) -> Any:
    """Whether LAPACK made Q from k reflections. It leaves one out where a column needs none."""
    corner = np.eye(k, dtype=q.dtype) - q[..., :k, :k]
    return np.all(np.linalg.svd(corner, compute_uv=False) > precision(q) ** 0.5, axis=-1)


def triangular_orders(r: Any, q: Any = None) -> Any:
    """The orders of the rows of R and of the columns of Q. Each builds on those before it."""
    dependent = dependent_columns(r)
    orders = lowest(np.where(np.cumsum(dependent, axis=-1) > 0, 0, ANY_ORDER))
    k, count = len(orders), r.shape[-2] - len(orders)
    has_filler = q is not None and count and has_free_filler(count, r)
    is_free = has_filler and not np.all(is_reflected(q, k))
    filler = 0 if dependent.any() or is_free else ANY_ORDER
    return tuple(np.concatenate([orders, np.full(count, x)]) for x in (ANY_ORDER, filler))


constant(dependent_columns, is_reflected, triangular_orders)

decomposes(
    np.linalg.qr,
    roles=("columns", "rows"),
    alone="rows",
    orders=lambda y, a, mode="reduced": triangular_orders(*y[::-1])[: len(y)][::-1],
    trouble="columns of the matrix are dependent, or those of Q only fill out a basis",
)


def qr_tangents(q: Any, r: Any, d_a: Any) -> Any:
    """They hold up to the first dependent column, which has no bearing on those before it."""
    k = q.shape[-1]
    is_patched = np.eye(k, dtype=bool) & dependent_columns(r)[..., None]
    scaled = matmul_times(d_a[..., :k], np.linalg.inv(np.where(is_patched, 1, r[..., :k])))
    inside = matmul_times(adjoint(q), scaled)
    turn = lower_half(inside) - adjoint(lower_half(inside))
    d_r = matmul_times(adjoint(q), d_a) - matmul_times(turn, r)
    return scaled + matmul_times(q, turn - inside), np.triu(d_r)


def filler_turns(q: Any, d_thin: Any) -> Any:
    """How the columns that fill out Q turn among themselves.

    ``I - Q`` has rank k, so its last columns are its first ones times ``weights``.
    """
    m, k = d_thin.shape[-2:]
    first, identity = np.eye(m, k, dtype=q.dtype) - q[..., :k], np.eye(k, dtype=q.dtype)
    corner = np.where(is_reflected(q, k)[..., None, None], adjoint(first[..., :k, :]), identity)
    inverse = np.linalg.inv(corner)
    weights = inverse @ adjoint(q[..., k:, :k])
    moved = adjoint(d_thin[..., k:, :]) + matmul_times(adjoint(d_thin[..., :k, :]), weights)
    d_extra = matmul_times(first @ inverse, moved) - matmul_times(d_thin, weights)
    return matmul_times(adjoint(q[..., k:]), d_extra)


def complete_qr_tangents(q: Any, r: Any, d_a: Any) -> Any:
    k = min(r.shape[-2], r.shape[-1])
    thin, extra = q[..., :k], q[..., k:]
    d_thin, d_r = qr_tangents(thin, r[..., :k, :], d_a)
    d_extra = -matmul_times(thin, matmul_times(adjoint(d_thin), extra))
    if extra.shape[-1] > 1 or np.iscomplexobj(q):
        d_extra = d_extra + matmul_times(extra, filler_turns(q, d_thin))
    d_rest = np.zeros_like(r[..., k:, :])
    return np.concatenate([d_thin, d_extra], axis=-1), np.concatenate([d_r, d_rest], axis=-2)


@jvp_rule(np.linalg.qr)
def qr(a: Any, mode: Any = "reduced") -> Any:
    if mode not in ("reduced", "complete", "r"):
        unsupported(f"the mode of np.linalg.qr is {mode}")
    y = np.linalg.qr(a) if mode == "reduced" else np.linalg.qr(a, mode)

    def differential(d_a: Any, _: None) -> Any:
        if mode == "r":
            return qr_tangents(*np.linalg.qr(a), d_a)[1]
        return (qr_tangents if mode == "reduced" else complete_qr_tangents)(y[0], y[1], d_a)

    return y, differential
