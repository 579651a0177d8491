"""Banded, Toeplitz and circulant systems, whose derivatives never form the dense matrix."""

from typing import Any

import numpy as np
from scipy import linalg

from adcompiler_rules.helpers import as_array, as_inexact, conj
from adcompiler_rules.primitives import times, unsupported
from adcompiler_rules.registry import composite, jvp_rule, vjp_rule
from adcompiler_rules.scipy.linalg.operands import (
    in_one_dtype,
    overwriting,
    require_unbatched,
)
from adcompiler_rules.scipy.support import checked, double

# Bands. Row k of one holds the matrix's [j + k - above, j] in its column j.


def diagonal_span(drop: int, n: int) -> tuple[slice, slice]:
    """The rows and columns of the diagonal that lies ``drop`` below the main one."""
    start, stop = max(-drop, 0), max(n - max(drop, 0), 0)
    return slice(max(drop, 0), max(n - start, 0)), slice(start, stop)


def band_adjoint(ab: Any, above: int) -> Any:
    mirrored = np.zeros(ab.shape, ab.dtype)
    for k in range(len(ab)):
        rows, columns = diagonal_span(k - above, ab.shape[1])
        mirrored[len(ab) - 1 - k, rows] = conj(ab[k, columns])
    return mirrored


def band_of_outer(left: Any, right: Any, count: int, above: int) -> Any:
    """The band of ``-left @ adjoint(right)``, with ``count`` rows."""
    band = np.zeros((count, len(left)), np.result_type(left, right))
    for k in range(count):
        rows, columns = diagonal_span(k - above, len(left))
        products = times(-left[rows], conj(right[columns]))
        band[k, columns] = products if left.ndim == 1 else np.sum(products, axis=1)
    return band


def like_solution(ab: Any, b: Any, **options: Any) -> Any:
    return np.zeros(b.shape, np.result_type(as_inexact(ab), as_inexact(b)))


@vjp_rule(linalg.solve_banded, result=lambda l_and_u, ab, b, **options: like_solution(ab, b))
def solve_banded(l_and_u: Any, ab: Any, b: Any, *, check_finite: bool = True) -> Any:
    require_unbatched(ab, b)
    x = linalg.solve_banded(l_and_u, ab, b, check_finite=check_finite)

    def pullback(d: Any) -> Any:
        below, above = l_and_u
        d_b = linalg.solve_banded((above, below), band_adjoint(ab, above), d, check_finite=False)
        return None, band_of_outer(d_b, x, len(ab), above), d_b, None

    return x, pullback


@vjp_rule(linalg.solveh_banded, static=("lower",), result=like_solution)
def solveh_banded(ab: Any, b: Any, *, lower: bool = False, check_finite: bool = True) -> Any:
    require_unbatched(ab, b)
    x = linalg.solveh_banded(ab, b, lower=lower, check_finite=check_finite)

    def pullback(d: Any) -> Any:
        d_b = linalg.solveh_banded(ab, d, lower=lower, check_finite=False)
        above = 0 if lower else len(ab) - 1
        d_ab = band_of_outer(d_b, x, len(ab), above) + band_of_outer(x, d_b, len(ab), above)
        d_ab[above] /= 2
        return d_ab, d_b, None, None

    return x, pullback


@composite(linalg.cho_solve_banded)
def cho_solve_banded(cb_and_lower: Any, b: Any, *, check_finite: bool = True) -> Any:
    factor, lower = checked(cb_and_lower[0], check_finite), cb_and_lower[1]
    width = len(factor) - 1
    mirrored = band_adjoint(factor, 0 if lower else width)
    left, right = (factor, mirrored) if lower else (mirrored, factor)
    half = linalg.solve_banded((width, 0), left, as_array(b), check_finite=check_finite)
    return linalg.solve_banded((0, width), right, half, check_finite=False)


def band_factor_tangent(factor: Any, d_band: Any) -> Any:
    """``d @ factor.T + factor @ d.T = d_band`` is a triangular band system in the entries of d."""
    count, n = factor.shape
    is_inside = np.arange(count)[:, None] + np.arange(n) < n
    factor, width = np.where(is_inside, factor, 0), count - 1
    system = np.zeros((width * width + count, n, count), factor.dtype)
    for k in range(count):
        for back in range(count - k):
            system[back * width, :, k + back] += factor[back]
            system[back * width + k, :, back] += factor[k + back]
    band, known = np.reshape(system, (len(system), n * count)), np.where(is_inside, d_band, 0)
    flat = linalg.solve_banded((len(band) - 1, 0), band, known.T.ravel(), check_finite=False)
    return np.reshape(flat, (n, count)).T


@jvp_rule(linalg.cholesky_banded, static=("lower",), result=lambda ab, **_: like_solution(ab, ab))
def cholesky_banded(ab: Any, *, lower: bool = False, check_finite: bool = True) -> Any:
    if np.iscomplexobj(ab) or ab.ndim != 2:
        unsupported("the band is complex, or a stack of bands")
    factor = linalg.cholesky_banded(ab, lower=lower, check_finite=check_finite)

    def differential(d: Any, *_: Any) -> Any:
        width = len(ab) - 1
        if lower:
            inside = band_factor_tangent(factor, d)
        else:
            inside = band_factor_tangent(band_adjoint(factor, width), band_adjoint(d, width))
            inside = band_adjoint(inside, 0)
        # The corner of the band that lies outside the matrix is copied through.
        rows = np.arange(len(ab))[:, None] + np.arange(ab.shape[1]) - (0 if lower else width)
        return np.where((rows >= 0) & (rows < ab.shape[1]), inside, d)

    return factor, differential


# Toeplitz and circulant matrices


def column_and_row(c_or_cr: Any, check_finite: bool) -> tuple[Any, Any]:
    c, r = c_or_cr if isinstance(c_or_cr, tuple) else (c_or_cr, conj(as_array(c_or_cr)))
    c, r = checked(c, check_finite), checked(r, check_finite)
    if c.ndim != 1 or r.ndim != 1:
        unsupported("the column and the row are not vectors")
    return c, r


def levinson(c: Any, r: Any, b: Any) -> Any:
    return linalg.solve_toeplitz((c, r), b, check_finite=False)


@vjp_rule(levinson, result=lambda c, r, b: np.zeros_like(b))
def levinson_rule(c: Any, r: Any, b: Any) -> Any:
    x = levinson(c, r, b)

    def pullback(d: Any) -> Any:
        n = len(c)
        d_b = levinson(conj(np.concatenate([c[:1], r[1:]])), conj(c), d)
        spectrum = np.fft.fft(d_b, 2 * n, 0) * np.conjugate(np.fft.fft(x, 2 * n, 0))
        by_lag = -np.fft.ifft(spectrum if b.ndim == 1 else np.sum(spectrum, axis=1))
        return by_lag[:n], np.concatenate([np.zeros(1), by_lag[:n:-1]]), d_b

    return x, pullback


@composite(linalg.solve_toeplitz)
def solve_toeplitz(c_or_cr: Any, b: Any, check_finite: bool = True) -> Any:
    b = double(checked(b, check_finite))
    require_unbatched(b)
    return levinson(*in_one_dtype(*column_and_row(c_or_cr, check_finite), b))


@composite(linalg.matmul_toeplitz)
def matmul_toeplitz(c_or_cr: Any, x: Any, check_finite: bool = False, workers: Any = None) -> Any:
    x = double(checked(x, check_finite))
    require_unbatched(x)
    c, r, x = in_one_dtype(*column_and_row(c_or_cr, check_finite), x)
    if len(x) != len(r):
        raise ValueError("Incompatible dimensions.")
    spectrum = np.fft.fft(np.concatenate([c, r[:0:-1]]))
    spectrum = spectrum if x.ndim == 1 else spectrum[:, None]
    product = np.fft.ifft(spectrum * np.fft.fft(x, len(spectrum), 0), axis=0)[: len(c)]
    return product if np.iscomplexobj(x) else np.real(product)


@composite(linalg.solve_circulant, static=("caxis", "baxis", "outaxis"))
def solve_circulant(
    c: Any,
    b: Any,
    singular: str = "raise",
    tol: Any = None,
    caxis: int = -1,
    baxis: int = 0,
    outaxis: int = 0,
) -> Any:
    c, b = np.moveaxis(np.atleast_1d(c), caxis, -1), np.moveaxis(np.atleast_1d(b), baxis, -1)
    if c.shape[-1] != b.shape[-1]:
        raise ValueError("the shapes of c and b are incompatible")
    spectrum = np.fft.fft(c)
    sizes = np.abs(spectrum)
    if tol is None:
        tol = np.max(sizes, axis=-1, keepdims=True) * c.shape[-1] * np.finfo(np.float64).eps
    is_dropped = sizes <= tol
    if singular == "raise" and np.any(is_dropped):
        raise np.linalg.LinAlgError("near singular circulant matrix.")
    x = np.fft.ifft(np.where(is_dropped, 0, np.fft.fft(b) / np.where(is_dropped, 1, spectrum)))
    return np.moveaxis(x if np.iscomplexobj(c) or np.iscomplexobj(b) else np.real(x), -1, outaxis)


overwriting(linalg.solve_banded, linalg.solveh_banded, result_into="overwrite_b")
overwriting(linalg.cho_solve_banded, result_into="overwrite_b")
overwriting(linalg.cholesky_banded, result_into="overwrite_ab")
