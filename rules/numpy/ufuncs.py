"""NumPy's elementwise functions: the ufuncs, casts, ``where``, ``clip`` and parts of numbers."""

import math
from typing import Any

import numpy as np

from adcompiler_rules import partials
from adcompiler_rules.helpers import as_array, as_inexact, as_operand, as_result, cast, where
from adcompiler_rules.partials import DEGREE, LN2, LN10
from adcompiler_rules.polyfills import Use, polyfill
from adcompiler_rules.primitives import tanh_slope, times, unsupported
from adcompiler_rules.registry import (
    composite,
    constant,
    elementwise,
    jvp_rule,
    linear,
    stepwise,
    vjp_rule,
)

# Arithmetic

elementwise(np.add, *partials.ADD)
elementwise(np.subtract, *partials.SUBTRACT)
elementwise(np.multiply, *partials.MULTIPLY)
elementwise(np.divide, *partials.DIVIDE)
elementwise(np.power, *partials.POWER)
elementwise(
    np.float_power, lambda x, n, y: partials.power_slope(x, n, y, np.float_power), partials.POWER[1]
)
elementwise(np.remainder, *partials.REMAINDER)
elementwise(np.fmod, *partials.REMAINDER)
elementwise(np.negative, lambda x, y: -1)
elementwise(np.positive, lambda x, y: 1)
elementwise(np.reciprocal, lambda x, y: (y, -y))
elementwise(np.square, lambda x, y: 2 * x)
elementwise(np.sqrt, lambda x, y: 0.5 / y)
elementwise(np.cbrt, lambda x, y: 1 / (3 * y * y))
elementwise(np.hypot, lambda a, b, y: times(a, 1 / y), lambda a, b, y: times(b, 1 / y))
elementwise(np.absolute, partials.absolute)
elementwise(np.fabs, partials.absolute)


@composite(np.divmod)
def quotient_and_remainder(a: Any, b: Any, /) -> Any:
    return np.floor_divide(a, b), np.remainder(a, b)


# Exponentials and logarithms

elementwise(np.exp, lambda x, y: y)
elementwise(np.exp2, lambda x, y: LN2 * y)
elementwise(np.expm1, lambda x, y: np.exp(x))
elementwise(np.log, lambda x, y: 1 / x)
elementwise(np.log2, lambda x, y: 1 / LN2 / x)
elementwise(np.log10, lambda x, y: 1 / LN10 / x)
elementwise(np.log1p, lambda x, y: 1 / (1 + x))

# exp(a - y) is shorter, but loses every digit once the arguments are large.
elementwise(
    np.logaddexp, lambda a, b, y: 1 / (1 + np.exp(b - a)), lambda a, b, y: 1 / (1 + np.exp(a - b))
)
elementwise(
    np.logaddexp2,
    lambda a, b, y: 1 / (1 + np.exp2(b - a)),
    lambda a, b, y: 1 / (1 + np.exp2(a - b)),
)

# Trigonometry

elementwise(np.sin, lambda x, y: np.cos(x))
elementwise(np.cos, lambda x, y: -np.sin(x))
elementwise(np.tan, partials.tan)
elementwise(np.arcsin, partials.arcsin)
elementwise(np.arccos, partials.arccos)
elementwise(np.arctan, partials.arctan)
elementwise(np.arctan2, *partials.ARCTAN2)
elementwise(np.sinh, lambda x, y: np.cosh(x))
elementwise(np.cosh, lambda x, y: np.sinh(x))
elementwise(np.tanh, partials.tanh)
elementwise(tanh_slope, lambda x, y, slope: -2 * y * slope, None, real_only=True)
elementwise(np.arcsinh, partials.arcsinh)
elementwise(np.arccosh, partials.arccosh)
elementwise(np.arctanh, partials.arctanh)
elementwise(np.deg2rad, lambda x, y: DEGREE)
elementwise(np.radians, lambda x, y: DEGREE)
elementwise(np.rad2deg, lambda x, y: 1 / DEGREE)
elementwise(np.degrees, lambda x, y: 1 / DEGREE)


@composite(np.sinc)
def sinc(x: Any) -> Any:
    """Near 0 the quotient's derivatives cancel, so the series takes over."""
    t = np.pi * as_operand(x)
    s = t * t
    series = 1 - s / 6 * (1 - s / 20 * (1 - s / 42 * (1 - s / 72 * (1 - s / 110))))
    near = np.abs(t) < 0.1
    return as_result(np.where(near, series, np.sin(t) / np.where(near, 1, t)))


I1_SERIES = tuple(0.5 / 4**k / math.factorial(k) / math.factorial(k + 1) for k in range(36))
I1_ASYMPTOTIC = tuple(
    math.prod(((2 * j + 1) ** 2 - 4) / (8 * j + 8) for j in range(k)) for k in range(20)
)


@jvp_rule(np.i0)
def i0(x: Any) -> Any:
    """NumPy's own code starts with ``abs``, whose kink would hide the curvature at 0."""
    t = as_operand(x)
    size = np.maximum(np.abs(t), 20)
    far = np.polyval(I1_ASYMPTOTIC[::-1], 1 / size) / np.sqrt(math.tau * size) * np.exp(size)
    slope = np.where(np.abs(t) > 20, np.sign(t) * far, t * np.polyval(I1_SERIES[::-1], t * t))
    return np.i0(x), lambda d: times(d, slope)


# Choices


def share(winner: Any, loser: Any) -> Any:
    """1 where ``winner`` is the greater, and a half at a tie."""
    return (winner > loser) + 0.5 * (winner == loser)


def truth(condition: Any) -> Any:
    return condition if np.result_type(condition).kind == "b" else condition != 0


elementwise(np.maximum, lambda a, b, y: share(a, b), lambda a, b, y: share(b, a), real_only=True)
elementwise(np.minimum, lambda a, b, y: share(b, a), lambda a, b, y: share(a, b), real_only=True)
for skips_nan in np.fmax, np.fmin:
    elementwise(
        skips_nan,
        lambda a, b, y: (a == y) - 0.5 * (a == b),
        lambda a, b, y: (b == y) - 0.5 * (a == b),
        real_only=True,
    )
elementwise(np.where, None, lambda c, a, b, y: truth(c), lambda c, a, b, y: np.logical_not(c))
elementwise(np.heaviside, None, lambda x, at_zero, y: x == 0)


@composite(np.clip)
def clip(a: Any, a_min: Any = None, a_max: Any = None, *, min: Any = None, max: Any = None) -> Any:
    """A bound replaces only what lies strictly beyond it, or everything if it is NaN."""
    if (min is not None or max is not None) and (a_min is not None or a_max is not None):
        unsupported("the bounds are given twice")
    low, high = a_min if min is None else min, a_max if max is None else max
    a = np.positive(as_operand(a)) if low is None and high is None else as_operand(a)
    if np.iscomplexobj(a):
        unsupported("complex numbers are clipped in lexical order")
    if low is not None:
        low = as_operand(low)
        a = where((a < low) | (low != low), low, a)
    if high is not None:
        high = as_operand(high)
        a = where((a > high) | (high != high), high, a)
    return as_result(a)


@polyfill(np.clip, np.ndarray.clip, use=Use.KEYWORDS)
def clip_in_type(
    a: Any, *given: Any, dtype: Any = None, casting: Any = "same_kind", **bounds: Any
) -> Any:
    return np.positive(clip(a, *given, **bounds), dtype=dtype, casting=casting)


@composite(np.piecewise, by_value=True)
def piecewise(x: Any, condlist: Any, funclist: Any, *args: Any, **kw: Any) -> Any:
    x = as_array(x)
    if np.isscalar(condlist) or (np.ndim(condlist[0]) == 0 and x.ndim != 0):
        condlist = [condlist]
    masks = np.asarray(condlist, dtype=bool)
    if len(funclist) - len(masks) not in (0, 1):
        raise ValueError("there must be a function for each condition, and at most one more")
    points, y = (x, np.zeros_like(x)) if x.ndim else (x[None], np.zeros(1, x.dtype))
    masks = masks if x.ndim else np.reshape(masks, (len(masks), 1))
    for k, piece in enumerate(funclist):
        chosen = masks[k] if k < len(masks) else ~np.any(masks, axis=0)
        if not callable(piece):
            y[chosen] = piece
        elif np.any(chosen):
            y[chosen] = piece(points[chosen], *args, **kw)
    return y if x.ndim else np.reshape(y, ())


@composite(np.select)
def first_that_holds(condlist: Any, choicelist: Any, default: Any = 0) -> Any:
    if len(condlist) != len(choicelist) or len(condlist) == 0:
        raise ValueError("select needs as many choices as conditions, and at least one")
    chosen = default
    for k in range(len(condlist) - 1, -1, -1):
        chosen = np.where(condlist[k], choicelist[k], chosen)
    return chosen


@composite(np.nan_to_num)
def nan_to_num(x: Any, *, nan: Any = 0.0, posinf: Any = None, neginf: Any = None) -> Any:
    x = as_array(x)
    if x.dtype.kind != "f":
        unsupported("the argument is not of a real floating type")
    largest = np.finfo(x.dtype).max
    y = np.where(np.isnan(x), nan, x)
    y = np.where(x == np.inf, largest if posinf is None else posinf, y)
    y = np.where(x == -np.inf, -largest if neginf is None else neginf, y)
    return as_result(cast(y, x.dtype))


# The parts of a number

elementwise(np.copysign, *partials.COPYSIGN)
elementwise(np.ldexp, lambda x, n, y: np.ldexp(1.0, n), None)
elementwise(np.nextafter, lambda x, toward, y: 1, None)
elementwise(np.sign, None, real_only=True)


@polyfill(np.sign, use=Use.KEYWORDS)
def direction(z: Any) -> Any:
    size = np.abs(z)
    return as_result(np.where(size == 0, 0, z / np.where(size == 0, 1, size)))


@vjp_rule(np.modf)
def modf(x: Any, /) -> Any:
    return np.modf(x), lambda d: (d[0],)


@vjp_rule(np.frexp)
def frexp(x: Any, /) -> Any:
    mantissa, exponent = np.frexp(x)
    return (mantissa, exponent), lambda d: (np.ldexp(d[0], -exponent),)


@linear(np.conjugate)
def conjugate_transpose(d: Any, x: Any, /) -> Any:
    return np.conjugate(d)


@linear(np.real, may_alias=True)
def real_transpose(d: Any, val: Any) -> Any:
    return d


@linear(np.imag, may_alias=True)
def imag_transpose(d: Any, val: Any) -> Any:
    return 1j * d


@composite(np.angle)
def angle(z: Any, deg: bool = False) -> Any:
    z = as_operand(z)
    radians = np.arctan2(np.imag(z), np.real(z))
    return radians / DEGREE if deg else radians


@vjp_rule(np.unwrap)
def unwrap(p: Any, discont: Any = None, axis: int = -1, *, period: Any = 2 * np.pi) -> Any:
    """Adds a whole number of periods to each element."""
    y = np.unwrap(p, discont, axis, period=period)
    return y, lambda d: (d, None, None, np.sum(times(d, y - as_inexact(p))) / period)


# Casts

for real_type in np.float16, np.float32, np.float64, np.longdouble:
    elementwise(real_type, lambda x, y: 1)
for complex_type in np.complex64, np.complex128, np.clongdouble:
    elementwise(complex_type, lambda x, y: 1)
stepwise(np.bool_, np.int8, np.int16, np.int32, np.int64, np.uint8, np.uint16, np.uint32, np.uint64)
stepwise(np.longlong, np.ulonglong)

# Results that change only in steps

constant(np.floor, np.ceil, np.trunc, np.rint, np.floor_divide, np.spacing, np.signbit)
constant(np.less, np.less_equal, np.greater, np.greater_equal, np.equal, np.not_equal)
constant(np.isfinite, np.isinf, np.isnan, np.gcd, np.lcm, np.left_shift, np.right_shift)
constant(np.logical_and, np.logical_or, np.logical_xor, np.logical_not)
constant(np.bitwise_and, np.bitwise_or, np.bitwise_xor, np.invert, np.bitwise_count)
