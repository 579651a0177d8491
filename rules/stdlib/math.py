"""The ``math`` and ``cmath`` modules. No partial may raise where its function did not."""

import bisect
import cmath
import math
import statistics
import sys
from typing import Any

import numpy as np

from adcompiler_rules import partials
from adcompiler_rules.partials import DEGREE, LN2, LN10, TWO_BY_ROOT_PI
from adcompiler_rules.polyfills import Use, polyfill
from adcompiler_rules.registry import composite, constant, elementwise, linear, stepwise, vjp_rule


def real(function: Any, *slopes: Any) -> None:
    elementwise(function, *slopes, real_only=True)


def log_slope(x: Any, *rest: Any) -> Any:
    """The partial of ``log(x)`` or ``log(x, base)``."""
    return 1 / x if len(rest) == 1 else (1 / x, 1 / math.log(rest[0]))


def digamma(x: Any) -> Any:
    """The slope of ``lgamma``, by reflection, recurrence and then the asymptotic series."""
    x, total = float(x), 0.0
    if x < 0.0:
        total = -math.pi / float(np.tan(math.pi * (x - np.rint(x))))
        x = 1.0 - x
    while x < 16.0:
        total -= 1.0 / x
        x += 1.0
    r = 1.0 / (x * x)
    series = r * (1 / 12 - r * (1 / 120 - r * (1 / 252 - r * (1 / 240 - r / 132))))
    return total + math.log(x) - 0.5 / x - series


def standard_quantile(p: Any) -> Any:
    """Of the standard normal distribution."""
    return statistics.NormalDist().inv_cdf(p)


real(standard_quantile, lambda p, z: math.sqrt(math.tau) * np.exp(z * z / 2))
real(math.sqrt, lambda x, y: 0.5 / y)
real(math.cbrt, lambda x, y: 1 / (3 * y * y))
real(math.pow, *partials.POWER)
real(math.exp, lambda x, y: y)
real(math.exp2, lambda x, y: LN2 * y)
real(math.expm1, lambda x, y: math.exp(x))
real(math.log, log_slope, lambda x, base, y: -y / (base * math.log(base)))
real(math.log2, lambda x, y: 1 / LN2 / x)
real(math.log10, lambda x, y: 1 / LN10 / x)
real(math.log1p, lambda x, y: 1 / (1 + x))

real(math.sin, lambda x, y: math.cos(x))
real(math.cos, lambda x, y: -math.sin(x))
real(math.tan, lambda x, y: 1 + y * y)
real(math.asin, lambda x, y: 1 / math.sqrt((1 - x) * (1 + x)))
real(math.acos, lambda x, y: -1 / math.sqrt((1 - x) * (1 + x)))
real(math.atan, lambda x, y: (1 / math.hypot(x, 1.0),) * 2)
real(math.atan2, *partials.ARCTAN2)
real(math.sinh, lambda x, y: math.cosh(x))
real(math.cosh, lambda x, y: math.sinh(x))
real(math.tanh, lambda x, y: (1 / math.cosh(max(min(x, 710.0), -710.0)),) * 2)
real(math.asinh, lambda x, y: 1 / np.hypot(x, 1.0))
real(math.acosh, lambda x, y: 1 / (math.sqrt(x - 1) * math.sqrt(x + 1)))
real(math.atanh, partials.arctanh)
real(math.degrees, lambda x, y: 1 / DEGREE)
real(math.radians, lambda x, y: DEGREE)

real(math.erf, lambda x, y: TWO_BY_ROOT_PI * math.exp(-x * x))
real(math.erfc, lambda x, y: -TWO_BY_ROOT_PI * math.exp(-x * x))
real(math.gamma, lambda x, y: (digamma(x), y))
real(math.lgamma, lambda x, y: digamma(x))

real(math.fabs, partials.absolute)
real(math.copysign, *partials.COPYSIGN)
real(math.fmod, *partials.REMAINDER)
real(math.remainder, *partials.REMAINDER)
real(math.ldexp, lambda x, n, y: 2.0**n, None)
real(math.nextafter, lambda x, toward, y: 1, None)

stepwise(math.floor, math.ceil, math.trunc, math.ulp, math.isfinite, math.isinf, math.isnan)
constant(math.isclose, math.comb, math.perm, math.factorial, math.gcd, math.lcm, math.isqrt)
constant(bisect.bisect_left, bisect.bisect_right)


@vjp_rule(math.modf)
def modf(x: Any, /) -> Any:
    return math.modf(x), lambda d: (d[0],)


@vjp_rule(math.frexp)
def frexp(x: Any, /) -> Any:
    mantissa, exponent = math.frexp(x)
    return (mantissa, exponent), lambda d: (np.ldexp(d[0], -exponent),)


@linear(math.fsum)
def fsum_transpose(d: Any, values: Any, /) -> Any:
    return np.broadcast_to(d, values.shape) if isinstance(values, np.ndarray) else [d] * len(values)


def sumprod(p: Any, q: Any, /) -> Any:
    total = 0
    for first, second in zip(p, q, strict=True):
        total = total + first * second
    return total


if sys.version_info >= (3, 12):
    composite(math.sumprod, by_value=True)(sumprod)
if sys.version_info >= (3, 13):
    elementwise(math.fma, lambda a, b, c, y: b, lambda a, b, c, y: a, lambda a, b, c, y: 1)


@polyfill(math.prod)
@composite(math.prod)
def prod(values: Any, /, *, start: Any = 1) -> Any:
    if isinstance(values, np.ndarray) and np.iscomplexobj(values):
        start = start + 0j  # So that an empty product has the type of any other.
    for value in values:
        start = start * value
    return start


def length_of(coordinate: Any, count: int) -> Any:
    """The longest comes first, since a partial length of zero would be a kink."""
    length, longest = 0.0, -1
    for k in range(count):
        if (size := math.fabs(coordinate(k))) > length:
            length, longest = size, k
    for k in range(count):
        if k != longest:
            length = float(np.hypot(length, float(coordinate(k))))
    return length


@composite(math.hypot)
def hypot(*coordinates: Any) -> Any:
    if len(coordinates) == 2:
        return float(np.hypot(float(coordinates[0]), float(coordinates[1])))
    return length_of(lambda k: coordinates[k], len(coordinates))


@composite(math.dist)
def dist(p: Any, q: Any, /) -> Any:
    if len(p) != len(q):
        raise ValueError("both points must have the same number of dimensions")
    return length_of(lambda k: float(p[k]) - float(q[k]), len(p))


# The partials go through NumPy, which gives an infinity where ``cmath`` would raise.
elementwise(cmath.sqrt, lambda z, y: 0.5 / y)
elementwise(cmath.exp, lambda z, y: y)
elementwise(cmath.log10, lambda z, y: 1 / LN10 / z)
elementwise(
    cmath.log,
    lambda z, *rest: 1 / z if len(rest) == 1 else (1 / z, 1 / cmath.log(rest[0])),
    lambda z, base, y: -y / (base * cmath.log(base)),
)
elementwise(cmath.sin, lambda z, y: np.cos(z))
elementwise(cmath.cos, lambda z, y: -np.sin(z))
elementwise(cmath.tan, partials.tan)
elementwise(cmath.asin, partials.arcsin)
elementwise(cmath.acos, partials.arccos)
elementwise(cmath.atan, partials.arctan)
elementwise(cmath.sinh, lambda z, y: np.cosh(z))
elementwise(cmath.cosh, lambda z, y: np.sinh(z))
elementwise(cmath.tanh, partials.tanh)
elementwise(cmath.asinh, partials.arcsinh)
elementwise(cmath.acosh, partials.arccosh)
elementwise(cmath.atanh, partials.arctanh)
elementwise(cmath.phase, lambda z, y: -1j / z if np.iscomplexobj(z) else 0)
real(cmath.rect, lambda r, phi, y: np.exp(1j * phi), lambda r, phi, y: 1j * y)
constant(cmath.isclose, cmath.isfinite, cmath.isinf, cmath.isnan)


@composite(cmath.polar)
def polar(z: Any, /) -> Any:
    return abs(complex(z)), cmath.phase(z)


@polyfill(
    math.dist, use=Use.DYNAMIC, when=lambda *points: not all(hasattr(p, "__len__") for p in points)
)
def distance(p: Any, q: Any, /) -> Any:
    return math.dist(list(p), list(q))


@polyfill(
    math.fsum,
    use=Use.DYNAMIC,
    when=lambda *args: len(args) == 1 and type(args[0]) is not np.ndarray,
)
def add_up_exactly(items: Any, /) -> Any:
    return math.fsum(np.array([float(item) for item in items]))
