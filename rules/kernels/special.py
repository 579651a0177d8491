"""The special functions of common likelihoods."""

import math
from typing import Any

import numpy as np
from scipy import special

from adcompiler_rules.polyfills import Use, polyfill


@polyfill(special.ndtr, use=Use.KERNEL)
def ndtr(x: Any) -> Any:
    return 0.5 * special.erfc(x * -math.sqrt(0.5))


@polyfill(special.xlogy, use=Use.KERNEL)
def xlogy(x: Any, y: Any) -> Any:
    return np.where((x == 0) & (y == y), 0.0, x * np.log(y))[()]


@polyfill(special.xlog1py, use=Use.KERNEL)
def xlog1py(x: Any, y: Any) -> Any:
    return np.where((x == 0) & (y == y), 0.0, x * np.log1p(y))[()]


@polyfill(special.psi, use=Use.KERNEL_IN_LOOP)
def psi(x: Any) -> Any:
    """Ten steps of the recurrence, then the asymptotic series. Near its root that would cancel."""
    if np.ndim(x) or not 0 < x < 1e100 or abs(x - 1.4616) < 0.05:
        return special.psi(x)
    total = np.float64(0.0)
    for k in range(10):
        total += 1 / (x + k)
    y = np.float64(x + 10)
    s = 1 / (y * y)
    tail = 1 / 240 - s * (1 / 132 - s * (691 / 32760 - s / 12))
    return np.log(y) - total - 0.5 / y - s * (1 / 12 - s * (1 / 120 - s * (1 / 252 - s * tail)))
