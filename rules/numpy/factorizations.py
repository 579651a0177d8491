"""Matrix factorizations.

Where eigenvalues or singular values repeat, their vectors have no derivative, and a result that
depends on those vectors gets an infinity or a NaN.
"""

from typing import Any

import numpy as np

from adcompiler_rules.helpers import adjoint
from adcompiler_rules.primitives import matmul_times, times, unsupported
from adcompiler_rules.registry import jvp_rule, vjp_rule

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


def cholesky_pullback(factor: Any, d: Any) -> Any:
    """The cotangent of the lower triangle, a block of columns at a time from the right."""
    d_a, n = np.tril(d), factor.shape[-1]
    for stop in range(n, 0, -CHOLESKY_BLOCK):
        start = max(stop - CHOLESKY_BLOCK, 0)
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
    """``1 / (values[j] - values[i])`` at ``[i, j]``, and zero on the diagonal."""
    diagonal = np.eye(values.shape[-1], dtype=bool)
    return np.where(diagonal, 0, 1 / (values[..., None, :] - values[..., None]))


def as_diagonal(values: Any) -> Any:
    return np.where(np.eye(values.shape[-1], dtype=bool), values[..., None], 0)


def eigh_pullback(values: Any, vectors: Any, d: Any, lower: bool) -> Any:
    mixing = times(inverse_gaps(values), matmul_times(adjoint(vectors), d[1]))
    return onto_triangle(sandwich(vectors, as_diagonal(d[0]) + mixing, adjoint(vectors)), lower)


@vjp_rule(np.linalg.eigh)
def eigh(a: Any, UPLO: Any = "L") -> Any:
    if np.iscomplexobj(a):
        unsupported("the phases of complex eigenvectors are arbitrary; eigvalsh has a derivative")
    y = np.linalg.eigh(a, UPLO)
    return y, lambda d: (eigh_pullback(y[0], y[1], d, UPLO in "Ll"), None)


@vjp_rule(np.linalg.eigvalsh)
def eigvalsh(a: Any, UPLO: Any = "L") -> Any:
    def pullback(d: Any) -> Any:
        vectors = np.linalg.eigh(a, UPLO)[1]
        d_a = matmul_times(times(vectors, d[..., None, :]), adjoint(vectors))
        return onto_triangle(d_a, UPLO in "Ll"), None

    return np.linalg.eigvalsh(a, UPLO), pullback


def singular_values_pullback(a: Any, d: Any) -> Any:
    u, _, vh = np.linalg.svd(a, full_matrices=False)
    return matmul_times(times(u, d[..., None, :]), vh)


@vjp_rule(np.linalg.svdvals)
def svdvals(x: Any, /) -> Any:
    return np.linalg.svdvals(x), lambda d: (singular_values_pullback(x, d),)


@vjp_rule(np.linalg.svd, static=("full_matrices", "compute_uv"))
def svd(a: Any, full_matrices: bool = True, compute_uv: bool = True) -> Any:
    y: Any = np.linalg.svd(a, full_matrices, compute_uv)  # type: ignore[call-overload]
    if not compute_uv:
        return y, lambda d: (singular_values_pullback(a, d), None, None)
    if np.iscomplexobj(a):
        unsupported("the phases of complex singular vectors are arbitrary")

    def pullback(d: Any) -> Any:
        k = y[1].shape[-1]
        u, s, vh = y[0][..., :k], y[1], y[2][..., :k, :]
        d_u, d_vh = d[0][..., :k], d[2][..., :k, :]
        turn_u, turn_v = matmul_times(adjoint(u), d_u), matmul_times(vh, adjoint(d_vh))
        gaps = inverse_gaps(s * s)
        core = times(times(gaps, turn_u - adjoint(turn_u)), s[..., None, :]) + as_diagonal(d[1])
        core = core + times(s[..., None], times(gaps, turn_v - adjoint(turn_v)))
        d_a = sandwich(u, core, vh)
        # Vectors past the k-th are an arbitrary basis, so whatever uses them has no derivative.
        if a.shape[-2] > k:
            d_a += matmul_times(times(d_u - matmul_times(u, turn_u), 1 / s[..., None, :]), vh)
            d_a += np.sum(times(d[0][..., k:], np.nan), axis=(-2, -1), keepdims=True)
        if a.shape[-1] > k:
            d_a += matmul_times(
                u, times(d_vh - matmul_times(adjoint(turn_v), vh), 1 / s[..., None])
            )
            d_a += np.sum(times(d[2][..., k:, :], np.nan), axis=(-2, -1), keepdims=True)
        return d_a, None, None

    return y, pullback


@jvp_rule(np.linalg.qr)
def qr(a: Any) -> Any:
    """For a matrix whose leading columns are independent."""
    y = np.linalg.qr(a)

    def differential(d_a: Any) -> Any:
        q, r = y
        k = q.shape[-1]
        scaled = matmul_times(d_a[..., :k], np.linalg.inv(r[..., :k]))
        inside = matmul_times(adjoint(q), scaled)
        turn = lower_half(inside) - adjoint(lower_half(inside))
        d_r = matmul_times(adjoint(q), d_a) - matmul_times(turn, r)
        return scaled + matmul_times(q, turn - inside), np.triu(d_r)

    return y, differential
