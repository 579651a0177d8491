"""``numpy.emath``, whose functions turn complex outside the real domain.

A result's dtype then depends on the values. Typed code assumes that real operands stay inside.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from adcompiler_rules.polyfills import Use, assume, polyfill


def _extend(function: Callable[[Any], Any], low: float, high: float) -> None:
    @polyfill(getattr(np.emath, function.__name__), use=Use.TYPED)
    def within_domain(x: Any) -> Any:
        x = np.asarray(x)
        if not np.iscomplexobj(x):
            assume(not np.any((x < low) | (x > high)), "a real operand has a real result")
        return function(x)


_function: Any
for _function in np.sqrt, np.log, np.log2, np.log10:
    _extend(_function, 0.0, np.inf)
for _function in np.arcsin, np.arccos, np.arctanh:
    _extend(_function, -1.0, 1.0)
