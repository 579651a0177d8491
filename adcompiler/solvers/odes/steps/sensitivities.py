"""The first derivative of a trajectory, as a linear map along steps that are already chosen.

It takes the tangents of the start, and of the right-hand side at fixed states, to the tangents of
the pieces. That is the forward sensitivity equation, and its transpose is the adjoint one. What the
parameters contribute does not depend on the order of the steps, so callers compute it for all the
stages at once.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from typing import Any

import numpy as np

from adcompiler.objects.memory import Array
from adcompiler.solvers.odes.steps import stepping
from adcompiler.solvers.odes.steps.collocation import Collocation
from adcompiler.solvers.typed.bindings import Bound
from adcompiler.solvers.typed.callbacks import Mode


class Sensitivities(ABC):
    """Tangents of the right-hand side are by step and stage, and those of pieces by step and power.

    The last axis of both is of states, or of states and directions together.
    """

    def __init__(self, bound: Bound, steps: Any) -> None:
        self.bound, self.steps, self.size = bound, steps, steps.pieces.shape[3]
        self.point = steps.times.ravel(), steps.states.reshape(-1, self.size).T  # Of each stage.

    @abstractmethod
    def pushed(self, start: Array, rates: Array) -> Any: ...

    @abstractmethod
    def pulled(self, pieces: Array) -> tuple[Array, Array]: ...


def along(bound: Bound, steps: stepping.Steps) -> Sensitivities:
    return (_ByCollocation if isinstance(steps, Collocation) else _ByExplicitSteps)(bound, steps)


class _ByCollocation(Sensitivities):
    steps: Collocation

    def pushed(self, start: Array, rates: Array) -> Any:
        steps, scheme = self.steps, self.steps.scheme
        forcing = np.diff(steps.mesh)[:, None, None] * scheme.tableau @ rates
        forcing[0] += start
        nodes = steps.system(forcing.reshape(*rates.shape[:2], self.size, -1), False)
        nodes = nodes.reshape(rates.shape)
        origins = np.concatenate([start[None, None], nodes[:-1, -1:]])
        return np.concatenate([origins, scheme.to_piece @ (nodes - origins)], axis=1)

    def pulled(self, pieces: Array) -> tuple[Array, Array]:
        steps, scheme = self.steps, self.steps.scheme
        nodes = scheme.to_piece.T @ pieces[:, 1:]
        origins = pieces[:, 0] - nodes.sum(axis=1)
        nodes[:-1, -1] += origins[1:]
        adjoint = steps.system(nodes[..., None], True)[..., 0]
        rates = (steps.mesh[1:] - steps.mesh[:-1])[:, None, None] * (scheme.tableau.T @ adjoint)
        return origins[0] + adjoint[0].sum(axis=0), rates


class _ByExplicitSteps(Sensitivities):
    steps: stepping.ExplicitSteps

    def pushed(self, start: Array, rates: Array) -> Any:
        pieces = np.empty((*self.steps.pieces.shape[1:3], len(start)))
        pieces[0, 0] = start
        return self._run(_tangent_steps, "directions", pieces, rates)[0]

    def pulled(self, pieces: Array) -> tuple[Array, Array]:
        rates = np.zeros(self.steps.states.shape)
        return self._run(_adjoint_steps, "reverse", pieces, rates)[0], rates

    def _run(self, loop: Any, mode: Mode, pieces: Array, rates: Array) -> Any:
        bound, steps = self.bound, self.steps
        arrays = map(np.ascontiguousarray, (pieces, rates, steps.mesh, steps.states))
        args = *arrays, *steps.tableau[:4], *bound.leaves
        return bound.callback.in_loop(loop, mode, (1,), bound.target, *args)


def _tangent_steps(
    jvp: Any,
    pieces: Array,
    rates: Array,
    mesh: Array,
    states: Array,
    stages: Array,
    nodes: Array,
    weights: Array,
    dense: Array,
) -> Array:
    """Fill in the tangents of the pieces, given that of the start in ``pieces[0, 0]``."""
    size, y = states.shape[2], pieces[0, 0].copy()
    count = len(y) // size
    for k in range(len(mesh) - 1):
        step, slopes = mesh[k + 1] - mesh[k], rates[k].copy()
        scaled, times = step * stages, mesh[k] + step * nodes
        for s in range(len(nodes)):
            seed = (y + scaled[s] @ slopes).reshape(size, count)
            slopes[s] += jvp(seed, count, float(times[s]), states[k, s])[1].ravel()
        pieces[k, 0] = y
        pieces[k, 1:] = (step * dense) @ slopes
        y = y + (step * weights) @ slopes
    return pieces


def _adjoint_steps(
    vjp: Any,
    pieces: Array,
    rates: Array,
    mesh: Array,
    states: Array,
    stages: Array,
    nodes: Array,
    weights: Array,
    dense: Array,
) -> Array:
    """The transpose: from the cotangents of the pieces, fill in ``rates`` and give the start's."""
    y, needed = np.zeros(states.shape[2]), len(nodes)
    while weights[needed - 1] == 0:  # The last stages matter only to what is read inside a step.
        needed -= 1
    for k in range(len(mesh) - 2, -1, -1):
        step, pulled = mesh[k + 1] - mesh[k], np.zeros(states.shape[1:])
        scaled, times = (step * stages.T).copy(), mesh[k] + step * nodes
        direct = step * (dense.T @ pieces[k, 1:] + weights[:, None] * y)
        count = len(nodes) if np.any(pieces[k, 1:] != 0) else needed
        for s in range(count - 1, -1, -1):
            rates[k, s] = seed = direct[s] + scaled[s] @ pulled
            pulled[s] = vjp(seed, float(times[s]), states[k, s])[1]
        y = y + pieces[k, 0] + pulled.sum(axis=0)
    return y
