"""The ledgers that ``debug_nans`` uses. Each notes which line of dynamic code runs a region."""

from __future__ import annotations

import copy
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any
from weakref import WeakKeyDictionary

from adcompiler.dynamic.core.programs import Derivative, Program
from adcompiler.dynamic.core.refusals import located
from adcompiler.dynamic.modes.forward import ForwardLedger
from adcompiler.dynamic.modes.reverse import ReverseLedger
from adcompiler.errors import Origin
from adcompiler.nans.marks import Check
from adcompiler.nans.watching import Watched, watch_cotangents, watch_tangents

_watched: WeakKeyDictionary[Program, Watched] = WeakKeyDictionary()


def _here() -> Origin | None:
    return located("", "").origin


def _running(program: Program, run: Callable[..., Any]) -> Program:
    twin = copy.copy(program)
    twin.run = run
    return twin


class WatchedForwardLedger(ForwardLedger):
    def adopt(self, value: Any, tangent: Any) -> Any:
        return super().adopt(value, Check(None, reverse=False).value(tangent, _here()))

    def _record(self, program: Program, derivative: Derivative, leaves: Sequence[Any]) -> list[Any]:
        forward = derivative.forward
        if forward not in _watched:
            _watched[forward] = watch_tangents(
                forward.function, slice(len(leaves), None), forward.target
            )
        forward = _running(forward, partial(_watched[forward], _here()))
        return super()._record(program, derivative._replace(forward=forward), leaves)


class WatchedReverseLedger(ReverseLedger):
    """Its sweeps are the ordinary ones, except while it is ``probing``."""

    def __init__(self, target: str) -> None:
        super().__init__(target)
        self._probes: list[bool] = []  # Steps share this, so that none refers to the ledger.

    @contextmanager
    def probing(self) -> Iterator[None]:
        self._probes.append(True)
        try:
            yield
        finally:
            self._probes.clear()

    def adopt_call(
        self, inputs: list[Any], outputs: list[Any], pullback: Callable[[list[Any]], list[Any]]
    ) -> list[Any]:
        probes, caller, check = self._probes, _here(), Check(None, reverse=True)

        def pull(seeds: list[Any]) -> list[Any]:
            return [check.value(term, caller) if probes else term for term in pullback(seeds)]

        return super().adopt_call(inputs, outputs, pull)

    def _record(self, program: Program, derivative: Derivative, leaves: Sequence[Any]) -> list[Any]:
        backward, probes, caller = derivative.backward, self._probes, _here()
        assert backward is not None
        functions = derivative.forward.function, backward.function
        counts = len(leaves), len(program.result_types)

        def run(*args: Any) -> Any:
            if not probes:
                return backward.run(*args)
            if backward not in _watched:
                _watched[backward] = watch_cotangents(*functions, *counts, backward.target)
            return _watched[backward](caller, *args)

        watched = derivative._replace(backward=_running(backward, run))
        return super()._record(program, watched, leaves)
