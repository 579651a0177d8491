"""Elementary functions without calls or branches, so that the loops that use them vectorise.

Each is copied into the modules that need it. docs/reference/numba.md states their accuracy.
"""

import math
from typing import Any

import numpy as np

from adcompiler.targets.native.routines import inlined

LARGEST_ANGLE = 2.0**28  # for sin and cos, whose callers must check it


@inlined("contract")
def exp_parts(x: float) -> tuple[Any, float]:
    """k and e, such that exp(x) = 2 ** k * (1 + e). Here and in log, log(2) is split in two."""
    shifted = x * 1.4426950408889634 + 6755399441055744.0  # Its low bits are round(x / log(2)).
    k = shifted - 6755399441055744.0
    r = x - k * 0.6931471803691238 - k * 1.9082149292705877e-10
    s = r * r
    low = 1 / 2 + r * (1 / 6) + s * (1 / 24 + r * (1 / 120) + s * (1 / 720 + r * (1 / 5040)))
    high = 1 / 479001600 + r * (1 / 6227020800)
    high = 1 / 40320 + r * (1 / 362880) + s * (1 / 3628800 + r * (1 / 39916800) + s * high)
    exponent = np.float64(shifted).view(np.int64) - 0x4338000000000000
    return exponent, r + s * (low + s * s * s * high)


@inlined()
def two_to(k: int) -> Any:
    return np.int64((k + 1023) << 52).view(np.float64)


@inlined("contract")
def exp(x: float) -> float:
    k, e = exp_parts(min(x, 710.0) if x > -746.0 else -746.0)
    return (1 + e) * two_to(k >> 1) * two_to(k - (k >> 1)) if x == x else x


@inlined("contract")
def tanh(x: float) -> float:
    k, e = exp_parts(2 * abs(x) if abs(x) < 20.0 else 40.0)
    grown = two_to(k) * e + (two_to(k) - 1)
    return math.copysign(grown / (grown + 2), x) if x == x else x


@inlined()
def tanh_slope(x: float, y: float) -> float:
    """1 - y * y, where 1 - |y| is exp(-2 |x|) (1 + |y|)."""
    decayed: float = exp(-2 * abs(x))
    return decayed * (1 + abs(y)) * (1 + abs(y))


@inlined("contract")
def log(x: float) -> float:
    tiny = x < 2.2250738585072014e-308
    # Split x as 2 ** k * (1 + f) with 1 + f near 1. The constant holds the bits of sqrt(1 / 2).
    bits = np.float64(abs(x) * (2.0**54 if tiny else 1.0)).view(np.int64) - 0x3FE6A09E667F3BCD
    k = (bits >> 52) - (54 if tiny else 0)
    f = np.int64((bits & 0xFFFFFFFFFFFFF) + 0x3FE6A09E667F3BCD).view(np.float64) - 1
    r = f / (f + 2)
    s = r * r
    high = 2 / 13 + s * (2 / 15 + s * (2 / 17 + s * (2 / 19 + s * (2 / 21))))
    series = s * (2 / 3 + s * (2 / 5 + s * (2 / 7 + s * (2 / 9 + s * (2 / 11 + s * high)))))
    result = k * 0.6931471803691238 + (f - (r * (f - series) - k * 1.9082149292705877e-10))
    special = -np.inf if x == 0 else x if x > 0 else np.nan
    return result if (x > 0) & (x < np.inf) else special


@inlined("contract")
def expm1(x: float) -> float:
    k, e = exp_parts(min(x, 710.0) if x > -40.0 else -40.0)
    half = two_to(k - 1)  # 2 ** k itself may overflow where the result does not.
    return 2 * (half * e + (half - 0.5)) if abs(x) > 1e-17 else x


@inlined()
def log1p(x: float) -> float:
    rounded = 1 + x
    correction = (x - (rounded - 1)) / rounded if (rounded > 0) & (rounded < np.inf) else 0.0
    return log(rounded) + correction if rounded != 1 else x


@inlined()
def logaddexp(a: float, b: float) -> float:
    correction: float = log1p(exp(-abs(a - b)) if a != b else 1.0)
    return max(a, b) + correction


@inlined()
def expit(x: float) -> float:
    decayed: float = exp(-x)
    return 1 / (1 + decayed)


@inlined("contract")
def turned_sine(x: float, quarters: int) -> float:
    """sin(x + quarters * pi / 2). The first three pieces of pi / 2 have exact products with k."""
    shifted = x * 0.6366197723675814 + 6755399441055744.0
    k = shifted - 6755399441055744.0
    r = x - k * 1.5707963109016418 - k * 1.5893254712295857e-08
    r = r - k * 6.123233932053594e-17 - k * 6.36831716351095e-25
    s = r * r
    q = s * s
    high = 1 / 6227020800 - s * (1 / 1307674368000 - s * (1 / 355687428096000))
    odd = s * (1 / 120) - 1 / 6 + q * (s * (1 / 362880) - 1 / 5040 + q * (s * high - 1 / 39916800))
    high = 1 / 479001600 - s * (1 / 87178291200 - s * (1 / 20922789888000))
    even = 1 / 24 - s * (1 / 720) + q * (1 / 40320 - s * (1 / 3628800) + q * high)
    quadrant = np.float64(shifted).view(np.int64) + quarters
    size = 1 - (0.5 * s - q * even) if quadrant & 1 else r + r * s * odd
    return -size if quadrant & 2 else size


@inlined()
def sin(x: float) -> float:
    return turned_sine(x, 0) if x != 0 else x


@inlined()
def cos(x: float) -> Any:
    return turned_sine(x, 1)


@inlined("contract")
def erfc(x: float) -> float:
    """The polynomial is a Chebyshev fit of (1 + 2a) exp(a ** 2) erfc(a), for a in [0, 27.5]."""
    a = min(abs(x), 27.5)
    t = (a - 4) / (a + 4)
    s = t * t
    even = 3.103102566197293e-07 + s * (5.845493461944841e-08 - s * 9.297814102078907e-09)
    even = -7.57774311953688e-04 + s * (
        1.5062572040252812e-04 + s * (-1.1232269801279568e-05 + s * even)
    )
    even = -0.10103906603558883 + s * (
        -0.06633036582719405 + s * (-0.016197733896081708 + s * even)
    )
    even = 1.2329951186255526 + s * (0.015379652102606335 + s * even)
    odd = -8.189831956867985e-07 + s * (1.0181275012136232e-07 - s * 8.85115922344989e-09)
    odd = -1.9925661348791846e-04 + s * (
        -2.4398824898573882e-05 + s * (5.707145040289054e-06 + s * odd)
    )
    odd = 0.09373283499780011 + s * (0.03716751554495891 + s * (0.0050319699333652435 + s * odd))
    odd = -0.1396211168405626 + s * (0.06809705425470826 + s * odd)
    tail = (even + t * odd) / (1 + 2 * a) * exp(-a * a)
    return tail if x > 0 else 2 - tail if x < 0 else 1 + x


@inlined("contract")
def erf(x: float) -> float:
    s = x * x
    high = 1 / 6894720 - s * (1 / 76204800 - s * (1 / 918086400 - s * (1 / 11975040000)))
    high = 1 / 1320 - s * (1 / 9360 - s * (1 / 75600 - s * (1 / 685440 - s * high)))
    series = 1 - s * (1 / 3 - s * (1 / 10 - s * (1 / 42 - s * (1 / 216 - s * high))))
    return 1.1283791670955126 * series * x if s < 0.25 else math.copysign(1 - erfc(abs(x)), x)
