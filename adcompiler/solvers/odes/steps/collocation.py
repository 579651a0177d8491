"""Solve the Radau IIA equations of all steps at once, starting from the solver's own trail.

The unknowns are the states at the nodes of every step, so each evaluation of the right-hand side
covers the whole trajectory in a few array operations. A *round* is

1. one factorization of the equations, linearized along the current states;
2. Newton corrections with it, of the states and of their derivatives in a probing direction;
3. splitting each step on which either is not resolved.

The error of a step shows as a kink, between its polynomial and the one before. Once a round changes
nothing that matters, its factorization gives every sensitivity and every adjoint. Two rounds are
usual.
"""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import cache
from typing import Any, NamedTuple

import numpy as np
from numpy.polynomial import Legendre, Polynomial, legendre

from adcompiler.objects.memory import Array
from adcompiler.solvers.odes.problems import Problem, Trail
from adcompiler.solvers.odes.steps import stage_systems
from adcompiler.solvers.odes.steps.rates import Rates
from adcompiler.solvers.odes.steps.stepping import Steps

# In units of the tolerance: the error that a step may have, and how far the states at which the
# Jacobians were taken may be from the final ones.
_SLACK, _STALE = 10.0, 30.0
_MOST_ROUNDS, _MOST_PARTS, _FEWEST_STEPS = 24, 16, 6


class Scheme(NamedTuple):
    nodes: Array
    tableau: Array
    to_piece: Array  # From the rises to the nodes, to the coefficients of the powers from 1 on.
    end_slopes: Array  # From the same, to the slopes at both ends.
    error_of_kink: float


@cache
def scheme_with(stages: int) -> Scheme:
    nodes = (np.sort((Legendre.basis(stages) - Legendre.basis(stages - 1)).roots().real) + 1) / 2
    nodes[-1], powers = 1.0, np.arange(1, stages + 1)
    # Powers would cost the tableau several digits, which a sharp turn of the solution magnifies.
    integrals = legendre.legval(2 * nodes - 1, legendre.legint(np.eye(stages), lbnd=-1)).T / 2
    tableau = integrals @ np.linalg.inv(legendre.legvander(2 * nodes - 1, stages - 1))
    to_piece, defect = np.linalg.inv(nodes[:, None] ** powers), Polynomial.fromroots(nodes)
    error = np.abs(defect.integ()(nodes)).max() / abs(defect(0.0))
    return Scheme(nodes, tableau, to_piece, np.array([powers == 1, powers]) @ to_piece, error)


@dataclass
class Collocation(Steps):
    scheme: Scheme
    times: Array  # Of all the nodes,
    states: Array  # and a row for each.
    system: stage_systems.System


def collocated(problem: Problem, trail: Trail, rates: Rates, start: Array) -> Collocation | None:
    """``start`` is the jet of the first state. None if Newton's method does not converge."""
    scheme = scheme_with(round(1.9 - math.log10(problem.tolerance) / 2))
    stages = len(scheme.nodes)
    mesh = _first_mesh(problem, trail, stages)
    jets = np.zeros((len(start), (len(mesh) - 1) * stages + 1, start.shape[1]))
    jets[0], jets[:, 0], earlier = trail.near(_times(mesh, scheme)), start, np.inf
    for count in range(_MOST_ROUNDS):
        times, steps = _times(mesh, scheme), mesh[1:] - mesh[:-1]
        pattern, jacobians = rates.jacobians.at(rates.products, times[1:], jets[0, 1:])
        if not np.isfinite(jacobians).all():
            return None
        system = stage_systems.factorized(pattern, jacobians, steps, scheme.tableau)
        changes: list[float] = []
        first_slope = None
        while len(changes) < rates.order or (len(changes) < 3 and changes[-1] > _STALE):
            slopes = rates.jets(times, jets)
            defects = _defects(jets, slopes[:, 1:], steps, scheme.tableau)
            correction = system(defects.transpose(1, 2, 3, 0), False).transpose(3, 0, 1, 2)
            jets[:, 1:] -= correction.reshape(len(jets), -1, jets.shape[2])
            if not changes:
                allowed, first_slope = _allowed(problem, jets, stages), slopes[:, :1]
            changes.append((np.abs(correction[0]) / allowed[0, :, None]).max())
            if not changes[-1] * problem.tolerance < 1e3 or not np.isfinite(jets).all():
                return None
        rises = _rises(jets, stages)
        errors = (_kinks(rises, first_slope, steps, scheme) / allowed).max(axis=(0, 2))
        errors[np.abs(steps) < 1e-12 * np.abs(mesh[1:])] = 0.0  # Floats have run out.
        pieces = np.concatenate([jets[:, :-1:stages, None], scheme.to_piece @ rises], axis=2)
        if errors.max() > _SLACK * max(1.0, 0.1 * changes[-1]):
            # What is left after the first rounds is a jump or a layer, where splitting gains less.
            parts = np.ceil(errors ** (1 / (stages + 1) if count < 2 else 0.5))
            mesh, jets = _split(mesh, pieces, np.minimum(parts, _MOST_PARTS), scheme)
            if jets.shape[1] > 50 * problem.evaluations + 50_000:
                return None
            earlier = np.inf
        elif changes[0] <= _STALE or 0.5 * earlier < changes[0] < 1e-5 / problem.tolerance:
            # A chaotic system may amplify rounding errors beyond the tolerance.
            return Collocation(mesh, pieces, scheme, times[1:], jets[0, 1:], system)
        elif changes[0] > earlier:
            return None
        else:
            earlier = changes[0]
    return None


def _first_mesh(problem: Problem, trail: Trail, stages: int) -> Array:
    """About one node for each step of a multistep method, and fewer for the stages of others."""
    first, last, times = problem.first, problem.last, trail.times
    inner = times[
        (trail.sign * times > trail.sign * first) & (trail.sign * times < trail.sign * last)
    ]
    stride = stages * trail.points_per_node
    mesh = np.concatenate([[first], inner[stride - 1 : -1 : stride], [last]])
    longest = min(2 * problem.longest_step, abs(last - first) / _FEWEST_STEPS)
    return _parts_of(mesh, np.ceil(np.abs(mesh[1:] - mesh[:-1]) / longest))[0]


def _times(mesh: Array, scheme: Scheme) -> Array:
    """The start, moved just inside in case of a jump there, and then all the nodes."""
    steps = mesh[1:] - mesh[:-1]
    nodes = mesh[1:, None] + steps[:, None] * (scheme.nodes - 1)
    return np.concatenate([mesh[:1] + 1e-12 * steps[:1], nodes.ravel()])


def _rises(jets: Array, stages: int) -> Any:
    """From the start of each step to its nodes, by row, step, node and state."""
    return jets[:, 1:].reshape(len(jets), -1, stages, jets.shape[2]) - jets[:, :-1:stages, None]


def _defects(jets: Array, slopes: Array, steps: Array, tableau: Array) -> Any:
    rises = _rises(jets, len(tableau))
    return rises - steps[:, None, None] * (tableau @ slopes.reshape(rises.shape))


def _allowed(problem: Problem, jets: Array, stages: int) -> Any:
    """The error that each row may have in each step and state.

    A derivative that passes through zero is measured against its largest value, or against the
    state if that is smaller.
    """
    sizes = np.abs(jets[:, 1:]).reshape(len(jets), -1, stages, jets.shape[2]).max(axis=2)
    peaks = sizes.max(axis=1, keepdims=True)
    tops = peaks.max(axis=2, keepdims=True)
    sizes = np.maximum(sizes, np.minimum(sizes[0], peaks))
    floor = np.maximum(np.minimum(problem.atol, problem.tolerance * tops), 1e-15 * peaks)
    return problem.tolerance * sizes + floor + 1e-16 * problem.tolerance * tops.max() + 1e-300


def _kinks(rises: Array, first_slope: Any, steps: Array, scheme: Scheme) -> Any:
    ends = scheme.end_slopes @ rises
    first_slope = np.where(np.isfinite(first_slope), first_slope, ends[:, :1, 0] / steps[0])
    before = np.concatenate([first_slope, ends[:, :-1, 1] / steps[:-1, None]], axis=1)
    return scheme.error_of_kink * np.abs(ends[:, :, 0] - steps[:, None] * before)


def _parts_of(mesh: Array, parts: Array) -> tuple[Array, Array, Array, Array]:
    """A finer mesh. For each of its steps: the old one, and its start and length within that."""
    counts = np.maximum(parts, 1).astype(int)
    owners = np.arange(len(counts)).repeat(counts)
    lengths = 1 / counts[owners]
    starts = (np.arange(len(owners)) - (counts.cumsum() - counts)[owners]) * lengths
    finer = mesh[owners] + starts * (mesh[1:] - mesh[:-1])[owners]
    return np.concatenate([finer, mesh[-1:]]), owners, starts, lengths


def _split(mesh: Array, pieces: Array, parts: Array, scheme: Scheme) -> tuple[Array, Array]:
    mesh, owners, starts, lengths = _parts_of(mesh, parts)
    fractions = starts[:, None] + lengths[:, None] * scheme.nodes
    values = fractions[..., None] ** np.arange(pieces.shape[2]) @ pieces[:, owners]
    nodes = values.reshape(len(pieces), -1, pieces.shape[3])
    return mesh, np.concatenate([pieces[:, :1, 0], nodes], axis=1)
