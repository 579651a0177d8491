"""Inverses, determinants and linear systems, on one matrix or a stack of them."""

from typing import Any

import numpy as np

from adcompiler_rules.helpers import (
    adjoint,
    as_array,
    as_inexact,
    as_result,
    cast,
    conj,
    flat,
    size_of,
)
from adcompiler_rules.numpy.determinants import has_zero
from adcompiler_rules.numpy.factorizations import mirrored, singular_values_pullback, thin_svd
from adcompiler_rules.numpy.scans import products_before
from adcompiler_rules.polyfills import Use, polyfill
from adcompiler_rules.primitives import frozen, matmul_times, times, unbroadcast
from adcompiler_rules.registry import composite, vjp_rule


def per_matrix(d: Any) -> Any:
    """One number for each matrix of a stack, so that it broadcasts against the stack."""
    return d[..., None, None] if np.ndim(d) else d


@vjp_rule(np.linalg.inv)
def inv(a: Any) -> Any:
    y = np.linalg.inv(a)
    return y, lambda d: (-matmul_times(adjoint(y), matmul_times(d, adjoint(y))),)


def singular_cofactors(a: Any) -> Any:
    """The conjugate of the matrix of cofactors, found without an inverse."""
    u, s, vh = np.linalg.svd(a)
    axis = s.ndim - 1
    others = products_before(s, axis) * products_before(s[..., ::-1], axis)[..., ::-1]
    return per_matrix(conj(np.linalg.det(u @ vh))) * ((u * others[..., None, :]) @ vh)


@vjp_rule(np.linalg.det)
def det(a: Any) -> Any:
    y = np.linalg.det(a)

    def pullback(d: Any) -> Any:
        if has_zero(y):
            cofactors = singular_cofactors(a)
        else:
            cofactors = per_matrix(conj(y)) * adjoint(np.linalg.inv(a))
        return (times(per_matrix(d), cofactors),)

    return y, pullback


@vjp_rule(np.linalg.slogdet)
def slogdet(a: Any) -> Any:
    y = np.linalg.slogdet(a)

    def pullback(d: Any) -> Any:
        d_log = d[1] + 1j * np.imag(conj(y[0]) * d[0]) if np.iscomplexobj(a) else d[1]
        # A singular matrix is refused, but in forward mode only once this has run.
        inverse = np.zeros_like(a) if has_zero(y[0]) else np.linalg.inv(a)
        return (times(per_matrix(d_log), adjoint(inverse)),)

    return y, pullback


def solution_outer(d_b: Any, x: Any, b: Any) -> Any:
    """The cotangent of the matrix in ``matrix @ x = b``, given that of ``b``."""
    if b.ndim == 1:
        return times(-d_b[..., None], conj(x)[..., None, :])
    return matmul_times(-d_b, adjoint(x))


@vjp_rule(np.linalg.solve, columns=1)
def solve(a: Any, b: Any) -> Any:
    x = np.linalg.solve(a, b)

    def pullback(d: Any) -> Any:
        if b.ndim == 1 and a.ndim > 2:
            d_b = np.linalg.solve(adjoint(a), d[..., None])[..., 0]
        else:
            d_b = np.linalg.solve(adjoint(a), d)
        if x.ndim == b.ndim <= 2:
            return solution_outer(d_b, x, b), d_b
        return unbroadcast(solution_outer(d_b, x, b), a.shape), unbroadcast(d_b, b.shape)

    return x, pullback


# These two hold where small changes keep the rank, and there is no derivative elsewhere.


def pseudoinverse_pullback(a: Any, p: Any, d: Any) -> Any:
    ph, dh = adjoint(p), adjoint(d)
    left, right = chained(dh, p, ph), chained(ph, p, dh)
    return left - chained(a, p, left) + right - chained(right, p, a) - chained(ph, d, ph)


def chained(a: Any, b: Any, c: Any) -> Any:
    """``a @ b @ c``, where b is shaped like the others' transposes, through the smaller square."""
    if a.shape[-2] > a.shape[-1]:
        return matmul_times(a, matmul_times(b, c))
    return matmul_times(matmul_times(a, b), c)


def truncated_pullback(a: Any, d: Any, kept: Any) -> Any:
    """The same where a cut-off drops singular values, by divided differences over them."""
    u, s, vh = thin_svd(a)
    f = np.where(kept, 1 / s, 0)
    f_i, f_j, s_i, s_j = f[..., None], f[..., None, :], s[..., None], s[..., None, :]
    alike = kept[..., None] == kept[..., None, :]
    stretch = np.where(alike, -f_i * f_j, (f_i - f_j) / (s_i - s_j))
    turn = np.where(alike, f_i * f_j, (f_i + f_j) / (s_i + s_j))
    left, right = matmul_times(adjoint(u), adjoint(d)), matmul_times(adjoint(d), adjoint(vh))
    inside = matmul_times(left, adjoint(vh))
    core = times(stretch, inside + adjoint(inside)) + times(turn, inside - adjoint(inside))
    core = core / 2 - times(f_i * f_i + f_j * f_j, inside)
    d_a = matmul_times(matmul_times(u, core) + times(right, f_j * f_j), vh)
    return d_a + matmul_times(u, times(f_i * f_i, left))


def spectrum_kept(values: Any, shape: Any, rcond: Any) -> Any:
    """Which singular values ``rcond`` keeps, and whether it would drop more than noise."""
    noise, largest = 10 * np.finfo(values.dtype).eps * max(shape[-2:]), values[..., :1]
    cutoff = as_array(rcond)[..., None]
    kept = values > cutoff * largest
    return kept, np.any(~kept & ((values > noise * largest) | (cutoff**4 > noise)))


@vjp_rule(np.linalg.pinv)
def pinv(a: Any, rcond: Any = None) -> Any:
    p = np.linalg.pinv(a, rcond)

    def pullback(d: Any) -> Any:
        if rcond is None:
            return pseudoinverse_pullback(a, p, d), None
        kept, truncates = spectrum_kept(np.linalg.svdvals(a), a.shape, rcond)
        d_a = truncated_pullback(a, d, kept) if truncates else pseudoinverse_pullback(a, p, d)
        return d_a, None

    return p, pullback


@polyfill(np.linalg.pinv, use=Use.KEYWORDS)
def pinv_with_options(a: Any, *, rcond: Any = None, hermitian: bool = False, **given: Any) -> Any:
    a = as_array(a)
    if rcond is not None and given:
        raise ValueError("`rtol` and `rcond` can't be both set.")
    if given:
        rtol = given["rtol"]
        rcond = max(a.shape[-2:]) * np.finfo(as_inexact(a).dtype).eps if rtol is None else rtol
    if hermitian:
        a = mirrored(a, True)
    return np.linalg.pinv(a, rcond)


@vjp_rule(np.linalg.lstsq)
def lstsq(a: Any, b: Any, rcond: Any = None) -> Any:
    y = np.linalg.lstsq(a, b, rcond)

    def pullback(d: Any) -> Any:
        x, d_x, target = [m[:, None] if b.ndim == 1 else m for m in (y[0], d[0], b)]
        eps = float(np.finfo(np.float64).eps)  # lstsq works in double precision whatever it gets.
        cutoff = eps * max(a.shape) if rcond is None else max(float(rcond), eps)
        p = np.linalg.pinv(a, cutoff)
        residual = target - a @ x
        d_residual = np.zeros_like(residual)
        if len(y[1]) > 0:
            d_residual[...] = times(2 * d[1], residual)
        through = matmul_times(adjoint(p), d_x)
        d_b = through + d_residual
        d_a = matmul_times(residual, adjoint(matmul_times(p, through)))
        d_a = d_a + matmul_times(
            adjoint(p) @ x, adjoint(d_x - matmul_times(p, matmul_times(a, d_x)))
        )
        d_a = d_a - matmul_times(d_b, adjoint(x))
        if rcond is not None:
            kept, truncates = spectrum_kept(y[3], a.shape, cutoff)
            if truncates:
                d_p = matmul_times(d_x, adjoint(target))
                d_a = cast(truncated_pullback(a, d_p, kept), d_a.dtype)
        return d_a + singular_values_pullback(a, d[3]), d_b[:, 0] if b.ndim == 1 else d_b, None

    return y, pullback


# Functions that come down to the ones above


@composite(np.linalg.tensorinv, static=("ind",))
def tensorinv(a: Any, ind: int = 2) -> Any:
    a = as_array(a)
    if ind <= 0:
        raise ValueError("Invalid ind argument.")
    inverse = np.linalg.inv(np.reshape(a, (size_of(a.shape[ind:]), -1)))
    return np.reshape(inverse, a.shape[ind:] + a.shape[:ind])


@composite(np.linalg.tensorsolve)
def tensorsolve(a: Any, b: Any, axes: Any = None) -> Any:
    a, b = as_array(a), as_array(b)
    if axes is not None:
        a = np.moveaxis(a, axes, tuple(range(-len(axes), 0)))
    shape = a.shape[b.ndim - a.ndim :]
    if a.size != size_of(shape) ** 2:
        raise np.linalg.LinAlgError("the tensor is not square")
    matrix = np.reshape(a, (size_of(shape), size_of(shape)))
    return np.reshape(np.linalg.solve(matrix, flat(b)), shape)


@composite(np.linalg.cond, static=("p",))
def cond(x: Any, p: Any = None) -> Any:
    x = as_inexact(as_array(x))
    if x.shape[-1] * x.shape[-2] == 0:
        raise np.linalg.LinAlgError("cond is not defined on empty arrays")
    if p is None or p == 2 or p == -2:
        s = np.linalg.svdvals(x)
        top, bottom = (s[..., -1], s[..., 0]) if p == -2 else (s[..., 0], s[..., -1])
        is_singular = bottom == 0
    else:
        is_singular = np.linalg.slogdet(frozen(x))[0] == 0
        x = np.where(per_matrix(is_singular), np.eye(x.shape[-1], dtype=x.dtype), x)
        top = np.linalg.norm(x, p, (-2, -1)) * np.linalg.norm(np.linalg.inv(x), p, (-2, -1))
        bottom = np.ones_like(top)
    return as_result(np.where(is_singular, np.inf, top / np.where(is_singular, 1, bottom)))
