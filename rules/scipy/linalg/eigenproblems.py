"""Eigenvalues and eigenvectors."""

from typing import Any

import numpy as np
from scipy import linalg

from adcompiler_rules.decompositions import decomposes
from adcompiler_rules.helpers import adjoint, as_inexact, conj
from adcompiler_rules.numpy.eigen import GENERAL_TIE, general_orders, left_vectors, turning_rates
from adcompiler_rules.numpy.factorizations import (
    EIGENVALUES_TIE,
    inverse_gaps,
    mirrored,
    onto_triangle,
)
from adcompiler_rules.numpy.perturbation import hermitian_expansion
from adcompiler_rules.numpy.ties import eigen_orders
from adcompiler_rules.primitives import frozen, matmul_times, times, unsupported
from adcompiler_rules.registry import composite, constant, jvp_rule, vjp_rule
from adcompiler_rules.scipy.linalg.operands import (
    in_one_dtype,
    overwriting,
    require_unbatched,
    square,
)
from adcompiler_rules.scipy.support import checked

# Hermitian problems


def eigh_result(a: Any, b: Any = None, eigvals_only: bool = False, **options: Any) -> Any:
    return linalg.eigh(a, b, eigvals_only=eigvals_only)  # type: ignore[call-overload]


@vjp_rule(linalg.eigh, static=("lower", "eigvals_only", "subset_by_index"), result=eigh_result)
def eigh(
    a: Any,
    b: Any = None,
    *,
    lower: bool = True,
    eigvals_only: Any = False,
    check_finite: bool = True,
    subset_by_index: Any = None,
    driver: Any = None,
) -> Any:
    if not eigvals_only and (np.iscomplexobj(a) or (b is not None and np.iscomplexobj(b))):
        unsupported("the phases of complex eigenvectors are arbitrary")
    options = dict(lower=lower, subset_by_index=subset_by_index, driver=driver)
    y = linalg.eigh(a, b, eigvals_only=eigvals_only, check_finite=check_finite, **options)

    def pullback(d: Any) -> Any:
        values, vectors = linalg.eigh(a, b, **options) if eigvals_only else y
        left = times(vectors, (d if eigvals_only else d[0])[..., None, :])
        if not eigvals_only:
            every, basis = y if subset_by_index is None else linalg.eigh(a, b, lower=lower)
            first = 0 if subset_by_index is None else subset_by_index[0]
            gaps = inverse_gaps(every)[..., first : first + values.shape[-1]]
            left = left + matmul_times(basis, times(gaps, matmul_times(adjoint(basis), d[1])))
        d_a, d_b = onto_triangle(matmul_times(left, adjoint(vectors)), lower), None
        if b is not None:
            left = times(left, values[..., None, :])
            if not eigvals_only:  # The vectors have unit length in the metric of b.
                left = left + times(vectors, np.sum(times(vectors, d[1]), -2, keepdims=True) / 2)
            d_b = -onto_triangle(matmul_times(left, adjoint(vectors)), lower)
        return (d_a, d_b) + (None,) * 5

    return y, pullback


def held(a: Any) -> Any:
    return None if a is None else frozen(a)


def eigh_spectrum(
    y: Any, a: Any, b: Any = None, *, lower: bool = True, subset_by_index: Any = None, **_: Any
) -> Any:
    if subset_by_index is None:
        return y[0], 0
    return linalg.eigh(held(a), held(b), lower=lower, eigvals_only=True), subset_by_index[0]


def eigh_orders(y: Any, a: Any, b: Any = None, **options: Any) -> Any:
    every, first = eigh_spectrum(y, a, b, **options)
    values, vectors = [x[first : first + y[0].shape[-1]] for x in eigen_orders(every)]
    if len(y) == 1:
        is_complex = np.iscomplexobj(a) or (b is not None and np.iscomplexobj(b))
        return (np.minimum(values, 1) if is_complex else values,)
    return values, np.minimum(vectors, 1) if np.any(eigen_orders(every)[1] == 0) else vectors


def eigh_expansion(y: Any, joined: Any, twice: bool, a: Any, b: Any = None, **options: Any) -> Any:
    lower = options.get("lower", True)
    if len(y) == 1 or options.get("subset_by_index") is not None:
        y = linalg.eigh(held(a), held(b), lower=lower)
    metric = None if b is None else mirrored(b, lower)
    return hermitian_expansion(mirrored(a, lower), metric, y[0], y[1], joined, twice)


decomposes(
    linalg.eigh,
    roles=("values", "columns"),
    orders=eigh_orders,
    trouble=EIGENVALUES_TIE,
    spectrum=eigh_spectrum,
    expansion=eigh_expansion,
)


@composite(linalg.eigvalsh)
def eigvalsh(a: Any, b: Any = None, **options: Any) -> Any:
    return linalg.eigh(a, b, eigvals_only=True, **options)


def shifted_solution(diagonal: Any, e: Any, vector: Any, known: Any) -> Any:
    """The solution, orthogonal to ``vector``, of a tridiagonal system whose null vector that is.

    Adding to one entry of the diagonal makes the system regular, and a solution zero there.
    """
    band = np.zeros((3, len(diagonal)), diagonal.dtype)
    band[0, 1:], band[1], band[2, :-1] = e, diagonal, e
    size = np.max(np.abs(band))
    band[1, np.argmax(np.abs(vector))] += size if size > 0 else size + 1
    known = known - times(vector, matmul_times(vector, known))
    x = linalg.solve_banded((1, 1), band, known, check_finite=False)
    return x - times(vector, matmul_times(vector, x))


def tridiagonal_result(d: Any, e: Any, eigvals_only: Any = False, *_: Any, **__: Any) -> Any:
    return linalg.eigh_tridiagonal(d, e[:2], eigvals_only)


@vjp_rule(linalg.eigh_tridiagonal, static=("eigvals_only",), result=tridiagonal_result)
def eigh_tridiagonal(
    d: Any,
    e: Any,
    eigvals_only: Any = False,
    select: Any = "a",
    select_range: Any = None,
    check_finite: bool = True,
) -> Any:
    y = linalg.eigh_tridiagonal(d, e, eigvals_only, select, select_range, check_finite)

    def pullback(d_y: Any) -> Any:
        pairs = linalg.eigh_tridiagonal(d, e, False, select, select_range) if eigvals_only else y
        values, vectors = pairs
        left = times(vectors, d_y if eigvals_only else d_y[0])
        for k in range(0 if eigvals_only else len(values)):
            left[:, k] -= shifted_solution(d - values[k], e, vectors[:, k], d_y[1][:, k])
        across = times(left[:-1], vectors[1:]) + times(left[1:], vectors[:-1])
        return (np.sum(times(left, vectors), axis=1), np.sum(across, axis=1)) + (None,) * 4

    return y, pullback


decomposes(
    linalg.eigh_tridiagonal,
    roles=("values", "columns"),
    orders=lambda y, *_, **__: eigen_orders(y[0])[: len(y)],
    trouble=EIGENVALUES_TIE,
)


@composite(linalg.eigvalsh_tridiagonal)
def eigvalsh_tridiagonal(
    d: Any, e: Any, select: Any = "a", select_range: Any = None, check_finite: bool = True
) -> Any:
    return linalg.eigh_tridiagonal(d, e, True, select, select_range, check_finite)


# General problems


def complex_eigenpairs(a: Any, b: Any) -> Any:
    values, vectors = linalg.eig(a, b, check_finite=False)
    dtype = np.result_type(a, np.complex64)
    return values.astype(dtype), vectors.astype(dtype)


@jvp_rule(complex_eigenpairs)
def complex_eigenpairs_rule(a: Any, b: Any) -> Any:
    values, vectors = complex_eigenpairs(a, b)

    def differential(d_a: Any, d_b: Any) -> Any:
        moved = matmul_times(d_a, vectors)
        if b is not None:
            moved = moved - times(matmul_times(d_b, vectors), values)
        inside = matmul_times(left_vectors(vectors if b is None else b @ vectors), moved)
        d = matmul_times(vectors, times(turning_rates(values), inside))
        # Each vector keeps its length, and the phase of the component that LAPACK makes real.
        anchors = np.argmax(np.abs(vectors), axis=0), np.arange(len(values))
        stretch = np.sum(np.real(times(conj(vectors), d)), axis=0)
        turn = np.imag(times(d[anchors], 1 / vectors[anchors]))
        return np.diagonal(inside), d - times(vectors, stretch + 1j * turn)

    return (values, vectors), differential


def eigenpair_orders(a: Any, b: Any, values: Any, vectors: Any) -> Any:
    is_finite = np.isfinite(values)
    if b is None:
        return general_orders(a, values, vectors)
    if not is_finite.all():  # A singular b spoils the left vectors of every value.
        return (np.zeros(len(values), int),) * 2
    of_values, of_vectors = general_orders(np.linalg.solve(b, a), values, vectors)
    has_phases = np.iscomplexobj(a) or np.any(np.imag(values) != 0)  # LAPACK fixes none of them.
    return of_values, 0 * of_vectors if has_phases else of_vectors


constant(eigenpair_orders)

decomposes(
    complex_eigenpairs,
    roles=("values", "columns"),
    orders=lambda y, a, b: eigenpair_orders(a, b, *y),
    trouble=f"{GENERAL_TIE}, or are those of a pencil with complex vectors or a singular b",
    has_slopes=False,
)


def eigenpairs(a: Any, b: Any, check_finite: bool) -> Any:
    a = square(a, check_finite)
    a, b = (a, None) if b is None else in_one_dtype(a, as_inexact(checked(b, check_finite)))
    require_unbatched(a)
    return complex_eigenpairs(a, b)


@composite(linalg.eigvals)
def eigvals(a: Any, b: Any = None, *, check_finite: bool = True) -> Any:
    return eigenpairs(a, b, check_finite)[0]


@composite(linalg.eig, static=("right",), by_value=True)
def eig(a: Any, b: Any = None, *, right: bool = True, check_finite: bool = True) -> Any:
    values, vectors = eigenpairs(a, b, check_finite)
    if not right:
        return values
    if np.iscomplexobj(a) or np.iscomplexobj(b) or np.any(np.imag(values) != 0):
        return values, vectors
    return values, np.real(vectors)


overwriting(linalg.eigh, linalg.eigvals)
