"""Follow a stiff trajectory, as the root of the Radau IIA equations of all its steps at once."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import sparse
from scipy.sparse import linalg

from adcompiler.dynamic.calls import call
from adcompiler.objects.memory import Array
from adcompiler.solvers.implicit import followed_steps
from adcompiler.solvers.inverses import signs
from adcompiler.solvers.probes import Probe
from adcompiler.solvers.solving import Solve
from adcompiler.solvers.stepping import rates_at
from adcompiler_rules.solvers import Inverse

_NODES = np.array([(4 - 6**0.5) / 10, (4 + 6**0.5) / 10, 1.0])
_POWERS = np.vander([0.0, *_NODES], increasing=True)
_TO_PIECE = np.linalg.inv(_POWERS)
_STAGES = (_POWERS[1:, 1:] / [1, 2, 3]) @ np.linalg.inv(_POWERS[1:, :3])
SMALL = 16  # Up to this many states, matrices are dense.


class Jacobians:
    """Those of a right-hand side at many points, with one pass for each group of columns.

    The pattern is guessed from whole Jacobians at single points. A product in an arbitrary
    direction then checks it at every point, and where that fails the pattern grows.
    """

    def __init__(self, solve: Solve, rate: Any, size: int) -> None:
        self._probe, self._rate, self._size = Probe(solve, 1, active=()), rate, size
        self._set_pattern(
            np.ones((size, size), bool) if size <= SMALL else np.eye(size, dtype=bool)
        )

    def _set_pattern(self, pattern: Array) -> None:
        self._pattern, (self.rows, self.columns) = pattern, np.nonzero(pattern)
        self._groups, used = np.zeros(self._size, int), np.zeros_like(pattern)
        for column, rows in enumerate(pattern.T):
            self._groups[column] = group = np.argmin(used[rows].any(axis=0))
            used[rows, group] = True

    def _times(self, times: Array, states: Array, direction: Array) -> Any:
        variable = self._probe.variable(np.array(np.broadcast_arrays(states, direction)))
        return self._probe(rates_at, self._rate, times, variable)[1]

    def entries(self, times: Array, states: Array) -> Array:
        """For each point, the values at ``rows`` and ``columns``."""
        while True:
            groups = [self._groups == k for k in range(self._groups.max() + 1)]
            sums = np.array([self._times(times, states, group) for group in groups])
            entries = np.asarray(sums[self._groups[self.columns], :, self.rows].T)
            if self._pattern.all():
                return entries
            starts, trial = np.searchsorted(self.rows, range(self._size)), signs(self._size)
            expected = np.add.reduceat(entries * trial[self.columns], starts, axis=1)
            allowed = 1e-10 * np.add.reduceat(np.abs(entries), starts, axis=1)
            faults = (np.abs(self._times(times, states, trial) - expected) > allowed).sum(axis=1)
            if not faults.any():
                return entries
            point = np.full(self._size, faults.argmax())
            grown = self._pattern | (
                self._times(times[point], states[point], np.eye(self._size)).T != 0
            )
            self._set_pattern(grown if (grown != self._pattern).any() else np.ones_like(grown))

    def matrix(self, entries: Array) -> Any:
        return sparse.csc_array((entries, (self.rows, self.columns)), (self._size,) * 2)


def _step_solvers(jacobians: Jacobians, entries: Array, steps: Array, size: int) -> list[Any]:
    """For each step, how to solve with the Jacobian of its three stages."""
    blocks = size * np.arange(3)
    rows, columns = np.broadcast_arrays(
        blocks[:, None, None] + jacobians.rows, blocks[:, None] + jacobians.columns
    )
    values = (
        -steps[:, None, None, None] * _STAGES[:, :, None] * entries.reshape(len(steps), 1, 3, -1)
    )
    values += rows == columns
    if size <= SMALL or len(jacobians.rows) > size * size / 4:
        matrices = np.zeros((len(steps), 3 * size, 3 * size))
        matrices[:, rows, columns] = values
        return [_DenseSolver(inverse) for inverse in np.linalg.inv(matrices)]
    places = rows.ravel(), columns.ravel()
    return [linalg.splu(sparse.csc_array((x.ravel(), places))) for x in values]


class _DenseSolver:
    def __init__(self, inverse: Array) -> None:
        self._inverse = inverse

    def solve(self, b: Array, trans: str = "N") -> Any:
        return self._inverse @ b if trans == "N" else b @ self._inverse


def _inverse(solvers: list[Any], size: int) -> Inverse:
    """Each step starts from the last stage of the one before."""

    def solve(b: Array, adjoint: bool) -> Array:
        x, carried = b.reshape(len(solvers), 3, size).copy(), np.zeros(size)
        for k in reversed(range(len(x))) if adjoint else range(len(x)):
            x[k, -1 if adjoint else slice(None)] += carried
            x[k] = solvers[k].solve(x[k].ravel(), "T" if adjoint else "N").reshape(3, size)
            carried = x[k].sum(axis=0) if adjoint else x[k, -1]
        return x.ravel()

    return Inverse(solve)


def _origins(start: Array, stages: Array) -> Array:
    return np.concatenate((start[None, :], stages[:-1, 2]))[:, None, :]


def _defects(start: Array, flat: Array, rates: Array, steps: Array, tableau: Array) -> Any:
    stages = flat.reshape(len(steps), 3, len(start))
    increments = steps[:, None, None] * (tableau @ rates.reshape(stages.shape))
    return (stages - _origins(start, stages) - increments).ravel()


def _pieces(start: Array, flat: Array, to_piece: Array) -> Any:
    stages = flat.reshape(-1, 3, len(start))
    return to_piece @ np.concatenate((_origins(start, stages), stages), axis=1)


def implicit_pieces(
    solve: Solve,
    rate: Any,
    mesh: Array,
    start: Array,
    states_at: Callable[[Array], Array],
    jacobians: Jacobians,
) -> Any:
    steps, size = np.diff(mesh), len(start)
    times = mesh[:-1, None] + steps[:, None] * _NODES
    times[:, -1] = mesh[1:]
    states = np.ascontiguousarray(states_at(times := times.ravel()))
    with solve.rehearsal():
        entries = jacobians.entries(times, states)
        inverse = _inverse(_step_solvers(jacobians, entries, steps, size), size)

    def residual(flat: Array) -> Any:
        rates = solve.follow(rates_at, rate, times, call(np.reshape, flat, states.shape))
        solve.watch_buffers()
        return call(_defects, start, flat, rates, steps, _STAGES)

    stages = followed_steps(solve, residual, states.ravel(), inverse)
    return call(_pieces, start, stages, _TO_PIECE)
