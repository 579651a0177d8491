"""Refuse a value that depends on where an adaptive solver put its steps.

Without ``t_eval``, ``solve_ivp`` gives the states at the ends of its steps. Those times *drift*
with the parameters, by amounts that say nothing about the solution, and each column is
differentiated at its fixed time. That is right for a value that would stay the same if the times
drifted and took their states along. An integral or an interpolation does, up to its own error. A
mean does not.

So the inner times are made variables, once in ``t`` and once as the places of ``y``. Their two
cotangents must cancel, as far as the curvature of the solution lets them. Forward mode has no
cotangents, so it gets a tape of its own, unless the program cannot even read the times.
"""

from __future__ import annotations

import operator
from itertools import islice, takewhile
from types import FunctionType
from typing import Any

import numpy as np
from scipy import ndimage

from adcompiler.dynamic.calls import call
from adcompiler.dynamic.codegen.versions import original_of
from adcompiler.dynamic.core.ledger import Ledger, Slot, running
from adcompiler.dynamic.core.reach import reachable
from adcompiler.dynamic.core.refusals import dynamic_frames, located
from adcompiler.dynamic.entry import Pullback
from adcompiler.dynamic.modes.reverse import ReverseLedger
from adcompiler.dynamic.modes.unknown import withheld
from adcompiler.errors import CompileError
from adcompiler.frontend.bytecode import nested_code
from adcompiler.objects.libraries import is_library_file
from adcompiler.objects.memory import Array
from adcompiler.objects.structures import float_leaves, map_floats
from adcompiler.solvers.core.values import with_tangents
from adcompiler.solvers.directions import signs
from adcompiler.solvers.odes.trajectories import Trajectory

_NEGLIGIBLE = 0.01  # Beside the derivative at fixed times.
# The shares of the cotangent through the states that may be left, at each time and in their sum.
_MOST_LEFT, _MOST_LEFT_IN_ALL = 0.5, 0.2
_COARSE = 0.1  # A step that strays from its chord by this share of the range is too long.
_NEARBY = 2000  # How many objects are searched for code that reads the times.


def at_chosen_times(
    ledger: Ledger, path: Trajectory, times: Array, sensitivities: Array, longest_step: float
) -> tuple[Array, Array]:
    """The times and a row of states for each, such that a derivative that needs more is refused."""
    refusal = located(
        "this value depends on the steps that solve_ivp chose, which have no derivative",
        "pass t_eval, or use dense_output=True and evaluate sol.sol at times of your own",
    )
    states = path.at(times)
    steps = np.abs(np.diff(times))
    drifts = np.r_[0.0, np.cumsum(steps * (steps < (1 - 1e-9) * longest_step))[:-1], 0.0]
    if not drifts.any():
        return times, states
    tapes = [level for level in ledger.outwards() if isinstance(level, ReverseLedger)]
    if not tapes and not _may_read_times():
        unknown = withheld(ledger, [np.zeros(len(times) - 2)], refusal)[0]
        unknown = call(np.concatenate, (np.zeros(1), unknown, np.zeros(1)))
        return call(operator.add, times, unknown), call(operator.add, states, unknown[:, None])
    tape, *outer = tapes or [_tape_around(ledger)]
    inner = [*takewhile(lambda level: level is not tape, ledger.outwards())]
    check = _Cancellation(path, times, with_tangents(states, inner), drifts, sensitivities, refusal)
    in_t, in_y, offsets = np.zeros_like(times), np.zeros_like(times), np.zeros_like(states)
    variables = [in_t, in_y, *with_tangents(offsets, inner)]
    for level in reversed([tape, *outer]):
        level.adopt_call(
            [np.zeros(1)], variables, check.closely if level is tape else check.roughly
        )
    states = call(operator.add, path.at(call(operator.add, times, in_y)), offsets)
    return call(operator.add, times, in_t), states


class _Cancellation:
    """Pullbacks for the inner times, which only check their cotangents."""

    def __init__(
        self,
        path: Trajectory,
        times: Array,
        jet: list[Array],
        drifts: Array,
        sensitivities: Array,
        refusal: CompileError,
    ) -> None:
        states, self._drifts, self._refusal = jet[0], drifts, refusal
        self._sensitivities = np.abs(np.hstack([sensitivities, *jet[1:]]))
        secants = np.diff(np.hstack(jet), axis=0) / np.diff(times)[:, None]
        self._secants = np.r_[secants[:1], secants], np.r_[secants, secants[-1:]]
        with running(None):
            sags = np.abs(path.at((times[1:] + times[:-1]) / 2) - (states[1:] + states[:-1]) / 2)
        is_coarse = sags > _COARSE * np.hypot(np.ptp(states.real, 0), np.ptp(states.imag, 0))
        is_coarse = ndimage.maximum_filter1d(np.r_[is_coarse, is_coarse[-1:]], 3, axis=0)
        self._is_coarse = np.tile(is_coarse, len(jet))

    def closely(self, seeds: list[Any]) -> list[Any]:
        (in_t, in_y, *_), in_states, drifts = seeds, np.hstack(seeds[2:]), self._drifts
        # Between straight lines, the times act through a secant where the states act through the
        # slope. So the difference between the two secants may be left.
        left, right = ((in_states.conj() * x).real.sum(axis=1) for x in self._secants)
        bends = np.abs(right - left)
        is_fine = (in_t != 0) & ~(self._is_coarse & (in_states != 0)).any(axis=1)
        of_lines = is_fine * bends * (np.abs(in_t + (left + right) / 2) <= 0.55 * bends)
        # Any other rule must cancel most of it, and more as the steps get shorter.
        gross = is_fine * np.maximum(np.abs(left), np.abs(right))
        of_others = np.minimum(_MOST_LEFT * gross, 2 * ndimage.maximum_filter1d(bends, 3))
        each = drifts @ (np.abs(in_t + in_y) - np.maximum(of_lines, of_others))
        in_all = drifts @ np.maximum(of_lines, _MOST_LEFT_IN_ALL * np.abs(in_y))
        return self._require_negligible(max(each, abs(drifts @ (in_t + in_y)) - in_all), seeds)

    def roughly(self, seeds: list[Any]) -> list[Any]:
        """For a tape that follows another's sweep, whose states are not all at hand."""
        excess = np.abs(seeds[0] + seeds[1]) - _MOST_LEFT * np.abs(seeds[1])
        return self._require_negligible(self._drifts @ excess, seeds)

    def _require_negligible(self, excess: Any, seeds: list[Any]) -> list[Any]:
        if excess > _NEGLIGIBLE * np.sum(np.abs(np.hstack(seeds[2:])) * self._sensitivities):
            raise self._refusal
        return [0.0]


def _tape_around(ledger: Ledger) -> ReverseLedger:
    """It follows only what the chosen times reach, and is swept once the call has its value."""
    with running(None):
        tape = ReverseLedger(ledger.target)
    [*ledger.outwards()][-1].enclose_in(tape)

    def audit(value: Any) -> None:
        ports = [
            (
                path,
                tape.shadow_of(x)
                if isinstance(x, np.ndarray)
                else tape.slots.get(id(x)) or Slot(x),
            )
            for path, x in float_leaves(value)
        ]
        with running(None):
            Pullback(tape, [], ports)(map_floats(value, _arbitrary_weights))

    ledger.run_state.audits.append(audit)
    return tape


def _arbitrary_weights(_: Any, leaf: Any) -> Any:
    weights = np.abs(signs(np.shape(leaf))) / (np.abs(leaf).max(initial=0.0) or 1.0)
    return (weights * (1 + 1j if np.iscomplexobj(leaf) else 1))[()]


def _may_read_times() -> bool:
    """Whether running code, or code within its reach, names an attribute or a key ``t``."""
    codes, roots = [], []
    for frame in dynamic_frames():
        codes += [*nested_code(original_of(frame.f_code))]
        roots += [*frame.f_locals.values()]
        roots += [frame.f_globals.get(name) for code in codes for name in code.co_names]
    found = [*islice(reachable(roots), _NEARBY)]
    for function in found:
        if type(function) is FunctionType and not is_library_file(function.__code__.co_filename):
            codes += [*nested_code(original_of(function.__code__))]
    texts = {x for code in codes for x in (*code.co_names, *code.co_consts) if type(x) is str}
    return "t" in texts or len(found) == _NEARBY
