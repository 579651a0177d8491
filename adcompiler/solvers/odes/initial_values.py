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
from adcompiler.solvers.core.solving import FROM_SOLUTION, NoDerivativeError, Solve, solver
from adcompiler.solvers.core.values import pinned
from adcompiler.solvers.odes import problems, typed
from adcompiler.solvers.odes.chosen_times import at_chosen_times
from adcompiler.solvers.odes.problems import Trail
from adcompiler.solvers.odes.trajectories import Trajectory, trajectory
from adcompiler.solvers.roots.implicit import flat, implicit, trust
from adcompiler.solvers.roots.inverses import Residual


def _time_first(function: Any, args: Any, t: float, y: Array) -> Any:
    return np.asarray(function(t, y, *args))


def _state_first(function: Any, args: Any, t: float, y: Array) -> Any:
    return np.asarray(function(y, t, *args))


def _one_column(function: Any, args: Any, t: float, y: Array) -> Any:
    return np.asarray(function(t, y[:, None], *args)).ravel()


def _start(y0: Any) -> Any:
    return call(np.array, y0, np.complex128) if np.iscomplexobj(y0) else flat(y0)


def _states_at(path: Trajectory, times: Array) -> Any:
    ledger, most = current(), path.most_derivatives
    if ledger is not None and sum(x.is_active_here(times) for x in ledger.outwards()) > most:
        cause = f"this solution has only {most} derivatives in its output times"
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


@solver(integrate.solve_ivp, spreads_args=True, typed=typed.solve_ivp)
def _solve_ivp(solve: Solve, given: SimpleNamespace) -> Any:
    args, options = given.args or (), given.options
    rate = partial(_one_column if given.vectorized else _time_first, given.fun, args)
    span = [call(float, call(operator.getitem, given.t_span, k)) for k in range(2)]
    (first, last), trail = span, Trail(span[0], span[1], given.method)

    def sample() -> Any:
        return rate(float(given.t_span[0]), np.array(given.y0) * 1.0)

    result = solve.run(given.fun, sample, fun=trail.recording(given.fun))
    if (stop := problems.terminal_event(result, first)) is not None:
        span[1] = result.t_events[stop][-1]
    problem, start = problems.of_solve_ivp(result, given.y0, span, options, trail), _start(given.y0)
    if (
        given.dense_output
        or any(map(len, result.t_events or ()))
        or solve.varies(given.t_eval, last)
    ):
        problem.resolve_slopes()
    path, times = trajectory(solve, problem, rate, start, first), problem.times.copy()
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
        if len(times) > 2 and solve.varies(start, first, rate):
            chosen = path.steps.jets_at(result.t)[1], problem.longest_step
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


@solver(integrate.odeint, typed=typed.odeint)
def _odeint(solve: Solve, given: SimpleNamespace) -> Any:
    rate = partial(_time_first if given.tfirst else _state_first, given.func, given.args)

    def sample() -> Any:
        return rate(float(given.t[0]), np.array(given.y0, float, ndmin=1))

    times = flat(given.t)
    trail = Trail(times[0], times[-1])
    recording = trail.recording(given.func, given.tfirst)
    states, report = solve.run(given.func, sample, func=recording, full_output=True)
    solve.result = (states, report) if given.full_output else states
    problem = problems.of_odeint(states, report, times, vars(given), trail)
    first = call(float, call(operator.getitem, times, 0))
    if solve.varies(times):
        problem.resolve_slopes()
    path = trajectory(solve, problem, rate, flat(given.y0), first)
    states = solve.pinned(states, _states_at(path, times))
    return (states, report) if given.full_output else states
