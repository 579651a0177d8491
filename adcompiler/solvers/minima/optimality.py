"""A minimum under bounds and constraints, as a root of its optimality conditions.

A limit that holds the solution back is *binding*. Once it is known which do, a variable at a bound
is that bound, and the others, with a multiplier for each binding constraint, are a root of the
gradient of the Lagrangian. For ``(x - a)² + (y - x)²`` with ``x >= b > a``, x is b, and y is the
root of ``2 (y - b)``.

Solvers stop short of their limits, so the binding set is guessed from distances, and revised as in
an active set method. It is accepted if its root is a strict local minimum, next to the solver's
point, with every other limit slack and every multiplier of the right sign.
"""

from __future__ import annotations

import operator
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from adcompiler.dynamic.calls import call
from adcompiler.objects.memory import Array
from adcompiler.solvers.core.solving import STOP, NoDerivativeError, Solve
from adcompiler.solvers.directions import signs
from adcompiler.solvers.roots.implicit import (
    NOT_CONVERGED,
    NOT_SMOOTH,
    Closeness,
    flat,
    followed_steps,
    nearest_root,
    real_vector,
    trust,
)
from adcompiler.solvers.roots.inverses import (
    Jacobian,
    Residual,
    has_negative_curvatures,
    value_and_pullback,
)

_MARGINS = 1e-8, 1e-4, 1e-2  # Within these shares of a variable's size, a limit may be binding.
_REVISIONS = 8
_TOUCHING = 1e-10
_DEGENERATE = (
    "its solution is degenerate: it touches a bound or a constraint that does not hold it back",
    f"remove that limit, or move it, {STOP}",
)
_NOT_A_MINIMUM = (
    "it stopped near a maximum or a saddle, not at a minimum",
    f"give it another start or a tighter tolerance, {STOP}",
)


class Constraint(NamedTuple):
    function: Residual
    lower: Any
    upper: Any


@dataclass
class Problem:
    """Any of its parts may hold active values."""

    objective: Residual
    bounds: tuple[Any, Any] = -np.inf, np.inf
    constraints: Sequence[Constraint] = ()
    integers: Any = False  # A mask. Those variables stay where they are.
    is_dense: bool = True  # Whether the solver itself worked with a dense matrix of this size.


class Minimum(NamedTuple):
    x: Array  # The exact solution, with its derivatives.
    is_interior: bool
    binding: Array  # The places of those values of the constraints that are at a limit.
    multipliers: Array  # One for each, with its derivatives.


class _RevisionError(Exception):
    """It holds a better guess."""


def minimum(solve: Solve, problem: Problem, solution: Any, start: Any, tolerance: float) -> Minimum:
    conditions = _Conditions(solve, problem, real_vector(solution), start, tolerance)
    tried: set[bytes] = set()
    failures: list[NoDerivativeError] = []
    for margin in _MARGINS:
        sides = conditions.guess(margin)
        for _ in range(_REVISIONS):
            if sides.tobytes() in tried:
                break
            tried.add(sides.tobytes())
            try:
                return conditions.solved(sides)
            except _RevisionError as revision:
                sides = revision.args[0]
            except NoDerivativeError as failure:
                failures.append(failure)
    raise failures[0] if failures else NoDerivativeError(*_DEGENERATE)


class _Conditions:
    """*Levels* are the variables and then the constraints' values. Each has two limits.

    A binding set is a vector of *sides*: 1 at the lower limit, -1 at the upper, and else 0.
    """

    def __init__(
        self, solve: Solve, problem: Problem, x: Array, start: Any, tolerance: float
    ) -> None:
        self._solve, self._problem, self._x = solve, problem, x
        self._closeness = Closeness(x, start, tolerance)
        start = np.abs(np.broadcast_to(np.ravel(start), x.shape))
        self._sizes = np.where(start > 0, np.maximum(np.abs(x), start), self._closeness.scale)
        with solve.rehearsal():
            values = [flat(constraint.function(x.copy())) for constraint in problem.constraints]
        self._levels = np.concatenate([x, *values])
        limits = [problem.bounds, *[constraint[1:] for constraint in problem.constraints]]
        self._lower, self._upper = (
            _stacked([pair[k] for pair in limits], [x, *values]) for k in range(2)
        )
        if np.any(problem.integers):
            places = np.flatnonzero(np.broadcast_to(problem.integers, x.shape))
            for limit in self._lower, self._upper:
                call(operator.setitem, limit, places, x[places])
        self._is_equality = self._lower == self._upper
        self._normals = np.zeros((0, x.size))
        if values:
            self._normals = Jacobian(solve, self._constraints, x).dense
        self._spans = np.concatenate([self._sizes, np.abs(self._normals) @ self._sizes])

    def guess(self, margin: float) -> Any:
        return self._reached(self._levels, margin)

    def _reached(self, levels: Array, margin: float) -> Any:
        count = len(levels)
        below, above = levels - self._lower[:count], self._upper[:count] - levels
        is_near = np.minimum(below, above) <= margin * self._spans[:count]
        return np.where(below <= above, 1, -1) * (is_near | self._is_equality[:count])

    def _require_slack(self, sides: Array, levels: Array, margin: float) -> None:
        reached = np.pad(self._reached(levels, margin), (0, len(sides) - len(levels)))
        if reached[sides == 0].any():
            raise _RevisionError(np.where(sides == 0, reached, sides))

    def _constraints(self, x: Array) -> Any:
        constraints = self._problem.constraints
        return call(np.concatenate, tuple(flat(each.function(x)) for each in constraints))

    def _lagrangian(self, x: Array, multipliers: Array, rows: Array, limits: Array) -> Any:
        value = self._problem.objective(x)
        if not len(rows):
            return value
        return call(_relaxed, flat(value), self._constraints(x), multipliers, rows, limits)

    def solved(self, sides: Array) -> Minimum:
        solve, size = self._solve, self._x.size
        free, held = np.flatnonzero(sides[:size] == 0), np.flatnonzero(sides[:size])
        rows = np.flatnonzero(sides[size:])
        places, limits = self._limits_at(sides, held), self._limits_at(sides, rows + size)

        def point(unknowns: Array) -> Any:
            return call(_placed, unknowns, free, held, places) if sides.any() else unknowns

        def lagrangian(unknowns: Array) -> Any:
            return self._lagrangian(point(unknowns), unknowns[len(free) :], rows, limits)

        def gradient(unknowns: Array) -> Any:
            value, pullback = value_and_pullback(lagrangian, unknowns, solve.ledger.target)
            return pullback(np.ones_like(value) if isinstance(value, np.ndarray) else 1.0)[0]

        def require_inside(unknowns: Array) -> None:
            self._require_slack(sides, _placed(unknowns, free, held, places), 0.0)

        best, root = np.concatenate([self._x[free], self._multipliers(free, rows)]), None
        if len(best):
            options = self._problem.is_dense or bool(len(rows)), len(free), require_inside
            root = nearest_root(solve, gradient, best, self._closeness, *options)
            best = root.best
            if not has_negative_curvatures(root.jacobian, len(rows), self._problem.is_dense):
                raise NoDerivativeError(*_NOT_A_MINIMUM)
        x = _placed(best, free, held, places)
        self._require_same_point(x)
        with solve.rehearsal():
            levels = np.concatenate([x, self._constraints(x.copy()) if len(sides) > size else []])
        self._require_slack(sides, levels, _TOUCHING)
        if sides[~self._is_equality].any():
            self._require_binding(sides, x, best[len(free) :], rows, limits)
        unknowns = followed_steps(solve, gradient, root.x, root.inverse) if root else best
        return Minimum(point(unknowns), not sides.any(), rows, unknowns[len(free) :])

    def _limits_at(self, sides: Array, places: Array) -> Any:
        if not len(places):
            return np.zeros(0)
        return call(_chosen, sides[places] > 0, self._lower, self._upper, places)

    def _slope(self, function: Residual, x: Array) -> tuple[float, Array]:
        jacobian = Jacobian(self._solve, lambda x: flat(function(x)), x)
        return jacobian.value[0], jacobian.dense[0]

    def _multipliers(self, free: Array, rows: Array) -> Any:
        """An estimate, at the solver's point."""
        if not len(rows):
            return np.zeros(0)
        slope, normals = self._slope(self._problem.objective, self._x)[1], self._normals[rows]
        if not (np.isfinite(slope).all() and np.isfinite(normals).all()):
            raise NoDerivativeError(*NOT_SMOOTH)
        return np.linalg.lstsq(normals[:, free].T, slope[free], rcond=None)[0]

    def _require_same_point(self, x: Array) -> None:
        """A wall of penalties stops a solver, and no slope on either side of it shows that."""
        move = np.abs(x - self._x)
        widths = (self._upper - self._lower)[: x.size]  # A box may be below the tolerance.
        allowed = np.clip(10 * trust(True) * widths, self._closeness.near, self._closeness.allowed)
        if not (move <= allowed).all():
            raise NoDerivativeError(*NOT_CONVERGED)
        if move.max() > self._closeness.near:
            objective = self._problem.objective
            (old, first), (new, second) = (self._slope(objective, at) for at in (self._x, x))
            if not abs(new - old) <= 10 * (abs(first) + abs(second)) @ move + 1e-3 * abs(old):
                raise NoDerivativeError(*NOT_SMOOTH)

    def _require_binding(
        self, sides: Array, x: Array, multipliers: Array, rows: Array, limits: Array
    ) -> None:
        """A force counts as zero if a tiny step inwards changes the gradient by as much."""

        def lagrangian(x: Array) -> Any:
            return self._lagrangian(x, multipliers, rows, limits)

        size = x.size
        inwards = _TOUCHING * self._sizes * np.where(sides[:size], sides[:size], signs(size))
        slope = self._slope(lagrangian, x)[1]
        noise = np.abs(self._slope(lagrangian, x + inwards)[1] - slope)
        noise = np.nan_to_num(noise, nan=0.0, posinf=0.0)  # The slope at a bound may be infinite.
        noise += _TOUCHING * np.abs(multipliers) @ np.abs(self._normals[rows])
        forces, floors = np.zeros(len(sides)), np.zeros(len(sides))
        forces[:size], floors[:size] = slope, noise
        forces[rows + size] = multipliers * self._spans[rows + size]
        floors[rows + size] = noise @ self._sizes
        forces, is_tested = forces * sides, (sides != 0) & ~self._is_equality
        if (pulls := is_tested & (forces < -floors)).any():
            raise _RevisionError(np.where(pulls, 0, sides))
        if not (forces > floors)[is_tested].all():
            raise NoDerivativeError(*_DEGENERATE)


def _stacked(limits: list[Any], likes: list[Array]) -> Any:
    parts = [
        call(np.add, flat(limit), np.zeros(like.size))
        for limit, like in zip(limits, likes, strict=True)
    ]
    return call(np.concatenate, tuple(parts)) if len(parts) > 1 else parts[0]


# The functions that the ledger follows


def _chosen(is_lower: Array, lower: Array, upper: Array, places: Array) -> Array:
    return np.where(is_lower, lower[places], upper[places])


def _placed(unknowns: Array, free: Array, held: Array, places: Array) -> Array:
    x = np.zeros(len(free) + len(held))
    x[free] = unknowns[: len(free)]
    x[held] = places
    return x


def _relaxed(value: Array, levels: Array, multipliers: Array, rows: Array, limits: Array) -> Any:
    return value[0] - multipliers @ (levels[rows] - limits)
