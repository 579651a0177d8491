"""A function with no rule is refused only once its result proves to need a derivative.

So a result that is only compared or printed needs no marker, as in typed code. This is sound for
ufuncs, which keep and write nothing. In forward mode, a NaN stands for the unknown tangent.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from adcompiler.dynamic.calls import Args, Keywords, lookup_rule
from adcompiler.dynamic.core.ledger import Ledger
from adcompiler.dynamic.core.refusals import located
from adcompiler.dynamic.escapes.unruled import explanation
from adcompiler.dynamic.modes.forward import ForwardLedger
from adcompiler.dynamic.modes.reverse import ReverseLedger
from adcompiler.objects.structures import is_float_leaf
from adcompiler.specialize.core.resolution import DECLINED, Step, handles_any
from adcompiler_rules.callbacks import is_from_python


@handles_any(Step.UNRULED_UFUNC)
def _defer(ledger: Ledger, function: Any, args: Args, kwargs: Keywords) -> Any:
    if not (isinstance(function, np.ufunc) and lookup_rule(function) is None) or is_from_python(
        function
    ):
        return DECLINED
    is_numeric = all(is_float_leaf(arg) or isinstance(arg, (int, np.integer)) for arg in args)
    if ledger.outer or kwargs or (len(args), 1) != (function.nin, function.nout) or not is_numeric:
        return DECLINED
    result = function(*args)
    if not (is_float_leaf(result) and any(map(ledger.is_active, args))):
        return result
    refusal = located(*explanation((function, args, kwargs)))
    if isinstance(ledger, ForwardLedger):
        ledger.run_state.deferred = ledger.run_state.deferred or refusal
        return ledger.adopt(result, result * np.nan)

    def pullback(seeds: list[Any]) -> list[Any]:
        if seeds[0] is not None and np.any(seeds[0]):
            raise refusal
        return []

    assert isinstance(ledger, ReverseLedger)
    return ledger.adopt_call([], [result], pullback)[0]
