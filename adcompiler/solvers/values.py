"""Give a number that a solver computed a derivative, or a refusal in place of one."""

from __future__ import annotations

import operator
from collections.abc import Sequence
from typing import Any

import numpy as np

from adcompiler.dynamic.calls import call
from adcompiler.dynamic.core.ledger import Ledger
from adcompiler.dynamic.modes.forward import ForwardLedger
from adcompiler.dynamic.modes.reverse import ReverseLedger
from adcompiler.errors import CompileError
from adcompiler.objects.memory import Array


def pinned(value: Any, source: Any) -> Any:
    """A new copy of ``value``, with the derivatives of ``source``, which has as many elements."""
    box = np.array(value)
    if np.shape(source) != box.shape:
        source = call(np.reshape, source, box.shape)
    call(operator.setitem, box, ..., source)
    np.copyto(box, value)  # Behind the ledger's back, so the derivatives stay.
    if isinstance(value, np.ndarray):
        return box
    number = call(operator.getitem, box, ())
    return number if type(number) is type(value) else call(type(value), number)


def with_tangents(array: Array, ledgers: Sequence[Ledger]) -> list[Array]:
    """The array and all its shadows in nested forward mode. The innermost ledger is first."""
    parts = [array]
    for ledger in ledgers:
        parts += [ledger.shadow_of(part) for part in parts]
    return parts


def withheld(ledger: Ledger, values: list[Any], refusal: CompileError) -> list[Any]:
    """The numbers and arrays, such that a derivative that needs one of them is refused.

    Arrays are marked in place. In forward mode a NaN stands for the unknown tangent.
    """

    def pullback(seeds: list[Any]) -> list[Any]:
        if any(seed is not None and np.any(seed) for seed in seeds):
            raise refusal
        return []

    for level in reversed([*ledger.outwards()]) if values else ():
        if isinstance(level, ReverseLedger):
            values = level.adopt_call([], values, pullback)
        else:
            assert isinstance(level, ForwardLedger)
            values = [level.adopt(value, value * np.nan) for value in values]
            ledger.run_state.deferred = ledger.run_state.deferred or refusal
    return values
