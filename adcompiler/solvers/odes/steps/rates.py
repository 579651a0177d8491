"""The right-hand side of an initial value problem, with its derivatives, at many points at once.

Everything here is constant, and serves only to choose a mesh and to factorize. A callback that has
a typed form runs as compiled derivatives. Any other, or one that needs higher derivatives, is
followed by the ledgers of a probe.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from functools import partial
from typing import Any

import numpy as np

from adcompiler.compiling import cached_property
from adcompiler.dynamic.core.ledger import running
from adcompiler.objects.memory import Array
from adcompiler.solvers.core.probes import Probe, finite
from adcompiler.solvers.core.solving import Solve
from adcompiler.solvers.odes.steps import stepping
from adcompiler.solvers.odes.steps.stage_systems import Jacobians
from adcompiler.solvers.typed.bindings import Bound


class Rates(ABC):
    order: int  # Of the derivatives in a jet, which has ``2 ** order`` rows.
    may_jump: bool  # At a time that depends on the state or on an active value.
    is_native = False  # Whether the loops around it are.
    jacobians: Jacobians
    plain: Callable[[float, Array], Any]

    @abstractmethod
    def jets(self, times: Array, jets: Array, move: Any = None) -> Array:
        """By row, point and state. ``move`` comes from ``nudged``."""

    @abstractmethod
    def products(self, times: Array, states: Array, columns: Array) -> Array:
        """The Jacobian in the state at each point, times a matrix."""

    @abstractmethod
    def stepper(self, t: float, jet: Array) -> Callable[..., Any]:
        """``adaptive_steps`` for jets like this one."""

    @abstractmethod
    def nudged(self) -> AbstractContextManager[Any]:
        """Move all that is active a little way along the probing direction."""


class CompiledRates(Rates):
    order = 1

    def __init__(self, bound: Bound, size: int) -> None:
        self._bound, self.plain, callback = bound, bound.plain, bound.callback
        self.is_native = bound.target == "numba" and not callback.program.calls_rules
        self.may_jump = callback.may_jump((1, *bound.places))
        self.jacobians = callback.kept.get(size) or callback.kept.setdefault(size, Jacobians(size))

    def jets(self, times: Array, jets: Array, move: Any = None) -> Array:
        values, tangents = (move or self._bound).probed((times, jets[0].T), jets[1].T)
        return finite(np.array([values.T, tangents.T]))

    def products(self, times: Array, states: Array, columns: Array) -> Array:
        bound, count = self._bound, columns.shape[1]
        seeds = np.empty((len(columns), len(times), count))
        seeds[...] = columns[:, None]
        found = bound.constant().pushed((times, states.T), [seeds], count)[1]
        return np.asarray(found.swapaxes(0, 1))

    def stepper(self, t: float, jet: Array) -> Callable[..., Any]:
        bound = self._bound
        run = partial(bound.callback.in_loop, _steps_of_jet, "forward", (1, *bound.places))
        return lambda *args: run(bound.target, *args, *bound.probe, *bound.leaves)

    @contextmanager
    def nudged(self) -> Iterator[Any]:
        yield self._bound.nudged()


def _steps_of_jet(jvp: Any, *args: Any) -> Any:
    def rate(t: float, jet: Array) -> Array:
        value, tangent = jvp(jet[size:], t, jet[:size])
        if not tangent @ tangent < np.inf:  # As in ``finite``.
            return np.concatenate((value, np.where(np.abs(tangent) < np.inf, tangent, 0.0)))
        return np.concatenate((value, tangent))

    size = len(args[0]) // 2
    return stepping.adaptive_steps(rate, *args)


class FollowedRates(Rates):
    may_jump = True

    def __init__(self, solve: Solve, rate: Any, size: int) -> None:
        self._solve, self.plain, self._probe = solve, rate, Probe(solve, solve.order)
        self.order, self.jacobians = self._probe.order, Jacobians(size)

    def jets(self, times: Array, jets: Array, move: Any = None) -> Array:
        probe, rate = self._probe, move(self.plain) if move else self.plain
        return finite(probe(stepping.rates_at, rate, times, probe.variable(jets)))

    @cached_property
    def _in_the_state(self) -> Probe:
        with running(None):
            return Probe(self._solve, 1, active=())

    def products(self, times: Array, states: Array, columns: Array) -> Array:
        probe = self._in_the_state
        jets = (np.array(np.broadcast_arrays(states, column)) for column in columns.T)
        found = [probe(stepping.rates_at, self.plain, times, probe.variable(x))[1] for x in jets]
        return np.stack(found, axis=-1)

    def stepper(self, t: float, jet: Array) -> Callable[..., Any]:
        rates = self._probe.for_loop(one_rate, self.plain, jet, t)
        return partial(
            stepping.adaptive_steps,
            lambda t, flat: finite(rates(t, flat.reshape(jet.shape))).ravel(),
        )

    def nudged(self) -> AbstractContextManager[Any]:
        return self._probe.nudged()


def one_rate(rate: Any, t: float, y: Array) -> Array:
    result = np.zeros(y.shape, y.dtype)
    result[:] = rate(t, y)
    return result
