"""The implicit function theorem, as Newton steps that the ledger follows.

With the Jacobian J held constant, each step ``x - J⁻¹ F(x)`` from the solution makes the
derivatives of one more order right. The value stays the solver's own.
"""

from __future__ import annotations

import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from adcompiler.runtime.dynamic import regions
from adcompiler.runtime.dynamic.calls import call
from adcompiler.runtime.dynamic.memory import Array
from adcompiler.runtime.solvers.inverses import SINGULAR, Jacobian, Residual, inverse_of, signs
from adcompiler.runtime.solvers.solving import STOP, NoDerivativeError, Solve
from adcompiler.runtime.solvers.values import pinned
from adcompiler_rules.solvers import Inverse, solved

NOT_CONVERGED = (
    "it did not converge",
    f"give it a better start, more iterations or a tolerance that it can reach, {STOP}",
)
_NEAR = 1e-6  # A Newton step this short, beside the solution, shows convergence.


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
    converged: bool = False,
    tolerance: float = 0.0,
    is_dense: bool = True,
    check_next: Callable[[Array], None] | None = None,
) -> Any:
    """``solution``, with the derivatives of the root of ``residual``, a function of a vector.

    If the solver has not said that it ``converged``, the root must be within ``tolerance``.
    ``check_next`` sees where one more Newton step would lead.
    """
    if np.iscomplexobj(solution):
        raise NoDerivativeError("its solution is complex", "solve for the two real parts instead")
    x = np.array(solution, float).ravel()
    if not np.isfinite(x).all():
        raise NoDerivativeError(*NOT_CONVERGED)
    jacobian = Jacobian(solve, residual, x)
    if jacobian.value.shape != x.shape:
        cause = f"it has {jacobian.value.size} equations for {x.size} unknowns"
        raise NoDerivativeError(cause, "use least_squares")
    try:
        inverse = inverse_of(jacobian, is_dense)
    except NoDerivativeError:
        if converged or not np.abs(jacobian.value).max() > _NEAR:
            raise
        raise NoDerivativeError(*NOT_CONVERGED) from None
    step = solved(inverse, jacobian.value, False)
    if check_next is not None:
        check_next(x - step)
    scale = max(np.abs(x).max(), np.abs(np.asarray(start, float)).max() or 1.0)
    is_near = np.abs(step).max() <= _NEAR * scale
    if not (is_near or converged or np.abs(step).max() <= 10 * tolerance * max(scale, 1.0)):
        raise NoDerivativeError(*NOT_CONVERGED)
    if not is_dense or not (np.abs(step) <= 1e-15 * np.abs(x)).all():
        nearer = Jacobian(solve, residual, x - step)
        _require_regular(nearer, inverse)
        if not is_near:
            _require_shorter(solved(inverse, nearer.value, False), step)
    return solve.pinned(solution, followed_steps(solve, residual, x, inverse))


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


def _require_shorter(second: Array, first: Array) -> None:
    if not np.abs(second).max() <= 0.5 * np.abs(first).max():
        raise NoDerivativeError(
            "it stopped at a jump or a kink of its callback, or too far from a solution",
            f"make the callback smooth there, or tighten the tolerance, {STOP}",
        )


def evaluated(function: Any, args: tuple[Any, ...], x: Array, like: Any) -> Any:
    """``function`` of a vector, in the form that the solver passes: a number or a new array."""
    return call(function, _shaped(x, like), *args)


def _shaped(x: Array, like: Any) -> Any:
    if isinstance(like, np.ndarray):
        return call(_copied, x, like.shape)
    return call(_first_float if type(like) is float else _first, x)


def flat(value: Any) -> Any:
    return call(_copied, call(np.asarray, value, np.float64), (-1,))


def _copied(x: Array, shape: tuple[int, ...]) -> Array:
    return x.copy().reshape(shape)


def _first(x: Array) -> Any:
    return x[0]


def _first_float(x: Array) -> float:
    return float(x[0])
