"""The solution of an initial value problem, with its derivatives, at any time.

SciPy first solves for a probe's jet, which gives a mesh that resolves the derivatives. The ledger
then follows explicit steps or collocation on that mesh.
"""

from __future__ import annotations

import operator
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import integrate, ndimage, sparse

from adcompiler.dynamic.calls import call
from adcompiler.dynamic.core.ledger import running
from adcompiler.objects.memory import Array
from adcompiler.solvers import collocation, stepping
from adcompiler.solvers.jumps import require_no_moving_jump
from adcompiler.solvers.probes import NUDGE, Probe, direction_for, finite
from adcompiler.solvers.solving import NoDerivativeError, Solve

_LOOSEST = 1e-4
_HIGH_ORDER_BELOW = 1e-6
_TIGHTEN = "tighten rtol and atol, limit the step, or integrate over a shorter time"


@dataclass
class Problem:
    rate: Any  # Of a time and a state, giving a vector.
    start: Array
    first: Any
    last: float
    is_stiff: bool
    rtol: Any
    atol: Any
    longest_step: float
    evaluations: int  # How many the solver took.
    # What it found, as a row for each time.
    times: Array
    states: Array


@dataclass
class Trajectory:
    mesh: Array
    pieces: Array

    def at(self, times: Array) -> Any:
        """A row for each time."""
        places = stepping.places_in(self.mesh, times)
        return call(stepping.interpolated, self.pieces, self.mesh, places, times)


def trajectory(solve: Solve, problem: Problem) -> tuple[Trajectory, Callable[[Array], Array]]:
    """With a function that gives the states' derivatives in one arbitrary direction."""
    search, start = _Search(solve, problem), problem.start
    with solve.rehearsal(), running(None):
        method, mesh = search.mesh()
    if solve.varies(problem.first):
        with solve.rehearsal():
            start = _at_fixed_time(solve, problem)
    if method in ("RK45", "DOP853"):
        with solve.rehearsal():
            tableau = stepping.tableau(method)
            pieces = solve.follow(stepping.explicit_pieces, problem.rate, mesh, start, *tableau)
            solve.watch_buffers()
        return Trajectory(mesh, pieces), search.sensitivities_at
    stiff = problem.rate, mesh, start, search.states_at, search.jacobians
    return Trajectory(mesh, collocation.implicit_pieces(solve, *stiff)), search.sensitivities_at


def _at_fixed_time(solve: Solve, problem: Problem) -> Any:
    """The state at the time where the start is now, as the start moves."""
    now = float(-(-problem.first))  # noqa: B002
    step = call(operator.sub, now, problem.first)
    if solve.order > 1:
        return solve.follow(stepping.advanced, problem.rate, problem.first, problem.start, step)
    with running(None):
        slope = np.array(problem.rate(now, problem.start.copy()))
    return call(operator.add, problem.start, call(operator.mul, step, slope))


class _Search:
    def __init__(self, solve: Solve, problem: Problem) -> None:
        self._problem, self._size = problem, len(problem.start)
        self._probe = probe = Probe(solve, solve.order)
        self._start = np.zeros((probe.rows, self._size), problem.start.dtype)
        self._start[0] = problem.start
        if solve.varies(problem.start, problem.first):
            self._start[2 ** np.arange(probe.order)] = direction_for(problem.start)
        self._rtol = float(np.clip(np.min(problem.rtol), 1e-12, _LOOSEST))
        self._solve = solve
        self._solution: Any = None
        self._jacobians: collocation.Jacobians | None = None

    @property
    def jacobians(self) -> collocation.Jacobians:
        if self._jacobians is None:
            self._jacobians = collocation.Jacobians(self._solve, self._problem.rate, self._size)
        return self._jacobians

    def jets_at(self, times: Array) -> Any:
        return self._solution(times).reshape(self._probe.rows, self._size, -1).transpose(0, 2, 1)

    def states_at(self, times: Array) -> Any:
        return self.jets_at(times)[0]

    def sensitivities_at(self, times: Array) -> Any:
        return self.jets_at(times)[1]

    def mesh(self) -> tuple[str, Array]:
        problem = self._problem
        can_be_stiff = not np.iscomplexobj(problem.start)
        explicit = "DOP853" if self._rtol < _HIGH_ORDER_BELOW else "RK45"
        stiff = "LSODA" if self._size <= collocation.SMALL else "BDF"
        method, longest = (
            stiff if problem.is_stiff and can_be_stiff else explicit,
            problem.longest_step,
        )
        # A solver that starts at rest may not have noticed that the system is stiff.
        budget = 50 * problem.evaluations + 20_000 if can_be_stiff else np.inf
        if (mesh := self._steps(method, longest, budget if method == explicit else np.inf)) is None:
            mesh = self._steps(method := stiff, longest, np.inf)
        if self._disagreement() > 100 * np.max(problem.rtol) + 1e-3:  # It may have missed a pulse.
            count = max(problem.evaluations / 4, len(problem.times))
            longest = min(longest, abs(problem.last - problem.first) / count or np.inf)
            mesh = self._steps(method, longest, np.inf)
            if not self._disagreement() < 0.3:
                raise NoDerivativeError("its solution is far from the true one", _TIGHTEN)
        assert mesh is not None
        self._require_smooth(mesh)
        return method, mesh

    def _steps(self, method: str, longest: float, budget: float) -> Array | None:
        problem, probe, shape = self._problem, self._probe, self._start.shape
        rates = probe.for_loop(_one_rate, problem.rate, self._start, float(problem.first))

        def rate(t: float, jet: Array) -> Array:
            return finite(rates(float(t), jet.reshape(shape))).ravel()

        def jacobian(t: float, jet: Array) -> Any:
            """Only the speed depends on the blocks that this leaves out."""
            entries = self.jacobians.entries(np.array([t]), jet.reshape(shape)[:1])[0]
            return sparse.block_diag([self.jacobians.matrix(entries)] * probe.rows, format="csc")

        first = float(problem.first)
        last = problem.last if problem.last != first else first + 1e-6 * max(abs(first), 1.0)
        atol = np.broadcast_to(np.maximum(problem.atol, 1e-30), shape).ravel()
        options = {"rtol": self._rtol, "atol": atol, "max_step": longest}
        options |= {"jac": jacobian} if method == "BDF" else {}
        stepper = getattr(integrate, method)(rate, first, self._start.flatten(), last, **options)
        mesh, pieces = [first], []
        while stepper.status == "running":
            if stepper.nfev > budget:
                return None
            stepper.step()
            if stepper.status == "failed" or not np.isfinite(stepper.y).all():
                raise NoDerivativeError("its sensitivities could not be integrated", _TIGHTEN)
            if stepper.t != mesh[-1]:
                mesh.append(stepper.t)
                pieces.append(stepper.dense_output())
        self._solution = integrate.OdeSolution(mesh, pieces)
        return np.array(mesh)

    def _disagreement(self) -> float:
        problem = self._problem
        if not len(problem.times):
            return 0.0
        scale = np.abs(problem.states).max(axis=0) + 1e3 * np.asarray(problem.atol) + 1e-300
        return float((np.abs(self.states_at(problem.times) - problem.states) / scale).max())

    def _require_smooth(self, mesh: Array) -> None:
        """Only a step that is shorter than those around it can hold a jump."""
        probe, steps = self._probe, np.abs(np.diff(mesh))
        places = np.flatnonzero(steps < 0.5 * ndimage.maximum_filter1d(steps, 17))

        def sample(times: Array, move: Any) -> Array:
            jets, rate = self.jets_at(times).copy(), self._problem.rate
            if move is not None:
                jets[0], rate = jets[0] + NUDGE * jets[1], move(rate)
            rates = probe(stepping.rates_at, rate, times, probe.variable(jets))
            return np.hstack([*finite(rates)[: probe.order]])

        margins = 1e-9 * np.diff(mesh)[places]  # The interpolant itself may jump between steps.
        left, right = mesh[places] + margins, mesh[places + 1] - margins
        require_no_moving_jump(probe, sample, left, right, self._rtol)


def _one_rate(rate: Any, t: float, y: Array) -> Array:
    result = np.zeros(y.shape, y.dtype)
    result[:] = rate(t, y)
    return result
