"""Evaluate a callback with its derivatives along one fixed direction of all that is active.

A mesh that resolves a solution need not resolve its derivatives: a system at rest takes any step.
So meshes are chosen for the *jet*, which is the value with these derivatives. Probes have ledgers
of their own, and only ever decide where the real one evaluates the callback.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from itertools import compress
from typing import Any

import numpy as np

from adcompiler.dynamic.core.ledger import Slot, running
from adcompiler.dynamic.core.programs import Program
from adcompiler.dynamic.modes.forward import ForwardLedger
from adcompiler.errors import UntypableError
from adcompiler.objects.memory import Array
from adcompiler.solvers.core.solving import Solve
from adcompiler.solvers.core.values import with_tangents
from adcompiler.solvers.directions import NUDGE, directions_for

Repeated = Callable[[float, Array], Array]

_HIGHEST_ORDER = 2


class Probe:
    """A jet has ``2 ** order`` rows, as nested forward mode gives them. The first is the value."""

    def __init__(self, solve: Solve, order: int, active: Sequence[Any] | None = None) -> None:
        self._solve, self.order = solve, min(order, _HIGHEST_ORDER)
        self.rows = 2**self.order
        active = solve.active if active is None else active
        self._directions = dict(zip(map(id, active), directions_for(active), strict=True))
        self._ledgers: list[ForwardLedger] = []
        for _ in range(self.order):
            with running(self._innermost()):
                self._ledgers.append(ledger := ForwardLedger(solve.ledger.target))
            for value in active:
                if isinstance(value, np.ndarray):
                    ledger.shadow_of(value)[...] = self._directions[id(value)]
                else:
                    ledger.slots[id(value)] = Slot(value, type(value)(self._directions[id(value)]))

    def _innermost(self) -> ForwardLedger | None:
        return self._ledgers[-1] if self._ledgers else None

    def _parts(self, array: Array) -> list[Array]:
        return with_tangents(array, self._ledgers[::-1])

    def variable(self, jet: Array) -> Array:
        """A new array that has this jet."""
        array = np.empty(jet.shape[1:], jet.dtype)
        for part, row in zip(self._parts(array), jet, strict=True):
            part[...] = row
        return array

    def __call__(self, function: Any, *args: Any) -> Array:
        """The jet of a function that gives a new array."""
        with running(ledger := self._innermost()):
            value = self._solve.follow(function, *args)
        if ledger is not None and ledger.run_state.refusal is not None:
            raise ledger.run_state.refusal
        return np.array(self._parts(value))

    def for_loop(self, function: Any, callback: Any, jet: Array, t: float) -> Repeated:
        """The jet of ``function(callback, t, y)``, given that of ``y``, for many calls.

        If that is one region, its derivative is called directly: a ledger would cost far more.
        """

        def through_ledgers(t: float, jet: Array) -> Array:
            return self(function, callback, t, self.variable(jet))

        through_ledgers(t, jet)
        t, y = -(-t), self.variable(jet)  # noqa: B002
        found = self._solve.region_of(function, callback, t, y)
        if found is None or (direct := self._derivative(found[0].program, found[1])) is None:
            return through_ledgers
        (program, leaves), parts = direct, self._parts(y)
        places = [place for place, leaf in enumerate(leaves) if leaf is t]

        def directly(t: float, jet: Array) -> Array:
            for place in places:
                leaves[place] = t
            for part, row in zip(parts, jet, strict=True):
                part[...] = row
            try:
                return np.array(program.run(*leaves))
            except Exception:  # The region may have assumed too much.
                return through_ledgers(t, jet)

        return directly

    def _derivative(self, program: Program, given: Any) -> tuple[Program, list[Any]] | None:
        """The program whose results are the jet of this one's, with its arguments."""
        if program.has_lists or program.writes or len(program.result_types) != 1:
            return None
        leaves = list(given)
        for ledger in reversed(self._ledgers):
            active = tuple(
                id(ledger.owner(x)) in ledger.shadows
                if type(x) is np.ndarray
                else id(x) in ledger.slots
                for x in leaves
            )
            try:
                derivative = program.derivative(False, active, ())
            except UntypableError:
                return None
            program = derivative.forward
            for leaf in list(compress(leaves, derivative.inputs)):
                kind = program.scalar_classes[len(leaves)]
                leaves.append(ledger.tangent_of(leaf, kind) if kind else ledger.shadow_of(leaf))
        return (program, leaves) if len(program.result_types) == self.rows else None

    @contextmanager
    def nudged(self) -> Iterator[Callable[[Any], Any]]:
        """Move all that is active a little way along the direction."""
        ledger = self._innermost()
        steps = {key: NUDGE * direction for key, direction in self._directions.items()}
        with self._solve.moved(steps, ledger.stand_in if ledger else lambda _, twin: twin) as move:
            yield move


def finite(jet: Array) -> Array:
    """An infinite slope in some direction that nobody asks about must not stop the search."""
    if not np.isfinite(jet[1:]).all():
        jet[1:] = np.nan_to_num(jet[1:], posinf=0.0, neginf=0.0)
    return jet
