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
from adcompiler.dynamic.modes.unknown import withheld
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
    return withheld(ledger, [result], located(*explanation((function, args, kwargs))))[0]
