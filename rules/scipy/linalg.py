"""``scipy.linalg``. The ``overwrite_*`` keywords are left out, so a call with one is declined."""

from typing import Any

import numpy as np
from scipy import linalg

from adcompiler_rules.helpers import adjoint, as_array, as_inexact, conj, transposed
from adcompiler_rules.numpy.factorizations import (
    as_diagonal,
    eigh_pullback,
    factor_pullback,
    inverse_gaps,
    onto_triangle,
    sandwich,
)
from adcompiler_rules.numpy.linalg import solution_outer
from adcompiler_rules.primitives import matmul_times, times, unsupported
from adcompiler_rules.registry import composite, vjp_rule


def require_unbatched(*arrays: Any) -> None:
    if any([a.ndim > 2 for a in arrays]):
        unsupported("the arguments are stacks of matrices")


@vjp_rule(linalg.solve_triangular, static=("trans", "lower", "unit_diagonal"))
def solve_triangular(
    a: Any,
    b: Any,
    trans: Any = 0,
    lower: bool = False,
    unit_diagonal: bool = False,
    *,
    check_finite: bool = True,
) -> Any:
    require_unbatched(a, b)
    x = linalg.solve_triangular(a, b, trans, lower, unit_diagonal, check_finite=check_finite)

    def pullback(d: Any) -> Any:
        plain, conjugated = trans in (0, "N"), trans in (2, "C")
        matrix = a if plain or conjugated else conj(a)
        d_b = linalg.solve_triangular(
            matrix, d, "C" if plain else "N", lower, unit_diagonal, check_finite=False
        )
        d_a = solution_outer(d_b, x, b)
        d_a = d_a if plain else adjoint(d_a) if conjugated else transposed(d_a)
        skipped = 1 if unit_diagonal else 0
        d_a = np.tril(d_a, -skipped) if lower else np.triu(d_a, skipped)
        return d_a, d_b, None, None, None, None

    return x, pullback


@vjp_rule(linalg.cholesky, static=("lower",))
def cholesky(a: Any, lower: bool = False, *, check_finite: bool = True) -> Any:
    factor = linalg.cholesky(a, lower, check_finite=check_finite)
    return factor, lambda d: (factor_pullback(factor, d, lower), None, None)


@composite(linalg.cho_factor, static=("lower",))
def cho_factor(a: Any, lower: bool = False, *, check_finite: bool = True) -> Any:
    """SciPy leaves the other triangle unspecified. Here it is zero."""
    return linalg.cholesky(as_array(a), lower, check_finite=check_finite), lower


@composite(linalg.cho_solve)
def cho_solve(c_and_lower: Any, b: Any, *, check_finite: bool = True) -> Any:
    c, lower = c_and_lower
    order: Any = ("N", "C") if lower else ("C", "N")
    half = linalg.solve_triangular(c, as_array(b), order[0], lower, check_finite=check_finite)
    return linalg.solve_triangular(c, half, order[1], lower, check_finite=check_finite)


def checked(a: Any, check_finite: bool) -> Any:
    a = as_array(a)
    if check_finite and not np.all(np.isfinite(a)):
        raise ValueError("array must not contain infs or NaNs")
    return a


@composite(linalg.solve, static=("lower",))
def solve(
    a: Any, b: Any, lower: bool = False, *, check_finite: bool = True, assume_a: Any = None
) -> Any:
    a, b = checked(a, check_finite), checked(b, check_finite)
    require_unbatched(a, b)
    if assume_a in ("pos", "positive definite"):
        return cho_solve(cho_factor(a, lower, check_finite=False), b, check_finite=False)
    if assume_a in ("sym", "symmetric", "her", "hermitian"):
        strict = np.tril(a, -1) if lower else np.triu(a, 1)
        if assume_a in ("sym", "symmetric"):
            a = strict + transposed(strict) + np.diag(np.diag(a))
        else:
            a = strict + adjoint(strict) + np.diag(np.real(np.diag(a)))
    elif assume_a not in (None, "gen", "general"):
        unsupported(f"the matrix is assumed to be {assume_a}")
    return np.linalg.solve(a, b)


composite(linalg.inv)(lambda a, *, check_finite=True: np.linalg.inv(checked(a, check_finite)))


@composite(linalg.norm, static=("ord", "axis"))
def norm(
    a: Any, ord: Any = None, axis: Any = None, keepdims: bool = False, check_finite: bool = True
) -> Any:
    return np.linalg.norm(checked(a, check_finite), ord, axis, keepdims)


@composite(linalg.svd, static=("full_matrices", "compute_uv"))
def svd(
    a: Any, full_matrices: bool = True, compute_uv: bool = True, *, check_finite: bool = True
) -> Any:
    a = checked(a, check_finite)
    return tuple(np.linalg.svd(a, full_matrices)) if compute_uv else np.linalg.svdvals(a)


@composite(linalg.pinv)
def pinv(a: Any, *, check_finite: bool = True) -> Any:
    a = as_inexact(checked(a, check_finite))
    return np.linalg.pinv(a, max(a.shape[-2:]) * float(np.finfo(a.dtype).eps))


@composite(linalg.eigvalsh)
def eigvalsh(a: Any, b: Any = None, **options: Any) -> Any:
    return linalg.eigh(a, b, eigvals_only=True, **options)


@composite(linalg.det)
def det(a: Any, *, check_finite: bool = True) -> Any:
    a = checked(a, check_finite)
    return np.linalg.det(a.astype(np.result_type(a, np.float64)))


def banded_result(l_and_u: Any, ab: Any, b: Any, **options: Any) -> Any:
    return np.zeros(b.shape, np.result_type(as_inexact(ab), as_inexact(b)))


@vjp_rule(linalg.solve_banded, static=("l_and_u",), result=banded_result)
def solve_banded(l_and_u: Any, ab: Any, b: Any, *, check_finite: bool = True) -> Any:
    require_unbatched(ab, b)
    x = linalg.solve_banded(l_and_u, ab, b, check_finite=check_finite)

    def pullback(d: Any) -> Any:
        below, above = l_and_u
        n = len(x)
        # Row k of the band holds the matrix's [j + k - above, j] in its column j.
        spans = [(k, diagonal_span(k - above, n)) for k in range(below + above + 1)]
        mirrored = np.zeros_like(ab)
        for k, (rows, columns) in spans:
            mirrored[below + above - k, rows] = conj(ab[k, columns])
        d_b = linalg.solve_banded((above, below), mirrored, d, check_finite=False)
        d_ab = np.zeros(ab.shape, d_b.dtype)
        for k, (rows, columns) in spans:
            products = times(-d_b[rows], conj(x[columns]))
            d_ab[k, columns] = products if x.ndim == 1 else np.sum(products, axis=1)
        return None, d_ab, d_b, None

    return x, pullback


def diagonal_span(drop: int, n: int) -> tuple[slice, slice]:
    """The rows and columns of the diagonal that lies ``drop`` below the main one."""
    whole, short = slice(abs(drop), n), slice(max(n - abs(drop), 0))
    return (whole, short) if drop >= 0 else (short, whole)


@vjp_rule(linalg.eigh, static=("lower", "eigvals_only"))
def eigh(
    a: Any,
    b: Any = None,
    *,
    lower: bool = True,
    eigvals_only: Any = False,
    check_finite: bool = True,
) -> Any:
    if np.iscomplexobj(a) or (b is not None and np.iscomplexobj(b)):
        unsupported("the matrices are complex")
    y = linalg.eigh(a, b, lower=lower, eigvals_only=eigvals_only, check_finite=check_finite)

    def pullback(d: Any) -> Any:
        values, vectors = linalg.eigh(a, b, lower=lower) if eigvals_only else y
        d = (d, np.zeros_like(vectors)) if eigvals_only else d
        d_a = eigh_pullback(values, vectors, d, lower)
        if b is None:
            return d_a, None, None, None, None
        turn = matmul_times(adjoint(vectors), d[1])
        core = times(as_diagonal(d[0]) + times(inverse_gaps(values), turn), values[..., None, :])
        core = core + as_diagonal(np.diagonal(turn, 0, -2, -1)) / 2
        return (
            d_a,
            onto_triangle(sandwich(vectors, -core, adjoint(vectors)), lower),
            None,
            None,
            None,
        )

    return y, pullback


@vjp_rule(linalg.expm)
def expm(A: Any) -> Any:
    def pullback(d: Any) -> Any:
        """A corner of the exponential of a block matrix, where d is scaled to a size near 1."""
        size = np.max(np.abs(d))
        scale = np.exp2(np.rint(np.log2(size))) if size > 0 else np.rint(size) + 1
        n, a = A.shape[-1], adjoint(A)
        doubled = linalg.expm(np.block([[a, d / scale], [np.zeros_like(a), a]]))
        return (doubled[..., :n, n:] * scale,)

    return linalg.expm(A), pullback


def lyapunov_result(a: Any, q: Any) -> Any:
    return np.zeros(a.shape, np.result_type(a, q, np.float64))


@vjp_rule(linalg.solve_discrete_lyapunov, result=lyapunov_result)
def solve_discrete_lyapunov(a: Any, q: Any) -> Any:
    x = linalg.solve_discrete_lyapunov(a, q)

    def pullback(d: Any) -> Any:
        d_q = linalg.solve_discrete_lyapunov(adjoint(a), d)
        return matmul_times(d_q, a @ adjoint(x)) + matmul_times(adjoint(d_q), a @ x), d_q

    return x, pullback


@composite(linalg.toeplitz)
def toeplitz(c: Any, r: Any = None) -> Any:
    if np.ndim(c) != 1 or (r is not None and np.ndim(r) != 1):
        unsupported("the column and the row are not vectors")
    c = as_array(c)
    r = conj(c) if r is None else as_array(r)
    diagonals = np.concatenate([r[:0:-1], c])
    return diagonals[np.arange(len(c))[:, None] + np.arange(len(r))[::-1]]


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
