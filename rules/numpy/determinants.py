"""The determinant of a matrix that is nearly singular, as a Taylor polynomial of degree two.

With ``U^H a V = diag(s) + B``, and ``p`` the product of the singular values at all other positions,

    det(a) / det(U V^H) = prod(s) + sum(B_ii p_i) + sum((B_ii B_jj - B_ij B_ji) p_ij) / 2 + ...
"""

from typing import Any

import numpy as np

from adcompiler_rules.helpers import adjoint, transposed
from adcompiler_rules.numpy.perturbation import change
from adcompiler_rules.numpy.ties import precision
from adcompiler_rules.primitives import frozen
from adcompiler_rules.registry import constant


def has_zero(x: Any) -> Any:
    return np.any(x == 0) if np.ndim(x) else x == 0


def singular_below(a: Any) -> Any:
    return precision(a) ** 0.35


def may_be_singular(a: Any, determinant: Any) -> Any:
    """A quick test. No determinant exceeds the product of the sums of its rows."""
    bound = np.prod(np.sum(np.abs(frozen(a)), axis=-1), axis=-1)
    is_small = np.abs(determinant) <= singular_below(a) * bound
    return np.any(is_small) if a.ndim > 2 else is_small


def balanced(a: Any) -> Any:
    """Scales of the rows and columns that bring them all to one size, and the SVD with those."""
    rows = np.max(np.abs(a), axis=-1, keepdims=True)
    rows = np.where(rows > 0, rows, 1)
    columns = np.max(np.abs(a / rows), axis=-2, keepdims=True)
    columns = np.where(columns > 0, columns, 1)
    return rows, columns, *np.linalg.svd(a / rows / columns)


def is_singular(a: Any) -> bool:
    if a.size == 0 or not np.isfinite(a).all():
        return False
    s = balanced(a)[3]
    return bool(np.any(s[..., -1] <= singular_below(a) * s[..., 0]))


def products_of_others(s: Any) -> Any:
    ones = np.ones_like(s[..., :1])
    before = np.cumprod(np.concatenate([ones, s[..., :-1]], axis=-1), axis=-1)
    after = np.cumprod(np.concatenate([ones, s[..., :0:-1]], axis=-1), axis=-1)
    return before * after[..., ::-1]


def coefficients(a: Any) -> Any:
    """The factors that give B, and the coefficients of degrees one and two."""
    rows, columns, u, s, vh = balanced(a)
    scale = np.linalg.det(u @ vh) * np.prod(rows[..., 0] * columns[..., 0, :], axis=-1)
    is_own = np.eye(s.shape[-1], dtype=bool)
    pairs = np.where(is_own, 0, products_of_others(np.where(is_own, 1, s[..., None, :])))
    scale = scale[..., None]
    first, second = scale * products_of_others(s), scale[..., None] * pairs / 2
    return adjoint(u / rows), adjoint(vh / columns), first, second


constant(is_singular, coefficients)


def expansion(a: Any) -> Any:
    """Without its constant term."""
    left, right, first, second = coefficients(a)
    b = left @ change(a) @ right
    diagonal = np.diagonal(b, 0, -2, -1)
    minors = diagonal[..., None] * diagonal[..., None, :] - b * transposed(b)
    return np.sum(first * diagonal, axis=-1) + np.sum(second * minors, axis=(-2, -1))
