"""The iterative solvers of ``scipy.sparse.linalg``. Derivatives are solved by the same method."""

from __future__ import annotations

import itertools
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from types import SimpleNamespace
from typing import Any

import numpy as np
from scipy import sparse
from scipy.sparse import linalg

from adcompiler.dynamic.calls import call
from adcompiler.dynamic.rollback.state import snapshot
from adcompiler.objects.memory import Array
from adcompiler.solvers.core.solving import NoDerivativeError, Solve, solver
from adcompiler.solvers.minima import searches  # noqa: F401  (lsqr and lobpcg)
from adcompiler.solvers.roots import inverses  # noqa: F401  (lsqr and lobpcg)
from adcompiler.solvers.roots.implicit import NOT_CONVERGED, followed_steps
from adcompiler.solvers.roots.inverses import Jacobian, Method
from adcompiler_rules.scipy.sparse.entries import constant_copy

_NAMES = "cg cgs bicg bicgstab gmres lgmres gcrotmk minres qmr tfqmr".split()
_HERMITIAN = "cg", "minres"
_KEPT_OPTIONS = "restart", "inner_m", "outer_k", "m", "k"


def _product(matrix: Any, x: Array) -> Any:
    return np.ravel(matrix.matvec(x.copy()) if hasattr(matrix, "matvec") else matrix @ x)


def _defect(matrix: Any, b: Any, shift: Any, x: Array) -> Any:
    return _product(matrix, x) - shift * x - np.ravel(b)


class _Matrix:
    """A private copy, since the program may change its own before a pullback is called."""

    def __init__(self, matrix: Any, shift: float, dtype: Any) -> None:
        if sparse.issparse(matrix):
            copy = sparse.csr_array(constant_copy(matrix), dtype=dtype)
            self._matrix = copy - shift * sparse.identity(copy.shape[0]) if shift else copy
        else:
            self._matrix = np.array(matrix, dtype, ndmin=2) - shift * np.eye(len(matrix))
        self._adjoint = self._matrix.conj().T

    def times(self, vector: Array, adjoint: bool) -> Any:
        return (self._adjoint if adjoint else self._matrix) @ vector

    def fallbacks(self) -> Iterator[Method]:
        if not sparse.issparse(self._matrix):
            yield inverses.factorized(self._matrix)
            return
        try:
            factors: Any = linalg.splu(self._matrix.tocsc())
        except RuntimeError:
            return
        yield lambda b, adjoint: factors.solve(b, "H" if adjoint else "N")


def _same_method(name: str, times: Method, preconditioner: Any, options: Any) -> Method:
    """A preconditioner changes only the speed, so it does not matter if it has changed since."""

    def attempt(b: Array, adjoint: bool, helper: Any) -> Any:
        keywords = options if helper is None else {**options, "M": helper}
        return getattr(linalg, name)(inverses.operator_of(times, b, adjoint), b, **keywords)[0]

    def method(b: Array, adjoint: bool) -> Any:
        if preconditioner is None:
            return attempt(b, adjoint, None)
        state = snapshot([preconditioner])
        helper = linalg.aslinearoperator(preconditioner)
        try:
            if adjoint and name not in _HERMITIAN:
                with suppress(NotImplementedError):  # Then it may still be better than none.
                    helper.rmatvec(b)
                    helper = helper.H
            return attempt(b, adjoint, helper)
        finally:
            state.restore()

    return method


@solver(*[getattr(linalg, name) for name in _NAMES])
def _iterative(solve: Solve, given: SimpleNamespace) -> Any:
    matrix, shift = given.A, getattr(given, "shift", 0.0)
    x, status = solve.run(matrix, lambda: _product(matrix, np.ones(matrix.shape[1])))
    solve.result = (x := x.copy()), status  # For a right side of zeros, it may be that very array.
    if status != 0 or not np.isfinite(x).all():
        raise NoDerivativeError(*NOT_CONVERGED)
    residual = partial(call, _defect, matrix, given.b, shift)
    tolerance = max(min(given.rtol or 1.0, 1e-6), 1e3 * np.finfo(x.dtype).eps)
    if isinstance(matrix, np.ndarray) or sparse.issparse(matrix):
        copy = _Matrix(matrix, shift, x.dtype)
        times, others = copy.times, copy.fallbacks()
    else:
        jacobian = Jacobian(solve, residual, x)
        times, others = jacobian.times, inverses.fallbacks(jacobian, tolerance)
    options = {key: value for key, value in vars(given).items() if key in _KEPT_OPTIONS}
    options |= {"rtol": tolerance / 2, "maxiter": given.maxiter and 4 * given.maxiter}
    options = {key: value for key, value in options.items() if value is not None}
    first = _same_method(solve.name, times, getattr(given, "M", None), options)
    inverse = inverses.refined(times, itertools.chain([first], others), tolerance, solve.name)
    return solve.pinned(x, followed_steps(solve, residual, x, inverse)), status
