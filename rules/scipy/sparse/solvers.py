"""Direct solves. Every derivative, of any order, reuses the one factorization."""

import warnings
from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np
from scipy import sparse
from scipy.sparse import linalg

from adcompiler_rules.containers import Tracker
from adcompiler_rules.containers.storage import like
from adcompiler_rules.helpers import conj
from adcompiler_rules.primitives import unsupported, unsupported_if
from adcompiler_rules.registry import composite, constant, vjp_rule
from adcompiler_rules.scipy.sparse.arithmetic import as_dense
from adcompiler_rules.scipy.sparse.entries import (
    REMEDY,
    Entries,
    constant_copy,
    entries_of,
    filled,
    is_sparse,
)
from adcompiler_rules.scipy.sparse.products import sampled_outer

SuperLU = linalg.SuperLU


class Solver:
    """Stands where a ``SuperLU`` can."""

    def __getattr__(self, name: str) -> Any:
        """With this hook, typed code hands an instance on and does not look inside."""
        raise AttributeError(name)


class Iteration(Solver):
    """It iterates, and solves directly only if that fails."""

    def __init__(self, method: Any, matrix: Any, b: Any, x: Any, preconditioner: Any) -> None:
        self._method, self._matrix, self._known = method, matrix, (b.copy(), x.copy())
        self._options = {"M": preconditioner} if method in (linalg.cg, linalg.minres) else {}

    def solve(self, b: Any, trans: str) -> Any:
        if trans == "N" and np.array_equal(b, self._known[0]):
            return self._known[1].copy()
        if not np.all(np.isfinite(b)):
            return np.full_like(b, np.nan)
        matrix = self._matrix if trans == "N" else self._matrix.T.conj()
        tolerance = np.finfo(matrix.dtype).eps ** 0.7
        x, _ = self._method(matrix, b, rtol=tolerance, **self._options)
        if np.linalg.norm(matrix @ x - b) <= 100 * tolerance * np.linalg.norm(b):
            return x
        return linalg.spsolve(matrix, b)


class Deferred(Solver):
    """It factors a matrix only if a right side is not zero, and gives NaN if that is singular."""

    def __init__(self, build: Callable[[], Any]) -> None:
        self._factors = cache(lambda: _regular_factors(build()))

    def solve(self, b: Any, trans: str) -> Any:
        if not b.any():
            return np.zeros_like(b)
        factors = self._factors()
        return np.full_like(b, np.nan) if factors is None else factors.solve(b, trans)


def _regular_factors(matrix: Any) -> Any:
    """Rounding hides most singularities, but not from the solution for an arbitrary right side."""
    probe = np.random.default_rng(0).standard_normal(matrix.shape[0]).astype(matrix.dtype)
    if (factors := _factors(matrix, probe, None)) is None:
        return None
    growth = np.abs(factors.solve(probe)).max() * abs(matrix).max()
    return factors if growth * np.finfo(matrix.dtype).eps < 1e-4 else None


def solve(factors: Any, rows: Any, columns: Any, values: Any, b: Any, trans: str) -> Any:
    """``factors`` are those of the matrix with these entries, which serve for the derivative."""
    return np.ascontiguousarray(factors.solve(b, trans))


def solve_result(factors: Any, rows: Any, columns: Any, values: Any, b: Any, trans: str) -> Any:
    return np.zeros(b.shape, values.dtype)


@vjp_rule(solve, result=solve_result, static=("trans",), handles=(SuperLU, Iteration, Deferred))
def solve_rule(factors: Any, rows: Any, columns: Any, values: Any, b: Any, trans: str) -> Any:
    x = solve(factors, rows, columns, values, b, trans)

    def pullback(d: Any) -> Any:
        if trans == "T":
            d_b = conj(solve(factors, rows, columns, values, conj(d), "N"))
            return None, None, None, -sampled_outer(d_b, x, columns, rows), d_b, None
        d_b = solve(factors, rows, columns, values, d, "H" if trans == "N" else "N")
        left, right = (d_b, x) if trans == "N" else (x, d_b)
        return None, None, None, -sampled_outer(left, right, rows, columns), d_b, None

    return x, pullback


# Factorizations of constant matrices


def is_wider(factors: Any, b: Any) -> bool:
    return bool(factors.solve(np.zeros((factors.shape[0], 0), b.dtype)).dtype != b.dtype)


constant(is_wider, result=lambda factors, b: False, handles=(SuperLU,))


@composite(SuperLU.solve)
def constant_solve(self: Any, rhs: Any, trans: str = "N") -> Any:
    if type(rhs) is not np.ndarray or rhs.dtype.kind not in "fc":
        unsupported("the right side is not an array of floats")
    unsupported_if(is_wider(self, rhs), "the right side needs the matrix's dtype; cast it")
    nowhere = np.zeros(0, np.intp)
    return solve(self, nowhere, nowhere, np.zeros(0, rhs.dtype), rhs, trans)


# Factorizations of active matrices


class Factorization:
    """Stands for the ``SuperLU`` of a matrix whose entries are active."""

    def __init__(self, tracker: Tracker, factors: Any, entries: Entries, dtype: Any) -> None:
        self._factors, self._rows, self._columns = (
            factors,
            entries.rows.copy(),
            entries.columns.copy(),
        )
        self._values = tracker.follow(np.array, entries.values, dtype)  # The matrix may change.
        for name in "shape", "nnz", "perm_r", "perm_c":
            setattr(self, name, getattr(factors, name, None))

    def solve(self, rhs: Any, trans: str = "N") -> Any:
        return solve(self._factors, self._rows, self._columns, self._values, np.asarray(rhs), trans)

    @property
    def L(self) -> Any:
        unsupported("the factors of a sparse matrix have no derivative rule; use solve")

    U = L


def _inexact(*dtypes: Any) -> Any:
    return np.result_type(*dtypes, np.float32)


def _make_canonical(tracker: Tracker, A: Any, formats: tuple[str, ...] = ("csc",)) -> None:
    """As SciPy does, in place."""
    if getattr(A, "format", None) in formats and not A.has_canonical_format:
        tracker.follow(A.sum_duplicates)


def splu(tracker: Tracker, A: Any, *args: Any, **kwargs: Any) -> Factorization:
    _make_canonical(tracker, A)
    factors = linalg.splu(constant_copy(A), *args, **kwargs)
    return Factorization(tracker, factors, entries_of(tracker, A), _inexact(A.dtype))


def factorized(tracker: Tracker, A: Any) -> Any:
    return splu(tracker, A).solve


def spsolve(
    tracker: Tracker, A: Any, b: Any, permc_spec: Any = None, use_umfpack: Any = True
) -> Any:
    _make_canonical(tracker, A, ("csc", "csr"))
    right, entries = as_dense(tracker, b), entries_of(tracker, A)
    dtype = _inexact(entries.values.dtype, right.dtype)
    factors = _factors(sparse.csc_array(constant_copy(A), dtype=dtype), right, permc_spec)
    is_vector = right.ndim == 1 or right.shape[1:] == (1,)
    if factors is None:  # SciPy raises, or warns and gives NaN.
        result = linalg.spsolve(constant_copy(A), constant_copy(b), permc_spec, use_umfpack)
        return tracker.follow(_undefined, result, entries.values, right)
    if getattr(A, "format", None) not in ("csc", "csr"):
        warning = "spsolve requires A be CSC or CSR matrix format"
        warnings.warn(warning, sparse.SparseEfficiencyWarning, stacklevel=1)
    solver = Factorization(tracker, factors, entries, dtype).solve
    x = tracker.follow(solver, right[:, 0] if is_vector and right.ndim == 2 else right)
    if is_vector or not is_sparse(b):
        return x
    kind = type(A) if getattr(A, "format", None) in ("csc", "csr") else sparse.csc_array
    return filled(tracker, kind(np.array(x)), entries_of(tracker, x))


def _factors(matrix: Any, right: Any, ordering: Any) -> Any:
    if right.ndim not in (1, 2) or matrix.shape != (len(right), len(right)):
        return None
    try:
        return linalg.splu(matrix, ordering)
    except RuntimeError:
        return None


def _undefined(result: Any, values: Any, right: Any) -> Any:
    return result * (1 + np.sum(values) + np.sum(right))


def spsolve_triangular(
    tracker: Tracker,
    A: Any,
    b: Any,
    lower: bool = True,
    overwrite_A: bool = False,
    overwrite_b: bool = False,
    unit_diagonal: bool = False,
) -> Any:
    result = linalg.spsolve_triangular(constant_copy(A), b, lower, unit_diagonal=unit_diagonal)
    entries = entries_of(tracker, A)
    depths = (entries.rows - entries.columns) * (1 if lower else -1)
    if np.any(entries.values[depths < 0]):
        tracker.refuse("spsolve_triangular is given a matrix that is not triangular", REMEDY)
    entries = entries.at(tracker, np.flatnonzero(depths >= int(unit_diagonal)))
    matrix = sparse.csc_array((entries.values, entries[:2]), (len(result),) * 2, result.dtype)
    if unit_diagonal:
        matrix = matrix + sparse.identity(len(result), result.dtype, "csc")
    factors = linalg.splu(matrix, "NATURAL", diag_pivot_thresh=0)
    solver = Factorization(tracker, factors, entries, result.dtype).solve
    return like(tracker, result, tracker.follow(solver, as_dense(tracker, b)))
