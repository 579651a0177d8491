"""The Jacobian of a residual at a point, and its inverse. All of it is constant."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
from scipy import linalg
from scipy.sparse import linalg as iterative

from adcompiler.compiling import cached_property
from adcompiler.dynamic.core.ledger import Slot, running
from adcompiler.dynamic.core.refusals import located
from adcompiler.dynamic.entry import Pullback
from adcompiler.dynamic.modes import arithmetic
from adcompiler.dynamic.modes.reverse import ReverseLedger
from adcompiler.dynamic.rollback.muting import muted
from adcompiler.objects.memory import Array
from adcompiler.solvers.core.solving import NoDerivativeError, Solve
from adcompiler.solvers.directions import signs
from adcompiler_rules.solvers import Inverse

# A plain function of a vector, which does its arithmetic with ``call``.
Residual = Callable[[Array], Any]
# A way to solve a system approximately, given the right side and whether to take the adjoint.
Method = Callable[[Array, bool], Array]

SINGULAR = (
    "the system is singular at the solution",
    "remove redundant unknowns or equations, or regularize it, so that the solution is isolated",
)
_SMALL = 100  # Up to this many unknowns, a dense Jacobian is the cheapest.
_LARGEST_DENSE = 5000
_MOST_PRODUCTS = 300


def value_and_pullback(function: Residual, x: Array, target: str) -> tuple[Any, Pullback]:
    """A ``vjp`` that does not compile ``function``, and gives it a copy of ``x``."""
    ledger = ReverseLedger(target)
    x = arithmetic.convert(ledger.outer, x, x.dtype)
    source = ledger.shadow_of(x)
    with running(ledger):
        value = function(x)
    if ledger.run_state.refusal is not None:
        raise ledger.run_state.refusal
    is_array = isinstance(value, np.ndarray)
    port = ledger.shadow_of(value) if is_array else ledger.slots.get(id(value)) or Slot(value)
    return value, Pullback(ledger, [(0.0, [source])], [((), port)])


class Jacobian:
    """Its products come from one tape, so they never evaluate the callback again."""

    def __init__(self, solve: Solve, residual: Residual, x: Array) -> None:
        def watched(x: Array) -> Any:
            value = residual(x)
            solve.watch_buffers()
            return value

        self.size, self._target = x.size, solve.ledger.target
        with solve.rehearsal(), running(None):
            value, self._pullback = value_and_pullback(watched, x, self._target)
            self.value = np.array(value)

    def times(self, vector: Array, adjoint: bool) -> Any:
        with running(None):
            return (self._pullback if adjoint else self._transpose)(vector)[0]

    @cached_property
    def _transpose(self) -> Callable[..., Any]:
        pullback, zeros = self._pullback, np.zeros_like(self.value)
        return value_and_pullback(lambda d: pullback(d)[0], zeros, self._target)[1]

    @cached_property
    def dense(self) -> Array:
        rows = np.eye(self.value.size, dtype=self.value.dtype)
        return np.array([self.times(row, True) for row in rows]).conj()


def inverse_of(jacobian: Jacobian, is_dense: bool) -> Inverse:
    """``is_dense`` says that the solver itself worked with a dense matrix of this size."""
    diagonal, trial = jacobian.times(np.ones(jacobian.size), True), signs(jacobian.size)
    if jacobian.size == 1 or np.allclose(jacobian.times(trial, True), diagonal * trial, 1e-13, 0):
        if not (np.isfinite(diagonal).all() and diagonal.all()):
            raise NoDerivativeError(*SINGULAR)
        return Inverse(lambda b, adjoint: b / diagonal)
    if jacobian.size <= _SMALL or is_dense:
        return Inverse(factorized(jacobian.dense))
    return refined(jacobian.times, fallbacks(jacobian, 1e-10), 1e-9, "the implicit function")


def has_negative_curvatures(hessian: Jacobian, count: int, is_dense: bool) -> bool:
    """Whether just ``count`` of its eigenvalues are negative. None may be zero."""
    if count or hessian.size <= _SMALL or is_dense:
        scales = np.abs(hessian.dense).max(axis=1) ** -0.5
        return bool(np.sum(linalg.eigvalsh(hessian.dense * scales * scales[:, None]) < 0) == count)
    # Conjugate gradients meet a direction of negative curvature before they converge.
    rest = direction = signs(hessian.size)
    for _ in range(min(hessian.size, _MOST_PRODUCTS)):
        product, size = hessian.times(direction, True), rest @ rest
        if not (curvature := direction @ product) > 0:
            return False
        rest = rest - size / curvature * product
        if rest @ rest < 1e-4:  # The start has a part of about one along each eigenvector.
            break
        direction = rest + (rest @ rest) / size * direction
    return True


def factorized(matrix: Array) -> Method:
    """Rows and columns are scaled first, so that units do not pass for singularity."""
    with muted():
        rows = 1 / np.abs(matrix).max(axis=1)
        columns = 1 / np.abs(matrix * rows[:, None]).max(axis=0)
        if not np.isfinite(scaled := matrix * rows[:, None] * columns).all():
            raise NoDerivativeError(*SINGULAR)
        factors = linalg.lu_factor(scaled)
    estimate: Any = linalg.get_lapack_funcs("gecon", (scaled,))
    if not estimate(factors[0], linalg.norm(scaled, 1))[0] > 1e-14:
        raise NoDerivativeError(*SINGULAR)

    def solve(b: Array, adjoint: bool) -> Any:
        first, last = (columns, rows) if adjoint else (rows, columns)
        return last * linalg.lu_solve(factors, first * b, 2 if adjoint else 0, check_finite=False)

    return solve


def operator_of(times: Method, b: Array, adjoint: bool) -> Any:
    def product(x: Array, adjoint: bool) -> Array:
        return times(np.ravel(x).astype(b.dtype, copy=False), adjoint)

    forward, backward = partial(product, adjoint=adjoint), partial(product, adjoint=not adjoint)
    make: Any = iterative.LinearOperator
    return make((b.size, b.size), forward, backward, dtype=b.dtype)


def fallbacks(jacobian: Jacobian, tolerance: float) -> Iterator[Method]:
    def krylov(b: Array, adjoint: bool) -> Any:
        system = operator_of(jacobian.times, b, adjoint)
        return iterative.gcrotmk(system, b, rtol=tolerance, atol=0.0, m=40, maxiter=rounds)[0]

    is_dense_possible = jacobian.size <= _LARGEST_DENSE
    rounds = 1 + jacobian.size // 80 if is_dense_possible else 200
    if jacobian.size > _SMALL:
        yield krylov
    if is_dense_possible:
        yield factorized(jacobian.dense)


def refined(times: Method, methods: Iterator[Method], tolerance: float, name: str) -> Inverse:
    """Checks each answer by its residual, and goes on to the next method when one falls short."""
    cause = f"the linear system for the derivative of {name} is singular, or was not solved"
    refusal = located(cause, "precondition or regularize the system, or use a direct solver")
    tried: list[Method] = []

    def remaining() -> Iterator[Method]:
        yield from tried[-1:]
        for method in methods:
            tried.append(method)
            yield method

    def solve(b: Array, adjoint: bool) -> Array:
        if not np.isfinite(b).all():  # In forward mode, that may stand for a refusal.
            return np.full_like(b, np.nan)
        scale = np.abs(b).max()
        with muted(), running(None):
            try:
                for method in remaining():
                    if (x := _attempt(times, method, b / scale, adjoint, tolerance)) is not None:
                        return np.asarray(x * scale)
            except NoDerivativeError:
                pass
        raise refusal

    return Inverse(solve)


def _attempt(times: Method, method: Method, b: Array, adjoint: bool, tolerance: float) -> Any:
    x, rest, size = np.zeros_like(b), b, np.linalg.norm(b)
    goal = tolerance * size
    while True:
        x = x + method(rest, adjoint)
        rest, earlier = b - times(x, adjoint), size
        if (size := np.linalg.norm(rest)) <= goal:
            return x
        if not size < 0.1 * earlier:  # Rounding may keep an ill-conditioned system from its goal.
            return x if size <= 1e-6 * np.linalg.norm(b) else None
