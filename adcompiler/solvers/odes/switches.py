"""A right-hand side that jumps at a time that moves, as in ``dose if t < stop else 0.0``.

If the rate changes from ``before`` to ``after`` at the time τ, then a later τ leaves more of the
first. So the derivative of the state jumps by ``(before - after) * dτ``. The time is a root of a
*switching function* g, here ``t - stop``, so ``dτ = -dg / g'``, where g' is its slope along the
solution.

The candidates for g are read off the callback's comparisons and roundings. One is taken if, after
a nudge of all that is active, the whole jump is found where that candidate says that it went.
"""

from __future__ import annotations

import math
import operator
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from adcompiler.dynamic.calls import call
from adcompiler.dynamic.core.ledger import Ledger, running
from adcompiler.dynamic.core.programs import Program
from adcompiler.ir import ops
from adcompiler.ir.builder import Builder
from adcompiler.ir.nodes import Block, Function, Var
from adcompiler.ir.types import FLOAT, INT, has_kind
from adcompiler.objects.memory import Array
from adcompiler.solvers.core.jumps import Jumps, refusal_of
from adcompiler.solvers.core.solving import NoDerivativeError
from adcompiler.solvers.directions import NUDGE, direction_for
from adcompiler.solvers.odes.steps.stepping import Steps
from adcompiler.solvers.typed.bindings import Bound
from adcompiler.solvers.typed.callbacks import derivative
from adcompiler.transform import calculus

_GRAZING = 1e-6  # The least ratio of the slopes of g on the two sides.


def _sign(x: Any, *_: Any) -> Any:
    return x


def _from_integer(x: Any) -> Any:
    return x - np.rint(x)


def _from_multiple(x: Any, period: Any) -> Any:
    return _from_integer(x / period)


_COMPARISONS = operator.lt, operator.le, operator.gt, operator.ge
_COMPARISONS += np.less, np.less_equal, np.greater, np.greater_equal  # type: ignore[assignment]
_SWITCHING: dict[Any, Any] = dict.fromkeys(_COMPARISONS, operator.sub)
_SWITCHING |= dict.fromkeys((np.sign, np.heaviside), _sign)
_SWITCHING |= dict.fromkeys((int, math.floor, math.ceil, np.floor, np.ceil), _from_integer)
_SWITCHING |= dict.fromkeys((operator.mod, operator.floordiv, np.mod, np.fmod), _from_multiple)


def _note(found: list[float], switching: Any) -> None:
    for value in np.ravel(np.asarray(switching)):
        found.append(float(value))


def _candidates(rate: Function) -> Function:
    """It gives the values of all the candidates, in the order in which the callback meets them."""
    function, start = rate.clone(), Builder(derivative=True)
    found = start.new_list([FLOAT])
    for block in list(function.body.all_blocks()):
        statements, block.ops = block.ops, []
        for op in statements:
            block.ops.append(op)
            if isinstance(op, ops.Map) and (switching := _SWITCHING.get(op.function)):
                if any(has_kind(x.type, "f") for x in op.args):
                    note = partial(_noting, found, switching, op.args)
                    calculus.inline(Builder(block, op.origin, derivative=True), note)
    function.body.ops[:0], function.body.results = start.block.ops, [found]
    return function


def _noting(found: Var, switching: Any, args: Any, context: Any) -> None:
    context.apply(_note, found, context.apply(switching, *args))


def _candidate(rate: Function) -> Function:
    """It gives just one, whose index is a last parameter."""
    body, index = _candidates(rate).body, Var(INT, "index")
    chosen = Builder(body).get_row(body.results[0], index)
    return Function("switching", Block([*body.params, index], body.ops, [*chosen]))


class Switch(NamedTuple):
    left: float  # The jump is between these times.
    right: float
    state: Array  # At ``left``.
    candidate: int
    response: Array  # The jump of the state's derivative, for each unit of dg.

    def crossed(self, ledger: Ledger, bound: Bound, state: Array) -> Any:
        """The state after it, given that before, with derivatives that the ledger knows."""
        here = call(np.copy, state)
        np.copyto(here, self.state)  # The same path through the callback, with these derivatives.
        (g,) = ledger.run(_program(bound), (self.left, here, *bound.leaves, self.candidate))
        return call(_kicked, state, self.response, g, -(-g))  # noqa: B002


def _kicked(state: Array, response: Array, g: float, held: float) -> Any:
    return state + response * (g - held)


def _program(bound: Bound) -> Program:
    return bound.callback.compiled(_candidate, partial(_candidate, bound.callback.whole), "numpy")


def switches_at(jumps: Jumps, bound: Bound, steps: Steps) -> list[Switch]:
    # ``t > stop`` and ``t >= stop`` are one switch, though there is a float between them.
    ends = steps.mesh[[0, -1]]
    room = 1e-13 * np.abs(jumps.left) * np.sign(ends[1] - ends[0])
    brackets = np.clip([jumps.left - room, jumps.right + room], ends.min(), ends.max())
    with running(None), np.errstate(all="ignore"):
        return [_switch_between(bound, steps, *pair) for pair in brackets.T.tolist()]


def _switch_between(bound: Bound, steps: Steps, left: float, right: float) -> Switch:
    callback, leaves, places = bound.callback, bound.leaves, (0, 1, *bound.places)
    listing = callback.compiled(_candidates, partial(_candidates, callback.whole), "numpy").run
    make = partial(derivative, _program(bound).function, "forward", places)
    slope_of = callback.compiled((_candidate, places), make, "numpy").run
    state, later = np.ascontiguousarray(steps.jets_at(np.array([left, right]))[0])
    before, after = bound.plain(left, state), bound.plain(right, later)
    jump, moved, still = before - after, direction_for(state, seed=1), [0 * x for x in bound.probe]
    pairs = zip(listing(left, state, *leaves)[0], listing(right, later, *leaves)[0], strict=False)
    for candidate in [k for k, (a, b) in enumerate(pairs) if np.sign(a) != np.sign(b)]:
        tangents = [(1.0, x + 0 * state, *still) for x in (before, after)]
        arriving, leaving, nudged = (
            slope_of(*seeds, left, state, *leaves, candidate)[1]
            for seeds in (*tangents, (0.0, moved, *bound.probe))
        )
        if not arriving * leaving > _GRAZING * max(arriving**2, leaving**2):
            raise NoDerivativeError(
                f"its solution grazes or slides along a switch of its callback at {left:.6g}",
                "smooth the switch, or end the solve there with an event",
            )
        delay, rate = -NUDGE * nudged / arriving, bound.nudged().plain
        margin = math.copysign(1e-2 * abs(delay) + 2 * abs(right - left), right - left)
        first, second = (
            rate(left + wait, state + wait * before + NUDGE * moved)
            for wait in (delay - margin, delay + margin)
        )
        drift = 1e-6 * np.maximum(np.abs(before), np.abs(after)).max()
        if (np.abs(first - second - jump) <= 1e-2 * np.abs(jump) + drift).all():
            return Switch(left, right, state, candidate, -jump / arriving + 0 * state)
    raise refusal_of(left, 1)
