"""``solve_ivp`` and ``odeint``."""

from __future__ import annotations

import operator
from functools import partial
from types import SimpleNamespace
from typing import Any

import numpy as np
from scipy import integrate

from adcompiler import dynamic
from adcompiler.dynamic.calls import at_run_time, call
from adcompiler.dynamic.core.ledger import current
from adcompiler.dynamic.core.refusals import refuse
from adcompiler.objects.memory import Array
from adcompiler.solvers.chosen_times import at_chosen_times
from adcompiler.solvers.implicit import flat, implicit, trust
from adcompiler.solvers.inverses import Residual
from adcompiler.solvers.solving import FROM_SOLUTION, STOP, NoDerivativeError, Solve, solver
from adcompiler.solvers.trajectories import Problem, Trajectory, trajectory
from adcompiler.solvers.values import pinned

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


def _states_at(path: Trajectory, times: Array) -> Any:
    """Derivatives in the times are those of a polynomial, whose last is only roughly right."""
    ledger, degree = current(), path.pieces.shape[1] - 1
    if ledger is not None and sum(x.is_active_here(times) for x in ledger.outwards()) >= degree:
        cause = f"this solution has only {degree - 1} derivatives in its output times"
        refuse(cause, "get the higher ones from the right-hand side")
    return path.at(times)


class FollowedSolution(integrate.OdeSolution):
    """The solver's dense output, with the derivatives of a trajectory."""

    trajectory: Trajectory

    def __call__(self, t: Any) -> Any:
        states = super().__call__(t)
        if not dynamic.is_running():
            return states
        return pinned(states, call(np.transpose, _states_at(self.trajectory, flat(t))))


dynamic.allow_nesting(FollowedSolution.__call__)
at_run_time(FollowedSolution.__call__, reason=FROM_SOLUTION)


def _terminal_event(result: Any, first: float) -> int | None:
    """The index of the event that ended the run, which is the last to have happened."""
    if result.status != 1:
        return None
    return int(np.argmax([np.abs(times - first).max(initial=-1) for times in result.t_events]))


def _event_values(event: Any, args: Any, path: Trajectory, times: Array) -> Any:
    return call(_at_each, event, args, times, _states_at(path, times))


def _at_each(event: Any, args: Any, times: Array, states: Array) -> Array:
    values = np.zeros(len(times))
    for k in range(len(times)):
        values[k : k + 1] = event(float(times[k]), states[k].copy(), *args)
    return values


def _follow_event(solve: Solve, result: Any, k: int, values: Residual, path: Trajectory) -> None:
    """Its times are roots of its function along the trajectory."""
    try:
        times = implicit(solve, values, result.t_events[k], path.mesh, trust(True), is_dense=False)
    except NoDerivativeError:
        cause = f"the function of event {k} grazes zero, or jumps across it"
        raise NoDerivativeError(cause, "give a smooth function that crosses zero") from None
    result.t_events[k], result.y_events[k] = times, solve.pinned(result.y_events[k], path.at(times))


@solver(integrate.solve_ivp, spreads_args=True)
def _solve_ivp(solve: Solve, given: SimpleNamespace) -> Any:
    args, options = given.args or (), given.options
    rate = partial(_one_column if given.vectorized else _time_first, given.fun, args)
    result = solve.run(given.fun, lambda: rate(float(given.t_span[0]), np.array(given.y0) * 1.0))
    if not result.success or not np.isfinite(result.y).all():
        raise _failed(result.message)
    first, last = (call(float, call(operator.getitem, given.t_span, k)) for k in range(2))
    times, stop = np.array(result.t, float), _terminal_event(result, first)
    problem = Problem(
        rate,
        _start(given.y0),
        first,
        last if stop is None else result.t_events[stop][-1],
        is_stiff=bool(result.njev or result.nlu),
        rtol=options.get("rtol", 1e-3),
        atol=options.get("atol", 1e-6),
        longest_step=options.get("max_step", np.inf),
        evaluations=result.nfev,
        times=times,
        states=np.transpose(result.y),
    )
    path, sensitivities_at = trajectory(solve, problem)
    for k, event in enumerate([given.events] if callable(given.events) else given.events or ()):
        if len(result.t_events[k]):
            _follow_event(solve, result, k, partial(_event_values, event, args, path), path)
    if given.t_eval is not None:  # A terminal event may have left some out.
        times = solve.pinned(times, flat(given.t_eval)[: len(times)]) if len(times) else times
        states = _states_at(path, times) if len(times) else None
    else:
        last = last if stop is None else call(operator.getitem, result.t_events[stop], -1)
        if solve.varies(first, last):
            call(operator.setitem, times, 0, first)
            call(operator.setitem, times, -1, last)
        if len(times) > 2 and solve.varies(problem.start, first, rate):
            chosen = sensitivities_at(result.t), problem.longest_step
            times, states = at_chosen_times(solve.ledger, path, times, *chosen)
        else:
            states = path.at(times)
    if len(times):
        result.t, result.y = times, solve.pinned(result.y, call(np.transpose, states))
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
    solve.result = (states, report) if given.full_output else states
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
    states = solve.pinned(states, _states_at(trajectory(solve, problem)[0], times))
    return (states, report) if given.full_output else states
