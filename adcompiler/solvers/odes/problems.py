"""An initial value problem, with what SciPy's solver found out about it."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from adcompiler.objects.memory import Array
from adcompiler.solvers.core.solving import STOP, NoDerivativeError

_ODEINT_TOLERANCE = 1.49012e-8
_SUCCESS = "Integration successful.", "Nothing was done; the integration time was 0."
_TIGHTEST, _LOOSEST = 1e-11, 1e-4


class Trail:
    """The points at which a solver evaluated the right-hand side, less those of rejected steps.

    They lie along its solution, and crowd where that is hard. So they give a mesh and a first guess
    for the derivative, at almost no cost and for any method.
    """

    def __init__(self, first: float, last: float, method: Any = "LSODA") -> None:
        # A multistep method leaves a point for each step, and any other one for each stage.
        self.points_per_node = 1 if method in ("LSODA", "BDF") else 2
        self.sign = -1.0 if last < first else 1.0
        self._times: list[float] = [-np.inf]
        self._states: list[Array] = []

    def recording(self, function: Callable[..., Any], time_first: bool = True) -> Any:
        times, states, sign = self._times, self._states, self.sign

        def recorded(first: Any, second: Any, *args: Any) -> Any:
            t, y = (first, second) if time_first else (second, first)
            while times[-1] >= sign * t and states:
                del times[-1], states[-1]
            times.append(sign * t)
            states.append(y.copy() if y.ndim == 1 else y[:, 0].copy())
            return function(first, second, *args)

        return recorded

    @property
    def times(self) -> Array:
        return np.multiply(self.sign, self._times[1:])

    def near(self, times: Array) -> Array:
        """A rough state for each time, from the cubic through the four nearest points."""
        known, states = np.array(self._times[1:]), np.array(self._states)
        # The end of a step may have been computed in two ways.
        is_apart = np.append(known[1:] - known[:-1] > 1e-14 * np.abs(known[1:]), True)
        known, states = known[is_apart], states[is_apart]
        count, times = min(4, len(known)), self.sign * times
        firsts = np.minimum(np.maximum(known.searchsorted(times) - 2, 0), len(known) - count)
        places = firsts + np.arange(count)[:, None]
        nodes, values = known[places][..., None], states[places]
        low, high, offsets = values.min(axis=0), values.max(axis=0), times[:, None] - nodes
        for gap in range(1, count):  # Neville's algorithm.
            values = offsets[:-gap] * values[1:] - offsets[gap:] * values[:-1]
            values /= nodes[gap:] - nodes[:-gap]
        margin = 0.1 * (high - low)  # Uneven steps can make a cubic overshoot.
        return np.asarray(np.minimum(np.maximum(values[0], low - margin), high + margin))


@dataclass
class Problem:
    start: Array
    first: float
    last: float
    is_stiff: bool
    rtol: Any
    atol: Any
    longest_step: float
    evaluations: int  # How many the solver took.
    trail: Trail
    # What it found, as a row for each time.
    times: Array
    states: Array

    def __post_init__(self) -> None:
        if self.last == self.first:  # The times may still move.
            self.last += 1e-6 * max(abs(self.first), 1.0)
        self.tolerance = min(max(float(np.asarray(self.rtol).min()), _TIGHTEST), _LOOSEST)

    def between(self, first: float, last: float, start: Array) -> Problem:
        inside = (self.times - first) * (last - self.times) > 0
        part = replace(self, start=start, first=first, last=last)
        part.times, part.states = self.times[inside], self.states[inside]
        part.tolerance = self.tolerance
        return part

    def resolve_slopes(self) -> None:
        """Derivatives in time are those of a polynomial, which loses about two digits in each."""
        self.tolerance = max(1e-2 * self.tolerance, _TIGHTEST)


def _failed(message: str) -> NoDerivativeError:
    remedy = f"use a stiff method, more steps or a shorter time, {STOP}"
    return NoDerivativeError(f"it did not converge ({message.rstrip('.')})", remedy)


def terminal_event(result: Any, first: float) -> int | None:
    """The index of the event that ended the run, which is the last to have happened."""
    if result.status != 1:
        return None
    return int(np.argmax([np.abs(times - first).max(initial=-1) for times in result.t_events]))


def of_solve_ivp(result: Any, start: Any, span: Any, options: Any, trail: Trail) -> Problem:
    if not result.success or not np.isfinite(result.y).all():
        raise _failed(result.message)
    first, last = np.array(span, float).tolist()
    return Problem(
        np.array(start, complex if np.iscomplexobj(start) else float),
        first,
        last,
        is_stiff=bool(result.njev or result.nlu),
        rtol=options.get("rtol", 1e-3),
        atol=options.get("atol", 1e-6),
        longest_step=options.get("max_step", np.inf),
        evaluations=result.nfev,
        trail=trail,
        times=np.array(result.t, float),
        states=np.transpose(result.y),
    )


def of_odeint(states: Array, report: Any, times: Any, options: Any, trail: Trail) -> Problem:
    if report["message"] not in _SUCCESS or not np.isfinite(states).all():
        raise _failed(report["message"])
    times = np.array(times, float)
    moved = (times[1:] != times[:-1]).nonzero()[0][-1:]  # At a repeated time the report is unset.
    rtol, atol = options.get("rtol"), options.get("atol")
    return Problem(
        states[0].copy(),
        float(times[0]),
        float(times[-1]),
        is_stiff=bool(report["nje"][moved].sum()),
        rtol=_ODEINT_TOLERANCE if rtol is None else rtol,
        atol=_ODEINT_TOLERANCE if atol is None else atol,
        longest_step=options.get("hmax") or np.inf,
        evaluations=int(report["nfe"][moved].sum()),
        trail=trail,
        times=times,
        states=states,
    )
