"""The first derivative of what a solve of an initial value problem gives, as a linear map.

A *reading* is a row with the state at some time, and then that time. Its tangent is the one at a
fixed time, plus the slope of the solution times the tangent of the time. The time of an event is a
root of its function g, so it moves by ``-dg / g'``, where g' is the slope of g along the solution.

The map pushes tangents forward through the steps, or pulls an adjoint back. So a gradient costs one
adjoint, and a Jacobian takes whichever mode its shape makes cheaper.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from adcompiler.objects.memory import Array
from adcompiler.solvers.core.jumps import refusal_of
from adcompiler.solvers.core.solving import NoDerivativeError
from adcompiler.solvers.directions import joined, parted
from adcompiler.solvers.odes.problems import Problem
from adcompiler.solvers.odes.steps import meshes, sensitivities, stepping
from adcompiler.solvers.odes.steps.rates import CompiledRates
from adcompiler.solvers.odes.steps.stepping import Steps
from adcompiler.solvers.roots.implicit import NEAR, NOT_SMOOTH, STEADY
from adcompiler.solvers.typed.bindings import Bound
from adcompiler.solvers.typed.calls import Linear

_ELEMENTS_IN_A_PASS = 2**21  # What the tangents of all the nodes may come to.


class _Interpolation:
    """From the tangents of pieces to those of the states at fixed times."""

    def __init__(self, steps: Steps, times: Array) -> None:
        self._shape = steps.pieces.shape[1:]
        self._places, self._powers = stepping.powers_at(steps.mesh, times, self._shape[1])

    def pushed(self, pieces: Array, count: int) -> Any:
        pieces = pieces.reshape(*self._shape[:2], -1)
        return (self._powers[:, None] @ pieces[self._places]).reshape(-1, self._shape[2], count)

    def pulled(self, states: Array) -> Array:
        pieces, order = np.zeros(self._shape), self._places.argsort(kind="stable")
        places, firsts = np.unique(self._places[order], return_index=True)
        terms = self._powers[order, :, None] * states[order, None]
        pieces[places] = np.add.reduceat(terms, firsts)
        return pieces


class _Crossings(NamedTuple):
    """The times of one event, each with its slopes in the state and in the event's leaves."""

    times: Array
    in_state: Array
    in_leaves: Array


def _crossings(event: Bound, times: Array, steps: Steps, problem: Problem) -> _Crossings:
    """As for any root, a Newton step must be short, gain much, and leave the slope as it was."""
    run = event.callback.at_one("reverse", (0, 1, *event.places)).run
    seed, span = np.eye(1, len(problem.start))[0], abs(problem.last - problem.first)

    def newton_steps(times: Array) -> tuple[Array, Array, Array]:
        points = zip(times.tolist(), np.ascontiguousarray(steps.jets_at(times)[0]), strict=True)
        found = [run(seed, t, y, *event.leaves) for t, y in points]
        partials = np.array([joined(each[1:]) for each in found])
        slopes = partials[:, 0] + (partials[:, 1 : len(seed) + 1] * steps.slopes_at(times)).sum(1)
        return np.array([each[0][0] for each in found]) / slopes, slopes, partials[:, 1:]

    step, first_slopes, _ = newton_steps(times)
    rest, slopes, partials = newton_steps(times - step)
    is_near = abs(step) <= max(NEAR, min(10 * np.max(problem.rtol), 1e-2)) * span
    is_steady = abs(slopes - first_slopes) < STEADY * abs(slopes)
    partials /= -slopes[:, None]
    is_root = abs(rest) <= STEADY * abs(step) + 1e-14 * (span + abs(times))
    if not ((is_near & is_steady & is_root).all() and np.isfinite(partials).all()):
        raise NoDerivativeError(*NOT_SMOOTH)
    return _Crossings(times - step - rest, partials[:, : len(seed)], partials[:, len(seed) :])


class Readings(Linear):
    """Those of each event, then those at the given times, then the pieces if it ``is_dense``.

    The sources are those that vary of the start, the first time and the given times, and then the
    active leaves of the right-hand side and of each event.
    """

    def __init__(
        self,
        bound: Bound,
        problem: Problem,
        varied: Sequence[bool],
        times: Array,
        reached: int,
        events: Sequence[tuple[Bound, Array]] = (),
        is_dense: bool = False,
    ) -> None:
        moves = varied[2] or any(len(found) for _, found in events)
        if moves or is_dense:
            problem.resolve_slopes()
        rates, size = CompiledRates(bound, len(problem.start)), len(problem.start)
        with np.errstate(all="ignore"):
            self.steps = steps = meshes.resolved(problem, rates, varied[0] or varied[1])
            if jumps := meshes.jumps_along(steps, rates, problem.tolerance):
                bound.callback.is_given_up = True  # Only the dynamic route crosses a switch.
                raise refusal_of(jumps.left[0], 1)
            self._events = [
                _crossings(event, found, steps, problem) if len(found) else None
                for event, found in events
            ]
        fired = [x.times for x in self._events if x]
        self._edges = np.cumsum([0, *(len(found) for _, found in events), reached]).tolist()
        read = np.concatenate([*fired, times[:reached]])
        self._map, self._at = sensitivities.along(bound, steps), _Interpolation(steps, read)
        self._slopes = steps.slopes_at(read) if moves else None
        self._is_dense, self._varied = is_dense, varied
        if varied[1]:
            self._first_slope = bound.plain(problem.first, problem.start.copy()) + np.zeros(size)
        given: list[Any] = [problem.start, problem.first, times]
        self._groups = [[x] * is_varied for x, is_varied in zip(given, varied, strict=True)]
        self._groups += [x.sources for x in (bound, *(event for event, _ in events))]
        self.sources = [x for group in self._groups for x in group]

    def _crossed(self) -> Any:
        """Each event that fired: its place among the events, its rows and its crossings."""
        for k, crossings in enumerate(self._events):
            if crossings:
                yield k, slice(*self._edges[k : k + 2]), crossings

    def push(self, tangents: Array) -> Array:
        batch = max(_ELEMENTS_IN_A_PASS // self._map.point[1].size, 1)
        firsts = range(0, tangents.shape[1], batch)
        with np.errstate(all="ignore"):
            rows = np.concatenate([self._pushed(tangents[:, k : k + batch]) for k in firsts], 2)
        return rows.reshape(-1, tangents.shape[1])

    def _pushed(self, tangents: Array) -> Array:
        linear, count, (*_, given, end) = self._map, tangents.shape[1], self._edges
        sizes = np.cumsum([sum(map(np.size, group)) for group in self._groups])
        start, first, times, leaves, *of_events = np.split(tangents, sizes[:-1])
        start = start if len(start) else np.zeros((linear.size, count))
        start = start - self._first_slope[:, None] * first if len(first) else start
        if len(leaves):
            seeds = parted(leaves, linear.bound.sources)
            rates = linear.bound.pushed(linear.point, seeds, count)[1].swapaxes(0, 1)
        else:
            rates = np.zeros(linear.point[1].size * count)
        pieces = linear.pushed(
            start.ravel(), rates.reshape(len(self.steps.mesh) - 1, -1, start.size)
        )
        rows = np.zeros((end + self.dense_rows, linear.size + 1, count))
        states, delays = rows[:end, :-1], rows[:end, -1]
        states[...] = self._at.pushed(pieces, count)
        if self._is_dense:
            rows[end:, :-1] = pieces.reshape(-1, linear.size, count)
        if self._slopes is not None:
            delays[given:] = times[: end - given] if len(times) else 0.0
            for k, own, (_, in_state, in_leaves) in self._crossed():
                delays[own] = (in_state[:, None] @ states[own])[:, 0] + in_leaves @ of_events[k]
            states += self._slopes[:, :, None] * delays[:, None]
        return rows

    def pull(self, cotangent: Array) -> Sequence[Any]:
        linear, (*_, given, end) = self._map, self._edges
        states = cotangent[:end, :-1].copy()
        of_events = [[np.zeros(np.shape(x))[()] for x in group] for group in self._groups[4:]]
        times = [np.zeros(len(x)) for x in self._groups[2]]
        if self._slopes is not None:
            delays = cotangent[:end, -1] + (self._slopes * states).sum(axis=1)
            for each in times:
                each[: end - given] = delays[given:]
            for k, own, (_, in_state, in_leaves) in self._crossed():
                states[own] += delays[own, None] * in_state
                of_events[k] = parted(delays[own] @ in_leaves, self._groups[4 + k])
        pieces = self._at.pulled(states)
        if self._is_dense:
            pieces += cotangent[end:, :-1].reshape(pieces.shape)
        start, rates = linear.pulled(pieces)
        first = [-self._first_slope @ start] if self._varied[1] else []
        leaves = linear.bound.pulled(linear.point, rates.reshape(-1, linear.size).T)
        groups = [start] * self._varied[0], first, times, leaves, *of_events
        return [x for group in groups for x in group]

    @property
    def dense_rows(self) -> int:
        _, count, powers, _ = self.steps.pieces.shape
        return int(count * powers * self._is_dense)


class DenseStates(Linear):
    """A column of states for each time, from those that vary of the pieces and of the times."""

    def __init__(self, steps: Steps, pieces: Array, times: Array, varied: Sequence[bool]) -> None:
        self._at, self._varied = _Interpolation(steps, times), varied
        self._slopes = steps.slopes_at(times) if varied[1] else None
        self.sources = [pieces] * varied[0] + [times] * varied[1]

    def push(self, tangents: Array) -> Any:
        seeds, count = parted(tangents, self.sources), tangents.shape[1]
        states = self._at.pushed(seeds[0], count) if self._varied[0] else 0.0
        if self._slopes is not None:
            states = states + self._slopes[:, :, None] * seeds[-1][:, None]
        return np.swapaxes(states, 0, 1).reshape(-1, count)

    def pull(self, cotangent: Array) -> Sequence[Any]:
        found = [self._at.pulled(cotangent.T).reshape(-1, len(cotangent))] * self._varied[0]
        return found if self._slopes is None else [*found, (self._slopes * cotangent.T).sum(axis=1)]
