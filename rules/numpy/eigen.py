"""Eigenvalues and eigenvectors of general matrices, and the roots of polynomials.

NumPy makes the results real if the matrix and all its eigenvalues are. So the rules belong to
primitives that are always complex, and ``real_if`` takes the last step.
"""

from typing import Any

import numpy as np

from adcompiler_rules.decompositions import ANY_ORDER, decomposes
from adcompiler_rules.helpers import adjoint, as_array, as_inexact, conj, squared_magnitude
from adcompiler_rules.numpy.ties import gap_orders, lowest, precision
from adcompiler_rules.primitives import (
    complex_eig,
    complex_eigvals,
    complex_roots,
    frozen,
    matmul_times,
    real_if,
    times,
)
from adcompiler_rules.registry import composite, constant, jvp_rule, vjp_rule

EigResult = type(np.linalg.eig(np.eye(1)))


def row_norms(a: Any) -> Any:
    return np.sqrt(np.sum(squared_magnitude(a), axis=-1))


def nan_unless(condition: Any, like: Any) -> Any:
    """A factor of one, or of NaN where there is no derivative."""
    return np.where(condition, 1, np.nan).astype(np.finfo(like.dtype).dtype)


def left_vectors(vectors: Any) -> Any:
    """The inverse. Vectors of a defective value may be dependent, and need not spoil the others."""
    is_singular = np.linalg.slogdet(frozen(vectors))[0] == 0
    nudge = np.eye(vectors.shape[-1], dtype=vectors.dtype) * float(np.finfo(vectors.dtype).eps)
    return np.linalg.inv(vectors + np.where(is_singular[..., None, None], nudge, 0))


def turning_rates(values: Any) -> Any:
    """``1 / (values[j] - values[i])`` at ``[i, j]``, and zero where they are equal."""
    gaps = values[..., None, :] - values[..., None]
    return np.where(gaps == 0, 0, 1 / np.where(gaps == 0, 1, gaps))


def sensitivities(a: Any, values: Any, vectors: Any) -> Any:
    """The left eigenvectors as rows, and which pairs of eigenvalues rounding cannot tell apart.

    A row is NaN if its eigenvalue is defective, or if defects elsewhere have spoilt it.
    """
    left, n, eps = left_vectors(vectors), a.shape[-1], float(np.finfo(values.dtype).eps)
    noise = 8 * n * eps * np.diagonal(np.abs(left) @ np.abs(a) @ np.abs(vectors), 0, -2, -1)
    gaps = np.abs(values[..., None, :] - values[..., None])
    tied = (gaps <= np.minimum(noise[..., None, :], noise[..., None])) & ~np.eye(n, dtype=bool)
    condition, size = row_norms(left), row_norms(row_norms(a)[..., None, :])
    is_defective = np.any(tied, axis=-1) & (condition > eps**-0.25)
    is_accurate = row_norms(left @ a - values[..., None] * left) <= eps**0.4 * size * condition
    return left * nan_unless(is_accurate & ~is_defective, values)[..., None], tied


@jvp_rule(complex_eig)
def eig_with_tangents(a: Any) -> Any:
    values, vectors = complex_eig(a)

    def differential(d_a: Any) -> Any:
        left, tied = sensitivities(a, values, vectors)
        inside = matmul_times(left, matmul_times(d_a, vectors))
        moved = matmul_times(vectors, times(np.where(tied, 0, turning_rates(values)), inside))
        # LAPACK keeps each vector at length one, and its largest element real.
        growth = np.real(np.sum(times(np.conjugate(vectors), moved), axis=-2, keepdims=True))
        sizes = np.where(np.imag(vectors) == 0, np.abs(vectors), 0)
        is_largest = sizes == np.max(sizes, axis=-2, keepdims=True, initial=0)
        is_pivot = is_largest & (np.cumsum(is_largest, axis=-2) == 1)
        pivots = np.sum(np.where(is_pivot, vectors, 0), axis=-2, keepdims=True)
        turn = np.imag(times(np.sum(np.where(is_pivot, moved, 0), -2, keepdims=True), 1 / pivots))
        return np.diagonal(inside, 0, -2, -1), moved - times(vectors, growth + 1j * turn)

    return (values, vectors), differential


@vjp_rule(complex_eigvals)
def eigvals_with_pullback(a: Any) -> Any:
    y = complex_eigvals(a)

    def pullback(d: Any) -> Any:
        values, vectors = complex_eig(a)
        left, tied = sensitivities(a, values, vectors)
        # With vectors, LAPACK may find the values in another order. Ties share equally.
        distances = np.abs(y[..., None] - values[..., None, :])
        nearest = distances == np.min(distances, axis=-1, keepdims=True, initial=np.inf)
        shares = (nearest | (nearest.astype(y.dtype) @ tied.astype(y.dtype) != 0)).astype(y.dtype)
        d_values = matmul_times(d[..., None, :], shares / np.sum(shares, axis=-1, keepdims=True))
        return (matmul_times(times(adjoint(left), d_values), adjoint(vectors)),)

    return y, pullback


def general_orders(a: Any, values: Any, vectors: Any = None) -> Any:
    """The orders of eigenvalues and of their vectors."""
    n, scale = a.shape[-1], np.max(np.abs(a), axis=(-2, -1), keepdims=True, initial=0)
    first, second, apart = values[..., None], values[..., None, :], ~np.eye(n, dtype=bool)
    # Rounding splits a defective value by a root of eps.
    if not np.any(apart & (np.abs(first - second) <= precision(values) ** 0.2 * n * scale)):
        return np.full(n, ANY_ORDER), np.full(n, ANY_ORDER)
    again, vectors = complex_eig(a) if vectors is None else (values, vectors)
    left, tied = sensitivities(a, again, vectors)
    nearest = np.argmin(np.abs(first - again[..., None, :]), axis=-1)
    is_defective = np.take_along_axis(np.isnan(left[..., 0]), nearest, -1)
    is_tied = np.take_along_axis(np.any(tied, axis=-1), nearest, -1)
    largest = np.max(np.abs(first), axis=-2, keepdims=True)
    gaps = np.min(np.where(apart, gap_orders(first, second, largest), ANY_ORDER), axis=-1)
    gaps = np.where(is_tied, 0, gaps)
    # A second derivative goes through the vectors of every value.
    ceiling = 1 if np.any(gaps == 0) or np.any(is_defective) else ANY_ORDER
    of_values = np.where(is_defective, 0, ceiling)
    of_vectors = np.minimum(gaps, 0 if np.any(is_defective) else ceiling)
    return lowest(of_values), lowest(of_vectors)


constant(general_orders)

GENERAL_TIE = "eigenvalues of the matrix are defective, equal, or too close for rounding errors"

decomposes(
    complex_eig,
    complex_eigvals,
    roles=("values", "columns"),
    orders=lambda y, a: general_orders(a, *y)[: len(y)],
    trouble=GENERAL_TIE,
    has_slopes=False,
)


def all_real(given: Any, values: Any) -> Any:
    return not np.iscomplexobj(given) and np.all(np.imag(values) == 0)


@composite(np.linalg.eig, by_value=True)
def eig(a: Any) -> Any:
    values, vectors = complex_eig(as_array(a))
    is_real = all_real(a, values)
    return EigResult(real_if(is_real, values), real_if(is_real, vectors))


@composite(np.linalg.eigvals, by_value=True)
def eigvals(a: Any) -> Any:
    values = complex_eigvals(as_array(a))
    return real_if(all_real(a, values), values)


def at_roots(p: Any, y: Any) -> Any:
    """The powers of each root, the polynomial's slope there, and whether the root is simple."""
    degrees = np.arange(len(p) - 1, -1, -1).astype(np.finfo(y.dtype).dtype)
    powers = y[:, None] ** degrees
    slopes = powers[:, 1:] @ (p * degrees)[:-1]
    curvatures = powers[:, 2:] @ (p * degrees * (degrees - 1))[:-2]
    # Rounding splits a repeated root, and leaves a slope no greater than this.
    noise = 16 * len(p) * float(np.finfo(y.dtype).eps) * (np.abs(powers) @ np.abs(p))
    return powers, slopes, np.abs(slopes) > np.sqrt(noise) * np.sqrt(np.abs(curvatures))


decomposes(
    complex_roots,
    roles=("values",),
    orders=lambda y, p: (np.where(at_roots(frozen(p), y[0])[2], ANY_ORDER, 0),),
    trouble="roots of the polynomial are equal, or too close for rounding errors",
    has_slopes=False,
)


@vjp_rule(complex_roots)
def roots_with_pullback(p: Any) -> Any:
    """Implicit differentiation also covers the zero coefficients that NumPy strips."""
    y = complex_roots(p)

    def pullback(d: Any) -> Any:
        powers, slopes, _ = at_roots(p, y)
        return (-matmul_times(times(d, conj(1 / slopes)), conj(powers)),)

    return y, pullback


@composite(np.roots, by_value=True)
def roots(p: Any) -> Any:
    p = as_inexact(np.atleast_1d(np.asarray(p)))
    values = complex_roots(p)
    return real_if(all_real(p, values), values)
