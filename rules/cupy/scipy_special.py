"""Special functions that CuPy lacks, and that the slopes of its own functions need."""

from typing import Any

import numpy as np
from scipy import special

from adcompiler_rules.helpers import where
from adcompiler_rules.polyfills import Use, polyfill
from adcompiler_rules.primitives import unsupported
from adcompiler_rules.scipy.support import double

# Eleven bring any two floats within a factor of two, and each after that gains four bits.
DUPLICATIONS = 26
SERIES_TERMS = 12


@polyfill(special.elliprd, use=Use.DEVICE)
def elliprd(x: Any, y: Any, z: Any) -> Any:
    """By Carlson's duplication theorem, until the arguments are too near to tell apart."""
    dtype, zero = np.result_type(x, y, z), double(np.zeros_like(x + y + z))[()]
    if dtype.kind != "f":
        unsupported("the arguments are not real")
    a, b, c, total, weight = zero + x, zero + y, zero + z, zero, 1.0
    for _ in range(DUPLICATIONS):
        shift = np.sqrt(a) * np.sqrt(b) + np.sqrt(c) * (np.sqrt(a) + np.sqrt(b))
        total = total + 3 * weight / (np.sqrt(c) * (c + shift))
        a, b, c, weight = (a + shift) / 4, (b + shift) / 4, (c + shift) / 4, weight / 4
    total = total + weight * ((a + b + 3 * c) / 5) ** -1.5
    return where((x == 0) & (y == 0), np.inf, total).astype(dtype)


@polyfill(special.eval_hermitenorm, use=Use.DEVICE)
def eval_hermitenorm(n: Any, x: Any) -> Any:
    if np.ndim(n) != 0:
        unsupported("the degree is an array")
    below, value = np.zeros_like(x * 1.0), np.ones_like(x * 1.0)
    for k in range(int(n)):
        below, value = value, x * value - k * below
    return value * (1.0 if n >= 0 else np.nan)


@polyfill(special.eval_gegenbauer, use=Use.DEVICE)
def eval_gegenbauer(n: Any, alpha: Any, x: Any) -> Any:
    """Only those of order 3/2, which are the slopes of Legendre's functions."""
    if alpha != 1.5:
        unsupported("the order is not 3/2")
    inside = -special.lpmv(1, n + 1, x) / np.sqrt((1 - x) * (1 + x))
    return where(np.abs(x) == 1, x**n * (n + 1) * (n + 2) / 2, inside)


@polyfill(special.hyp2f1, use=Use.DEVICE_SLOPE)
def hyp2f1_near_zero(a: Any, b: Any, c: Any, z: Any) -> Any:
    """By its series, which the slope of ``lpmv`` uses only where that converges at once."""
    term = total = 1.0 + 0.0 * (a + b + c + z)
    for k in range(SERIES_TERMS):
        term = term * (a + k) * (b + k) * z / ((c + k) * (k + 1))
        total = total + term
    return total


polyfill(special.ellipe, use=Use.DEVICE)(lambda m: special.ellipeinc(np.pi / 2, m))
polyfill(special.zeta, use=Use.DEVICE)(lambda x, q=None: special.zetac(x) + 1)
