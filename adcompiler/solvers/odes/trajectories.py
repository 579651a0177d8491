"""The solution of an initial value problem, with derivatives that the ledger knows, at any time.

Once a mesh is chosen, a first derivative of a compiled callback is one linear map. Otherwise the
ledger follows explicit steps, or one Newton step of the collocation equations for each order.
"""

from __future__ import annotations

import operator
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from adcompiler.dynamic.calls import call
from adcompiler.dynamic.core.ledger import running
from adcompiler.dynamic.jit import regions
from adcompiler.objects.memory import Array
from adcompiler.solvers.core.jumps import refusal_of
from adcompiler.solvers.core.solving import Solve
from adcompiler.solvers.core.values import pinned
from adcompiler.solvers.directions import joined
from adcompiler.solvers.odes.problems import Problem
from adcompiler.solvers.odes.steps import meshes, sensitivities, stepping
from adcompiler.solvers.odes.steps.collocation import Collocation
from adcompiler.solvers.odes.steps.rates import CompiledRates, FollowedRates, Rates, one_rate
from adcompiler.solvers.odes.steps.sensitivities import Sensitivities
from adcompiler.solvers.odes.steps.stepping import Steps
from adcompiler.solvers.odes.switches import Switch, switches_at
from adcompiler.solvers.roots.implicit import followed_steps
from adcompiler.solvers.typed.bindings import Bound
from adcompiler_rules.solvers import Inverse, solved


@dataclass
class Trajectory:
    steps: Steps
    pieces: Array
    most_derivatives: int  # In time. The last ones of a polynomial are only roughly right.

    @property
    def mesh(self) -> Array:
        return self.steps.mesh

    def at(self, times: Array) -> Any:
        """A row for each time."""
        places = stepping.places_in(self.mesh, times)
        return call(stepping.interpolated, self.pieces, self.mesh, places, times)


def trajectory(solve: Solve, problem: Problem, rate: Any, start: Array, first: Any) -> Trajectory:
    """``start`` and ``first`` are those of the problem, as the ledger knows them."""
    bound, size = None, len(start)
    if solve.order == 1 and start.dtype == float:
        bound = solve.bound(_rate_at, (problem.first + 0.0, problem.start.copy()), rate)
    with solve.rehearsal(), running(None):
        rates: Rates = CompiledRates(bound, size) if bound else FollowedRates(solve, rate, size)
        steps = meshes.resolved(problem, rates, solve.varies(start, first))
        jumps = meshes.jumps_along(steps, rates, problem.tolerance)
    if solve.varies(first):
        with solve.rehearsal():
            start = _at_fixed_time(solve, rate, start, first)
    if jumps is None:
        pieces = _pieces_on(solve, rate, bound, steps, start)
    elif bound is None:
        raise refusal_of(jumps.left[0], rates.order)
    else:
        steps, pieces = _across(
            solve, problem, rate, bound, start, switches_at(jumps, bound, steps)
        )
    return Trajectory(steps, pieces, 2 if problem.is_stiff else pieces.shape[1] - 2)


def _pieces_on(solve: Solve, rate: Any, bound: Bound | None, steps: Steps, start: Array) -> Any:
    if bound is not None:
        return _linear_pieces(solve, sensitivities.along(bound, steps), start)
    if isinstance(steps, Collocation):
        return _implicit_pieces(solve, rate, steps, start)
    assert isinstance(steps, stepping.ExplicitSteps)
    with solve.rehearsal():
        pieces = solve.follow(stepping.explicit_pieces, rate, steps.mesh, start, *steps.tableau[:4])
        solve.watch_buffers()
    return pieces


def _across(
    solve: Solve, problem: Problem, rate: Any, bound: Bound, start: Array, switches: list[Switch]
) -> tuple[Steps, Any]:
    """Each stretch between two switches is a smooth problem of its own."""
    rates, parts, followed = CompiledRates(bound, len(start)), [], []
    margin = 300 * problem.tolerance * abs(problem.last - problem.first)
    for before, after in zip([None, *switches], [*switches, None], strict=True):
        first = before.right if before else problem.first
        last = after.left if after else problem.last
        start = before.crossed(solve.ledger, bound, start) if before else start
        if first == last:
            continue
        with running(None), np.errstate(all="ignore"):
            steps = meshes.resolved(problem.between(first, last, start.copy()), rates, True)
            jumps = meshes.jumps_along(steps, rates, problem.tolerance)
        # A switch in the state may now be a little to one side of the end.
        for other in switches_at(jumps, bound, steps) if jumps else ():
            ends = [x for x in (before, after) if x and abs(x.left - other.left) < margin]
            if other.candidate not in [x.candidate for x in ends]:
                raise refusal_of(other.left, 1)
        parts.append(steps)
        followed.append(_pieces_on(solve, rate, bound, steps, start))
        start = call(_last_state, followed[-1])
    mesh = np.concatenate([*(x.mesh[:-1] for x in parts), parts[-1].mesh[-1:]])
    width = max(x.shape[1] for x in followed)
    jets = np.stack([_joined([x.pieces[row] for x in parts], width) for row in range(2)])
    return Steps(mesh, jets), call(_joined, followed, width)


def _last_state(pieces: Array) -> Any:
    return pieces[-1].sum(axis=0)


def _joined(parts: list[Array], width: int) -> Array:
    pieces, end = np.zeros((sum(map(len, parts)), width, parts[0].shape[2])), 0
    for part in parts:
        pieces[end : end + len(part), : part.shape[1]] = part
        end += len(part)
    return pieces


def _rate_at(t: float, y: Array, rate: Any) -> Array:
    return one_rate(rate, t, y)


def _at_fixed_time(solve: Solve, rate: Any, start: Array, first: Any) -> Any:
    """The state at the time where the start is now, as the start moves."""
    now = float(-(-first))  # noqa: B002
    step = call(operator.sub, now, first)
    if solve.order > 1:
        return solve.follow(stepping.advanced, rate, first, start, step)
    with running(None):
        slope = np.array(rate(now, start.copy()))
    return call(operator.add, start, call(operator.mul, step, slope))


def _linear_pieces(solve: Solve, linear: Sensitivities, start: Array) -> Any:
    """The map is padded with zeros to be square, as ``solved`` needs."""
    values, size = linear.steps.pieces[0], linear.size
    count = linear.point[1].size

    def applied(flat: Array, adjoint: bool) -> Array:
        with running(None), np.errstate(all="ignore"):
            if adjoint:
                found = joined(linear.pulled(flat[: values.size].reshape(values.shape)))
            else:
                rates = flat[size : size + count].reshape(len(values), -1, size)
                found = linear.pushed(flat[:size], rates).ravel()
        return np.append(found, np.zeros(len(flat) - len(found)))

    rates = linear.bound.followed(solve.ledger, linear.point)
    given = call(_padded, start, rates, max(size + count, values.size))
    given = pinned(np.zeros(len(given)), given)
    changes = regions.run_operation(solve.ledger, solved, (Inverse(applied), given, False), {})
    return call(_changed, values, changes)


def _padded(start: Array, rates: Array, length: int) -> Array:
    return np.concatenate((start, rates.T.ravel(), np.zeros(length - len(start) - rates.size)))


def _changed(values: Array, changes: Array) -> Any:
    return values + changes[: values.size].reshape(values.shape)


def _implicit_pieces(solve: Solve, rate: Any, steps: Collocation, start: Array) -> Any:
    scheme, lengths, states = steps.scheme, np.diff(steps.mesh), steps.states

    def residual(flat: Array) -> Any:
        shaped = call(np.reshape, flat, states.shape)
        rates = solve.follow(stepping.rates_at, rate, steps.times, shaped)
        solve.watch_buffers()
        return call(_defects, start, flat, rates, lengths, scheme.tableau)

    inverse = Inverse(partial(_solved, steps, (len(lengths), len(scheme.nodes), len(start), 1)))
    nodes = followed_steps(solve, residual, states.ravel(), inverse)
    return call(_pieces, start, nodes, scheme.to_piece)


def _solved(steps: Collocation, shape: tuple[int, ...], b: Array, adjoint: bool) -> Array:
    return steps.system(b.reshape(shape), adjoint).ravel()


def _origins(start: Array, nodes: Array) -> Array:
    return np.concatenate((start[None, :], nodes[:-1, -1]))[:, None, :]


def _defects(start: Array, flat: Array, rates: Array, lengths: Array, tableau: Array) -> Any:
    nodes = flat.reshape(-1, len(tableau), len(start))
    increments = lengths[:, None, None] * (tableau @ rates.reshape(nodes.shape))
    return (nodes - _origins(start, nodes) - increments).ravel()


def _pieces(start: Array, flat: Array, to_piece: Array) -> Any:
    nodes = flat.reshape(-1, len(to_piece), len(start))
    origins = _origins(start, nodes)
    return np.concatenate((origins, to_piece @ (nodes - origins)), axis=1)
