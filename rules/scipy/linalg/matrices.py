"""Matrices that are built from vectors and blocks."""

from typing import Any

import numpy as np
from scipy import linalg

from adcompiler_rules.helpers import as_array, conj, flat
from adcompiler_rules.primitives import unsupported
from adcompiler_rules.registry import composite, constant, pure
from adcompiler_rules.scipy.linalg.operands import require_unbatched


def vector(x: Any) -> Any:
    if np.ndim(x) > 1:
        unsupported("the argument is a stack of vectors")
    return flat(as_array(x))


@composite(linalg.toeplitz)
def toeplitz(c: Any, r: Any = None) -> Any:
    c = vector(c)
    r = conj(c) if r is None else vector(r)
    diagonals = np.concatenate([r[:0:-1], c])
    return diagonals[np.arange(len(c))[:, None] + np.arange(len(r))[::-1]]


@composite(linalg.hankel)
def hankel(c: Any, r: Any = None) -> Any:
    c = vector(c)
    r = np.zeros_like(c) if r is None else vector(r)
    return np.concatenate([c, r[1:]])[np.arange(len(c))[:, None] + np.arange(len(r))]


@composite(linalg.circulant)
def circulant(c: Any) -> Any:
    places = np.arange(len(vector(c)))
    return vector(c)[places[:, None] - places]


@composite(linalg.convolution_matrix)
def convolution_matrix(a: Any, n: int, mode: str = "full") -> Any:
    a = vector(a)
    if n <= 0 or len(a) == 0 or mode not in ("full", "same", "valid"):
        raise ValueError("a and n must not be empty, and the mode is 'full', 'same' or 'valid'")
    overlap = min(len(a), n) - 1
    dropped = 0 if mode == "full" else overlap if mode == "same" else 2 * overlap
    rows = np.arange(len(a) + n - 1 - dropped) + dropped // 2
    return np.pad(a, n - 1)[rows[:, None] + np.arange(n)[::-1]]


@composite(linalg.companion)
def companion(a: Any) -> Any:
    a = vector(a)
    if len(a) < 2 or a[0] == 0:
        raise ValueError("a needs two coefficients or more, of which the first is not zero")
    first = -a[1:] / (1.0 * a[0])
    matrix = np.eye(len(first), k=-1, dtype=first.dtype)
    matrix[0] = first
    return matrix


@composite(linalg.leslie)
def leslie(f: Any, s: Any) -> Any:
    f, s = vector(f), vector(s)
    if len(f) != len(s) + 1 or len(s) == 0:
        raise ValueError("s must be one shorter than f, and not empty")
    matrix = np.zeros((len(f), len(f)), np.result_type(f, s))
    matrix[0] = f
    matrix[np.arange(1, len(f)), np.arange(len(s))] = s
    return matrix


@composite(linalg.khatri_rao)
def khatri_rao(a: Any, b: Any) -> Any:
    a, b = as_array(a), as_array(b)
    require_unbatched(a, b)
    if a.shape[1] != b.shape[1]:
        raise ValueError("The number of columns for both arrays should be equal.")
    return np.reshape(a[:, None] * b, (len(a) * len(b), a.shape[1]))


@composite(linalg.diagsvd)
def diagsvd(s: Any, M: int, N: int) -> Any:
    s = vector(s)
    if len(s) != min(M, N):
        raise ValueError("Length of s must be M or N.")
    matrix = np.zeros((M, N), s.dtype)
    matrix[np.arange(len(s)), np.arange(len(s))] = s
    return matrix


@composite(linalg.block_diag)
def block_diag(*arrs: Any) -> Any:
    blocks = [np.atleast_2d(a) for a in arrs]
    require_unbatched(*blocks)
    if not blocks:
        unsupported("there are no blocks")
    shape = sum([a.shape[0] for a in blocks]), sum([a.shape[1] for a in blocks])
    matrix, row, column = np.zeros(shape, np.result_type(*blocks)), 0, 0
    for a in blocks:
        matrix[row : row + a.shape[0], column : column + a.shape[1]] = a
        row, column = row + a.shape[0], column + a.shape[1]
    return matrix


constant(linalg.issymmetric, linalg.ishermitian, linalg.bandwidth)
pure(linalg.hilbert, linalg.dft, linalg.helmert, linalg.hadamard)
