"""The derivatives of Bessel functions in their order, as series and integrals."""

from typing import Any

import numpy as np
from scipy import special

from adcompiler_rules.helpers import where
from adcompiler_rules.kinds import Function
from adcompiler_rules.primitives import times, unsupported, unsupported_if
from adcompiler_rules.scipy.special.gamma import sin_pi
from adcompiler_rules.scipy.special.quadrature import (
    NEGLIGIBLE,
    largest,
    panelled,
    rounded_up,
    summed,
)
from adcompiler_rules.scipy.support import double

FARTHEST = 1e6  # The work for an oscillating function grows with its argument and its order.


def require_real(x: Any) -> None:
    if np.iscomplexobj(x):
        unsupported("the order is differentiated, and the argument is complex")


# The modified functions, times exp(-x) and exp(x)


def ive_order_slope(v: Any, x: Any, log_scale: Any = 0.0) -> Any:
    """From -1 down the series alternates, so ``iv(-v) = iv(v) + 2 / pi * sin(pi v) * kv(v)``."""
    require_real(x)
    v, x = double(v), double(x)
    # There the value is NaN for every order nearby.
    unsupported_if(np.any((x < 0) & (v % 1 == 0)), "the order varies, and the argument is negative")
    is_low = v <= -1
    slope = series_order_slope(where(is_low, -v, v), x, log_scale)
    if np.any(is_low):
        shift = log_scale - 2 * x
        turning = 2 * np.cos(np.pi * v) * times(special.kve(v, x), np.exp(shift))
        growing = times(2 / np.pi * sin_pi(v), kve_order_slope(v, x, shift))
        slope = where(is_low, -(slope + turning + growing), slope)
    return slope


def series_order_slope(v: Any, x: Any, log_scale: Any) -> Any:
    """The power series, around its largest term. Where that peak is wide, a sample of the terms."""
    peak = (np.hypot(v, x) - v) / 2
    stride = np.maximum(np.floor(x / np.sqrt(np.hypot(v, x) + 1) / 4), 1)
    first = np.maximum(np.floor(peak) - 30 * stride, 0)

    def term(j: Any, v: Any, log_half: Any, shift: Any, first: Any, stride: Any) -> Any:
        k = first + stride * j
        size = times(v + 2 * k, log_half) - special.gammaln(k + 1) - special.gammaln(v + k + 1)
        return times(np.exp(size + shift), log_half - special.psi(v + k + 1))

    return stride * summed(term, 64, v, np.log(x / 2), log_scale - x, first, stride)


def kve_order_slope(v: Any, x: Any, log_scale: Any = 0.0) -> Any:
    """The integral of ``t * sinh(v * t) * exp(x - x * cosh(t))``, by the midpoint rule."""
    require_real(x)
    v, x = double(v), double(x)
    peak, fall = np.arcsinh(np.abs(v) / x), (NEGLIGIBLE + 4) / np.hypot(v, x)
    before, after = fall / 2 + np.sqrt(fall) * np.sqrt(fall / 4 + 2), np.arccosh(1 + fall)
    unit = rounded_up(after) / 8
    start = unit * np.floor(np.maximum(peak - before, 0) / unit)
    length = unit * np.ceil((peak + after - start) / unit)
    count = 40 + int(4 * np.max(np.append(where(length < 1e3, length, 0.0), 0.0)))

    def term(k: Any, v: Any, x: Any, shift: Any, start: Any, step: Any) -> Any:
        t, sign = start + step * (k + 0.5), np.where(v < 0, -1.0, 1.0)
        exponent = sign * v * t - 2 * x * np.sinh(t / 2) ** 2 + shift
        return -sign * t / 2 * np.expm1(-2 * sign * v * t) * np.exp(exponent)

    return length / count * summed(term, count, v, x, log_scale, start, length / count)


# The oscillating functions


def oscillating(v: Any, x: Any) -> tuple[Any, Any]:
    require_real(x)
    v, x = double(v), double(x)
    unsupported_if(np.any((x < 0) & (v % 1 == 0)), "the order varies, and the argument is negative")
    unsupported_if(largest(np.abs(v) + x) > FARTHEST, "the order varies, beyond a million")
    return v, x


def schlafli_slopes(v: Any, x: Any) -> tuple[Any, Any]:
    """Of ``jv`` and ``yv``, from their integrals over half a circle and along a ray."""

    def on_circle(t: Any, v: Any, x: Any) -> Any:
        return t * np.exp(1j * (x * np.sin(t) - v * t))

    def on_ray(t: Any, v: Any, x: Any, cosine: Any, sine: Any) -> Any:
        rising, falling = np.exp(v * t - x * np.sinh(t)), np.exp(-v * t - x * np.sinh(t))
        first, second = t * sine - np.pi * cosine, t * cosine + np.pi * sine
        return first * falling + 1j * (second * falling - t * rising)

    reach = np.arcsinh(np.abs(v) / x) + 1
    for _ in range(6):  # Towards where the larger exponent has become negligible
        reach = np.arcsinh((NEGLIGIBLE + 8 + np.abs(v) * reach) / x)
    reach = rounded_up(reach)
    circle = panelled(on_circle, np.pi, 2 + int(largest(np.abs(v) + x) / 4), v, x)
    count = 6 + int(largest(reach * np.sqrt(1 + np.abs(v))))
    both = (
        panelled(on_ray, reach, count, v, x, np.cos(np.pi * v), sin_pi(v)) - 1j * circle
    ) / np.pi
    return np.real(both), np.imag(both)


def jv_order_slope(v: Any, x: Any, y: Any) -> Any:
    """By a Neumann series, which unlike the integral keeps its digits where y is tiny."""
    v, x = oscillating(v, x)
    is_low = v < -0.5
    order = where(is_low, 0.0, v)

    def term(j: Any, v: Any, x: Any) -> Any:
        k = j + 1
        return (1 - 2 * (j % 2)) * (v + 2 * k) / (k * (v + k)) * special.jv(v + 2 * k, x)

    reach = largest(x)
    count = 12 + int(reach / 2 + 6 * reach ** (1 / 3))
    slope = times(special.jv(order, x), np.log(x / 2) - special.psi(order + 1))
    slope = slope + summed(term, count, order, x)
    return where(is_low, schlafli_slopes(v, x)[0], slope) if np.any(is_low) else slope


def yv_order_slope(v: Any, x: Any, y: Any) -> Any:
    return schlafli_slopes(*oscillating(v, x))[1]


def hankel_order_slope(unit: complex, rate: complex) -> Function:
    """Of ``(jv + unit * yv) * exp(rate * x)``."""

    def slope(v: Any, x: Any, y: Any) -> Any:
        first, second = schlafli_slopes(*oscillating(v, x))
        return (first + unit * second) * np.exp(rate * x)

    return slope
