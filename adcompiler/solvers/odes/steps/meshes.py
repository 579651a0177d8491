"""Choose steps that resolve a solution together with its derivatives.

The solver's own steps do not: a system at rest takes any step, however its sensitivities move. So
the error is controlled for a *jet*, the solution with its derivatives in one arbitrary direction.

A stiff system takes collocation. Any other takes explicit steps, unless it is small and those would
run in Python. Each is the other's way out: Newton's method may not converge, and a solver that
starts at rest may not have noticed that the system is stiff.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np
from scipy import integrate

from adcompiler.dynamic.rollback.muting import muted
from adcompiler.objects.memory import Array
from adcompiler.solvers.core.jumps import Jumps, moving_jumps, rough_cells
from adcompiler.solvers.core.solving import NoDerivativeError
from adcompiler.solvers.directions import NUDGE, direction_for
from adcompiler.solvers.odes.problems import Problem, Trail
from adcompiler.solvers.odes.steps.collocation import Collocation, collocated
from adcompiler.solvers.odes.steps.rates import CompiledRates, Rates
from adcompiler.solvers.odes.steps.stepping import Steps, stepped

_SMALL, _SMALL_IF_BANDED, _NARROW = 24, 64, 2  # In states, and in diagonals on each side.
_TIGHTEN = "tighten rtol and atol, limit the step, or integrate over a shorter time"


def resolved(problem: Problem, rates: Rates, start_varies: bool) -> Steps:
    start = np.zeros((2**rates.order, len(problem.start)), problem.start.dtype)
    start[0] = problem.start
    if start_varies:
        start[2 ** np.arange(rates.order)] = direction_for(problem.start, seed=1)
    found = None
    for steps in filter(None, _attempts(problem, rates, start)):
        distance, is_second = _distance(problem, steps), found is not None
        found = steps
        # Our steps may have missed a pulse. If other steps do no better, the solver is rough.
        if distance < 0.3 and (is_second or _may_be_rough(problem, steps, distance)):
            return steps
        if is_second:
            break
    if found is None:
        raise NoDerivativeError("its sensitivities could not be integrated", _TIGHTEN)
    raise NoDerivativeError("its solution is far from the true one", _TIGHTEN)


def _may_be_rough(problem: Problem, steps: Steps, distance: float) -> bool:
    """Collocation starts from the solver's own steps, so it sees all that the solver did."""
    return isinstance(steps, Collocation) or distance <= 100 * np.max(problem.rtol) + 1e-3


def _is_small(problem: Problem, rates: Rates) -> bool:
    """Whether factorizing costs less than explicit steps do."""
    size = len(problem.start)
    if rates.is_native or size <= _SMALL:
        return not rates.is_native
    if size > _SMALL_IF_BANDED or not (isinstance(rates, CompiledRates) and len(problem.times)):
        return False
    pattern, _ = rates.jacobians.at(rates.products, problem.times[-1:], problem.states[-1:])
    return not pattern.is_dense and pattern.band[1] <= _NARROW


def _attempts(problem: Problem, rates: Rates, start: Array) -> Iterator[Steps | None]:
    is_real = start.dtype.kind == "f"
    prefers_collocation = is_real and (problem.is_stiff or _is_small(problem, rates))
    if prefers_collocation:
        yield _by_collocation(problem, rates, start)
    budget = 50 * problem.evaluations + 20_000 if is_real else np.inf
    advance, longest = rates.stepper(problem.first, start), problem.longest_step
    if steps := stepped(problem, advance, start, longest, budget):
        yield steps
        count = max(problem.evaluations / 4, len(problem.times))
        longest = min(longest, abs(problem.last - problem.first) / count)
        yield stepped(problem, advance, start, longest, np.inf)
    elif is_real and not prefers_collocation:
        yield _by_collocation(problem, rates, start)


def _by_collocation(problem: Problem, rates: Rates, start: Array) -> Steps | None:
    """Where a solution turns sharply, a rough one is too far away for Newton's method."""
    if len(problem.trail.times) and (steps := collocated(problem, problem.trail, rates, start)):
        return steps
    span, trail = [problem.first, problem.last], Trail(problem.first, problem.last)
    rtol, longest = (
        max(1e-4 * problem.tolerance, 1e-13),
        np.nan_to_num(problem.longest_step, posinf=0),
    )
    options = {"rtol": rtol, "atol": 1e-4 * np.asarray(problem.atol), "hmax": longest}
    options |= {"tcrit": span[1:], "mxstep": 50 * problem.evaluations + 20_000, "tfirst": True}
    with muted():
        integrate.odeint(trail.recording(rates.plain), problem.start, span, **options)
    return collocated(problem, trail, rates, start)


def _distance(problem: Problem, steps: Steps) -> float:
    """From the solver's solution, beside the size of each state."""
    if not len(problem.times):
        return 0.0
    sizes = np.abs(np.concatenate([problem.states, steps.pieces[0, :, 0]])).max(axis=0)
    scale = sizes + 1e3 * np.asarray(problem.atol) + 1e-300
    return float((np.abs(steps.jets_at(problem.times)[0] - problem.states) / scale).max())


def jumps_along(steps: Steps, rates: Rates, tolerance: float) -> Jumps | None:
    """Those of the right-hand side whose times move with what is differentiated."""
    if not rates.may_jump:
        return None

    def sample(times: Array, move: Any) -> Array:
        jets = steps.jets_at(times)
        if move is not None:
            jets[0] += NUDGE * jets[1]
        return np.hstack([*rates.jets(times, jets, move)[: rates.order]])

    left, right = steps.mesh[:-1], steps.mesh[1:]
    if isinstance(rates, CompiledRates):  # Else so many points would cost more than all the rest.
        left, right = rough_cells(sample, steps.mesh, tolerance)
    return moving_jumps(rates.nudged, sample, left, right, tolerance)
