"""``solve_ivp`` and ``odeint``."""

from __future__ import annotations

import operator
from functools import partial
from types import SimpleNamespace
from typing import Any

import numpy as np
from scipy import integrate

from adcompiler.runtime import dynamic
from adcompiler.runtime.dynamic.calls import at_run_time, call
from adcompiler.runtime.dynamic.memory import Array
from adcompiler.runtime.solvers.implicit import flat
from adcompiler.runtime.solvers.solving import (
    FROM_SOLUTION,
    STOP,
    NoDerivativeError,
    Solve,
    solver,
)
from adcompiler.runtime.solvers.trajectories import Problem, Trajectory, trajectory
from adcompiler.runtime.solvers.values import pinned

_ODEINT_TOLERANCE = 1.49012e-8
_SUCCESS = "Integration successful.", "Nothing was done; the integration time was 0."


def _time_first(function: Any, args: Any, t: float, y: Array) -> Any:
    return np.asarray(function(t, y, *args))


def _state_first(function: Any, args: Any, t: float, y: Array) -> Any:
    return np.asarray(function(y, t, *args))


def _one_column(function: Any, args: Any, t: float, y: Array) -> Any:
    return np.asarray(function(t, y[:, None], *args)).ravel()


def _failed(message: str) -> NoDerivativeError:
    remedy = f"use a stiff method, more steps or a shorter time, {STOP}"
    return NoDerivativeError(f"it did not converge ({message.rstrip('.')})", remedy)


def _start(y0: Any) -> Any:
    return call(np.array, y0, np.complex128) if np.iscomplexobj(y0) else flat(y0)


class FollowedSolution(integrate.OdeSolution):
    """The solver's dense output, with the derivatives of a trajectory."""

    trajectory: Trajectory

    def __call__(self, t: Any) -> Any:
        states = super().__call__(t)
        if not dynamic.is_running():
            return states
        return pinned(states, call(np.transpose, self.trajectory.at(flat(t))))


dynamic.allow_nesting(FollowedSolution.__call__)
at_run_time(FollowedSolution.__call__, reason=FROM_SOLUTION)


@solver(integrate.solve_ivp, spreads_args=True)
def _solve_ivp(solve: Solve, given: SimpleNamespace) -> Any:
    args, options = given.args or (), given.options
    rate = partial(_one_column if given.vectorized else _time_first, given.fun, args)
    result = solve.run(given.fun, lambda: rate(float(given.t_span[0]), np.array(given.y0) * 1.0))
    if result.t_events:
        remedy = "integrate without them, and find the time with brentq on the dense output"
        raise NoDerivativeError("events are not supported", remedy)
    if not result.success or not np.isfinite(result.y).all():
        raise _failed(result.message)
    first, last = (call(float, call(operator.getitem, given.t_span, k)) for k in range(2))
    times = np.array(result.t, float)
    problem = Problem(
        rate,
        _start(given.y0),
        first,
        last,
        is_stiff=bool(result.njev or result.nlu),
        rtol=options.get("rtol", 1e-3),
        atol=options.get("atol", 1e-6),
        longest_step=options.get("max_step", np.inf),
        evaluations=result.nfev,
        times=times,
        states=np.transpose(result.y),
    )
    path = trajectory(solve, problem)
    if given.t_eval is not None:
        times = solve.pinned(times, flat(given.t_eval))
    elif solve.varies(first, last):
        call(operator.setitem, times, 0, first)
        call(operator.setitem, times, -1, last)
    if len(times):
        result.t, result.y = times, solve.pinned(result.y, call(np.transpose, path.at(times)))
        solve.constant(times)
    if result.sol is not None:
        result.sol.__class__, result.sol.trajectory = FollowedSolution, path
        solve.constant(path.mesh, path.pieces)
    return result


@solver(integrate.odeint)
def _odeint(solve: Solve, given: SimpleNamespace) -> Any:
    rate = partial(_time_first if given.tfirst else _state_first, given.func, given.args)

    def sample() -> Any:
        return rate(float(given.t[0]), np.array(given.y0, float, ndmin=1))

    states, report = solve.run(given.func, sample, full_output=True)
    solve.returns((states, report) if given.full_output else states)
    if report["message"] not in _SUCCESS or not np.isfinite(states).all():
        raise _failed(report["message"])
    times = flat(given.t)
    first = call(float, call(operator.getitem, times, 0))
    moved = np.flatnonzero(np.diff(times))[-1:]  # Where a time is repeated, the report is unset.
    problem = Problem(
        rate,
        flat(given.y0),
        first,
        times[-1],
        is_stiff=bool(report["nje"][moved].sum()),
        rtol=_ODEINT_TOLERANCE if given.rtol is None else given.rtol,
        atol=_ODEINT_TOLERANCE if given.atol is None else given.atol,
        longest_step=given.hmax or np.inf,
        evaluations=int(report["nfe"][moved].sum()),
        times=times,
        states=states,
    )
    states = solve.pinned(states, trajectory(solve, problem).at(times))
    return (states, report) if given.full_output else states
