"""Explicit Runge-Kutta steps, for large systems that are not stiff. They need no Jacobian.

A trajectory is an array of *pieces*: for each step, the coefficients of a polynomial in the
fraction of that step. The loops here are compiled around the right-hand side.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from typing import Any, NamedTuple

import numpy as np
from numpy.polynomial import polynomial
from scipy import integrate

from adcompiler.objects.memory import Array
from adcompiler.solvers.odes.problems import Problem

_HIGH_ORDER_BELOW = 1e-6
_SLACKS = {"RK45": 5.0, "DOP853": 25.0}  # The estimates are of a lower order than the steps are.


class Tableau(NamedTuple):
    stages: Array
    nodes: Array
    weights: Array
    dense: Array  # What gives a piece from the slopes.
    estimators: Array  # Two rows that give errors. The second only tempers the first.


@dataclass
class Steps:
    """A mesh that resolves the solution and its derivatives, with pieces for each row of a jet."""

    mesh: Array
    pieces: Array

    def jets_at(self, times: Array) -> Any:
        places, powers = powers_at(self.mesh, times, self.pieces.shape[2])
        return (powers[:, None] @ self.pieces[:, places])[:, :, 0]

    def slopes_at(self, times: Array) -> Any:
        """Those of the solution, as a row for each time."""
        count = self.pieces.shape[2]
        places, powers = powers_at(self.mesh, times, count - 1)
        weights = powers * np.arange(1, count) / np.diff(self.mesh)[places, None]
        return (weights[:, None] @ self.pieces[0, places, 1:])[:, 0]


@dataclass
class ExplicitSteps(Steps):
    tableau: Tableau
    states: Array  # By step, stage and state.

    @property
    def times(self) -> Any:
        return self.mesh[:-1, None] + np.diff(self.mesh)[:, None] * self.tableau.nodes


@cache
def tableau_of(method: str) -> Tableau:
    """SciPy's, with the stages for its dense output."""
    scheme: Any = getattr(integrate, method)
    count, extra = scheme.n_stages, getattr(scheme, "C_EXTRA", [])
    nodes = np.concatenate([scheme.C, [1.0], extra])
    stages, unit = np.zeros((len(nodes), len(nodes))), np.eye(len(nodes))
    stages[:count, : scheme.A.shape[1]], stages[count, :count] = scheme.A, scheme.B
    weights, estimators = stages[count].copy(), np.zeros((2, len(nodes)))
    if method != "DOP853":
        estimators[0] = scheme.E
        return Tableau(stages, nodes, weights, np.ascontiguousarray(scheme.P.T), estimators)
    stages[count + 1 :], estimators[:, : count + 1] = scheme.A_EXTRA, (scheme.E5, 0.1 * scheme.E3)
    # Its interpolant is written in the basis x, x(1 - x), x²(1 - x), x²(1 - x)², and so on.
    terms = np.vstack([weights, unit[0] - weights, 2 * weights - unit[0] - unit[count], scheme.D])
    basis = np.zeros((len(terms), len(terms) + 1))
    factor: Array = np.ones(1)
    for k, row in enumerate(basis):
        factor = polynomial.polymul(factor, [1.0, -1.0] if k % 2 else [0.0, 1.0])
        row[: len(factor)] = factor
    return Tableau(stages, nodes, weights, basis[:, 1:].T @ terms, estimators)


def stepped(
    problem: Problem, advance: Callable[..., Any], start: Array, longest: float, budget: float
) -> ExplicitSteps | None:
    """``advance`` is ``adaptive_steps`` for the jet. None if that takes over ``budget`` slopes."""
    tolerance, span = problem.tolerance, problem.last - problem.first
    tableau = tableau_of(method := "DOP853" if tolerance < _HIGH_ORDER_BELOW else "RK45")
    atol = np.broadcast_to(np.maximum(problem.atol, 1e-30), start.shape).flatten()
    attempts = problem.evaluations // len(tableau.nodes) + 16
    t, jet, parts = problem.first, start.flatten(), []
    step = 4 * abs(span) / attempts
    while t != problem.last:
        budget -= attempts * len(tableau.nodes)
        if budget < 0 or step < 1e-14 * max(abs(t), 1e-9 * abs(span)):
            return None
        mesh = np.full(attempts + 1, t)
        pieces = np.empty((attempts, 1 + len(tableau.dense), jet.size), jet.dtype)
        states = np.empty((attempts, len(tableau.nodes), jet.size), jet.dtype)
        limits = problem.last, float(longest), _SLACKS[method] * tolerance, atol
        count, step = advance(jet, mesh, pieces, states, float(step), *limits, *tableau)
        parts.append((mesh[1 : count + 1], pieces[:count], states[:count, :, : start.shape[1]]))
        t = float(mesh[count])
    ends, pieces, states = map(np.concatenate, zip(*parts, strict=True))
    by_row = pieces.reshape(*pieces.shape[:2], *start.shape).transpose(2, 0, 1, 3)
    return ExplicitSteps(np.append(problem.first, ends), by_row, tableau, states)


def adaptive_steps(
    rate: Any,
    y: Array,
    mesh: Array,
    pieces: Array,
    states: Array,
    length: float,
    last: float,
    longest: float,
    rtol: float,
    atol: Array,
    stages: Array,
    nodes: Array,
    weights: Array,
    dense: Array,
    estimators: Array,
) -> tuple[int, float]:
    """Advance ``y`` from ``mesh[0]``, with one attempt for each piece that there is room for.

    Gives the number of steps that it took, and the length of the next.
    """
    count, t = 0, float(mesh[0])
    for _ in range(len(pieces)):
        length = min(length, longest)
        end = min(t + length, last) if t < last else max(t - length, last)
        step, slopes = end - t, np.zeros((len(nodes), len(y)), y.dtype)
        scaled, times = step * stages, t + step * nodes
        for s in range(len(nodes)):
            states[count, s] = state = y + scaled[s] @ slopes
            slopes[s] = rate(float(times[s]), state)
        new = y + (step * weights) @ slopes
        errors = np.abs(estimators @ slopes) / (atol + rtol * np.maximum(np.abs(y), np.abs(new)))
        first, second = errors[0] @ errors[0], errors[1] @ errors[1]
        error = float(abs(step) * first / np.sqrt((first + second) * len(y) + 1e-300))
        growth = 0.9 * (error + 1e-10) ** (-1 / (len(dense) + 1)) if error < 1e9 else 0.0
        length = abs(step) * min(max(growth, 0.2), 10.0)
        if error <= 1:
            pieces[count, 0] = y
            pieces[count, 1:] = (step * dense) @ slopes
            count, t, y[:] = count + 1, end, new
            mesh[count] = t
            if t == last:
                break
    return count, length


def explicit_pieces(
    rate: Any, mesh: Array, y: Array, stages: Array, nodes: Array, weights: Array, dense: Array
) -> Array:
    pieces = np.zeros((len(mesh) - 1, 1 + len(dense), len(y)), y.dtype)
    for k in range(len(mesh) - 1):
        step = mesh[k + 1] - mesh[k]
        slopes = np.zeros((len(nodes), len(y)), y.dtype)
        scaled, times = step * stages, mesh[k] + step * nodes
        for s in range(len(nodes)):
            slopes[s] = rate(float(times[s]), y + scaled[s] @ slopes)
        pieces[k, 0] = y
        pieces[k, 1:] = (step * dense) @ slopes
        y = y + (step * weights) @ slopes
    return pieces


def rates_at(rate: Any, times: Array, states: Array) -> Array:
    rates = np.zeros(states.shape, states.dtype)
    for k in range(len(times)):
        rates[k] = rate(float(times[k]), states[k].copy())
    return rates


def advanced(rate: Any, t: Any, y: Array, step: Any) -> Any:
    """The classical step. For a length of zero, its first four derivatives are exact."""
    first = rate(t, y.copy())
    second = rate(t + step / 2, y + step / 2 * first)
    third = rate(t + step / 2, y + step / 2 * second)
    return y + step / 6 * (first + 2 * second + 2 * third + rate(t + step, y + step * third))


def places_in(mesh: Array, times: Array) -> Array:
    inner = mesh[1:-1]
    return inner.searchsorted(times) if mesh[0] < mesh[-1] else (-inner).searchsorted(-times)


def powers_at(mesh: Array, times: Array, count: int) -> tuple[Array, Array]:
    """For each time, its step and the first powers of its fraction of that."""
    places = places_in(mesh, times)
    fractions = (times - mesh[places]) / (mesh[places + 1] - mesh[places])
    return places, np.vander(fractions, count, increasing=True)


def interpolated(pieces: Array, mesh: Array, places: Array, times: Array) -> Any:
    """A row for each time."""
    fractions = ((times - mesh[places]) / (mesh[places + 1] - mesh[places]))[:, None]
    chosen = pieces[places]
    states = chosen[:, -1].copy()
    for power in range(pieces.shape[1] - 2, -1, -1):
        states = states * fractions + chosen[:, power]
    return states
