"""Values whose derivative is unknown, and is refused only if it turns out to be needed."""

from __future__ import annotations

from typing import Any

import numpy as np

from adcompiler.dynamic.core.ledger import Ledger
from adcompiler.dynamic.modes.forward import ForwardLedger
from adcompiler.dynamic.modes.reverse import ReverseLedger
from adcompiler.errors import CompileError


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
