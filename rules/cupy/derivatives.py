"""Derivatives for the device, where the usual ones look at the data or take many small steps."""

from typing import Any

import numpy as np

from adcompiler_rules.helpers import adjoint, along, conj
from adcompiler_rules.numpy.factorizations import cholesky_pullback
from adcompiler_rules.numpy.linalg import per_matrix, singular_cofactors
from adcompiler_rules.primitives import cumprod_cotangent, matmul_times, times
from adcompiler_rules.registry import vjp_rule

# Up to this size, all the minors of a matrix cost less than its singular values.
MOST_ROWS_FOR_MINORS = 8
MOST_COLUMNS_IN_BLOCK = 1024


def determinant(a: Any) -> Any:
    return np.linalg.det(a)


def cofactors_from_minors(a: Any) -> Any:
    size = a.shape[-1]
    left_out, kept = np.arange(size)[:, None], np.arange(size - 1)
    others = kept + (kept >= left_out)
    minors = np.linalg.det(a[..., others[:, None, :, None], others[None, :, None, :]])
    return np.where((left_out + np.arange(size)) % 2 == 0, minors, -minors)


@vjp_rule(determinant)
def determinant_rule(a: Any) -> Any:
    y = determinant(a)

    def pullback(d: Any) -> Any:
        if a.shape[-1] <= MOST_ROWS_FOR_MINORS:
            cofactors = conj(cofactors_from_minors(a))
        elif int(np.any(y == 0)):  # The host waits for an integer. A flag would run both arms.
            cofactors = singular_cofactors(a)
        else:
            cofactors = per_matrix(conj(y)) * adjoint(np.linalg.inv(a))
        return (times(per_matrix(d), cofactors),)

    return y, pullback


def cholesky_factor(a: Any) -> Any:
    return np.linalg.cholesky(a)


@vjp_rule(cholesky_factor)
def cholesky_rule(a: Any) -> Any:
    """Blocks of columns save work, but each takes twenty launches. So there are four at most."""
    factor, size = cholesky_factor(a), a.shape[-1]

    def pullback(d: Any) -> Any:
        if size > MOST_COLUMNS_IN_BLOCK:
            return (cholesky_pullback(factor, d, max(MOST_COLUMNS_IN_BLOCK, -(-size // 4))),)
        places, inverse = np.arange(size), np.linalg.inv(factor)
        weights = np.where(places[:, None] == places, 0.5, places[:, None] > places)
        weights = weights.astype(factor.dtype)  # They take the lower half of a matrix.
        inner = times(weights, matmul_times(adjoint(factor), np.tril(d)))
        outer = matmul_times(adjoint(inverse), matmul_times(inner, inverse))
        return (times(weights, outer + adjoint(outer)),)

    return factor, pullback


def running_product(a: Any, axis: int) -> Any:
    return np.cumprod(a, axis=axis)


@vjp_rule(running_product)
def running_product_rule(a: Any, axis: int) -> Any:
    return running_product(a, axis), lambda d: (cumprod_cotangent(d, conj(a), axis), None)


def cumprod_cotangent_in_scans(d: Any, a: Any, axis: int) -> Any:
    """The same as ``cumprod_cotangent``, in three scans whatever the factors are.

    The first zero, and the first factor before it that could make the products underflow, are left
    out of the products. They cut each line into three parts, which are summed apart.
    """
    vanishes = np.abs(a) < np.sqrt(np.finfo(a.dtype).tiny)
    counts = np.cumsum(np.where(a == 0, 2**32, np.where(vanishes, 1, 0)), axis=axis)
    is_past = counts >= 2**32
    is_zero, is_tiny = (a == 0) & (counts < 2**33), vanishes & (counts == 1)
    factors = np.where(is_zero | is_tiny, 1, a)
    terms = times(d, np.cumprod(factors, axis=axis))
    parts = [
        np.where(counts == 0, terms, 0),
        np.where((counts > 0) & ~is_past, terms, 0),
        np.where(is_past, terms, 0),
        np.where(is_tiny, a, 0),
    ]
    backwards = along(axis + 1, slice(None, None, -1))
    sums = np.cumsum(np.stack(parts)[backwards], axis=axis + 1)[backwards]
    tiny = sums[3][along(axis, slice(1))]
    at_zero = np.where(is_zero, np.where(tiny == 0, sums[2], tiny * sums[2]), 0)
    before_zero = sums[0] / factors + times(tiny, sums[1] / factors)
    return np.where(is_past, at_zero, np.where(is_tiny, sums[1], before_zero))
