"""``np.polynomial``: typed forms of the few functions whose own Python has none."""

from typing import Any

import numpy as np
from numpy.polynomial import chebyshev, hermite, hermite_e, laguerre, legendre, polyutils

from adcompiler_rules.helpers import as_array, as_inexact, as_operand
from adcompiler_rules.polyfills import polyfill
from adcompiler_rules.primitives import unsupported
from adcompiler_rules.registry import composite, constant


def by_recurrence(rise: Any, fall: Any) -> Any:
    """Clenshaw's sum over a basis with ``P[k + 1] = rise(k, x) * P[k] - fall(k) * P[k - 1]``."""

    def evaluate(x: Any, c: Any, tensor: bool = True) -> Any:
        x, c = as_operand(x), as_inexact(np.atleast_1d(as_array(c)))
        if tensor and isinstance(x, np.ndarray):
            c = c[(..., *(None,) * x.ndim)]
        total = c[-1] + 0 * x
        later = 0 * total
        for k in range(len(c) - 2, -1, -1):
            total, later = c[k] + rise(k, x) * total - fall(k + 1) * later, total
        return total

    return evaluate


composite(chebyshev.chebval)(by_recurrence(lambda k, x: min(k + 1.0, 2.0) * x, lambda k: 1))
composite(hermite.hermval)(by_recurrence(lambda k, x: 2 * x, lambda k: 2 * k))
composite(hermite_e.hermeval)(by_recurrence(lambda k, x: x, lambda k: k))
composite(legendre.legval)(
    by_recurrence(lambda k, x: (2 * k + 1) / (k + 1) * x, lambda k: k / (k + 1))
)
composite(laguerre.lagval)(
    by_recurrence(lambda k, x: (2.0 * k + 1 - x) / (k + 1.0), lambda k: k / (k + 1))
)

constant(chebyshev.chebgauss, hermite.hermgauss, hermite_e.hermegauss)
constant(laguerre.laggauss, legendre.leggauss)


def as_integer(x: Any, desc: str) -> int:
    if not isinstance(x, (int, np.integer)):
        unsupported(f"{desc} is not an integer")
    return int(x)


if hasattr(polyutils, "_as_int"):
    composite(polyutils._as_int)(as_integer)


@polyfill(polyutils.mapdomain)
def mapdomain(x: Any, old: Any, new: Any) -> Any:
    """NumPy would wrap a series in an array of objects."""
    offset, scale = polyutils.mapparms(old, new)
    return offset + scale * (x if hasattr(x, "coef") else as_operand(x))
