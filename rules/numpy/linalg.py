"""Inverses, determinants and linear systems, on one matrix or a stack of them."""

from typing import Any

import numpy as np

from adcompiler_rules.helpers import adjoint, conj
from adcompiler_rules.numpy.factorizations import singular_values_pullback
from adcompiler_rules.numpy.scans import products_before
from adcompiler_rules.primitives import matmul_times, times, unbroadcast, unsupported_if
from adcompiler_rules.registry import vjp_rule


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
        if np.any(y == 0) if np.ndim(y) else y == 0:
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
        return (times(per_matrix(d_log), adjoint(np.linalg.inv(a))),)

    return y, pullback


def solution_outer(d_b: Any, x: Any, b: Any) -> Any:
    """The cotangent of the matrix in ``matrix @ x = b``, given that of ``b``."""
    if b.ndim == 1:
        return times(-d_b[..., None], conj(x)[..., None, :])
    return matmul_times(-d_b, adjoint(x))


@vjp_rule(np.linalg.solve)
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
    left, right = matmul_times(matmul_times(dh, p), ph), matmul_times(ph, matmul_times(p, dh))
    outside = left - matmul_times(a @ p, left) + right - matmul_times(right, p @ a)
    return outside - matmul_times(ph, matmul_times(d, ph))


def require_full_spectrum(a: Any, rcond: Any) -> None:
    """The formulas hold only if ``rcond`` drops nothing but rounding errors."""
    values = np.linalg.svdvals(a)
    noise, largest = 10 * np.finfo(values.dtype).eps * max(a.shape[-2:]), values[..., :1]
    dropped = (values > noise * largest) & (values <= rcond * largest)
    unsupported_if(np.any(dropped), "rcond drops singular values that are not zero")


@vjp_rule(np.linalg.pinv)
def pinv(a: Any, rcond: Any = None) -> Any:
    p = np.linalg.pinv(a, rcond)
    if rcond is not None:
        require_full_spectrum(a, rcond)
    return p, lambda d: (pseudoinverse_pullback(a, p, d), None)


@vjp_rule(np.linalg.lstsq)
def lstsq(a: Any, b: Any, rcond: Any = None) -> Any:
    y = np.linalg.lstsq(a, b, rcond)
    if rcond is not None:
        require_full_spectrum(a, rcond)

    def pullback(d: Any) -> Any:
        x, d_x, target = [m[:, None] if b.ndim == 1 else m for m in (y[0], d[0], b)]
        eps = float(np.finfo(np.float64).eps)  # lstsq works in double precision whatever it gets.
        p = np.linalg.pinv(a, eps * max(a.shape) if rcond is None else max(float(rcond), eps))
        residual = target - a @ x
        d_residual = np.zeros_like(residual)
        if len(y[1]) > 0:
            d_residual[...] = times(2 * d[1], residual)
        through = matmul_times(adjoint(p), d_x)
        d_b = through + d_residual
        d_a = matmul_times(residual, adjoint(matmul_times(p, through)))
        d_a = d_a + matmul_times(adjoint(p) @ x, adjoint(d_x - matmul_times(p @ a, d_x)))
        d_a = d_a - matmul_times(d_b, adjoint(x)) + singular_values_pullback(a, d[3])
        return d_a, d_b[:, 0] if b.ndim == 1 else d_b, None

    return y, pullback
