"""The implicit function theorem, as Newton steps that the ledger follows.

With the Jacobian J held constant, each step ``x - J⁻¹ F(x)`` from the solution makes the
derivatives of one more order right. The value stays the solver's own. If that is rough, plain
Newton steps first find the root next to it, where the derivatives are taken.
"""

from __future__ import annotations

import operator
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from adcompiler.dynamic.calls import call
from adcompiler.dynamic.jit import regions
from adcompiler.objects.memory import Array
from adcompiler.solvers.core.solving import STOP, NoDerivativeError, Solve
from adcompiler.solvers.core.values import pinned
from adcompiler.solvers.directions import signs
from adcompiler.solvers.roots.inverses import SINGULAR, Jacobian, Residual, inverse_of
from adcompiler_rules.solvers import Inverse, solved

NOT_CONVERGED = (
    "it did not converge, or stopped at a jump or a kink of its callback",
    f"give it a better start, more iterations or a tighter tolerance that it can reach, {STOP}",
)
NOT_SMOOTH = (
    "it stopped at a jump or a kink of its callback, or too far from a solution",
    f"make the callback smooth there, or tighten the tolerance, {STOP}",
)
NEAR = 1e-6  # A Newton step this short, beside the solution, shows convergence.
STEADY = 0.02  # The share by which the slope may change over that step.
# Once steps are this short, a solver inside the callback may keep them from shrinking.
_NOISY = 1e-3
_MOST_STEPS = 12


def trust(has_converged: Any) -> float:
    """The tolerance of a solver whose own says little about its distance from the solution."""
    return 5e-3 if has_converged else 0.0


class Closeness:
    """How far a solver's point may be from the exact solution, which is what is differentiated."""

    def __init__(self, x: Array, start: Any, tolerance: float) -> None:
        size, start = np.abs(x).max(initial=0.0), np.abs(start).max(initial=0.0) or 1.0
        self.scale, self.near = max(size, start), NEAR * max(size, min(start, 1.0))
        self.is_trusted = tolerance >= trust(True)
        self.allowed = max(NEAR * self.scale, 10 * tolerance * max(self.scale, 1.0))


class Root(NamedTuple):
    x: Array
    jacobian: Jacobian
    inverse: Inverse
    best: Array  # After one more step.


def followed_steps(solve: Solve, residual: Residual, x: Array, inverse: Inverse) -> Any:
    result, zeros = x.copy(), np.zeros_like(x)
    for _ in range(solve.order):
        with solve.rehearsal():
            defect = pinned(zeros, residual(result))
        # Only its rule may run. Its code would take a defect of zero for a constant.
        step = regions.run_operation(solve.ledger, solved, (inverse, defect, False), {})
        result = call(operator.sub, result, step)
    return result


def implicit(
    solve: Solve,
    residual: Residual,
    solution: Any,
    start: Any,
    tolerance: float,
    is_dense: bool = True,
) -> Any:
    """``solution``, with the derivatives of the root of ``residual``, a function of a vector."""
    x = real_vector(solution)
    root = nearest_root(solve, residual, x, Closeness(x, start, tolerance), is_dense)
    return solve.pinned(solution, followed_steps(solve, residual, root.x, root.inverse))


def real_vector(solution: Any) -> Array:
    if np.iscomplexobj(solution):
        raise NoDerivativeError("its solution is complex", "solve for the two real parts instead")
    x = np.array(solution, float).ravel()
    if not np.isfinite(x).all():
        raise NoDerivativeError(*NOT_CONVERGED)
    return x


def nearest_root(
    solve: Solve,
    residual: Residual,
    x: Array,
    closeness: Closeness,
    is_dense: bool,
    measured: int | None = None,
    check_next: Callable[[Array], None] | None = None,
) -> Root:
    """Steps must shrink and leave the Jacobian much as it was, so no other root can be nearer.

    Only the first ``measured`` unknowns have a length. ``check_next`` sees where each step leads.
    """

    def length(step: Array) -> Any:
        return np.abs(step[:measured]).max(initial=0.0)

    jacobian = Jacobian(solve, residual, x)
    if jacobian.value.shape != x.shape:
        cause = f"it has {jacobian.value.size} equations for {x.size} unknowns"
        raise NoDerivativeError(cause, "use least_squares")
    for count in range(_MOST_STEPS):
        try:
            inverse = inverse_of(jacobian, is_dense)
        except NoDerivativeError:
            if closeness.is_trusted or not np.abs(jacobian.value).max() > NEAR:
                raise
            raise NoDerivativeError(*NOT_CONVERGED) from None
        step = solved(inverse, jacobian.value, False)
        root = Root(x, jacobian, inverse, x - step)
        if check_next is not None:
            check_next(root.best)
        if not length(step) <= closeness.allowed:
            raise NoDerivativeError(*NOT_CONVERGED)
        if is_dense and (np.abs(step) <= 1e-15 * np.abs(x)).all():
            return root
        x, jacobian = root.best, Jacobian(solve, residual, root.best)
        _require_regular(jacobian, inverse)
        if length(step) <= closeness.near:
            return root
        if not length(solved(inverse, jacobian.value, False)) <= 0.5 * length(step):
            if length(step) <= (_NOISY if count else NEAR) * closeness.scale:
                return root
            break
    raise NoDerivativeError(*NOT_SMOOTH)


def _require_regular(nearer: Jacobian, inverse: Inverse) -> None:
    """Near a singular root the Jacobian is merely small, but one more step changes it wholly.

    Repeating the comparison finds its largest eigenvalue, which does not depend on units.
    """
    change = signs(nearer.size)
    for power in range(1, 7):
        change = change - nearer.times(solved(inverse, change, True), True)
        if not np.abs(change).max() > 0.1 * 0.2**power:
            return
    raise NoDerivativeError(*SINGULAR)


def evaluated(function: Any, args: tuple[Any, ...], x: Array, like: Any) -> Any:
    """``function`` of a vector, as a number or a new array that is ``like`` this, or a vector."""
    return call(function, _shaped(x, like), *args)


def _shaped(x: Array, like: Any) -> Any:
    if like is None or isinstance(like, np.ndarray):
        return call(_copied, x, (-1,) if like is None else like.shape)
    return call(_first_float if type(like) is float else _first, x)


def flat(value: Any) -> Any:
    return call(_copied, call(np.asarray, value, np.float64), (-1,))


def _copied(x: Array, shape: tuple[int, ...]) -> Array:
    return x.copy().reshape(shape)


def _first(x: Array) -> Any:
    return x[0]


def _first_float(x: Array) -> float:
    return float(x[0])
